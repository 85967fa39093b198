//! Recognises a stack that this thread has had before, at the cost of one load for each frame.
//!
//! From a given stack pointer, each return address decides where the next one is. So the stacks seen so far form a
//! tree, in which a node says which slot to read and the value there picks the child.

use rustc_hash::FxHashMap;

use super::Frame;
use crate::memory::Peek;

/// A thread with more varied stacks than this starts afresh.
const MAX_NODES: usize = 1 << 16;
const ROOT: u32 = u32::MAX;

#[derive(Default)]
pub struct Memo {
    nodes: Vec<Node>,
    children: FxHashMap<(u32, u64), u32>,
}

#[derive(Clone, Copy)]
enum Node {
    /// With the value that was there last time and its child, which spares most look-ups.
    Read {
        slot: u64,
        value: u64,
        child: u32,
    },
    Stack(u32),
}

impl Memo {
    #[inline]
    pub fn find(&mut self, stack_pointer: u64, peek: &Peek) -> Option<u32> {
        let mut at = *self.children.get(&(ROOT, stack_pointer))?;
        loop {
            match &mut self.nodes[at as usize] {
                Node::Stack(stack) => return Some(*stack),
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
        let reads: Option<Vec<_>> = frames.iter().map(|frame| Some((frame.slot?, frame.address))).collect();
        let Some(reads) = reads.filter(|reads| !reads.is_empty()) else { return };
        if self.nodes.len() > MAX_NODES {
            *self = Self::default();
        }
        let mut at = self.child(ROOT, stack_pointer);
        for (slot, value) in reads {
            let child = self.child(at, value);
            self.nodes[at as usize] = Node::Read { slot, value, child };
            at = child;
        }
        self.nodes[at as usize] = Node::Stack(stack);
    }

    fn child(&mut self, parent: u32, value: u64) -> u32 {
        *self.children.entry((parent, value)).or_insert_with(|| {
            self.nodes.push(Node::Stack(0));
            self.nodes.len() as u32 - 1
        })
    }
}
