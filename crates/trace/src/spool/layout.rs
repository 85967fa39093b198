//! The bytes of a spool file, as both processes see them.
#![allow(unsafe_code)]

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64};

use memmap2::MmapRaw;

use super::handover::ChunkHeader;

pub const EXTENSION: &str = "spool";
/// The last byte is the layout's version.
pub const MAGIC: u64 = u64::from_le_bytes(*b"clspool1");
pub const CHUNK_BYTES: usize = 64 << 10;
pub const PAYLOAD_BYTES: usize = CHUNK_BYTES - size_of::<ChunkHeader>();

/// A frame is its body's length (u32), its thread (u32), its time (u64), and the body.
pub const FRAME_HEADER_BYTES: usize = 16;
/// Set in a frame's length where the body is too large for a chunk. The frame then holds the number of a file (u64).
pub const SPILLED: u32 = 1 << 31;

/// Takes the place of chunk 0.
#[repr(C)]
pub struct FileHeader {
    /// Written last, once the file is ready.
    pub magic: AtomicU64,
    /// How many chunks the reader has handed back, ever.
    pub freed: AtomicU64,
    /// How many chunks the file has room for.
    pub chunks: AtomicU32,
    /// Why recording stopped: a code from `stop`, or 0 while it goes on.
    pub stopped: AtomicU32,
    /// Not 0 if the writer has seen that its lock holds, so that a file with no lock has no writer.
    pub has_lock: AtomicU32,
}

const _: () = assert!(size_of::<FileHeader>() == 32 && size_of::<ChunkHeader>() == 16);

/// Spills have a folder of their own, since the reader lists the spool's again and again.
pub fn spill_path(spool_file: &Path, number: u64) -> PathBuf {
    let name = spool_file.with_extension(format!("{number}.spill"));
    spool_file.with_file_name("spills").join(name.file_name().unwrap_or_default())
}

/// One chunk of a mapping that outlives it.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    start: NonNull<u8>,
    mapping: std::marker::PhantomData<&'a MmapRaw>,
}

// SAFETY: a chunk is shared through its header's atomics, and only its one writer touches the unpublished bytes.
unsafe impl Send for Chunk<'_> {}

impl<'a> Chunk<'a> {
    pub fn of(mapping: &'a MmapRaw, index: usize) -> Self {
        assert!((index + 1) * CHUNK_BYTES <= mapping.len());
        let start = NonNull::new(mapping.as_mut_ptr().wrapping_add(index * CHUNK_BYTES)).expect("a mapping's address");
        Self { start, mapping: std::marker::PhantomData }
    }

    pub fn header(self) -> &'a ChunkHeader {
        // SAFETY: the chunk is mapped and page-aligned, and any bytes are valid atomics.
        unsafe { self.start.cast().as_ref() }
    }

    pub fn file_header(self) -> &'a FileHeader {
        // SAFETY: as for `header`.
        unsafe { self.start.cast().as_ref() }
    }

    /// The frames published so far.
    pub fn frames(self) -> &'a [u8] {
        let length = self.header().published().min(PAYLOAD_BYTES);
        // SAFETY: the bytes lie in the chunk, and they stay as they are until the reader frees it.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().add(size_of::<ChunkHeader>()), length) }
    }
}

/// A chunk in the hands of its one writer.
pub struct OpenChunk {
    chunk: Chunk<'static>,
    /// As published.
    length: usize,
}

impl OpenChunk {
    /// Nobody else may write to `chunk` until this is dropped.
    pub(super) fn new(chunk: Chunk<'static>) -> Self {
        Self { chunk, length: 0 }
    }

    /// All that is unpublished.
    #[inline(always)]
    pub fn room(&mut self) -> &mut [u8] {
        // SAFETY: the range lies in the chunk, past all that the reader may look at.
        unsafe {
            let start = self.chunk.start.as_ptr().add(size_of::<ChunkHeader>() + self.length);
            std::slice::from_raw_parts_mut(start, PAYLOAD_BYTES - self.length)
        }
    }

    /// Publishes the frame whose body has been written to the room, after a gap for its header. False if it does not fit.
    #[inline(always)]
    pub fn publish(&mut self, body_bytes: usize, header: impl FnOnce() -> [u8; FRAME_HEADER_BYTES]) -> bool {
        let Some(frame) = self.room().get_mut(..FRAME_HEADER_BYTES + body_bytes) else { return false };
        frame[..FRAME_HEADER_BYTES].copy_from_slice(&header());
        self.length += FRAME_HEADER_BYTES + body_bytes;
        self.chunk.header().publish(self.length);
        true
    }

    pub fn seal(self) {
        self.chunk.header().seal();
    }
}

/// Whether a writer holds the lock of a spool file. `None` if that cannot be told.
pub fn is_locked(path: &Path) -> Option<bool> {
    match File::open(path).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}
