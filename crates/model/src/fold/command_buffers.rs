//! cl_khr_command_buffer: commands are recorded once, with their arguments, and run each time the buffer is enqueued.

use std::sync::{Arc, OnceLock};

use clscope_trace::{Api, DispatchUpdate, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::commands::Effect;
use crate::*;

/// What one part of a replay costs, besides its accesses.
const PART_STEPS: usize = 16;

/// What the next command of a buffer may follow, by indices of the commands so far.
#[derive(Default)]
pub(super) struct Recording {
    /// The command that every new one follows, and those since.
    queues: FxHashMap<QueueId, (Option<usize>, Vec<usize>)>,
    sync_points: FxHashMap<u64, usize>,
    /// The launches that can be updated, by their handles. Each has its index and a copy of its kernel.
    mutable: FxHashMap<u64, (usize, Kernel)>,
    /// How many of its commands an update has made unknown.
    updated: usize,
}

impl Model {
    pub(super) fn add_command_buffer(&mut self, call: &Call, args: &Args<'_>) -> Object {
        let queues = args.named("queues").into_iter().flat_map(|list| list.handles());
        let queues: Vec<_> = queues.filter_map(|handle| self.queue(call.process, handle)).collect();
        let recorded = match call.subject {
            Some(Object::CommandBuffer(original)) => self.command_buffers[original].recorded.clone(),
            _ => Arc::default(),
        };
        Object::CommandBuffer(self.command_buffers.push(CommandBuffer { queues, recorded, life: Lifetime::default() }))
    }

    pub(super) fn record_command(&mut self, call: &Call, args: &Args<'_>, buffer: CommandBufferId) -> Option<()> {
        let (api, args_as_enqueued) = as_enqueue(args)?;
        let queue = self
            .queue(call.process, args.values[1].handle())
            .or(self.command_buffers[buffer].queues.first().copied())?;
        let Effect { operation, accesses } = self.read_operation(call.process, queue, &args_as_enqueued);
        let is_in_order = self.queues[queue].is_in_order();
        let listed: Vec<_> = args.named("sync_point_wait_list")?.ints().collect();
        let is_barrier = api == Api::clEnqueueBarrierWithWaitList;
        let (index, sync_point) = (self.command_buffers[buffer].recorded.len(), args.result.map(|point| point.int()));

        if let (Operation::Launch(launch), handle @ 1..) = (&operation, args.named("mutable_handle")?.int()) {
            let kernel = self.kernels[launch.kernel].clone();
            self.keep(size_of::<Kernel>() + kernel.heap_bytes());
            self.state.recordings.entry(buffer).mutable.insert(handle, (index, kernel));
        }

        let Recording { queues, sync_points, .. } = self.state.recordings.entry(buffer);
        let (gate, since_gate) = queues.entry(queue).or_default();
        let mut after = Vec::from_iter(*gate);
        if is_barrier && listed.is_empty() {
            after.extend(since_gate.iter().rev());
        }
        if is_barrier || is_in_order {
            (*gate, *since_gate) = (Some(index), Vec::new());
        } else {
            since_gate.push(index);
        }
        after.extend(listed.iter().filter_map(|point| sync_points.get(point)));
        sync_points.extend(sync_point.map(|point| (point, index)));

        let recorded = Recorded { call: call.at, queue, operation, accesses, after };
        self.keep(recorded.size_bytes());
        self.recorded_mut(buffer).push(recorded);
        Some(())
    }

    /// They are copied first if a replay or another buffer still has them.
    fn recorded_mut(&mut self, buffer: CommandBufferId) -> &mut Vec<Recorded> {
        let recorded = &self.command_buffers[buffer].recorded;
        if Arc::strong_count(recorded) > 1 {
            self.keep(recorded.iter().map(Recorded::size_bytes).sum());
        }
        Arc::make_mut(&mut self.command_buffers[buffer].recorded)
    }

    pub(super) fn update_commands(&mut self, call: &Call, args: &Args<'_>, buffer: CommandBufferId) {
        // A prologue has only the last update from before its window.
        let list = args.named("configs").and_then(Value::bytes).filter(|_| !self.is_before_window(call.at.id));
        let follow = |updates: Vec<_>| updates.iter().try_for_each(|it| self.update_launch(call.process, buffer, it));
        if list.and_then(DispatchUpdate::unpack).and_then(follow).is_none() {
            self.forget_launches(call, buffer);
        }
    }

    /// `None` if the launch is not known.
    fn update_launch(&mut self, process: ProcessId, buffer: CommandBufferId, update: &DispatchUpdate) -> Option<()> {
        let (index, mut kernel) = self.state.recordings.entry(buffer).mutable.remove(&update.command)?;
        self.update_arguments(process, &mut kernel, update);
        let all = &self.command_buffers[buffer].recorded;
        let copied_bytes = if Arc::strong_count(all) > 1 { all.iter().map(Recorded::size_bytes).sum() } else { 0 };
        self.analyse((copied_bytes + kernel.heap_bytes()) / 32).then_some(())?;
        let Recorded { operation: Operation::Launch(old), queue, .. } = &all[index] else { return None };
        let (id, mut range, queue) = (old.kernel, old.range, *queue);

        let [offset, global, local] = &update.sizes;
        let count = range.dimensions;
        let change =
            |old: &mut [u64; 3], new: &[u64]| old[..count].iter_mut().zip(new).for_each(|(old, new)| *old = *new);
        change(&mut range.offset, offset);
        change(&mut range.global, global);
        if !local.is_empty() {
            change(range.local.get_or_insert([1; 3]), local);
        }
        let variables = self.variables_of(id, queue);
        let Effect { operation, accesses } = self.launch(id, &kernel, range, &variables);
        let recorded = &mut Arc::make_mut(&mut self.command_buffers[buffer].recorded)[index];
        (recorded.operation, recorded.accesses) = (operation, accesses);
        self.state.recordings[buffer].mutable.insert(update.command, (index, kernel));
        Some(())
    }

    /// An update that is not understood can have given any launch any other arguments.
    fn forget_launches(&mut self, call: &Call, buffer: CommandBufferId) {
        self.state.recordings.entry(buffer).mutable = FxHashMap::default();
        let count = self.command_buffers[buffer].recorded.len();
        let updated = std::mem::replace(&mut self.state.recordings.entry(buffer).updated, count);
        if updated < count {
            for recorded in &mut self.recorded_mut(buffer)[updated..] {
                if let Operation::Launch(launch) = &mut recorded.operation {
                    launch.footprint = None;
                    launch.arguments.fill(Argument::Unset);
                    recorded.accesses.clear();
                }
            }
        }
        self.processes[call.process].note_unseen(call.at.api.name());
    }

    /// The one command that an enqueue makes of a buffer, and the first of its queues.
    pub(super) fn replay(
        &self,
        call: &Call,
        args: &Args<'_>,
        buffer: CommandBufferId,
        id: CommandId,
    ) -> Option<(QueueId, Effect)> {
        let CommandBuffer { recorded, queues: own_queues, .. } = &self.command_buffers[buffer];
        let given: Vec<_> = args.values[1].handles().filter_map(|handle| self.queue(call.process, handle)).collect();
        let queues = if given.is_empty() { own_queues } else { &given };
        let (&queue, other_queues) = queues.split_first().filter(|_| self.spend(4 * queues.len()))?;
        // The queues that an enqueue names take the places of those that the buffer was made for.
        let place_of = |own| own_queues.iter().position(|&it| it == own).and_then(|index| queues.get(index).copied());
        let steps = || recorded.iter().map(|recorded| PART_STEPS + recorded.size_bytes() / 32 + own_queues.len()).sum();
        let recorded = if self.is_analysing() && self.analyse(steps()) { recorded } else { &Arc::default() };
        let part = |recorded: &Recorded| {
            Arc::new(Command {
                id,
                call: call.at,
                queue: place_of(recorded.queue).unwrap_or(queue),
                blocking: false,
                wait_list: SmallVec::new(),
                waits_for_unseen: false,
                operation: recorded.operation.clone(),
                accesses: recorded.accesses.clone(),
                recorded_by: Some(Box::new(recorded.call)),
                timing: OnceLock::new(),
            })
        };
        let parts: Vec<_> = recorded.iter().map(part).collect();
        let accesses = parts.iter().flat_map(|part| &part.accesses).copied().collect();
        let replay = Replay { buffer, other_queues: other_queues.to_vec(), recorded: recorded.clone(), parts };
        Some((queue, Effect { operation: Operation::Replay(Box::new(replay)), accesses }))
    }
}

/// The enqueue call that does at once what a `clCommand…KHR` records, with the same arguments.
fn as_enqueue<'a>(args: &Args<'a>) -> Option<(Api, Args<'a>)> {
    use Api::*;
    let api = match args.api {
        clCommandBarrierWithWaitListKHR => clEnqueueBarrierWithWaitList,
        clCommandCopyBufferKHR => clEnqueueCopyBuffer,
        clCommandCopyBufferRectKHR => clEnqueueCopyBufferRect,
        clCommandCopyBufferToImageKHR => clEnqueueCopyBufferToImage,
        clCommandCopyImageKHR => clEnqueueCopyImage,
        clCommandCopyImageToBufferKHR => clEnqueueCopyImageToBuffer,
        clCommandFillBufferKHR => clEnqueueFillBuffer,
        clCommandFillImageKHR => clEnqueueFillImage,
        clCommandNDRangeKernelKHR => clEnqueueNDRangeKernel,
        clCommandSVMMemcpyKHR => clEnqueueSVMMemcpy,
        clCommandSVMMemFillKHR => clEnqueueSVMMemFill,
        _ => return None,
    };
    let mut enqueue = Args::new(api, clscope_trace::Packed::new(&[]), clscope_trace::Packed::new(&[]));
    for (value, param) in enqueue.values.iter_mut().zip(api.signature().params) {
        *value = args.named(param.name).unwrap_or(*value);
    }
    Some((api, enqueue))
}
