//! The traced process's side of a spool.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use memmap2::{MmapOptions, MmapRaw};

use super::layout::*;
use super::{MAX_RECORD_BYTES, check_room, now, os, stop};
use crate::{Body, Encoder, HostNs, PackedBuf};

const FIRST_GROWTH_CHUNKS: usize = 8;
const LARGEST_GROWTH_CHUNKS: usize = 256;

/// One process's spool file. It stays mapped until the process ends.
pub struct Spool {
    /// No descriptor is kept, since the program may close or reuse any of them.
    path: PathBuf,
    locked: &'static MmapRaw,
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
    /// A failure is noted in the folder too, so that the trace can say that a process is missing.
    pub fn create(folder: &Path) -> io::Result<Self> {
        os::create_private_folder(folder)?;
        // `exec` keeps the pid, so the time is part of the name. It comes first, so that names sort by age.
        let path = std::path::absolute(folder)?.join(format!("{:020}-{}.{EXTENSION}", now(), std::process::id()));
        Self::begin(folder, &path).inspect_err(|error| {
            let _ = fs::remove_file(&path);
            stop::note_failure(folder, error);
        })
    }

    fn begin(folder: &Path, path: &Path) -> io::Result<Self> {
        let file = os::create_private(path)?;
        // Its owner could put other records in the place of these, and those name files for clscope to read.
        if !os::is_own_folder(folder, &file)? {
            return Err(stop::not_owned());
        }
        // The lock tells the reader that more may come. On a file system with no locks, the reader just does not wait
        // for processes that outlive the program.
        let _ = file.lock();
        let mut all = Vec::new();
        let locked = grow(path, &file, &mut all)?;
        os::keep_lock(file);
        let header = all[0].file_header();
        header.has_lock.store((is_locked(path) == Some(true)).into(), Ordering::Relaxed);
        header.magic.store(MAGIC, Ordering::Release);
        let chunks = Mutex::new(Chunks { all, never_used_from: 1, search_from: 1, reused: 0, claims: 0 });
        Ok(Self { path: path.to_owned(), locked, header, chunks, spills: AtomicU64::new(0) })
    }

    /// Tells the reader that records are missing from here on, and why. `None` is a fault of the shim's own.
    pub fn mark_stopped(&self, error: Option<&io::Error>) {
        self.header.stopped.store(stop::code(error), Ordering::Release);
    }

    /// For the child of a `fork`, which must write no more here, and must not be taken for its parent still running.
    pub fn abandon(&self) {
        os::give_up_lock(self.locked);
    }

    #[cold]
    fn claim(&self) -> io::Result<Chunk<'static>> {
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        let chunk = match chunks.recycled(self.header.freed.load(Ordering::Acquire)) {
            Some(chunk) => chunk,
            None => {
                if chunks.never_used_from == chunks.all.len() {
                    let _held = os::defer_cancellation();
                    let file = OpenOptions::new().read(true).write(true).open(&self.path)?;
                    grow(&self.path, &file, &mut chunks.all)?;
                }
                chunks.never_used_from += 1;
                chunks.all[chunks.never_used_from - 1]
            }
        };
        chunks.claims += 1;
        chunk.header().open(chunks.claims);
        Ok(chunk)
    }

    #[cold]
    fn spill(&self, parts: &[&[u8]]) -> io::Result<u64> {
        let _held = os::defer_cancellation();
        check_room(&self.path, 0, parts.iter().map(|part| part.len() as u64).sum())?;
        let number = self.spills.fetch_add(1, Ordering::Relaxed);
        let path = spill_path(&self.path, number);
        path.parent().filter(|folder| !folder.exists()).map_or(Ok(()), os::create_private_folder)?;
        let mut file = os::create_private(&path)?;
        parts.iter().try_for_each(|part| file.write_all(part)).map(|()| number)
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
            .find(|&index| self.all[index].header().is_free())?;
        self.search_from = index;
        Some(self.all[index])
    }
}

fn grow(path: &Path, file: &File, all: &mut Vec<Chunk<'static>>) -> io::Result<&'static MmapRaw> {
    let count = all.len().clamp(FIRST_GROWTH_CHUNKS, LARGEST_GROWTH_CHUNKS);
    let (offset, length) = (all.len() * CHUNK_BYTES, count * CHUNK_BYTES);
    check_room(path, offset as u64, length as u64)?;
    os::reserve(file, offset, length)?;
    let mapping = &*Box::leak(Box::new(MmapOptions::new().offset(offset as u64).len(length).map_raw(file)?));
    all.extend((0..count).map(|index| Chunk::of(mapping, index)));
    all[0].file_header().chunks.store(all.len() as u32, Ordering::Release);
    Ok(mapping)
}

#[inline(always)]
fn frame_header(length: u32, thread: u32, time: HostNs) -> [u8; FRAME_HEADER_BYTES] {
    (u128::from(length) | u128::from(thread) << 32 | u128::from(time) << 64).to_le_bytes()
}

/// Appends to a spool for one thread at a time. The times that it is given must not decrease.
#[derive(Default)]
pub struct Writer {
    chunk: Option<OpenChunk>,
    /// Room for a body that is too large for a chunk, while there is one.
    large: Vec<u8>,
}

impl Writer {
    pub fn write(&mut self, spool: &Spool, time: HostNs, thread: u32, body: &Body<'_>) -> io::Result<()> {
        let encoded: PackedBuf = [body].into_iter().collect();
        self.write_with(spool, || time, thread, |out| out.push_encoded(encoded.bytes()))
    }

    /// `encode` writes a body. It is called again if that needs more room.
    #[inline(always)]
    pub fn write_with(
        &mut self,
        spool: &Spool,
        time: impl Fn() -> HostNs,
        thread: u32,
        mut encode: impl FnMut(&mut Encoder<'_>),
    ) -> io::Result<()> {
        loop {
            let mut chunk = self.chunk.as_mut().filter(|_| self.large.is_empty());
            let room = match &mut chunk {
                Some(chunk) => chunk.room().get_mut(FRAME_HEADER_BYTES..).unwrap_or_default(),
                None => &mut self.large,
            };
            let mut encoder = Encoder::new(room);
            encode(&mut encoder);
            let length = encoder.length();
            if chunk.is_some_and(|chunk| chunk.publish(length, || frame_header(length as u32, thread, time())))
                || self.make_room(spool, length, time(), thread)?
            {
                return Ok(());
            }
        }
    }

    /// Gives whether the body had been written to `large`, and so is done with.
    #[cold]
    fn make_room(&mut self, spool: &Spool, length: usize, time: HostNs, thread: u32) -> io::Result<bool> {
        if length > MAX_RECORD_BYTES {
            return Err(io::Error::from_raw_os_error(os::TOO_LARGE));
        }
        if let Some(body) = std::mem::take(&mut self.large).get(..length) {
            return self.spill(spool, time, thread, &[body]);
        }
        if length > PAYLOAD_BYTES / 2 {
            self.large = vec![0; length];
        } else {
            self.next_chunk(spool)?;
        }
        Ok(false)
    }

    /// Writes an encoded body that is in two parts, with no copy of a large one.
    pub fn write_parts(&mut self, spool: &Spool, thread: u32, parts: [&[u8]; 2]) -> io::Result<()> {
        if parts[0].len() + parts[1].len() > PAYLOAD_BYTES / 2 {
            return self.spill(spool, now(), thread, &parts).map(drop);
        }
        self.write_with(spool, now, thread, |out| parts.iter().for_each(|part| out.push_encoded(part)))
    }

    fn spill(&mut self, spool: &Spool, time: HostNs, thread: u32, parts: &[&[u8]]) -> io::Result<bool> {
        let number = spool.spill(parts)?.to_le_bytes();
        if self.chunk.as_mut().is_none_or(|chunk| chunk.room().len() < FRAME_HEADER_BYTES + number.len()) {
            self.next_chunk(spool)?;
        }
        Ok(self.chunk.as_mut().is_some_and(|chunk| {
            chunk.room()[FRAME_HEADER_BYTES..][..number.len()].copy_from_slice(&number);
            chunk.publish(number.len(), || frame_header(number.len() as u32 | SPILLED, thread, time))
        }))
    }

    fn next_chunk(&mut self, spool: &Spool) -> io::Result<()> {
        self.chunk.take().into_iter().for_each(OpenChunk::seal);
        self.chunk = Some(OpenChunk::new(spool.claim()?));
        Ok(())
    }
}
