//! A spool's clock and files on Linux and macOS.
#![allow(unsafe_code)]

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use crate::HostNs;

pub const TOO_LARGE: i32 = libc::EMSGSIZE;

/// The clock of every record.
#[inline]
pub fn now() -> HostNs {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

pub fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// A mapping of the file keeps its lock until the process ends.
pub fn keep_lock(_: File) {}

/// Space is reserved before it is mapped: a store to a hole on a full disk would be a SIGBUS.
#[cfg(target_os = "linux")]
pub fn reserve(file: &File, offset: usize, length: usize) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    check_size_limit(offset + length)?;
    loop {
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as libc::off_t, length as libc::off_t) } {
            0 => return Ok(()),
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn reserve(file: &File, offset: usize, length: usize) -> io::Result<()> {
    check_size_limit(offset + length)?;
    std::os::unix::fs::FileExt::write_all_at(file, &vec![0; length], offset as u64)
}

/// Writing past the process's limit on file size would kill it with SIGXFSZ.
pub fn check_size_limit(bytes: usize) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if bytes as libc::rlim_t > limit.rlim_cur { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}
