//! Finds what a program has left running, through a job, which its descendants join as they start.
#![allow(unsafe_code)]

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
};

/// By spool.
static JOBS: Mutex<Vec<(PathBuf, OwnedHandle)>> = Mutex::new(Vec::new());

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room.
#[repr(C)]
struct Members {
    assigned: u32,
    listed: u32,
    pids: [usize; 1024],
}

/// Comes before the program runs. If it fails, clscope waits only for children that use OpenCL already.
pub fn watch(spool: &Path, program: &Child) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    // Otherwise a child that asks to be in no job would fail to start.
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    // SAFETY: the handle is new or null, and the limits have the size that is stated.
    unsafe {
        let job = HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null()));
        let Ok(job) = OwnedHandle::try_from(job) else { return };
        let (handle, size) = (job.as_raw_handle(), size_of_val(&limits) as u32);
        if SetInformationJobObject(handle, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size) != 0
            && AssignProcessToJobObject(handle, program.as_raw_handle()) != 0
        {
            JOBS.lock().unwrap_or_else(PoisonError::into_inner).push((spool.to_owned(), job));
        }
    }
}

/// The processes that would record into `spool`, each as "process 71".
pub fn survivors(spool: &Path) -> Vec<String> {
    let jobs = JOBS.lock().unwrap_or_else(PoisonError::into_inner);
    let Some((_, job)) = jobs.iter().find(|(folder, _)| folder == spool) else { return Vec::new() };
    let mut members = Members { assigned: 0, listed: 0, pids: [0; _] };
    let (out, size) = ((&raw mut members).cast(), size_of::<Members>() as u32);
    // SAFETY: the list has the room that is stated.
    unsafe { QueryInformationJobObject(job.as_raw_handle(), JobObjectBasicProcessIdList, out, size, ptr::null_mut()) };
    members.pids.iter().take(members.listed as usize).map(|pid| format!("process {pid}")).collect()
}
