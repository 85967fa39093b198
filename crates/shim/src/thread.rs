//! The shim's state in one thread.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use clscope_trace::spool::{self, Writer};
use clscope_trace::{Api, Body, Encoder, HostNs, PackedBuf};

use crate::process::Process;
use crate::stack::Memo;
use crate::{lock, os};

thread_local! {
    // With no destructor, these can be read at any point of a thread's end.
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
    static STARTING: Cell<bool> = const { Cell::new(false) };
}

/// No cell in it is borrowed across a call into the driver.
pub struct Thread {
    pub process: &'static Process,
    pub stack: Range<u64>,
    pub memo: RefCell<Memo>,
    pub times: Cell<PackedBuf>,
    pub is_collecting: Cell<bool>,
    /// The shim is at work on its own account, and not forwarding a call of the program's.
    pub is_asking: Cell<bool>,
    /// The driver has complained to the context's callback meanwhile.
    pub has_withheld_error: Cell<bool>,
    number: u32,
    is_announced: Cell<bool>,
    /// Loaders and drivers call the exported functions too. Those calls are not the program's.
    is_inside: Cell<bool>,
    callback_depth: Cell<u32>,
    writer: RefCell<Writer>,
}

/// Puts a flag back when it is dropped, also by an unwinding.
pub struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<'a, T: Copy> Restore<'a, T> {
    pub fn set(cell: &'a Cell<T>, value: T) -> Self {
        Self(cell, cell.replace(value))
    }
}

impl<T: Copy> Drop for Restore<'_, T> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl Thread {
    /// `None` if nothing is being recorded. The reference must not outlive the call or callback that asked for it.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or this thread's state, which is freed only as the thread ends.
        let thread = unsafe { CURRENT.get().as_ref() };
        thread.filter(|thread| thread.is_of_this_process()).or_else(Self::start)
    }

    /// Whether the calling thread is in the shim or the driver already.
    #[inline]
    pub fn is_inside_here() -> bool {
        // SAFETY: as in `current`.
        unsafe { CURRENT.get().as_ref() }.is_some_and(|thread| thread.is_inside.get() && thread.is_of_this_process())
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
        let thread = os::aside(&stack, || Process::start().map(|process| Self::new(process, stack.clone())));
        STARTING.set(false);
        CURRENT.set(thread?);
        thread
    }

    fn new(process: &'static Process, stack: Range<u64>) -> &'static Self {
        let thread = Box::leak(Box::new(Self {
            process,
            stack,
            memo: RefCell::default(),
            times: Cell::default(),
            is_collecting: Cell::new(false),
            number: process.thread_count.fetch_add(1, Relaxed) + 1,
            is_asking: Cell::new(false),
            has_withheld_error: Cell::new(false),
            is_announced: Cell::new(false),
            is_inside: Cell::new(false),
            callback_depth: Cell::new(0),
            writer: RefCell::new(lock(&process.idle_writers).pop().unwrap_or_default()),
        }));
        os::at_thread_end(free, ptr::from_ref(thread).cast());
        thread
    }

    /// `None` if the thread is in the shim or the driver already.
    #[inline]
    pub fn go_inside(&self) -> Option<impl Sized> {
        (!self.is_inside.get()).then(|| (Restore::set(&self.is_inside, true), Restore::set(&self.is_asking, true)))
    }

    /// A callback is the program's own code, whose calls count, even if it runs within another call.
    pub fn go_into_callback(&self) -> impl Sized {
        (Restore::set(&self.is_inside, false), Restore::set(&self.callback_depth, self.callback_depth.get() + 1))
    }

    pub fn is_in_callback(&self) -> bool {
        self.callback_depth.get() > 0
    }

    #[inline(never)]
    pub fn write(&self, time: HostNs, body: &Body<'_>) {
        self.with_writer(|writer| writer.write(&self.process.spool, time, self.number, body));
    }

    /// `encode` writes a body, may be called more than once, and must not call the driver.
    #[inline(always)]
    pub fn write_with(&self, time: impl Fn() -> HostNs, encode: impl FnMut(&mut Encoder<'_>)) {
        self.with_writer(
            #[inline(always)]
            |writer| writer.write_with(&self.process.spool, time, self.number, encode),
        );
    }

    #[inline(always)]
    fn with_writer(&self, write: impl FnOnce(&mut Writer) -> std::io::Result<()>) {
        // A signal handler that calls `exit` can come here in the middle of a write.
        if !self.process.is_stopped()
            && let Ok(mut writer) = self.writer.try_borrow_mut()
            && let Err(error) = write(&mut writer)
        {
            self.process.stop(Some(&error));
        }
    }

    /// `encode` writes a value for each parameter.
    #[inline(always)]
    pub fn write_entry(&self, api: Api, stack: u32, mut encode: impl FnMut(&mut Encoder<'_>)) {
        if !self.is_announced.get() {
            self.announce();
        }
        self.write_with(
            spool::now,
            #[inline(always)]
            |out| {
                let args = out.open_enter(api, stack);
                encode(out);
                out.close(args);
            },
        );
    }

    #[cold]
    fn announce(&self) {
        self.is_announced.set(true);
        self.write(spool::now(), &Body::Thread(Box::new(os::thread_identity())));
    }
}

unsafe extern "C" fn free(thread: *mut c_void) {
    CURRENT.set(ptr::null());
    // SAFETY: the pointer came from a box, and nothing refers to it any more.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    if thread.is_of_this_process() {
        lock(&thread.process.idle_writers).push(thread.writer.into_inner());
    }
}
