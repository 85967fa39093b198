//! The traced process's side of a spool.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use memmap2::MmapOptions;

use super::layout::*;
use super::{MAX_RECORD_BYTES, now, os};
use crate::{Body, HostNs, PackedBuf};

const FIRST_GROWTH_CHUNKS: usize = 8;
const LARGEST_GROWTH_CHUNKS: usize = 256;

/// One process's spool file. It stays mapped until the process ends.
pub struct Spool {
    /// No descriptor is kept, since the program may close or reuse any of them.
    path: PathBuf,
    header: &'static FileHeader,
    chunks: Mutex<Chunks>,
    spills: AtomicU64,
}

struct Chunks {
    /// Chunk 0, the header, included.
    all: Vec<Chunk<'static>>,
    never_used_from: usize,
    search_from: usize,
    reused: u64,
    claims: u64,
}

impl Spool {
    pub fn create(folder: &Path) -> io::Result<Self> {
        os::create_private_folder(folder)?;
        // `exec` keeps the pid, so the time is part of the name. It comes first, so that names sort by age.
        let path = std::path::absolute(folder)?.join(format!("{:020}-{}.{EXTENSION}", now(), std::process::id()));
        let mut all = Vec::new();
        let file = os::create_private(&path)?;
        // The lock tells the reader that more may come. On a file system with no locks, the reader just does not wait
        // for processes that outlive the program.
        let _ = file.lock();
        grow(&file, &mut all)?;
        os::keep_lock(file);
        let header = all[0].file_header();
        header.magic.store(MAGIC, Ordering::Release);
        let chunks = Chunks { all, never_used_from: 1, search_from: 1, reused: 0, claims: 0 };
        Ok(Self { path, header, chunks: Mutex::new(chunks), spills: AtomicU64::new(0) })
    }

    /// Tells the reader that records are missing from here on, and why. `None` is a fault of the shim's own.
    pub fn mark_stopped(&self, error: Option<&io::Error>) {
        let code = error.and_then(io::Error::raw_os_error).map_or(INTERNAL_ERROR, |code| code as u32);
        self.header.stopped.store(code, Ordering::Release);
    }

    #[cold]
    fn claim(&self) -> io::Result<Chunk<'static>> {
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        let chunk = match chunks.recycled(self.header.freed.load(Ordering::Acquire)) {
            Some(chunk) => chunk,
            None => {
                if chunks.never_used_from == chunks.all.len() {
                    grow(&OpenOptions::new().read(true).write(true).open(&self.path)?, &mut chunks.all)?;
                }
                chunks.never_used_from += 1;
                chunks.all[chunks.never_used_from - 1]
            }
        };
        chunks.claims += 1;
        chunk.header().length.store(0, Ordering::Relaxed);
        chunk.header().sequence.store(chunks.claims, Ordering::Relaxed);
        chunk.header().state.store(OPEN, Ordering::Release);
        Ok(chunk)
    }

    #[cold]
    fn spill(&self, body: &[u8]) -> io::Result<u64> {
        if body.len() > MAX_RECORD_BYTES {
            return Err(io::Error::from_raw_os_error(os::TOO_LARGE));
        }
        os::check_size_limit(body.len())?;
        let number = self.spills.fetch_add(1, Ordering::Relaxed);
        os::create_private(&spill_path(&self.path, number))?.write_all(body)?;
        Ok(number)
    }
}

impl Chunks {
    fn recycled(&mut self, freed: u64) -> Option<Chunk<'static>> {
        if freed <= self.reused {
            return None;
        }
        self.reused += 1;
        let index = (self.search_from..self.never_used_from)
            .chain(1..self.search_from)
            .find(|&index| self.all[index].header().state.load(Ordering::Acquire) == FREE)?;
        self.search_from = index;
        Some(self.all[index])
    }
}

fn grow(file: &File, all: &mut Vec<Chunk<'static>>) -> io::Result<()> {
    let count = all.len().clamp(FIRST_GROWTH_CHUNKS, LARGEST_GROWTH_CHUNKS);
    let (offset, length) = (all.len() * CHUNK_BYTES, count * CHUNK_BYTES);
    os::reserve(file, offset, length)?;
    let mapping = &*Box::leak(Box::new(MmapOptions::new().offset(offset as u64).len(length).map_raw(file)?));
    all.extend((0..count).map(|index| Chunk::of(mapping, index)));
    all[0].file_header().chunks.store(all.len() as u32, Ordering::Release);
    Ok(())
}

/// Appends to a spool for one thread at a time. The times that it is given must not decrease.
#[derive(Default)]
pub struct Writer {
    chunk: Option<Chunk<'static>>,
    body: PackedBuf,
}

impl Writer {
    #[inline]
    pub fn write(&mut self, spool: &Spool, time: HostNs, thread: u32, body: &Body<'_>) -> io::Result<()> {
        self.body.clear();
        self.body.push(body);
        let spill;
        let (mut body, mut flags) = (self.body.bytes(), 0);
        if body.len() > PAYLOAD_BYTES / 2 {
            spill = spool.spill(body)?.to_le_bytes();
            (body, flags) = (&spill, SPILLED);
        }
        let header = u128::from(body.len() as u32 | flags) | u128::from(thread) << 32 | u128::from(time) << 64;
        while !self.chunk.is_some_and(|chunk| chunk.append(header.to_le_bytes(), body)) {
            if let Some(full) = self.chunk.take() {
                full.header().state.store(SEALED, Ordering::Release);
            }
            self.chunk = Some(spool.claim()?);
        }
        Ok(())
    }
}
