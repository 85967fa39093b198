//! What holds at one point of a kernel, and how the ways into a point are joined.

use std::rc::Rc;

use super::terms::{Term, Terms};
use super::values::Contents;

#[derive(Clone, Default)]
pub struct State {
    /// A work-item is here exactly if all of these hold.
    pub path: Vec<Term>,
    /// The slots of the functions that are running.
    pub objects: Vec<Rc<Contents>>,
}

impl State {
    /// Joins ways that exclude each other. Those that parted last are joined first, so that their conditions cancel.
    pub fn join(terms: &mut Terms, mut ways: Vec<Self>) -> Option<Self> {
        ways.sort_by(|a, b| a.path.cmp(&b.path));
        let mut stack: Vec<Self> = Vec::new();
        for way in ways {
            while let [.., a, b] = &stack[..]
                && a.shared(b) >= b.shared(&way)
            {
                let last = stack.pop()?;
                stack.last_mut()?.absorb(terms, &last);
            }
            stack.push(way);
        }
        stack.into_iter().rev().reduce(|later, mut earlier| {
            earlier.absorb(terms, &later);
            earlier
        })
    }

    fn shared(&self, other: &Self) -> usize {
        self.path.iter().zip(&other.path).take_while(|(a, b)| a == b).count()
    }

    fn absorb(&mut self, terms: &mut Terms, other: &Self) {
        let shared = self.shared(other);
        let (mine, theirs) = (&self.path[shared..], &other.path[shared..]);
        let (is_mine, either) = match (mine.split_first(), theirs.split_first()) {
            (Some((&fork, mine)), Some((&opposite, theirs))) if terms.not(fork) == opposite => {
                let (mine, theirs) = (terms.all(mine), terms.all(theirs));
                (fork, terms.select(fork, mine, theirs))
            }
            _ => {
                let (mine, theirs, always) = (terms.all(mine), terms.all(theirs), terms.constant(1, 1));
                (mine, terms.select(mine, always, theirs))
            }
        };
        self.path.truncate(shared);
        self.path.extend(terms.as_constant(either).is_none().then_some(either));
        for (mine, theirs) in self.objects.iter_mut().zip(&other.objects) {
            if !Rc::ptr_eq(mine, theirs) {
                *mine = Rc::new(Contents::select(terms, is_mine, mine, theirs));
            }
        }
    }
}
