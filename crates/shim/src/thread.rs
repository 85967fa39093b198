//! The shim's state in one thread.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use crate::os;
use crate::process::Process;
use crate::recorder::ThreadRecorder;
use crate::stack::Memo;

thread_local! {
    // These variables have no destructor, so they can be read at any point while a thread exits.
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
    static STARTING: Cell<bool> = const { Cell::new(false) };
}

/// No cell here is borrowed across a call into the driver.
pub struct Thread {
    pub process: &'static Process,
    pub recorder: ThreadRecorder,
    memo: RefCell<Memo>,
}

impl Thread {
    /// `None` if nothing is being recorded. The reference must not outlive the call or callback that asked for it.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        Self::started().or_else(Self::start)
    }

    /// As [`Self::current`], but `None` for a thread that has recorded nothing yet.
    #[inline]
    pub fn started() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or this thread's state, which is freed only as the thread ends.
        unsafe { CURRENT.get().as_ref() }.filter(|thread| thread.is_of_this_process())
    }

    /// The lower layers get this function as their `CurrentRecorder`, for the threads that they spawn.
    pub fn current_recorder() -> Option<&'static ThreadRecorder> {
        Self::current().map(|thread| &thread.recorder)
    }

    /// Whether the calling thread is in the shim or the driver already.
    #[inline]
    pub fn is_inside_here() -> bool {
        Self::started().is_some_and(|thread| thread.recorder.is_inside())
    }

    /// The id of the calling stack, which is recorded if it is new.
    #[inline(always)]
    pub fn stack_id(&self) -> u32 {
        self.process.stacks.capture(&self.recorder, &self.memo)
    }

    #[inline]
    fn is_of_this_process(&self) -> bool {
        Process::current().is_some_and(|process| ptr::eq(process, self.process))
    }

    #[cold]
    fn start() -> Option<&'static Self> {
        // Opening the real library runs its constructors, which may call back.
        if Process::is_off() || STARTING.replace(true) {
            return None;
        }
        let stack = os::stack_bounds();
        let thread = os::aside(&stack, || {
            Process::start(Self::current_recorder).map(|process| Self::new(process, stack.clone()))
        });
        STARTING.set(false);
        CURRENT.set(thread?);
        thread
    }

    fn new(process: &'static Process, stack: Range<u64>) -> &'static Self {
        let thread = Box::leak(Box::new(Self {
            process,
            recorder: ThreadRecorder::new(&process.recorder, stack),
            memo: RefCell::default(),
        }));
        os::at_thread_end(free, ptr::from_ref(thread).cast());
        #[cfg(unix)]
        crate::ranges::catch_up(&thread.recorder);
        thread
    }
}

unsafe extern "C" fn free(thread: *mut c_void) {
    let _hidden = os::hide_from_sanitizer();
    CURRENT.set(ptr::null());
    // SAFETY: the pointer came from a box, and nothing refers to the box any more.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    if thread.is_of_this_process() {
        thread.recorder.retire();
    }
}
