//! What a killed `record` leaves in its spool, so that `finish` can go on from the last block that was written.
//!
//! The spool has a link to the trace, and a note of how much of the trace stands for how much of the spool. Chunks are
//! recycled only after the note has been written, so that each record is always in one or the other.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use clscope_trace::spool::Position;
use serde::{Deserialize, Serialize};

use crate::{Context, Error};

/// They are written in turn, since a kill or a full disk can leave one half written.
const NOTES: [&str; 2] = ["checkpoint-0", "checkpoint-1"];
const TRACE: &str = "trace";
const NEXT_TRACE: &str = "next-trace";

#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub trace_bytes: u64,
    pub position: Position,
}

impl Checkpoint {
    /// `None` for a spool that nobody has drained.
    pub fn read(spool: &Path) -> Result<Option<Self>, Error> {
        let mut notes = Vec::new();
        for path in NOTES.map(|name| spool.join(name)) {
            let mut note = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                note => note.to("read", &path)?,
            };
            if matches!(note.try_lock_shared(), Err(TryLockError::WouldBlock)) {
                return Err(Error::SpoolInUse(spool.to_owned()));
            }
            let mut bytes = Vec::new();
            note.read_to_end(&mut bytes).to("read", &path)?;
            notes.extend(Self::decode(&bytes));
        }
        Ok(notes.into_iter().max_by_key(|(number, _)| *number).map(|(_, checkpoint)| checkpoint))
    }

    /// With its number. What follows it in the file is left from a longer one.
    fn decode(bytes: &[u8]) -> Option<(u64, Self)> {
        let (sum, body): (u32, &[u8]) = postcard::from_bytes(bytes).ok()?;
        (crc32fast::hash(body) == sum).then(|| postcard::from_bytes(body).ok())?
    }

    /// The part of the trace that the spool no longer holds.
    pub fn open_trace(&self, spool: &Path) -> Result<io::Take<File>, Error> {
        let path = spool.join(TRACE);
        Ok(File::open(&path).to("read the first part of the trace from", &path)?.take(self.trace_bytes))
    }
}

pub struct Keeper {
    notes: [File; 2],
    count: u64,
}

impl Keeper {
    pub fn new(spool: &Path, trace: &Path) -> io::Result<Self> {
        link_to(trace, &spool.join(TRACE))?;
        let [even, odd] = NOTES.map(|name| File::create(spool.join(name)).inspect(|note| _ = note.lock()));
        Ok(Self { notes: [even?, odd?], count: 0 })
    }

    /// Makes the link lead to another file, in one step.
    pub fn follow(&self, spool: &Path, trace: &Path) -> io::Result<()> {
        let (link, next) = (spool.join(TRACE), spool.join(NEXT_TRACE));
        link_to(trace, &next)?;
        // No link is better than one to the wrong file. Renaming a link onto another to the same file leaves both.
        let unwanted = if std::fs::rename(&next, &link).is_ok() { next } else { link };
        let _ = std::fs::remove_file(unwanted);
        Ok(())
    }

    pub fn save(&mut self, checkpoint: &Checkpoint) -> io::Result<()> {
        let body = postcard::to_stdvec(&(self.count, checkpoint)).map_err(io::Error::other)?;
        let note = &mut self.notes[self.count as usize % NOTES.len()];
        self.count += 1;
        note.rewind()?;
        note.write_all(&postcard::to_stdvec(&(crc32fast::hash(&body), body)).map_err(io::Error::other)?)
    }
}

/// A hard link still leads to the right file after the next run has set the trace aside. A stream gets none.
fn link_to(trace: &Path, link: &Path) -> io::Result<()> {
    if trace.is_file() && std::fs::hard_link(trace.canonicalize()?, link).is_err() {
        let _ = crate::os::link(trace.canonicalize()?, link);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_written_note_gives_way_to_the_one_before() {
        let spool = tempfile::tempdir().unwrap();
        let saved = || Checkpoint::read(spool.path()).unwrap().map(|checkpoint| checkpoint.trace_bytes);
        let mut keeper = Keeper::new(spool.path(), Path::new("-")).unwrap();
        for trace_bytes in [u64::MAX, 20, 30] {
            keeper.save(&Checkpoint { trace_bytes, ..Checkpoint::default() }).unwrap();
        }
        drop(keeper);
        assert_eq!(saved(), Some(30));
        let mut note = File::options().write(true).open(spool.path().join(NOTES[0])).unwrap();
        note.seek(io::SeekFrom::Start(7)).and_then(|_| note.write_all(&[40])).unwrap();
        assert_eq!(saved(), Some(20));
    }
}
