//! Walks a stack by the modules' unwind tables, so that programs need no frame pointers.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod processor;

use std::cell::RefCell;
use std::ops::Range;

pub use self::processor::Registers;
use self::processor::{Tables, without_signature};
use super::modules::Module;
use crate::os::{Frame, MAX_FRAMES};

/// A stack pointer that moves further than this in one frame has gone to another stack.
const MAX_FRAME_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct Unwinder {
    tables: Tables,
    go_modules: Vec<Range<u64>>,
}

impl Unwinder {
    /// The unwinder must be replaced once any of `modules` has been unloaded.
    pub fn new(modules: &[Module]) -> Self {
        let go_modules = modules.iter().filter(|module| module.is_go).map(|module| module.range.clone()).collect();
        Self { tables: Tables::new(modules), go_modules }
    }

    pub fn walk(&mut self, registers: &Registers, read_word: impl Fn(u64) -> Option<u64>) -> Vec<Frame> {
        let reads = RefCell::new(Vec::new());
        let read = |slot| read_word(slot).inspect(|&word| reads.borrow_mut().push((slot, word)));
        let frame_of = |address: u64, from: usize| {
            let slot = reads.borrow()[from..].iter().copied().rfind(|&(_, word)| without_signature(word) == address);
            Frame { address, slot }
        };
        let (mut at, mut frames) = (*registers, Vec::new());
        while frames.len() < MAX_FRAMES {
            let earlier_reads = reads.borrow().len();
            let caller = self.tables.caller(&at, frames.is_empty(), read).filter(|caller| caller.instruction != 0);
            let is_go = self.go_modules.iter().any(|range| range.contains(&at.instruction));
            if is_go && caller.is_none_or(|caller| caller.stack_pointer.abs_diff(at.stack_pointer) > MAX_FRAME_BYTES) {
                follow_goroutine(frame_of(at.frame_pointer, 0), &read_word, &mut frames);
                break;
            }
            let Some(caller) = caller else { break };
            frames.push(frame_of(caller.instruction, earlier_reads));
            at = caller;
        }
        frames
    }
}

/// Go calls C on another stack than its own, and its frames have only frame pointers. The first of those counts as a
/// frame, since it tells one goroutine's stack from another's.
fn follow_goroutine(start: Frame, read_word: impl Fn(u64) -> Option<u64>, frames: &mut Vec<Frame>) {
    let outer = |&pointer: &u64| read_word(pointer).filter(|&outer| outer > pointer);
    let slots = std::iter::successors(Some(start.address), outer).map(|pointer| pointer.wrapping_add(8));
    let callers = slots.map_while(|slot| read_word(slot).map(|address| Frame { address, slot: Some((slot, address)) }));
    frames.extend([start].into_iter().chain(callers).take(MAX_FRAMES - frames.len()));
}
