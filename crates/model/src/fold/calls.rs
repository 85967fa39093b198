//! The entry and the return of a call, and what each means.

use clscope_trace::api::{Role, Type};
use clscope_trace::cl::*;
use clscope_trace::{Api, Handle, Packed, Value};

use crate::allowance::{self, Limit};
use crate::*;

/// The arguments of a call that take more bytes than this are weighed before they are read.
const LONG_ARGUMENTS_BYTES: usize = 256;
const FORGOTTEN_HANDLE: &str =
    "a handle was used so long after its last release that the release is forgotten, and that use was not checked";

impl Model {
    pub(super) fn enter<'a>(
        &mut self,
        thread: ThreadId,
        api: Api,
        stack: u32,
        entry: Packed<'a, Value<'a>>,
        observer: &mut impl Observer,
    ) {
        if entry.bytes().len() > LONG_ARGUMENTS_BYTES && !self.admit(entry.iter(), entry.bytes().len()) {
            return;
        }
        self.keep(allowance::CALL_BYTES);
        self.state.calls_in_flight += 1;
        self.state.links_in_flight += usize::from(api == Api::clLinkProgram);
        if self.state.calls_in_flight > allowance::MAX_CALLS_IN_FLIGHT {
            self.exceed(Limit::CallsInFlight);
        }
        let process = self.threads[thread].process;
        let mut at =
            CallRef { id: CallId(self.state.call_count), api, thread, entered: self.now, stack: None, site: None };
        self.state.call_count += 1;
        self.set_stack(&mut at, process, stack);
        let outer = self.state.calls.entry(thread);
        let within_event_callback = outer.last().map(|call| call.at).filter(|at| at.api == Api::event_callback);
        let mut call = self.state.spare_calls.pop().unwrap_or_else(|| Box::new(Call::new(at, process)));
        (call.at, call.process, call.returned, call.status) = (at, process, None, CL_SUCCESS);
        (call.depth, call.within_event_callback) = (outer.len(), within_event_callback);
        call.command_id = (api.role() == Role::Enqueue).then_some(CommandId(self.state.command_count));
        call.stale.clear();
        entry.bytes().clone_into(&mut call.args);
        call.outputs.clear();
        self.state.command_count += u64::from(call.command_id.is_some());

        let mut args = Args::empty(api);
        args.read(entry, Packed::new(&[]));
        call.subject = self.resolve(process, args.values[0].handle());
        if api.role() != Role::Callback {
            for value in &args.values[..api.signature().params.len()] {
                self.note_stale(&mut call, *value);
            }
        }
        call.action = self.action_at_entry(&mut call, &args);
        observer.entered(self, &call);
        self.state.calls[thread].push(call);
    }

    #[inline]
    fn action_at_entry(&mut self, call: &mut Call, args: &Args<'_>) -> Action {
        let status = |index| args.int(index) as i32;
        match (call.at.api, call.subject) {
            (Api::clFlush, Some(Object::Queue(queue))) => Action::Flush(queue),
            (Api::clFinish, Some(Object::Queue(queue))) => Action::Finish(queue),
            (Api::clWaitForEvents, _) => {
                Action::Wait(args.values[1].handles().filter_map(|handle| self.event(call.process, handle)).collect())
            }
            (Api::clSetUserEventStatus, Some(Object::Event(event @ Event::User(_)))) if status(1) <= CL_COMPLETE => {
                Action::SetUserEvent { event, status: status(1) }
            }
            (Api::clSetEventCallback, Some(Object::Event(event))) => {
                self.state.events.keep(event);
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
            (Api::clSVMFree | Api::clMemFreeINTEL, _) => {
                self.free_svm(call, args.int(1)).map_or(Action::None, Action::FreeSvm)
            }
            (Api::clMemBlockingFreeINTEL, _) => {
                self.free_svm(call, args.int(1)).map_or(Action::None, Action::MemDestructor)
            }
            // Another thread can be handed the same address before the release returns, so it counts from here.
            (api, Some(object)) if api.role() == Role::Release => self.release(object, call.at),
            (api, _) if api.role() == Role::Enqueue => {
                let blocks = api.signature().position_of(Type::Blocking).is_some_and(|index| args.int(index) != 0);
                if blocks { self.enqueue(call, args) } else { Action::None }
            }
            _ => Action::None,
        }
    }

    pub(super) fn leave<'a>(
        &mut self,
        thread: ThreadId,
        status: i32,
        stack: u32,
        command: u64,
        outputs: Packed<'a, (u8, Value<'a>)>,
        observer: &mut impl Observer,
    ) {
        let values = outputs.iter().map(|(_, value)| value);
        if outputs.bytes().len() > LONG_ARGUMENTS_BYTES && !self.admit(values, outputs.bytes().len()) {
            return;
        }
        let Some(mut call) = self.state.calls.entry(thread).pop() else { return };
        self.state.calls_in_flight -= 1;
        (call.returned, call.status) = (Some(self.now), status);
        self.set_stack(&mut call.at, call.process, stack);
        // These have had their effect at entry.
        let is_done = matches!(call.at.api.role(), Role::Release | Role::Flush | Role::Wait);
        if !(is_done && call.subject.is_some() && outputs.bytes().is_empty()) {
            self.read_return(&mut call, command, outputs);
        }
        self.state.links_in_flight -= usize::from(call.at.api == Api::clLinkProgram);
        observer.returned(self, &call);
        if self.processes[call.process].checks_host {
            let old = self.state.last_calls.insert((call.at.api as u16, call.at.stack), call.at);
            self.keep(if old.is_none() { allowance::OBJECT_BYTES / 4 } else { 0 });
        }

        match call.action {
            Action::EventCallback { event, .. } => self.state.events.let_go(event, observer),
            Action::SetCallback { event, .. } if call.failed() => self.state.events.let_go(event, observer),
            Action::Release { object: Object::Event(event), .. } => self.state.events.forget_if_done(event, observer),
            Action::Enqueue(ref command) if !call.failed() => {
                self.state.events.forget_if_done(Event::Command(command.id), observer);
                self.state.spent_events.drain(..).for_each(|event| self.state.events.let_go(event, observer));
            }
            _ => {}
        }
        call.action = Action::None;
        self.state.spare_calls.push(call);
    }

    fn read_return<'a>(&mut self, call: &mut Call, command: u64, outputs: Packed<'a, (u8, Value<'a>)>) {
        call.outputs.extend_from_slice(outputs.bytes());
        let entry = std::mem::take(&mut call.args);
        let mut args = Args::empty(call.at.api);
        args.read(Packed::new(&entry), outputs);
        let params = call.at.api.signature().params;
        for (slot, value) in outputs.iter() {
            if params.get(usize::from(slot)).is_some_and(|param| !param.ty.is_output()) {
                self.note_stale(call, value);
            }
        }
        if call.subject.is_none() {
            // The shim takes in an object that it had not seen once the driver has accepted it.
            call.subject = self.resolve(call.process, args.values[0].handle());
        }
        if let Some(action) = self.action_at_return(call, &args, command) {
            call.action = action;
        }
        call.args = entry;
    }

    /// `None` leaves the action as it was at entry.
    #[inline]
    fn action_at_return(&mut self, call: &mut Call, args: &Args<'_>, command: u64) -> Option<Action> {
        let api = call.at.api;
        match (api.role(), call.subject) {
            (Role::Enqueue, _) => self.enqueue_returned(call, args, command),
            (Role::Create | Role::Build, _) => self.create(call, args),
            _ if api == Api::unknown_entry_point => Some(self.skip_call(call, args)),
            _ if call.failed() => None,
            (Role::Set, Some(Object::Kernel(kernel))) => self.set_argument(call, kernel, args),
            (Role::Set, Some(Object::Queue(queue))) if api == Api::clSetCommandQueueProperty => {
                let properties = &mut self.queues[queue].properties;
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
            (Role::Retain, Some(object)) => {
                let life = self.lifetime_mut(object)?;
                (life.references, life.released) = (life.references.saturating_add(1), None);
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

    /// Gives whether there is room for long arguments. Each item of a list may become an access.
    #[cold]
    fn admit<'a>(&self, values: impl Iterator<Item = Value<'a>>, bytes: usize) -> bool {
        let items: usize = values.map(|value| value.ints().count() + value.handles().count()).sum();
        self.keep(bytes) && self.has_room_for(items * size_of::<Access>())
    }

    #[inline]
    fn set_stack(&self, at: &mut CallRef, process: ProcessId, stack: u32) {
        if stack != 0 {
            at.stack = self.state.stack_ids.get(&(process, stack)).copied();
            at.site = at.stack.and_then(|stack| self.sites.site_of(stack));
        }
    }

    #[inline]
    pub(super) fn note_stale(&mut self, call: &mut Call, value: Value<'_>) {
        if matches!(value, Value::Handle(Handle::Released { .. }) | Value::Handles(_)) {
            self.note_released(call, value);
        }
    }

    fn note_released(&mut self, call: &mut Call, value: Value<'_>) {
        for handle in value.handles().filter(|handle| matches!(handle, Handle::Released { .. })) {
            let Some(object) = self.resolve(call.process, handle) else {
                self.skipped.leave_out(FORGOTTEN_HANDLE);
                continue;
            };
            call.stale.extend(self.lifetime(object).map(|&life| StaleHandle { object, life }));
        }
    }
}
