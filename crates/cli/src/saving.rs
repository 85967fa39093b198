//! Writes a command's result to a file, so that a failure destroys nothing.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use clscope_capture::{Output, file_beside, through_link};
use clscope_trace::file;

/// Going by content finds the input under any name, and also spares the first of the files in `-o rank*.clscope`.
pub fn is_recording(path: &Path, inputs: &[PathBuf]) -> bool {
    let Some(path) = fs::canonicalize(path).ok().filter(|path| path.is_file()) else { return false };
    let is_its_folder = |input: &PathBuf| fs::canonicalize(input).is_ok_and(|input| path.starts_with(input));
    File::open(&path).is_ok_and(|file| file::Reader::new(file).is_ok() || inputs.iter().any(is_its_folder))
}

/// Leaves an ordinary file as it was unless all goes well.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    if Output::is_stream(path) {
        return write(&mut File::options().write(true).open(path)?);
    }
    let path = &std::path::absolute(through_link(path))?;
    // The slow part goes to a file with no name, so that Ctrl+C leaves nothing behind.
    let mut draft = tempfile::tempfile_in(path.parent().unwrap_or(path))?;
    write(&mut draft)?;
    draft.rewind()?;
    let mut named = file_beside(path)?;
    if let Ok(old) = fs::metadata(path) {
        named.as_file().set_permissions(old.permissions())?;
    }
    io::copy(&mut draft, named.as_file_mut())?;
    named.persist(path).map(drop).map_err(|failure| failure.error)
}
