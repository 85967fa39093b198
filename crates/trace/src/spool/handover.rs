//! How a chunk passes from its writer to the reader and back.
//!
//! The atomics come from the parent module, so that `handover_model.rs` can run this file under a model checker.

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicU32, AtomicU64};

const FREE: u32 = 0;
const OPEN: u32 = 1;
const SEALED: u32 = 2;

#[derive(Default)]
#[repr(C)]
pub struct ChunkHeader {
    state: AtomicU32,
    /// The bytes of whole frames. The writer never changes those again while the chunk is in use.
    length: AtomicU32,
    /// Counts the file's claims of chunks, so it tells one use of a chunk from the next.
    sequence: AtomicU64,
}

/// The writer's side.
impl ChunkHeader {
    /// Once this is true, the reader has finished with the chunk's old bytes.
    pub fn is_free(&self) -> bool {
        self.state.load(Acquire) == FREE
    }

    pub fn open(&self, sequence: u64) {
        self.length.store(0, Relaxed);
        self.sequence.store(sequence, Relaxed);
        self.state.store(OPEN, Release);
    }

    #[inline(always)]
    pub fn publish(&self, length: usize) {
        self.length.store(length as u32, Release);
    }

    pub fn seal(&self) {
        self.state.store(SEALED, Release);
    }
}

/// The reader's side.
impl ChunkHeader {
    /// The number of the chunk's present use, or `None` if the chunk is free.
    pub fn sequence(&self) -> Option<u64> {
        (!self.is_free()).then(|| self.sequence.load(Relaxed))
    }

    pub fn published(&self) -> usize {
        self.length.load(Acquire) as usize
    }

    /// Frees the chunk if its writer has left it with exactly `read` bytes, and returns whether it did.
    pub fn hand_back(&self, read: usize) -> bool {
        let is_done = self.state.load(Acquire) == SEALED && self.published() == read;
        if is_done {
            self.state.store(FREE, Release);
        }
        is_done
    }
}
