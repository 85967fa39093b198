//! The path of every call: record its entry, forward it, record its return.
#![allow(unsafe_code)]

mod outputs;
mod plan;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use clscope_trace::api::{Kind, MAX_PARAMS, Returns, Role};
use clscope_trace::cl::*;
use clscope_trace::{Api, Body, Handle, HostNs, Value, spool};

use self::plan::Plan;
use crate::callbacks::{self, Wrapped};
use crate::handles::Slot;
use crate::intervene::Visiting;
use crate::memory::{self, Peek};
use crate::thread::{Restore, Thread, Values};
use crate::timing::{self, Queue};
use crate::{describe, disguise, driver, params, stack};

/// # Safety
/// `function` must be 0 or the real `api`, and `args` the arguments that the program gave to it.
#[inline(never)]
pub unsafe fn call(api: Api, function: usize, args: &[u64]) -> u64 {
    let Some((thread, _inside)) = Thread::current().and_then(|thread| Some((thread, thread.go_inside()?))) else {
        // SAFETY: passed on to the caller.
        return unsafe { driver::call_at(api, function, args) };
    };
    let call = Call::new(thread, api, function, args);
    let mut passed = [0; MAX_PARAMS];
    let passed = &mut passed[..args.len()];
    passed.copy_from_slice(args);
    let mut entry = Entry::default();
    let has_entered = thread.process.guard(|| call.enter(&mut entry, passed)).is_some();

    // SAFETY: the arguments are the program's, or outputs and callbacks of the shim's that outlive the call.
    let result = unsafe { if has_entered { disguise::forward(&call, passed) } else { call.forward(args) } };
    if has_entered {
        thread.process.guard(|| call.leave(&mut entry, passed, result));
    }
    result
}

/// The first of those that it is given, or else of those that it was made for.
#[cold]
fn queue_of_command_buffer(thread: &Thread, args: &[u64]) -> u64 {
    let given = (args[0] != 0).then(|| Peek::careful(&thread.stack).word(args[1])).flatten();
    let own = || Some(thread.process.handles.find(args[2], Kind::CommandBuffer)?.its_queue.load(Relaxed));
    given.or_else(own).unwrap_or(0)
}

/// A call in progress. The driver is lent its cells, so it must not move.
pub struct Call<'a> {
    pub thread: &'a Thread,
    pub api: Api,
    pub function: usize,
    /// As the program gave them.
    pub args: &'a [u64],
    /// What the first argument names, if that is a known handle. For any enqueue it is the queue.
    pub subject: Option<&'static Slot>,
    /// Set while forwarding, for a queue that has profiling only because of the shim.
    pub forced_profiling: Cell<bool>,
    plan: &'static Plan,
    /// Outputs that the shim needs and the program did not ask for.
    status: Cell<i32>,
    event: Cell<u64>,
    length: Cell<u64>,
}

/// What the entry leaves for the return.
#[derive(Default)]
struct Entry {
    has_stack: bool,
    /// A bit for each argument whose target is still to be recorded, and for each handle that is unknown.
    unread: u16,
    unknown: u16,
    /// Objects and commands with lower ids were there before this call.
    id_limit: u64,
    callback: Option<Wrapped>,
    visiting: Option<Box<Visiting>>,
}

impl<'a> Call<'a> {
    #[inline]
    fn new(thread: &'a Thread, api: Api, function: usize, args: &'a [u64]) -> Self {
        let plan = Plan::of(api);
        let first = if api == Api::clEnqueueCommandBufferKHR {
            queue_of_command_buffer(thread, args)
        } else {
            args.first().copied().unwrap_or(0)
        };
        let subject = plan.subject.and_then(|kind| thread.process.handles.find(first, kind));
        let (status, event, length, forced_profiling) = Default::default();
        Self { thread, api, function, args, subject, forced_profiling, plan, status, event, length }
    }

    /// Makes the call on the program's behalf.
    ///
    /// # Safety
    /// `passed` must be valid for the call, as far as the program's own arguments are.
    #[inline]
    pub unsafe fn forward(&self, passed: &[u64]) -> u64 {
        let _forwarding = Restore::set(&self.thread.is_asking, false);
        // SAFETY: passed on to the caller.
        unsafe { driver::call_at(self.api, self.function, passed) }
    }

    /// The queue that the call is on, if the shim times its commands.
    pub fn queue(&self) -> Option<&'static Queue> {
        self.subject.filter(|_| self.plan.subject == Some(Kind::Queue))?.queue.get().map(|queue| &**queue)
    }

    pub fn is_blocking_enqueue(&self) -> bool {
        self.plan.blocking.is_some_and(|index| self.args[index] != 0)
    }

    pub fn is_poll(&self) -> bool {
        self.api == Api::clGetEventInfo && self.args[1] == u64::from(CL_EVENT_COMMAND_EXECUTION_STATUS)
    }

    #[inline]
    fn enter(&self, entry: &mut Entry, passed: &mut [u64]) {
        let (thread, role, handles) = (self.thread, self.api.role(), &self.thread.process.handles);
        let has_stack = role != Role::Query || self.is_poll();
        let stack = if has_stack { stack::capture(thread) } else { 0 };
        (entry.has_stack, entry.id_limit) = (has_stack, handles.id_limit());

        // A call that can block may never return, so its lists cannot wait until the driver has accepted them.
        let can_block = matches!(role, Role::Wait | Role::Build) || self.is_blocking_enqueue();
        let peek = can_block.then(|| Peek::careful(&thread.stack));
        {
            let Values { row, list } = &mut *thread.values.borrow_mut();
            row.clear();
            for (index, (param, &raw)) in self.api.signature().params.iter().zip(self.args).enumerate() {
                let mut value = params::direct(handles, param.ty, raw);
                if self.plan.indirect & 1 << index != 0 && raw != 0 {
                    match peek
                        .as_ref()
                        .and_then(|peek| params::indirect(handles, param.ty, self.args, index, peek, list))
                    {
                        Some(read) => value = read,
                        None => entry.unread |= 1 << index,
                    }
                } else if matches!(value, Value::Handle(Handle::Unknown { .. })) {
                    entry.unknown |= 1 << index;
                }
                row.push(&value);
            }
            thread.write_entry(self.api, stack, row);
        }

        if role == Role::Build {
            describe::compiling(self);
        }
        self.lend_outputs(passed);
        if let Some(index) = self.plan.callback {
            entry.callback = callbacks::wrap(self, index, passed);
        }
        if role != Role::Set {
            timing::before(self, entry.id_limit);
        }
        if let Some(intervention) = &thread.process.intervention {
            entry.visiting = Some(intervention.entering(self, stack, passed));
        }
        if let Some(slot) = self.subject.filter(|slot| role == Role::Release && !slot.is(Kind::Device)) {
            slot.release();
        }
    }

    #[inline]
    fn lend_outputs(&self, passed: &mut [u64]) {
        let mut lend = |index: Option<usize>, own: u64| {
            if let Some(index) = index.filter(|&index| passed[index] == 0) {
                passed[index] = own;
            }
        };
        lend(self.plan.status, self.status.as_ptr() as u64);
        // With no list and no length the call must fail, and so must a marker with no event.
        lend(
            self.plan.filled.filter(|&index| self.args[index] != 0).map(|index| index + 1),
            self.length.as_ptr() as u64,
        );
        if self.api != Api::clEnqueueMarker && self.queue().is_some_and(Queue::is_timed) {
            lend(self.plan.event, self.event.as_ptr() as u64);
        }
    }

    #[inline]
    fn leave(&self, entry: &mut Entry, passed: &[u64], result: u64) {
        let (thread, handles) = (self.thread, &self.thread.process.handles);
        let status = match (self.plan.status, self.api.signature().returns) {
            // Not every driver sets the status when it succeeds.
            (Some(_), _) if result != 0 && self.api != Api::clLinkProgram => CL_SUCCESS,
            // SAFETY: the driver has written to it.
            (Some(index), _) => unsafe { memory::load(passed[index]) },
            (None, Returns::Status) => result as i32,
            (None, _) => CL_SUCCESS,
        };
        let succeeded = status == CL_SUCCESS;
        // SAFETY: the driver has written to it.
        let load = |index: usize| (succeeded && passed[index] != 0).then(|| unsafe { memory::load(passed[index]) });
        let event = self.plan.event.and_then(load).unwrap_or(0);
        let mut intervention = thread.process.intervention.as_ref().zip(entry.visiting.take());
        if let Some((intervention, visiting)) = &mut intervention {
            intervention.returning(self, visiting, succeeded, event);
        }
        let returned: HostNs = spool::now();
        let stack = if succeeded || entry.has_stack { 0 } else { stack::capture(thread) };
        // SAFETY: the driver has accepted the arguments, and the program is still in this call.
        let peek = if succeeded { unsafe { Peek::trusting() } } else { Peek::careful(&thread.stack) };

        // This asks the driver, which may run a callback, so it comes before the thread's buffers are borrowed.
        let mut found = outputs::Outputs::new();
        outputs::find(self, entry, passed, result, succeeded, &mut found);
        let command = if succeeded && self.api.role() == Role::Enqueue { handles.fresh_id() } else { 0 };
        {
            let Values { row, list } = &mut *thread.values.borrow_mut();
            row.clear();
            let mut unread = entry.unread;
            while unread != 0 {
                let index = unread.trailing_zeros() as usize;
                unread &= unread - 1;
                let ty = self.api.signature().params[index].ty;
                if let Some(value) = params::indirect(handles, ty, self.args, index, &peek, list) {
                    row.push(&(index as u8, value));
                }
            }
            found.iter().for_each(|(slot, output)| row.push(&(*slot, output.value())));
            thread.write(returned, &Body::Return { status, stack, command, outputs: row.packed() });
        }

        let mut has_ended = self.is_blocking_enqueue();
        if let Some((intervention, visiting)) = intervention {
            match command {
                0 => intervention.returned(self, &visiting, succeeded, result, entry.id_limit),
                _ => has_ended = intervention.enqueued(self, &visiting, command, event, result),
            }
            intervention.leaving(thread, &visiting);
        }
        if !succeeded {
            if let Some(callback) = entry.callback.take() {
                callback.withdraw();
            }
            timing::after_failure(self);
            return;
        }
        match self.api.role() {
            Role::Set => {}
            Role::Retain => self
                .subject
                .or_else(|| handles.find(self.args[0], self.plan.subject?))
                .into_iter()
                .for_each(Slot::retain),
            Role::Enqueue => {
                let is_programs = self.plan.event.is_some_and(|index| self.args[index] != 0);
                timing::after_enqueue(self, command, event, is_programs, has_ended.then_some(entry.id_limit));
            }
            _ => timing::after_wait(self, entry.id_limit),
        }
    }
}
