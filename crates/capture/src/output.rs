//! A trace that is being written.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clscope_trace::file::{self, Block};

use crate::{Context, Error};

pub struct Output {
    path: PathBuf,
    sink: Box<dyn Write + Send>,
    bytes: u64,
}

impl Output {
    /// `-` is the standard output. A file that is already there is first moved to `FILE.old`.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let sink: Box<dyn Write + Send> = if path == "-" {
            Box::new(io::stdout())
        } else if Self::is_stream(path) {
            Box::new(OpenOptions::new().write(true).open(path).to("write", path)?)
        } else {
            if path.is_file() {
                fs::rename(path, path.with_added_extension("old")).to("set aside", path)?;
            }
            Box::new(File::create(path).to("write", path)?)
        };
        let mut output = Self { path: path.to_owned(), sink, bytes: file::HEADER_BYTES as u64 };
        file::write_header(&mut output.sink).to("write", path)?;
        Ok(output)
    }

    /// Whether `path` is something other than an ordinary file or the name for a new one.
    pub fn is_stream(path: &Path) -> bool {
        path == "-" || fs::metadata(path).is_ok_and(|file| !file.is_file())
    }

    pub fn write(&mut self, block: &Block) -> Result<(), Error> {
        self.sink.write_all(block.bytes()).and_then(|()| self.sink.flush()).to("write", &self.path)?;
        self.bytes += block.bytes().len() as u64;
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
