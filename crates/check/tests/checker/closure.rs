//! The slow, obvious happens-before: a graph with every edge of the specification, and its transitive closure.

#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub enum Strength {
    Strong,
    BlockingWrite,
    Poll,
}

#[derive(Default)]
pub struct Graph {
    nodes: usize,
    edges: Vec<(usize, usize, Strength)>,
}

pub struct Closure(Vec<Vec<bool>>);

impl Graph {
    pub fn node(&mut self) -> usize {
        self.nodes += 1;
        self.nodes - 1
    }

    pub fn edge(&mut self, from: usize, to: usize, strength: Strength) {
        self.edges.push((from, to, strength));
    }

    /// Of the edges that are at least as strong as `weakest`.
    pub fn closure(&self, weakest: Strength) -> Closure {
        let mut successors = vec![Vec::new(); self.nodes];
        self.edges.iter().filter(|edge| edge.2 <= weakest).for_each(|&(from, to, _)| successors[from].push(to));
        let reach = |start: usize| {
            let (mut reached, mut open) = (vec![false; self.nodes], successors[start].clone());
            while let Some(node) = open.pop() {
                if !std::mem::replace(&mut reached[node], true) {
                    open.extend(&successors[node]);
                }
            }
            reached
        };
        Closure((0..self.nodes).map(reach).collect())
    }
}

impl Closure {
    pub fn leads(&self, from: usize, to: usize) -> bool {
        self.0[from][to]
    }
}
