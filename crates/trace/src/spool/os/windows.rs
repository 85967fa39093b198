//! A spool's clock and files on Windows, where a new file takes its permissions from its folder.
#![allow(unsafe_code)]

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

use memmap2::MmapRaw;
use windows_sys::Win32::Foundation::ERROR_FILE_TOO_LARGE;
use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};

use crate::HostNs;

pub const TOO_LARGE: i32 = ERROR_FILE_TOO_LARGE as i32;

/// The clock of every record. It is the same in all processes.
#[inline]
pub fn now() -> HostNs {
    static TICKS_PER_SECOND: OnceLock<u64> = OnceLock::new();
    let query = |function: unsafe extern "system" fn(*mut i64) -> i32| {
        let mut value = 0;
        // SAFETY: both functions only write `value`.
        unsafe { function(&mut value) };
        value as u64
    };
    let rate = *TICKS_PER_SECOND.get_or_init(|| query(QueryPerformanceFrequency).max(1));
    let ticks = query(QueryPerformanceCounter);
    ticks / rate * 1_000_000_000 + ticks % rate * 1_000_000_000 / rate
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

pub fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).open(path)
}

pub fn is_own_folder(_: &Path, _: &File) -> io::Result<bool> {
    Ok(true)
}

/// The lock goes with the handle, which the system closes as the process ends. It does not bar mapped views.
pub fn keep_lock(file: File) {
    std::mem::forget(file);
}

/// No child has a copy of it.
pub fn give_up_lock(_: &MmapRaw) {}

/// A file that is not sparse gets its clusters as it grows, so a full disk shows here and not in a later store.
pub fn reserve(file: &File, offset: usize, length: usize) -> io::Result<()> {
    file.set_len((offset + length) as u64)
}

/// A process has no limit on the size of its files.
pub fn check_size_limit(_: u64) -> io::Result<()> {
    Ok(())
}

pub fn free_bytes(path: &Path) -> Option<u64> {
    let folder: Vec<u16> = std::path::absolute(path).ok()?.parent()?.as_os_str().encode_wide().chain([0]).collect();
    let mut free = 0;
    // SAFETY: the name ends with a zero, and only `free` is written.
    (unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &mut free, ptr::null_mut(), ptr::null_mut()) } != 0).then_some(free)
}

/// Threads cannot be cancelled.
pub fn defer_cancellation() -> impl Sized {
    struct Nothing;
    Nothing
}
