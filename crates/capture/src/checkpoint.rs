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

const NOTE: &str = "checkpoint";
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
        let path = spool.join(NOTE);
        let mut note = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            note => note.to("read", &path)?,
        };
        if matches!(note.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return Err(Error::SpoolInUse(spool.to_owned()));
        }
        let mut bytes = Vec::new();
        note.read_to_end(&mut bytes).to("read", &path)?;
        let decode = || postcard::from_bytes(&bytes).map_err(io::Error::other).to("read", &path);
        (!bytes.is_empty()).then(decode).transpose()
    }

    /// The part of the trace that the spool no longer holds.
    pub fn open_trace(&self, spool: &Path) -> Result<io::Take<File>, Error> {
        let path = spool.join(TRACE);
        Ok(File::open(&path).to("read the first part of the trace from", &path)?.take(self.trace_bytes))
    }
}

pub struct Keeper(File);

impl Keeper {
    pub fn new(spool: &Path, trace: &Path) -> io::Result<Self> {
        link_to(trace, &spool.join(TRACE))?;
        let note = File::create(spool.join(NOTE))?;
        let _ = note.lock();
        Ok(Self(note))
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

    pub fn save(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        (&self.0).rewind()?;
        (&self.0).write_all(&postcard::to_stdvec(checkpoint).map_err(io::Error::other)?)
    }
}

/// A hard link still leads to the right file after the next run has set the trace aside. A stream gets none.
fn link_to(trace: &Path, link: &Path) -> io::Result<()> {
    if trace.is_file() && std::fs::hard_link(trace.canonicalize()?, link).is_err() {
        let _ = crate::os::link(trace.canonicalize()?, link);
    }
    Ok(())
}
