//! A process that has been created and has not yet run.
#![allow(unsafe_code)]

use std::mem::{MaybeUninit, offset_of};
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle};
use std::process::Child;
use std::{io, ptr};

use object::Pod;
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::FALSE;
use windows_sys::Win32::System::Diagnostics::Debug::{ReadProcessMemory, WriteProcessMemory};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEM_RESERVE, PAGE_READWRITE, VirtualAllocEx, VirtualProtectEx};
use windows_sys::Win32::System::Threading::{
    OpenThread, PEB, PROCESS_BASIC_INFORMATION, ResumeThread, THREAD_SUSPEND_RESUME,
};
use windows_sys::core::BOOL;

pub struct Suspended<'a>(pub &'a Child);

impl Suspended<'_> {
    /// Where its executable is mapped.
    pub fn image_base(&self) -> io::Result<u64> {
        let (mut facts, size) = (PROCESS_BASIC_INFORMATION::default(), size_of::<PROCESS_BASIC_INFORMATION>() as u32);
        let (process, out) = (self.0.as_raw_handle(), (&raw mut facts).cast());
        // SAFETY: the output has the room that is stated.
        if unsafe { NtQueryInformationProcess(process, ProcessBasicInformation, out, size, ptr::null_mut()) } < 0 {
            return Err(io::Error::other("its process cannot be inspected"));
        }
        // The second of these words is the one that debuggers show as `ImageBaseAddress`.
        self.read(facts.PebBaseAddress as u64 + offset_of!(PEB, Reserved3) as u64 + 8)
    }

    pub fn read<T: Pod>(&self, address: u64) -> io::Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the system checks the source, and on success has filled in the value, for which any bytes are valid.
        unsafe {
            let out = value.as_mut_ptr().cast();
            check(ReadProcessMemory(self.0.as_raw_handle(), address as _, out, size_of::<T>(), ptr::null_mut()))?;
            Ok(value.assume_init())
        }
    }

    /// Within one mapping, which keeps its protection.
    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (process, mut protection) = (self.0.as_raw_handle(), 0);
        // SAFETY: only the other process's memory changes, and the system checks the address.
        unsafe {
            check(VirtualProtectEx(process, address as _, bytes.len(), PAGE_READWRITE, &mut protection))?;
            let written =
                check(WriteProcessMemory(process, address as _, bytes.as_ptr().cast(), bytes.len(), ptr::null_mut()));
            check(VirtualProtectEx(process, address as _, bytes.len(), protection, &mut protection)).and(written)
        }
    }

    /// Maps writable memory at `address`, if that is free.
    pub fn allocate(&self, address: u64, bytes: usize) -> bool {
        // SAFETY: only the other process's memory changes.
        !unsafe {
            VirtualAllocEx(self.0.as_raw_handle(), address as _, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
        }
        .is_null()
    }

    /// The standard library does not give out the handle of the first thread, so that is looked up.
    pub fn resume(self) -> io::Result<()> {
        let failure = |_| io::Error::last_os_error();
        // SAFETY: each handle is new or says that it is not valid, and the entry states its size.
        unsafe {
            let snapshot = HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0));
            let snapshot = OwnedHandle::try_from(snapshot).map_err(failure)?;
            let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
            check(Thread32First(snapshot.as_raw_handle(), &mut entry))?;
            while entry.th32OwnerProcessID != self.0.id() {
                check(Thread32Next(snapshot.as_raw_handle(), &mut entry))?;
            }
            let thread = HandleOrNull::from_raw_handle(OpenThread(THREAD_SUSPEND_RESUME, FALSE, entry.th32ThreadID));
            let thread = OwnedHandle::try_from(thread).map_err(|_| io::Error::last_os_error())?;
            check((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
        }
    }
}

fn check(result: BOOL) -> io::Result<()> {
    if result == FALSE { Err(io::Error::last_os_error()) } else { Ok(()) }
}
