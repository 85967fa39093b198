//! The path of every call: record its entry, forward it, record its return.
#![allow(unsafe_code)]

mod dispatch;
mod outputs;
mod plan;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use clscope_trace::api::{Kind, MAX_PARAMS, Returns, Role, Type};
use clscope_trace::cl::*;
use clscope_trace::{Api, Handle, HostNs, RESULT_SLOT, Value, WEIGHT_SLOT, spool};

use self::plan::Plan;
use crate::callbacks::{self, Wrapped};
use crate::handles::Slot;
use crate::intervene::Visiting;
use crate::memory::{self, Peek};
use crate::thread::{Restore, Thread};
use crate::timing::{self, Queue, Sample};
use crate::{describe, disguise, driver, params, stack};

/// Stands for an entry point that is known only when the call is made.
const ANY: u16 = u16::MAX;

/// The entry points that fill a program's inner loop each get a copy of the path, in which all that the table says of
/// them is worked out by the compiler.
///
/// # Safety
/// `function` must be 0 or the real `api`, and `args` the arguments that the program gave to it.
#[inline(always)]
pub unsafe fn call(api: Api, function: usize, args: &[u64]) -> u64 {
    macro_rules! by_entry_point {
        ($($name:ident)*) => {
            match api {
                $(Api::$name => record::<{ Api::$name as u16 }>(api, function, args),)*
                _ => record::<ANY>(api, function, args),
            }
        };
    }
    // SAFETY: passed on to the caller.
    unsafe {
        by_entry_point!(
            clSetKernelArg clSetKernelArgSVMPointer clEnqueueNDRangeKernel clEnqueueReadBuffer clEnqueueWriteBuffer
            clFlush clFinish clWaitForEvents clRetainEvent clReleaseEvent clGetEventProfilingInfo
        )
    }
}

/// Tells the compiler what it can know of a call.
#[inline(always)]
fn known<const API: u16>(api: Api, args: &[u64]) -> (Api, &[u64]) {
    let api = Api::ALL.get(usize::from(API)).copied().unwrap_or(api);
    (api, &args[..api.signature().params.len()])
}

#[inline(never)]
unsafe fn record<const API: u16>(api: Api, function: usize, args: &[u64]) -> u64 {
    let (api, args) = known::<API>(api, args);
    let Some((thread, _inside)) = Thread::current().and_then(|thread| Some((thread, thread.go_inside()?))) else {
        // SAFETY: passed on to the caller.
        return unsafe { driver::call_at(api, function, args) };
    };
    let call = Call::new(thread, api, function, args);
    let mut passed = [MaybeUninit::uninit(); MAX_PARAMS];
    let passed = passed[..args.len()].write_copy_of_slice(args);
    let mut entry = Entry::default();
    let has_entered = guard::<API>(
        thread,
        #[inline(always)]
        || call.enter::<API>(&mut entry, passed),
    );

    // SAFETY: the arguments are the program's, or outputs and callbacks of the shim's that outlive the call.
    let result = unsafe { if has_entered { disguise::forward(api, &call, passed) } else { call.forward(args) } };
    if has_entered {
        guard::<API>(
            thread,
            #[inline(always)]
            || call.leave::<API>(&mut entry, passed, result),
        );
    }
    result
}

/// Gives whether the work ran to its end. The usual path of an inner loop has no cancellation point to hold off.
#[inline(always)]
fn guard<const API: u16>(thread: &Thread, work: impl FnOnce()) -> bool {
    let _held = (API == ANY || thread.process.intervention.is_some()).then(spool::defer_cancellation);
    thread.process.guard(work).is_some()
}

/// The first of those that it is given, or else of those that it was made for.
#[cold]
fn queue_of_command_buffer(thread: &Thread, args: &[u64]) -> u64 {
    let given = (args[0] != 0).then(|| Peek::careful(&thread.stack).word(args[1])).flatten();
    let own = || Some(thread.process.handles.find(args[2], Kind::CommandBuffer)?.its_queue.load(Relaxed));
    given.or_else(own).unwrap_or(0)
}

/// It is unrolled by hand, since the compiler will not unroll so large a body, and then cannot fold it.
#[inline(always)]
fn for_each_param(api: Api, mut visit: impl FnMut(usize, Type)) {
    const UNROLLED: usize = 9;
    let params = api.signature().params;
    macro_rules! each {
        ($($index:literal)*) => { $(if let Some(param) = params.get($index) { visit($index, param.ty) })* };
    }
    each!(0 1 2 3 4 5 6 7 8);
    (UNROLLED..params.len()).for_each(|index| visit(index, params[index].ty));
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
    sample: Option<Sample>,
    callback: Option<Wrapped>,
    visiting: Option<Box<Visiting>>,
}

impl Entry {
    #[inline(always)]
    fn weight(&self) -> Option<u32> {
        self.sample.as_ref().map(|sample| sample.weight)
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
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
    pub unsafe fn forward(&self, passed: &[u64]) -> u64 {
        // SAFETY: passed on to the caller.
        unsafe { self.forward_as(self.api, passed) }
    }

    /// # Safety
    /// As for [`Call::forward`]; `api` must be the call's own.
    #[inline(always)]
    pub unsafe fn forward_as(&self, api: Api, passed: &[u64]) -> u64 {
        let _forwarding = Restore::set(&self.thread.is_asking, false);
        // SAFETY: passed on to the caller.
        unsafe { driver::call_at(api, self.function, passed) }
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

    #[inline(always)]
    fn enter<const API: u16>(&self, entry: &mut Entry, passed: &mut [u64]) {
        let (api, args) = known::<API>(self.api, self.args);
        let (thread, role, plan, handles) = (self.thread, api.role(), Plan::of(api), &self.thread.process.handles);
        entry.has_stack = role != Role::Query || self.is_poll() || api == Api::clGetEventProfilingInfo;
        let stack = if entry.has_stack { stack::capture(thread) } else { 0 };
        // `id_limit` is a cache line that every enqueue writes, so setters, retains and releases of events skip it.
        if !matches!(role, Role::Set | Role::Retain) && api != Api::clReleaseEvent {
            entry.id_limit = handles.id_limit();
        }

        // A call that can block may never return, so its lists cannot wait until the driver has accepted them.
        let can_block = matches!(role, Role::Wait | Role::Build) || plan.blocking.is_some_and(|index| args[index] != 0);
        thread.write_entry(
            api,
            stack,
            #[inline(always)]
            |out| {
                for_each_param(
                    api,
                    #[inline(always)]
                    |index, ty| {
                        let value = match self.subject.filter(|_| index == 0 && ty.kind().is_some()) {
                            Some(subject) => Value::Handle(subject.handle()),
                            None => params::direct(handles, ty, args[index]),
                        };
                        if plan.indirect & 1 << index != 0 && args[index] != 0 {
                            if can_block
                                && params::indirect(handles, ty, args, index, &Peek::careful(&thread.stack), out)
                                    .is_some()
                            {
                                return;
                            }
                            entry.unread |= 1 << index;
                        } else if matches!(value, Value::Handle(Handle::Unknown { .. })) {
                            entry.unknown |= 1 << index;
                        }
                        out.push_value(value);
                    },
                );
            },
        );

        if role == Role::Build {
            describe::compiling(self);
        }
        self.lend_outputs(api, plan, entry, passed);
        if let Some(index) = plan.callback {
            entry.callback = callbacks::wrap(self, index, passed);
        }
        if role != Role::Set {
            timing::before(api, self, entry.id_limit);
        }
        if let Some(intervention) = &thread.process.intervention {
            entry.visiting = Some(intervention.entering(self, stack, passed));
        }
        if let Some(slot) = self.subject.filter(|slot| role == Role::Release && !slot.is(Kind::Device)) {
            slot.release();
        }
    }

    #[inline(always)]
    fn lend_outputs(&self, api: Api, plan: &Plan, entry: &mut Entry, passed: &mut [u64]) {
        let mut lend = |index: Option<usize>, own: u64| {
            if let Some(index) = index.filter(|&index| passed[index] == 0) {
                passed[index] = own;
            }
        };
        lend(plan.status, self.status.as_ptr() as u64);
        // With no list and no length the call must fail, and so must a marker with no event.
        lend(plan.filled.filter(|&index| self.args[index] != 0).map(|index| index + 1), self.length.as_ptr() as u64);
        if let Some(queue) = plan.event.and_then(|_| self.queue()).filter(|queue| queue.is_timed()) {
            entry.sample = timing::sample(self, queue);
            if api != Api::clEnqueueMarker && entry.weight() != Some(0) {
                lend(plan.event, self.event.as_ptr() as u64);
            }
        }
    }

    #[inline(always)]
    fn leave<const API: u16>(&self, entry: &mut Entry, passed: &[u64], result: u64) {
        let (api, args) = known::<API>(self.api, self.args);
        let (thread, plan, handles) = (self.thread, Plan::of(api), &self.thread.process.handles);
        let status = match (plan.status, api.signature().returns) {
            // Not every driver sets the status when it succeeds.
            (Some(_), _) if result != 0 && api != Api::clLinkProgram => CL_SUCCESS,
            // SAFETY: the driver has written to it.
            (Some(index), _) => unsafe { memory::load(passed[index]) },
            (None, Returns::Status) => result as i32,
            (None, _) => CL_SUCCESS,
        };
        let succeeded = status == CL_SUCCESS;
        // SAFETY: the driver has written to it.
        let load = |index: usize| (succeeded && passed[index] != 0).then(|| unsafe { memory::load(passed[index]) });
        let event = plan.event.and_then(load).unwrap_or(0);
        let mut intervention = thread.process.intervention.as_ref().zip(entry.visiting.take());
        if let Some((intervention, visiting)) = &mut intervention {
            intervention.returning(self, visiting, succeeded, event);
        }
        let returned: HostNs = spool::now();
        let stack = if succeeded || entry.has_stack { 0 } else { stack::capture(thread) };
        // SAFETY: the driver has accepted the arguments, and the program is still in this call.
        let peek = if succeeded { unsafe { Peek::trusting() } } else { Peek::careful(&thread.stack) };

        // This asks the driver, which may run a callback, so it comes before the record is begun.
        let mut found = outputs::Outputs::new();
        // SAFETY: the call has just returned.
        unsafe { outputs::find(api, self, entry, passed, result, succeeded, &mut found) };
        let command = if succeeded && api.role() == Role::Enqueue { handles.fresh_id() } else { 0 };
        thread.write_with(
            || returned,
            #[inline(always)]
            |out| {
                let outputs = out.open_return(status, stack, command);
                for_each_param(
                    api,
                    #[inline(always)]
                    |index, ty| {
                        if plan.indirect & entry.unread & 1 << index != 0 {
                            out.push_byte(index as u8);
                            if params::indirect(handles, ty, args, index, &peek, out).is_none() {
                                out.pop_byte();
                            }
                        }
                    },
                );
                if api == Api::clSetKernelArg
                    && succeeded
                    // SAFETY: the driver has accepted the argument.
                    && let Some(handle) = unsafe { outputs::named_by(self, args[2], args[3]) }
                {
                    out.push_byte(RESULT_SLOT);
                    out.push_value(Value::Handle(handle));
                }
                if let Some(weight @ 1..) = entry.weight() {
                    out.push_byte(WEIGHT_SLOT);
                    out.push_value(Value::Int(weight.into()));
                }
                for (slot, output) in &found {
                    out.push_byte(*slot);
                    out.push_value(output.value());
                }
                out.close(outputs);
            },
        );

        let mut has_ended = plan.blocking.is_some_and(|index| args[index] != 0);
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
        match api.role() {
            Role::Set => {}
            Role::Retain => {
                self.subject.or_else(|| handles.find(args[0], plan.subject?)).into_iter().for_each(Slot::retain)
            }
            Role::Enqueue => {
                let is_programs = plan.event.is_some_and(|index| args[index] != 0);
                let queue = self.queue().filter(|queue| queue.is_timed() && entry.weight() != Some(0));
                timing::after_enqueue(self, queue, command, event, is_programs, has_ended.then_some(entry.id_limit));
            }
            _ => timing::after_wait(api, self, entry.id_limit),
        }
    }
}
