//! Applies records to the model, one at a time. A record that makes no sense is passed over.

mod addresses;
mod arguments;
mod binaries;
mod calls;
mod command_buffers;
mod commands;
mod creation;
mod events;
mod geometry;
mod identity;
mod kernels;
mod lifetimes;
mod notes;
mod programs;
mod recipe;
mod semaphores;
mod times;
mod unknown;
mod variables;
mod window;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use clscope_trace::cl::CL_COMPLETE;
use clscope_trace::file::Block;
use clscope_trace::{Api, Body, HostNs, Origin, Record, Times};
use rustc_hash::FxHashMap;

use self::events::Events;
use self::programs::Programs;
use crate::allowance::{self, Allowance, Limit};
use crate::clock_sync::{DeviceClock, QueueEnd};
use crate::*;

/// Leaves room to add and subtract times without overflow. It is 73 years.
const LATEST_TIME: u64 = 1 << 61;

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
    freed_svm: BTreeMap<(ProcessId, u64), MemId>,
    /// The buffers whose device addresses the program has asked for.
    device_addresses: BTreeMap<(ProcessId, u64), MemId>,
    variables: FxHashMap<variables::Key, MemId>,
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
                let thread = self.thread(*origin);
                self.enter(thread, Api::from_number(api), stack, args, observer);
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
            Body::Envelope(envelope) => self.open_envelope(origin, envelope, observer),
            Body::Part { name } if origin.process == 0 => self.parts.push(text::name(name)),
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
}
