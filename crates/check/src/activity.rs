//! What the program has done to each queue short of ordering it: flushes, markers and barriers.

use clscope_model::{Action, CallId, CallRef, Command, Event, Model, Object, Operation, QueueId, Table};

use crate::order::Order;
use crate::sequencer::CallSummary;

#[derive(Default)]
pub struct Activity {
    queues: Table<QueueId, QueueActivity>,
    /// A skipped call may have flushed any queue.
    last_skipped: Option<CallId>,
}

#[derive(Clone, Copy, Default)]
pub struct QueueActivity {
    /// The last call that flushed it, by any means.
    pub flush: Option<CallRef>,
    /// The last marker, and whether it had a wait list.
    pub marker: Option<(CallRef, bool)>,
    pub barrier: Option<CallRef>,
}

impl Activity {
    pub fn of(&self, queue: QueueId) -> QueueActivity {
        self.queues.get(queue).copied().unwrap_or_default()
    }

    pub fn is_flushed(&self, command: &Command) -> bool {
        let mut flushes = command.queues().filter_map(|queue| self.queues.get(queue)?.flush);
        flushes.any(|flush| flush.id >= command.call.id)
            || self.last_skipped.is_some_and(|call| call >= command.call.id)
    }

    pub fn entered(&mut self, model: &Model, order: &Order, call: &CallSummary) {
        let at = Some(call.at);
        match &call.action {
            Action::Flush(queue) | Action::Finish(queue) | Action::Release { object: Object::Queue(queue), .. } => {
                self.queues.entry(*queue).flush = at;
            }
            Action::Skipped(_) => self.last_skipped = Some(call.at.id),
            Action::Wait(events) => {
                let command = |event: &Event| order.node(*event)?.command.as_ref();
                events.iter().filter_map(command).for_each(|command| self.queues.entry(command.queue).flush = at);
            }
            Action::Enqueue(command) if call.status == 0 => match command.operation {
                // The flushes from before a window are lost.
                _ if command.blocking
                    || model.queues[command.queue].is_synchronous()
                    || model.is_before_window(call.at.id) =>
                {
                    self.queues.entry(command.queue).flush = at
                }
                Operation::Marker => {
                    self.queues.entry(command.queue).marker = Some((call.at, !command.waits_for_whole_queue()))
                }
                Operation::Barrier => self.queues.entry(command.queue).barrier = at,
                _ => {}
            },
            _ => {}
        }
    }
}
