//! cl_khr_command_buffer: commands are recorded once, with their arguments, and run each time the buffer is enqueued.

use std::sync::{Arc, OnceLock};

use clscope_trace::Api;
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
        let Effect { operation, accesses } = self.read_operation(call.process, &args_as_enqueued);
        let is_in_order = self.queues[queue].is_in_order();
        let listed: Vec<_> = args.named("sync_point_wait_list")?.ints().collect();
        let is_barrier = api == Api::clEnqueueBarrierWithWaitList;
        let (index, sync_point) = (self.command_buffers[buffer].recorded.len(), args.result.map(|point| point.int()));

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

    /// An update can give a launch any other arguments, and is not followed.
    pub(super) fn update_commands(&mut self, call: &Call, buffer: CommandBufferId) {
        let count = self.command_buffers[buffer].recorded.len();
        let updated = std::mem::replace(&mut self.state.recordings.entry(buffer).updated, count);
        if updated < count {
            for recorded in &mut self.recorded_mut(buffer)[updated..] {
                if let Operation::Launch(launch) = &mut recorded.operation {
                    launch.footprint = None;
                    recorded.accesses.clear();
                }
            }
        }
        self.processes[call.process].note_unseen(call.at.api.name());
    }

    /// The one command that an enqueue makes of a buffer.
    pub(super) fn replay(&self, buffer: CommandBufferId, id: CommandId, call: CallRef, queue: QueueId) -> Effect {
        let CommandBuffer { recorded, queues, .. } = &self.command_buffers[buffer];
        let steps = || recorded.iter().map(|recorded| PART_STEPS + recorded.size_bytes() / 32).sum();
        let recorded = if self.is_analysing() && self.analyse(steps()) { recorded } else { &Arc::default() };
        let part = |recorded: &Recorded| {
            Arc::new(Command {
                id,
                call,
                queue: if queues.len() > 1 { recorded.queue } else { queue },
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
        Effect {
            operation: Operation::Replay(Box::new(Replay { buffer, recorded: recorded.clone(), parts })),
            accesses,
        }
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
