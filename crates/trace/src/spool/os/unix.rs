//! A spool's clock and files on Linux, Android and macOS.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use memmap2::MmapRaw;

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

/// It goes by the owner of a new file in the folder, since some file systems give all files to one user.
pub fn is_own_folder(folder: &Path, new: &File) -> io::Result<bool> {
    Ok(fs::metadata(folder)?.uid() == new.metadata()?.uid())
}

/// A mapping of the file keeps its lock until the process ends.
pub fn keep_lock(_: File) {}

/// Puts plain memory in the place of the mapping that keeps the lock.
pub fn give_up_lock(mapping: &MmapRaw) {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the range stays mapped, and zeros are valid for all that is in it.
    unsafe { libc::mmap(mapping.as_mut_ptr().cast(), mapping.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
}

/// Space is reserved before it is mapped: a store to a hole on a full disk would be a SIGBUS.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn reserve(file: &File, offset: usize, length: usize) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    loop {
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as libc::off_t, length as libc::off_t) } {
            0 => return Ok(()),
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn reserve(file: &File, offset: usize, length: usize) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, &vec![0; length], offset as u64)
}

/// Writing past the process's limit on file size would kill it with SIGXFSZ.
pub fn check_size_limit(bytes: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if bytes > limit.rlim_cur { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}

/// `None` where the file system does not say.
#[allow(clippy::useless_conversion, reason = "the counts are narrower on macOS")]
pub fn free_bytes(path: &Path) -> Option<u64> {
    let (path, mut disk) = (CString::new(path.as_os_str().as_encoded_bytes()).ok()?, MaybeUninit::uninit());
    // SAFETY: the path is a C string, and the answer is used only if it was given.
    let disk = unsafe { (libc::statvfs(path.as_ptr(), disk.as_mut_ptr()) == 0).then(|| disk.assume_init()) }?;
    (disk.f_blocks > 0).then(|| u64::from(disk.f_bavail).saturating_mul(disk.f_frsize))
}

/// Android cannot cancel a thread.
#[cfg(target_os = "android")]
pub fn defer_cancellation() -> impl Sized {}

/// Opening or writing a file acts on a pending `pthread_cancel`, where the program's own call would not have, and the
/// unwinding would abort the process. This puts that off until the result is dropped.
#[cfg(not(target_os = "android"))]
pub fn defer_cancellation() -> impl Sized {
    use std::ffi::c_int;
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    }
    const DISABLE: c_int = if cfg!(target_os = "macos") { 0 } else { 1 };
    struct Restore(c_int);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the state is one that the function gave.
            unsafe { pthread_setcancelstate(self.0, &mut 0) };
        }
    }
    let mut old = 0;
    // SAFETY: `old` is valid for writing.
    unsafe { pthread_setcancelstate(DISABLE, &mut old) };
    Restore(old)
}
