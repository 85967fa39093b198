//! Applies records to the model, one at a time. A record that makes no sense is passed over.

mod command_buffers;
mod commands;
mod creation;
mod events;
mod geometry;
mod kernels;
mod notes;
mod programs;
mod recipe;
mod semaphores;
mod window;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use clscope_trace::api::{Role, Type};
use clscope_trace::cl::*;
use clscope_trace::file::Block;
use clscope_trace::{Api, Body, Handle, HostNs, Origin, Packed, Record, Times, Value};
use rustc_hash::FxHashMap;

use self::events::Events;
use self::programs::Programs;
use crate::allowance::{self, Allowance, Limit};
use crate::clock_sync::{DeviceClock, QueueEnd};
use crate::*;

/// Leaves room to add and subtract times without overflow. It is 73 years.
const LATEST_TIME: u64 = 1 << 61;

/// The arguments of a call that take more bytes than this are weighed before they are read.
const LONG_ARGUMENTS_BYTES: usize = 256;

/// A call is large, and would otherwise be copied whenever it begins or ends.
type Calls = Vec<Box<Call>>;

/// What folding needs and nobody else does.
#[derive(Default)]
pub(crate) struct State {
    pub allowance: Allowance,
    epoch: Option<HostNs>,
    process_ids: FxHashMap<u32, ProcessId>,
    thread_ids: FxHashMap<(u32, u32), ThreadId>,
    /// The entry of `thread_ids` that was used last.
    last_thread: Option<((u32, u32), ThreadId)>,
    stack_ids: FxHashMap<(ProcessId, u32), StackId>,
    /// By the shim's id. Events are kept apart, since they come and go.
    objects: FxHashMap<(ProcessId, u64), Object>,
    pub events: Events,
    programs: Programs,
    pub calls: Table<ThreadId, Calls>,
    /// Finished calls, whose memory the next ones take over.
    spare_calls: Calls,
    calls_in_flight: usize,
    links_in_flight: usize,
    call_count: u64,
    command_count: u64,
    /// Live allocations, by address.
    svm: BTreeMap<(ProcessId, u64), MemId>,
    freed_svm: FxHashMap<(ProcessId, u64), MemId>,
    /// Maps that no unmap has been enqueued for, by object and pointer. Two maps can return one pointer.
    open_maps: FxHashMap<(ProcessId, Option<MemId>, u64), Vec<Arc<Command>>>,
    function_ids: FxHashMap<(String, u64), FunctionId>,
    /// By fingerprint, the last used first.
    parsed_programs: VecDeque<(u64, Arc<clscope_access::Program>)>,
    recordings: Table<CommandBufferId, command_buffers::Recording>,
    turns: Table<SemaphoreId, semaphores::Turns>,
    /// The events that the enqueue in hand has left for a semaphore to name, and those that it has used up.
    kept_events: Vec<Event>,
    spent_events: Vec<Event>,
    pub clocks: Table<DeviceId, DeviceClock>,
    /// Where times are sampled: those of the commands that are still to be timed.
    weights: FxHashMap<CommandId, u32>,
    queue_ends: Table<QueueId, QueueEnd>,
    /// Where host memory is checked: the last call of each entry point and stack.
    last_calls: FxHashMap<(u16, Option<StackId>), CallRef>,
    scratch: Vec<u8>,
}

impl Model {
    /// Folds a block's records. If the block is malformed or passes a limit, [`Model::damage`] says so, and no more
    /// should follow.
    pub fn fold_block(&mut self, block: &Block, observer: &mut impl Observer) {
        self.allow_for(block);
        let mut scratch = std::mem::take(&mut self.state.scratch);
        if let Err(damage) = block.for_each_record(&mut scratch, |record| self.fold(&record, observer)) {
            self.damage = Some(damage.to_string());
        }
        self.state.scratch = scratch;
    }

    #[inline]
    pub fn fold(&mut self, record: &Record<'_>, observer: &mut impl Observer) {
        if let Some(limit) = self.state.allowance.exceeded.get() {
            return self.stop(limit);
        }
        let origin = &record.origin;
        let epoch = *self.state.epoch.get_or_insert(origin.time);
        self.now = self.now.max(origin.time.saturating_sub(epoch).min(LATEST_TIME) as Time);
        match &record.body {
            &Body::Enter { api, stack, args } => {
                if let Some(api) = Api::from_number(api) {
                    let thread = self.thread(*origin);
                    self.enter(thread, api, stack, args, observer);
                }
            }
            &Body::Return { status, stack, command, outputs } => {
                let thread = self.thread(*origin);
                self.leave(thread, status, stack, command, outputs, observer);
            }
            body => self.fold_other(*origin, body, observer),
        }
    }

    #[cold]
    fn stop(&mut self, limit: Limit) {
        self.damage.get_or_insert_with(|| limit.message());
    }

    /// Gives whether there is room for long arguments. Each item of a list may become an access.
    #[cold]
    fn admit<'a>(&self, values: impl Iterator<Item = Value<'a>>, bytes: usize) -> bool {
        let items: usize = values.map(|value| value.ints().count() + value.handles().count()).sum();
        self.keep(bytes) && self.has_room_for(items * size_of::<Access>())
    }

    /// Kept apart, so that the path of a call stays short.
    #[inline(never)]
    fn fold_other(&mut self, origin: Origin, body: &Body<'_>, observer: &mut impl Observer) {
        if !self.keep(allowance::kept_bytes(body)) {
            return;
        }
        match body {
            &Body::Times(packed) => {
                let process = self.process(origin);
                for times in Times::unpack(packed) {
                    if self.is_within_limits() {
                        self.complete(process, times, observer);
                    }
                }
            }
            &Body::Status { command, status } => {
                let process = self.process(origin);
                if let Some((command, _)) = self.state.events.timed_command(process, command) {
                    observer.progressed(self, command, Progress::Status(status));
                    if status <= CL_COMPLETE {
                        self.state.events.stop_timing(Event::Command(command.id), observer);
                    }
                }
            }
            Body::Note(note) => self.note(origin, note, observer),
            Body::Window(edge) => self.pass_edge(origin, *edge),
            Body::Tick => observer.ticked(self),
            Body::Start(start) => self.command_line = start.command_line.iter().map(|word| text::name(word)).collect(),
            Body::End(outcome) => self.outcome = Some(*outcome),
            Body::Clock { .. } => {}
            Body::PartEnded { name, reason } => self.short_parts.push((text::name(name), text::name(reason))),
            Body::Frame(frame) => self.sites.add_frame(frame),
            Body::Stack { stack, frames } => {
                let process = self.process(origin);
                let id = self.sites.add_stack(frames);
                self.state.stack_ids.insert((process, *stack), id);
                self.spend(self.sites.name_bytes(id) / 4);
            }
            body => self.describe(origin, body),
        }
    }

    fn process(&mut self, origin: Origin) -> ProcessId {
        if let Some(&process) = self.state.process_ids.get(&origin.process) {
            return process;
        }
        self.keep(allowance::PROCESS_BYTES);
        let process = self.processes.push(Process::default());
        self.state.process_ids.insert(origin.process, process);
        process
    }

    #[inline]
    fn thread(&mut self, origin: Origin) -> ThreadId {
        let key = (origin.process, origin.thread);
        match self.state.last_thread {
            Some((last, thread)) if last == key => thread,
            _ => {
                let thread = self.find_thread(origin);
                self.state.last_thread = Some((key, thread));
                thread
            }
        }
    }

    fn find_thread(&mut self, origin: Origin) -> ThreadId {
        if let Some(&thread) = self.state.thread_ids.get(&(origin.process, origin.thread)) {
            return thread;
        }
        let process = self.process(origin);
        self.keep(allowance::OBJECT_BYTES);
        let thread = self.threads.push(Thread { process, os_id: 0, name: String::new() });
        self.state.thread_ids.insert((origin.process, origin.thread), thread);
        thread
    }

    /// The object that a recorded handle names. An event is found only while the program can still name it.
    #[inline(always)]
    pub fn resolve(&self, process: ProcessId, handle: Handle) -> Option<Object> {
        let id = handle.id()?;
        let object = self.state.objects.get(&(process, id)).copied();
        object.or_else(|| self.state.events.resolve(process, id).map(Object::Event))
    }

    #[inline]
    fn mem(&self, process: ProcessId, handle: Handle) -> Option<MemId> {
        if let Object::Mem(mem) = self.resolve(process, handle)? { Some(mem) } else { None }
    }

    fn queue(&self, process: ProcessId, handle: Handle) -> Option<QueueId> {
        if let Object::Queue(queue) = self.resolve(process, handle)? { Some(queue) } else { None }
    }

    #[inline]
    fn event(&self, process: ProcessId, handle: Handle) -> Option<Event> {
        self.state.events.resolve(process, handle.id()?)
    }

    #[inline]
    fn set_stack(&self, at: &mut CallRef, process: ProcessId, stack: u32) {
        if stack != 0 {
            at.stack = self.state.stack_ids.get(&(process, stack)).copied();
            at.site = at.stack.and_then(|stack| self.sites.site_of(stack));
        }
    }

    fn enter<'a>(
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
    fn note_stale(&self, call: &mut Call, value: Value<'_>) {
        if matches!(value, Value::Handle(Handle::Released { .. }) | Value::Handles(_)) {
            self.note_released(call, value);
        }
    }

    fn note_released(&self, call: &mut Call, value: Value<'_>) {
        for handle in value.handles().filter(|handle| matches!(handle, Handle::Released { .. })) {
            let Some(object) = self.resolve(call.process, handle) else { continue };
            call.stale.extend(self.lifetime(object).map(|&life| StaleHandle { object, life }));
        }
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

    fn leave<'a>(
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
                self.update_commands(call, buffer);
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
            (Role::Query, _) => {
                self.learn_from_query(call, args);
                None
            }
            _ => None,
        }
    }

    fn complete(&mut self, process: ProcessId, times: Times, observer: &mut impl Observer) {
        let Some((command, returned)) = self.state.events.timed_command(process, times.command) else {
            return self.note_backlog();
        };
        // The time of its enqueue is lost, and the clocks are matched by that.
        if self.is_before_window(command.call.id) {
            let command = command.clone();
            self.note_backlog();
            observer.progressed(self, &command, Progress::Status(CL_COMPLETE));
            return self.state.events.stop_timing(Event::Command(command.id), observer);
        }
        let (device, event) = (self.queues[command.queue].device, Event::Command(command.id));
        if clock_sync::are_placeholders(times.stamps) {
            self.devices[device].has_false_times = true;
            observer.progressed(self, command, Progress::Status(CL_COMPLETE));
            return self.state.events.stop_timing(event, observer);
        }
        let clock = self.state.clocks.entry(device);
        let last = self.state.queue_ends.entry(command.queue);
        let mut timing = clock.place(times.stamps, command.call.entered..=returned, self.now, last);
        if self.processes[process].is_sampled {
            timing.weight = self.state.weights.remove(&command.id).unwrap_or(1);
        }
        let _ = command.timing.set(timing);
        observer.progressed(self, command, Progress::Completed(timing));
        self.state.events.stop_timing(event, observer);
    }
}
