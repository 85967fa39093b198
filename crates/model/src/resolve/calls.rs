//! The entry and the return of a call, and what each means.

use clscope_trace::api::Role;
use clscope_trace::cl::*;
use clscope_trace::file::{Entry, Exit, WholeCall};
use clscope_trace::{Api, Origin, Packed, Value};
use smallvec::SmallVec;

use super::stale::may_be_stale;
use crate::allowance::{self, Limit};
use crate::*;

/// The arguments of a call that take more bytes than this are weighed before they are read.
const LONG_ARGUMENTS_BYTES: usize = 256;

/// A call that other records have come in the middle of.
pub(super) struct InFlight {
    pub call: Call,
    pub entry: SmallVec<[u8; 64]>,
}

impl Resolver {
    /// Its arguments need be neither copied nor decoded twice.
    #[inline(never)]
    pub(super) fn whole_call(&mut self, &WholeCall { origin: entered, entry, returned, exit }: &WholeCall<'_>) {
        if entry.args.bytes().len().max(exit.outputs.bytes().len()) > LONG_ARGUMENTS_BYTES {
            self.enter(entered, entry);
            self.reach(returned);
            return self.leave(entered, exit);
        }
        let mut args = Args::empty(entry.api);
        args.read_entry(entry.args);
        let mut call = self.begin(entered, entry.stack, &args);
        self.publish_entry(&call, &args, false);
        self.reach(returned);
        self.end(&mut call, &mut args, exit);
    }

    #[inline(never)]
    pub(super) fn enter(&mut self, origin: Origin, entry: Entry<'_>) {
        if !self.admit(entry.args.iter(), entry.args.bytes().len()) {
            return;
        }
        let args = Args::new(entry.api, entry.args.bytes(), &[]);
        let call = self.begin(origin, entry.stack, &args);
        self.publish_entry(&call, &args, true);
        self.threading.interrupted(&call);
        self.calls_in_flight += 1;
        self.links_in_flight += usize::from(entry.api == Api::clLinkProgram);
        if self.calls_in_flight > allowance::MAX_CALLS_IN_FLIGHT {
            self.model.exceed(Limit::CallsInFlight);
        }
        self.output.busy_threads.push(call.at.thread);
        self.output.have_calls_changed = true;
        self.threads[call.at.thread].in_flight.push(InFlight { call, entry: SmallVec::from_slice(entry.args.bytes()) });
    }

    #[inline(never)]
    pub(super) fn leave(&mut self, origin: Origin, exit: Exit<'_>) {
        if !self.admit(exit.outputs.iter().map(|(_, value)| value), exit.outputs.bytes().len()) {
            return;
        }
        let thread = self.thread(origin);
        let Some(InFlight { mut call, entry }) = self.threads[thread].in_flight.pop() else { return };
        self.calls_in_flight -= 1;
        self.output.have_calls_changed = true;
        self.threading.resumed(&call);
        let args = &mut Args::new(call.at.api, &entry, &[]);
        self.end(&mut call, args, Exit { outputs: Packed::new(exit.outputs.bytes()), ..exit });
        self.links_in_flight -= usize::from(call.at.api == Api::clLinkProgram);
    }

    /// The call that `thread` is in, if other records have come since it began.
    pub(super) fn open_call(&mut self, thread: ThreadId) -> Option<&mut Call> {
        self.threads[thread].in_flight.last_mut().map(|open| &mut open.call)
    }

    /// Counts a call that begins now.
    #[inline(always)]
    pub(super) fn count_call(&mut self, thread: ThreadId, api: Api) -> CallRef {
        let id = CallId(self.call_count);
        self.call_count += 1;
        self.model.count_memory(allowance::CALL_BYTES);
        self.model.calls += u64::from(!self.model.is_before_window(id));
        let state = &mut self.threads[thread];
        if api.role() != Role::Release {
            state.last_call = Some(id);
        }
        if matches!(api.role(), Role::Release | Role::Flush) {
            state.preparing_since = CallId(self.call_count);
        }
        CallRef { id, api, thread, entered: self.model.now, stack: None, range: state.range }
    }

    #[inline(always)]
    fn begin(&mut self, origin: Origin, stack: u32, args: &Args<'_>) -> Call {
        let (thread, api) = (self.thread(origin), args.api);
        let (follows, at) = (self.threads[thread].last_call, self.count_call(thread, api));
        let (state, role) = (&self.threads[thread], api.role());
        let outer = state.in_flight.last().map(|outer| &outer.call.at);
        let mut call = Call {
            at,
            process: state.process,
            returned: None,
            status: CL_SUCCESS,
            depth: state.in_flight.len(),
            within_event_callback: outer.filter(|outer| outer.api == Api::event_callback).map(|outer| outer.id),
            follows,
            command_id: (role == Role::Enqueue).then_some(CommandId(self.command_count)),
            awaits_times: false,
            subject: None,
            action: Action::None,
            stale: Vec::new(),
            details: None,
        };
        self.set_stack(&mut call.at, call.process, stack);
        call.subject = self.resolve(call.process, args.values[0].handle());
        if role != Role::Callback {
            args.values[..api.signature().params.len()].iter().for_each(|value| self.note_stale(&mut call, value));
        }
        match (role, call.subject) {
            // Another thread can be handed the same address before the release returns, so it counts from here.
            (Role::Release, Some(object)) => {
                call.action = Action::Release { object, last: self.release(object, call.at) }
            }
            (Role::Retain, _) => {}
            (Role::Set, Some(Object::Kernel(kernel))) => self.note_concurrent_use(kernel, &call.at),
            (Role::Flush, Some(Object::Queue(queue))) if api == Api::clFlush => call.action = Action::Flush(queue),
            (Role::Enqueue, _) => {
                self.command_count += 1;
                self.note_dangling(&call, args);
                if api.signature().blocking.is_some_and(|index| args.int(index) != 0) {
                    call.action = self.enqueue(&call, args);
                }
            }
            _ => call.action = self.action_at_entry(&mut call, args),
        }
        call
    }

    #[inline(never)]
    fn action_at_entry(&mut self, call: &mut Call, args: &Args<'_>) -> Action {
        let status = |index| args.int(index) as i32;
        match (call.at.api, call.subject) {
            (Api::clFinish, Some(Object::Queue(queue))) => Action::Finish(queue),
            (Api::clWaitForEvents, _) => {
                Action::Wait(args.values[1].handles().filter_map(|handle| self.event(call.process, handle)).collect())
            }
            (Api::clSetUserEventStatus, Some(Object::Event(event @ Event::User(_)))) if status(1) <= CL_COMPLETE => {
                Action::SetUserEvent { event, status: status(1) }
            }
            (Api::clSetEventCallback, Some(Object::Event(event))) => {
                self.events.pin(event);
                Action::SetCallback { event, on_status: status(1) }
            }
            (Api::event_callback, Some(Object::Event(event))) => {
                Action::EventCallback { event, status: status(1), on_status: status(2) }
            }
            (Api::mem_destructor_callback, Some(Object::Mem(mem))) => Action::MemDestructor(mem),
            (Api::svm_free_callback, Some(Object::Queue(queue))) => {
                Action::SvmFreeCallback { queue, first_pointer: args.int(1) }
            }
            (Api::unknown_entry_point, _) => self.skip_call(call, args),
            (Api::clBuildProgram | Api::clCompileProgram, Some(Object::Program(program))) => {
                self.begin_build(call.process, program, args);
                Action::None
            }
            (Api::clMemBlockingFreeINTEL, _) => {
                self.free_svm(call, args.int(1)).map_or(Action::None, Action::MemDestructor)
            }
            (api, _) if let Some(pointer) = api.freed_pointer() => {
                self.free_svm(call, args.int(pointer)).map_or(Action::None, Action::FreeSvm)
            }
            (Api::clCloneKernel, Some(Object::Kernel(kernel))) => {
                self.note_concurrent_use(kernel, &call.at);
                Action::None
            }
            _ => Action::None,
        }
    }

    #[inline(always)]
    fn end<'a>(&mut self, call: &mut Call, args: &mut Args<'a>, exit: Exit<'a>) {
        (call.returned, call.status) = (Some(self.model.now), exit.status);
        self.set_stack(&mut call.at, call.process, exit.stack);
        let signature = call.at.api.signature();
        args.read_outputs(exit.outputs, |slot, value| {
            if may_be_stale(&value) && signature.params.get(usize::from(slot)).is_some_and(|it| !it.ty.is_output()) {
                self.note_stale(call, &value);
            }
        });
        if call.subject.is_none() {
            // The shim takes in an object that it had not seen once the driver has accepted it.
            call.subject = self.resolve(call.process, args.values[0].handle());
        }
        match (signature.role, call.subject) {
            // These have had their effect at entry.
            (Role::Release | Role::Flush | Role::Wait, _) => {}
            (Role::Enqueue, _) => self.enqueue_returned(call, args, exit.command),
            (Role::Set, Some(Object::Kernel(kernel))) if !call.failed() => self.set_argument(call, kernel, args),
            // The finding on a refused argument shows the kernel's parameters, which only its code may tell.
            (Role::Set, Some(Object::Kernel(kernel))) => self.read_code(kernel),
            (Role::Retain, Some(object)) if !call.failed() => {
                self.retain(object);
                call.action = Action::Retain(object);
            }
            _ => {
                if let Some(action) = self.action_at_return(call, args) {
                    call.action = action;
                }
            }
        }
        if matches!(signature.role, Role::Enqueue | Role::Wait) {
            let since = std::mem::replace(&mut self.threads[call.at.thread].preparing_since, CallId(call.at.id.0 + 1));
            self.recurrences.add(&self.model, call, since);
        }
        self.publish_return(call, args);
        if self.processes[call.process].checks_host {
            let old = self.last_calls.insert((call.at.api as u16, call.at.stack), call.at);
            self.model.count_memory(if old.is_none() { allowance::OBJECT_BYTES / 4 } else { 0 });
        }

        match call.action {
            Action::EventCallback { event, .. } => self.unpin_event(event),
            Action::SetCallback { event, .. } if call.failed() => self.unpin_event(event),
            Action::Release { object: Object::Event(event), last: true } => self.forget_if_done(event),
            Action::Enqueue(ref command) if !call.failed() => {
                self.forget_if_unnamed(call.process, command);
                while let Some(event) = self.spent_events.pop() {
                    self.unpin_event(event);
                }
            }
            _ => {}
        }
    }

    /// `None` leaves the action as it was at entry.
    #[inline(never)]
    fn action_at_return(&mut self, call: &mut Call, args: &Args<'_>) -> Option<Action> {
        let api = call.at.api;
        match (api.role(), call.subject) {
            (Role::Create | Role::Build, _) => self.create(call, args),
            _ if api == Api::unknown_entry_point => Some(self.skip_call(call, args)),
            _ if call.failed() => None,
            (Role::Set, Some(Object::Queue(queue))) if api == Api::clSetCommandQueueProperty => {
                self.seal();
                let properties = &mut self.model.queues[queue].properties;
                *properties = if args.int(2) != 0 { *properties | args.int(1) } else { *properties & !args.int(1) };
                None
            }
            (Role::Set, Some(Object::Program(program))) if api == Api::clSetProgramSpecializationConstant => {
                self.specialize(program, args);
                None
            }
            (Role::Record, Some(Object::CommandBuffer(buffer))) => self.record_command(call, args, buffer).and(None),
            (Role::Set, Some(Object::CommandBuffer(buffer))) if api == Api::clUpdateMutableCommandsKHR => {
                self.update_commands(call, args, buffer);
                None
            }
            (Role::Query, Some(Object::Event(event)))
                if args.int(1) == u64::from(CL_EVENT_COMMAND_EXECUTION_STATUS) =>
            {
                Some(Action::Poll { event, status: args.result?.int() as i32 })
            }
            // This query succeeds only for a command that is complete.
            (Role::Query, Some(Object::Event(event))) if api == Api::clGetEventProfilingInfo => {
                Some(Action::Poll { event, status: CL_COMPLETE })
            }
            (Role::Query, _) => {
                self.learn_from_query(call, args);
                None
            }
            _ => None,
        }
    }

    /// Gives whether there is room for a call's arguments. Each item of a list may become an access.
    fn admit<'a>(&self, values: impl Iterator<Item = Value<'a>>, bytes: usize) -> bool {
        let items = || values.map(|value| value.ints().count() + value.handles().count()).sum::<usize>();
        bytes <= LONG_ARGUMENTS_BYTES
            || (self.model.count_memory(bytes) && self.model.has_room_for(items() * size_of::<Access>()))
    }

    #[inline(always)]
    pub(super) fn set_stack(&mut self, at: &mut CallRef, process: ProcessId, stack: u32) {
        if stack != 0 {
            let known = self.processes[process].stacks.get(stack.into()).copied();
            at.stack = known.map(|(id, _)| id);
            if let Some((id, false)) = known {
                self.first_call_with(id, at.api, process, stack);
            }
        }
    }

    #[cold]
    fn first_call_with(&mut self, id: StackId, api: Api, process: ProcessId, stack: u32) {
        self.processes[process].stacks.insert(stack.into(), (id, true));
        self.model.sites.note_call(id, api, &mut self.site_index);
    }
}
