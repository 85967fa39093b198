//! The executable and the libraries that are loaded. Nothing here takes the loader's lock, since a thread that holds
//! it may be calling OpenCL.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::ops::Range;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr;

use rustc_hash::FxBuildHasher;
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::Diagnostics::Debug::IMAGE_NT_HEADERS64;
use windows_sys::Win32::System::ProcessStatus::{K32EnumProcessModules, K32GetModuleFileNameExW};
use windows_sys::Win32::System::SystemServices::IMAGE_DOS_HEADER;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::memory::copy_if_readable;

const MAX_PATH_UNITS: usize = 1 << 15;

#[derive(PartialEq)]
pub struct Module {
    pub path: PathBuf,
    pub range: Range<u64>,
    /// The header's time stamp, checksum and image size, which together tell one build from the next.
    build_id: Vec<u8>,
}

impl Module {
    pub fn is_shim(&self) -> bool {
        self.range.contains(&(loaded as *const () as u64))
    }

    /// With the bias taken off, an address counts from the start of the image, as those in a PDB file do.
    pub fn record(&self) -> clscope_trace::Module {
        let (path, build_id) = (self.path.to_string_lossy().into_owned().into_bytes(), self.build_id.clone());
        clscope_trace::Module { path, build_id, bias: self.range.start, start: self.range.start, end: self.range.end }
    }
}

/// A number that changes with the places where libraries are loaded.
pub fn generation() -> u64 {
    FxBuildHasher.hash_one(handles())
}

pub fn loaded() -> Vec<Module> {
    let mut name = vec![0; MAX_PATH_UNITS];
    handles().into_iter().filter_map(|handle| describe(handle, &mut name)).collect()
}

fn handles() -> Vec<HMODULE> {
    let mut handles = vec![ptr::null_mut(); 256];
    loop {
        let (room, mut needed) = (size_of_val(&handles[..]) as u32, 0);
        // SAFETY: the list has the room that is stated.
        unsafe { K32EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), room, &mut needed) };
        handles.resize(needed as usize / size_of::<HMODULE>(), ptr::null_mut());
        if needed <= room {
            return handles;
        }
    }
}

/// `None` if another thread has just unloaded it. A module's handle is its address.
fn describe(handle: HMODULE, name: &mut [u16]) -> Option<Module> {
    let start = handle as u64;
    // SAFETY: the headers are made of integers, and the buffer has the room that is stated.
    let (headers, length) = unsafe {
        let offset = read::<IMAGE_DOS_HEADER>(start)?.e_lfanew;
        let headers = read::<IMAGE_NT_HEADERS64>(start.wrapping_add_signed(offset.into()))?;
        (headers, K32GetModuleFileNameExW(GetCurrentProcess(), handle, name.as_mut_ptr(), name.len() as u32))
    };
    let size = headers.OptionalHeader.SizeOfImage;
    Some(Module {
        path: OsString::from_wide(name.get(..length as usize)?).into(),
        range: start..start + u64::from(size),
        build_id: [headers.FileHeader.TimeDateStamp, headers.OptionalHeader.CheckSum, size]
            .map(u32::to_le_bytes)
            .concat(),
    })
}

/// # Safety
/// Any bytes must be a valid `T`.
unsafe fn read<T: Copy>(address: u64) -> Option<T> {
    // SAFETY: the copy has the size of a `T`.
    copy_if_readable(address, size_of::<T>()).map(|bytes| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}
