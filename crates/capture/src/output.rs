//! A trace that is being written.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clscope_trace::file::{self, Block};
use tempfile::{NamedTempFile, TempPath};

use crate::{Context, Error};

pub struct Output {
    path: PathBuf,
    sink: Box<dyn Write + Send>,
    bytes: u64,
    /// Where an ordinary file is until it is put in its place.
    draft: Option<TempPath>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self, Error> {
        Self::draft(path)?.put_in_place()
    }

    /// Leaves a file at `path` as it is for now. `-` is the standard output.
    pub fn draft(path: &Path) -> Result<Self, Error> {
        let path = through_link(path);
        let (sink, draft): (Box<dyn Write + Send>, _) = if path == Path::new("-") {
            (Box::new(io::stdout()), None)
        } else if Self::is_stream(&path) {
            (Box::new(OpenOptions::new().write(true).open(&path).to("write", &path)?), None)
        } else {
            let (file, name) = file_beside(&path).to("write", &path)?.into_parts();
            (Box::new(file), Some(name))
        };
        Ok(Self { path, sink, bytes: 0, draft })
    }

    /// A file that is already there is moved to `FILE.old`, but only now that the new one is known to be writable.
    pub fn put_in_place(mut self) -> Result<Self, Error> {
        self.write_header()?;
        let path = &self.path;
        if let Some(draft) = self.draft.take() {
            if path.is_file() {
                fs::rename(path, path.with_added_extension("old")).to("set aside", path)?;
            }
            draft.persist(path).map_err(|failure| failure.error).to("write", path)?;
        }
        Ok(self)
    }

    /// Whether `path` is something other than an ordinary file or the name for a new one.
    pub fn is_stream(path: &Path) -> bool {
        path == "-" || fs::metadata(path).is_ok_and(|file| !file.is_file())
    }

    pub fn write(&mut self, block: &Block) -> Result<(), Error> {
        self.write_header()?;
        self.sink.write_all(block.bytes()).and_then(|()| self.sink.flush()).to("write", &self.path)?;
        self.bytes += block.bytes().len() as u64;
        Ok(())
    }

    fn write_header(&mut self) -> Result<(), Error> {
        if self.bytes == 0 {
            file::write_header(&mut self.sink).to("write", &self.path)?;
            self.bytes = file::HEADER_BYTES as u64;
        }
        Ok(())
    }

    /// Puts a file of these blocks in its place, in one step. `temporary` must be on the same file system.
    pub(crate) fn replace(
        &mut self,
        temporary: &Path,
        mut blocks: impl Iterator<Item = Result<Block, Error>>,
    ) -> Result<(), Error> {
        let mut new = Self::create(temporary)?;
        blocks.try_for_each(|block| new.write(&block?))?;
        (self.sink, self.bytes) = (new.sink, new.bytes);
        fs::rename(temporary, &self.path).to("replace", &self.path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

/// A link to a file is written through, as the shell's `>` would. Any other path stays as the user gave it.
pub fn through_link(path: &Path) -> PathBuf {
    let is_link = path != "-" && path.is_symlink() && path.is_file();
    is_link.then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.to_owned())
}

/// A new file that can be renamed to `path`. Unlike the usual temporary file, it has the permissions of any new file.
pub fn file_beside(path: &Path) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    tempfile::Builder::new()
        .prefix("clscope-draft-")
        .make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))
}
