//! Keeps a recording from filling the disk, on which the program may still have to save its results.

use std::io;
use std::path::Path;

use super::{os, stop};

/// A file leaves as much free as it takes itself, up to this.
const MOST_LEFT_BYTES: u64 = 1 << 30;

/// Whether the file at `path`, which has `bytes`, may grow by `more_bytes`.
pub fn check_room(path: &Path, bytes: u64, more_bytes: u64) -> io::Result<()> {
    let total = bytes + more_bytes;
    os::check_size_limit(total)?;
    match os::free_bytes(path) {
        Some(free) if free < more_bytes + total.min(MOST_LEFT_BYTES) => Err(stop::disk_full()),
        _ => Ok(()),
    }
}
