//! Recognises a stack that this thread has had before, at the cost of one load for each frame.
//!
//! From a given stack pointer, each return address decides where the next return address is. So the stacks seen so far
//! form a tree, in which a node says which slot to read and the value there picks the child. A loop makes its calls in
//! the same order each time, so the stack that came next last time is tried first. The loads for that guess are
//! independent, so the processor can overlap them.

use rustc_hash::FxHashMap;

use crate::memory::{Peek, Words};
use crate::os::{Frame, modules};

/// The memo is cleared when it has more nodes or paths than this.
const MAX_NODES: usize = 1 << 16;
const ROOT: u32 = u32::MAX;

#[derive(Default)]
pub struct Memo {
    nodes: Vec<Node>,
    children: FxHashMap<(u32, u64), u32>,
    paths: Vec<Path>,
    last: usize,
    /// What [`modules::closes`] gave when the stacks were seen.
    closes: u64,
}

struct Path {
    stack_pointer: u64,
    /// The addresses of the stack slots, each with the return address found there.
    reads: Words,
    stack: u32,
    next: usize,
}

#[derive(Clone, Copy)]
enum Node {
    /// A slot to read. The last value and its child are cached, which avoids most hash look-ups.
    Read {
        slot: u64,
        value: u64,
        child: u32,
    },
    Path(usize),
}

impl Memo {
    #[inline]
    pub fn find(&mut self, stack_pointer: u64, peek: &Peek) -> Option<u32> {
        let guess = self.paths.get(self.last).filter(|_| self.closes == modules::closes())?.next;
        let path = &self.paths[guess];
        if path.stack_pointer == stack_pointer && peek.holds(&path.reads) {
            self.last = guess;
            return Some(path.stack);
        }
        let found = self.search(stack_pointer, peek)?;
        Some(self.follow(found))
    }

    fn follow(&mut self, path: usize) -> u32 {
        self.paths[self.last].next = path;
        self.last = path;
        self.paths[path].stack
    }

    #[inline(never)]
    fn search(&mut self, stack_pointer: u64, peek: &Peek) -> Option<usize> {
        let mut at = *self.children.get(&(ROOT, stack_pointer))?;
        loop {
            match &mut self.nodes[at as usize] {
                Node::Path(path) => return Some(*path),
                Node::Read { slot, value, child } => {
                    let found = peek.word(*slot)?;
                    if found != *value {
                        (*value, *child) = (found, *self.children.get(&(at, found))?);
                    }
                    at = *child;
                }
            }
        }
    }

    pub fn insert(&mut self, stack_pointer: u64, frames: &[Frame], stack: u32) {
        let reads: Option<Vec<_>> = frames.iter().map(|frame| frame.slot).collect();
        let Some(reads) = reads.filter(|reads| !reads.is_empty()) else { return };
        let closes = modules::closes();
        if self.nodes.len().max(self.paths.len()) > MAX_NODES || self.closes != closes {
            *self = Self { closes, ..Self::default() };
        }
        let mut at = self.child(ROOT, stack_pointer);
        for &(slot, value) in &reads {
            let child = self.child(at, value);
            self.nodes[at as usize] = Node::Read { slot, value, child };
            at = child;
        }
        self.nodes[at as usize] = Node::Path(self.paths.len());
        self.paths.push(Path { stack_pointer, reads: Words::new(reads), stack, next: 0 });
        self.follow(self.paths.len() - 1);
    }

    fn child(&mut self, parent: u32, value: u64) -> u32 {
        *self.children.entry((parent, value)).or_insert_with(|| {
            self.nodes.push(Node::Path(0));
            self.nodes.len() as u32 - 1
        })
    }
}
