//! How threads and the process start and end.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
pub use std::os::unix::process::parent_id as parent_pid;
use std::ptr;
use std::sync::OnceLock;

/// Runs as the library is loaded, before the program can have done anything.
#[used]
#[unsafe(link_section = ".init_array")]
static LOADED: extern "C" fn() = {
    extern "C" fn loaded() {
        super::stderr::note_identity();
        super::aside::watch_for_forks();
        super::sanitizer::look_for_sanitizer();
    }
    loaded
};

pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// bionic has no `on_exit`, so `handler` is not told the exit status.
#[cfg(target_os = "android")]
pub fn at_exit(handler: fn(i32)) {
    static HANDLER: OnceLock<fn(i32)> = OnceLock::new();
    extern "C" fn exiting() {
        HANDLER.get().into_iter().for_each(|handler| handler(clscope_trace::UNKNOWN_STATUS));
    }
    HANDLER.get_or_init(|| handler);
    // SAFETY: the library is never unloaded, so the function stays valid.
    unsafe { libc::atexit(exiting) };
}

/// `handler` gets the exit status.
#[cfg(not(target_os = "android"))]
pub fn at_exit(handler: fn(i32)) {
    use std::ffi::c_int;
    unsafe extern "C" {
        fn on_exit(handler: unsafe extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    unsafe extern "C" fn exiting(status: c_int, handler: *mut c_void) {
        // SAFETY: the argument is the function that was registered below.
        let handler: fn(i32) = unsafe { std::mem::transmute(handler) };
        handler(status);
    }
    // SAFETY: the library is never unloaded, so both functions stay valid.
    unsafe { on_exit(exiting, handler as *mut c_void) };
}

/// On Linux, other threads keep running for as long as any code of the process runs.
pub fn are_other_threads_gone() -> bool {
    false
}

/// `free` must be the same in every call. As a pthread key's destructor, `free` runs after the destructors of
/// thread-local variables, and runs again if a later destructor calls OpenCL.
pub fn at_thread_end(free: unsafe extern "C" fn(*mut c_void), state: *const c_void) {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let mut key = 0;
    // SAFETY: the key is used only if it was created.
    unsafe {
        if let Some(key) = KEY.get_or_init(|| (libc::pthread_key_create(&mut key, Some(free)) == 0).then_some(key)) {
            libc::pthread_setspecific(*key, state);
        }
    }
}

pub fn thread_identity() -> clscope_trace::Thread {
    let mut name = [0u8; 16];
    // SAFETY: a thread's name has at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    clscope_trace::Thread { os_id: thread_id() as u64, name }
}

/// glibc has `gettid` only from 2.30.
pub(super) fn thread_id() -> libc::pid_t {
    // SAFETY: the call has no arguments, and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

pub fn stack_bounds() -> Range<u64> {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they have been filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as u64..start as u64 + size as u64
}

/// Spawns a thread that receives no signals, and returns whether that succeeded.
pub fn spawn_unnoticed(run: impl FnOnce() + Send + 'static) -> bool {
    let (mut all, mut old) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: both sets are filled in before they are read.
    unsafe {
        // The new thread inherits this mask, so signals still go to the program's own threads.
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), old.as_mut_ptr());
        let spawned = std::thread::Builder::new().name("clscope".to_owned()).spawn(run);
        libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), ptr::null_mut());
        spawned.is_ok()
    }
}
