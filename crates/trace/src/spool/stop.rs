//! Why a process stopped recording, or never began, as a number that needs no room on the disk.

use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use super::os;

const INTERNAL_ERROR: u32 = u32::MAX;
const DISK_FULL: u32 = u32::MAX - 1;
const NOT_OWNED: u32 = u32::MAX - 2;

/// An empty file that a process renames if it cannot begin, since that takes neither space nor a descriptor.
const SPARE: &str = "spare";
const EXTENSION: &str = "lost";

/// `None` is a fault of the shim's own. The result is never 0.
pub fn code(error: Option<&io::Error>) -> u32 {
    error.map_or(INTERNAL_ERROR, |error| match (error.raw_os_error(), error.kind()) {
        (Some(code @ 1..), _) => code as u32,
        (_, io::ErrorKind::StorageFull) => DISK_FULL,
        (_, io::ErrorKind::PermissionDenied) => NOT_OWNED,
        _ => INTERNAL_ERROR,
    })
}

pub fn error(code: u32) -> io::Error {
    match code {
        INTERNAL_ERROR => io::Error::other("an internal error in clscope"),
        DISK_FULL => disk_full(),
        NOT_OWNED => not_owned(),
        code => io::Error::from_raw_os_error(code as i32),
    }
}

pub fn disk_full() -> io::Error {
    io::Error::new(io::ErrorKind::StorageFull, "the disk is nearly full")
}

pub fn not_owned() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "the spool's folder belongs to another user")
}

/// Readies a new spool for [`note_failure`].
pub fn prepare(folder: &Path) -> io::Result<()> {
    os::create_private(&folder.join(SPARE)).map(drop)
}

/// Tells the reader, if at all possible, that this process could not begin.
pub fn note_failure(folder: &Path, error: &io::Error) {
    let note = folder.join(format!("{}-{}.{EXTENSION}", std::process::id(), code(Some(error))));
    let _ = fs::rename(folder.join(SPARE), &note).or_else(|_| os::create_private(&note).map(drop));
}

/// The pid and the code, if this is the name of such a note.
pub fn read_failure(name: &OsStr) -> Option<(u32, u32)> {
    let (pid, code) = name.to_str()?.strip_suffix(EXTENSION)?.strip_suffix('.')?.split_once('-')?;
    pid.parse().ok().zip(code.parse().ok())
}
