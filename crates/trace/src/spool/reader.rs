//! Merges the chunks of a spool into one sequence in order of time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use memmap2::{MmapOptions, MmapRaw};
use serde::{Deserialize, Serialize};

use super::layout::*;
use super::stop;
use crate::{HostNs, Origin};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Leaves the spool as it is.
    Inspect,
    /// May hand chunks back to their writers. There is at most one such reader.
    Consume,
}

/// How far a spool has been read, so that another reader can go on from there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    files: BTreeMap<OsString, FilePosition>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct FilePosition {
    process: u32,
    /// The bytes read from each chunk in use, by its sequence number.
    offsets: BTreeMap<u64, usize>,
}

pub struct Reader {
    folder: PathBuf,
    mode: Mode,
    position: Position,
    files: BTreeMap<OsString, Mapping>,
    /// The files of the large records that have been read since the last recycling.
    read_spills: Vec<PathBuf>,
    spill: Vec<u8>,
}

pub struct Stopped {
    pub process: u32,
    /// For a process that has no records at all.
    pub unrecorded_pid: Option<u32>,
    pub reason: String,
}

struct Mapping {
    bytes: MmapRaw,
}

/// The unread frames of one chunk.
struct Cursor<'a> {
    name: &'a OsString,
    process: u32,
    sequence: u64,
    frames: &'a [u8],
    offset: usize,
}

struct Frame<'a> {
    time: HostNs,
    thread: u32,
    spilled: bool,
    body: &'a [u8],
}

impl Reader {
    pub fn new(folder: &Path, mode: Mode, position: Position) -> Self {
        Self {
            folder: folder.to_owned(),
            mode,
            position,
            files: BTreeMap::new(),
            read_spills: Vec::new(),
            spill: Vec::new(),
        }
    }

    /// Whether any process has written to `folder`.
    pub fn has_files(folder: &Path) -> io::Result<bool> {
        Ok(!spool_files(folder)?.is_empty())
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Visits the encoded bodies of unread records up to the time `until`, in order, until `visit` breaks.
    ///
    /// With live writers, `until` must have been read from the clock before this call. A record with an earlier time
    /// can then still turn up later, but only if its thread was inside the shim at `until`. Nothing that the program
    /// did can depend on it yet, so every prefix of the sequence is consistent.
    pub fn read(
        &mut self,
        until: HostNs,
        mut visit: impl FnMut(Origin, &[u8]) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        self.refresh()?;
        let mut cursors = Vec::new();
        for (name, mapping) in &self.files {
            let position = &self.position.files[name];
            cursors.extend(mapping.chunks_in_use().map(|(sequence, chunk)| {
                let offset = position.offsets.get(&sequence).copied().unwrap_or(0);
                Cursor { name, process: position.process, sequence, frames: chunk.frames(), offset }
            }));
        }
        // A thread's chunks are claimed in order, which settles ties between equal times.
        cursors.sort_by_key(|cursor| (cursor.process, cursor.sequence));
        let mut heads: BinaryHeap<_> =
            (0..cursors.len()).filter_map(|index| Some(Reverse((cursors[index].peek()?.time, index)))).collect();

        let mut flow = ControlFlow::Continue(());
        while let Some(Reverse((_, index))) = heads.pop().filter(|head| head.0.0 <= until && flow.is_continue()) {
            let limit = heads.peek().map_or((until, usize::MAX), |next| next.0.min((until, usize::MAX)));
            let cursor = &mut cursors[index];
            while let Some(frame) = cursor.peek() {
                if (frame.time, index) > limit || flow.is_break() {
                    heads.push(Reverse((frame.time, index)));
                    break;
                }
                let origin = Origin { time: frame.time, process: cursor.process, thread: frame.thread };
                flow = match frame.body.first_chunk().filter(|_| frame.spilled) {
                    Some(number) => {
                        let path = spill_path(&self.folder.join(cursor.name), u64::from_le_bytes(*number));
                        self.spill.clear();
                        fs::File::open(&path)?.read_to_end(&mut self.spill)?;
                        self.read_spills.extend((self.mode == Mode::Consume).then_some(path));
                        visit(origin, &self.spill)
                    }
                    None => visit(origin, frame.body),
                };
                cursor.offset += FRAME_HEADER_BYTES + frame.body.len();
            }
        }

        self.position.files.values_mut().for_each(|position| position.offsets.clear());
        for cursor in cursors.iter().filter(|cursor| cursor.offset > 0) {
            let position = self.position.files.get_mut(cursor.name).expect("every mapped file has a position");
            position.offsets.insert(cursor.sequence, cursor.offset);
        }
        Ok(flow)
    }

    /// Hands the chunks that have been read to their end back to the writers. Call it once their records are safe.
    pub fn recycle(&mut self) {
        assert!(self.mode == Mode::Consume);
        for (name, mapping) in &self.files {
            for (sequence, chunk) in mapping.chunks_in_use() {
                if self.position.files[name].offsets.get(&sequence).is_some_and(|&read| chunk.header().hand_back(read))
                {
                    mapping.header().freed.fetch_add(1, Ordering::Release);
                }
            }
        }
        self.read_spills.drain(..).for_each(|path| _ = fs::remove_file(path));
        self.remove_finished_files();
    }

    /// A script can start thousands of short processes, and each has reserved room on the disk.
    fn remove_finished_files(&mut self) {
        let is_finished = |name: &OsString, mapping: &mut Mapping| {
            let (header, offsets) = (mapping.header(), &self.position.files[name].offsets);
            let is_read = |(sequence, chunk): (u64, Chunk<'_>)| {
                offsets.get(&sequence).copied().unwrap_or(0) == chunk.frames().len()
            };
            // The lock is looked at first, since a writer can add records for as long as it holds that.
            header.has_lock.load(Ordering::Relaxed) != 0
                && is_locked(&self.folder.join(name)) == Some(false)
                && header.stopped.load(Ordering::Acquire) == 0
                && !mapping.is_outgrown()
                && mapping.chunks_in_use().all(is_read)
        };
        for (name, mapping) in self.files.extract_if(.., is_finished) {
            // Windows does not remove a file that is mapped. One that stays is mapped again by the next read.
            drop(mapping);
            let _ = fs::remove_file(self.folder.join(name));
        }
    }

    /// The processes whose recording stopped early or never began.
    pub fn stopped(&self) -> impl Iterator<Item = Stopped> {
        self.position.files.iter().filter_map(|(name, &FilePosition { process, .. })| {
            let (unrecorded_pid, code) = match stop::read_failure(name) {
                Some((pid, code)) => (Some(pid), code),
                None => (None, self.files.get(name)?.header().stopped.load(Ordering::Acquire)),
            };
            (code != 0).then(|| Stopped { process, unrecorded_pid, reason: stop::error(code).to_string() })
        })
    }

    /// The processes that are still running.
    pub fn running(&self) -> impl Iterator<Item = u32> {
        let is_running = |name: &&OsString| is_locked(&self.folder.join(name)) == Some(true);
        self.files.keys().filter(is_running).map(|name| self.position.files[name].process)
    }

    fn refresh(&mut self) -> io::Result<()> {
        for name in spool_files(&self.folder)? {
            if stop::read_failure(&name).is_none() && self.files.get(&name).is_none_or(Mapping::is_outgrown) {
                let Some(mapping) = Mapping::open(&self.folder.join(&name), self.mode)? else { continue };
                self.files.insert(name.clone(), mapping);
            }
            let process = self.position.files.len() as u32 + 1;
            self.position.files.entry(name).or_insert(FilePosition { process, offsets: BTreeMap::new() });
        }
        Ok(())
    }
}

fn spool_files(folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| Path::new(name).extension() == Some(EXTENSION.as_ref()) || stop::read_failure(name).is_some());
    names.sort();
    Ok(names)
}

impl Mapping {
    /// `None` while the writer is still setting the file up.
    fn open(path: &Path, mode: Mode) -> io::Result<Option<Self>> {
        let file = match OpenOptions::new().read(true).write(mode == Mode::Consume).open(path) {
            // A writer that cannot begin removes its file, which may be another user's until then.
            Err(_) if !fs::metadata(path).is_ok_and(|file| file.len() > 0) => return Ok(None),
            file => file?,
        };
        if file.metadata()?.len() < CHUNK_BYTES as u64 {
            return Ok(None);
        }
        let bytes = match mode {
            Mode::Inspect => MmapOptions::new().map_raw_read_only(&file)?,
            Mode::Consume => MmapOptions::new().map_raw(&file)?,
        };
        let mapping = Self { bytes };
        match mapping.header().magic.load(Ordering::Acquire) {
            0 => Ok(None),
            MAGIC => Ok(Some(mapping)),
            _ => Err(io::Error::other(format!("{} was not written by this version of clscope", path.display()))),
        }
    }

    fn header(&self) -> &FileHeader {
        Chunk::of(&self.bytes, 0).file_header()
    }

    fn is_outgrown(&self) -> bool {
        self.header().chunks.load(Ordering::Acquire) as usize * CHUNK_BYTES > self.bytes.len()
    }

    fn chunks_in_use(&self) -> impl Iterator<Item = (u64, Chunk<'_>)> {
        (1..self.bytes.len() / CHUNK_BYTES)
            .map(|index| Chunk::of(&self.bytes, index))
            .filter_map(|chunk| Some((chunk.header().sequence()?, chunk)))
    }
}

impl<'a> Cursor<'a> {
    #[inline]
    fn peek(&self) -> Option<Frame<'a>> {
        let (header, rest) = self.frames.get(self.offset..)?.split_first_chunk()?;
        let header = u128::from_le_bytes(*header);
        Some(Frame {
            time: (header >> 64) as u64,
            thread: (header >> 32) as u32,
            spilled: header as u32 & SPILLED != 0,
            body: rest.get(..(header as u32 & !SPILLED) as usize)?,
        })
    }
}
