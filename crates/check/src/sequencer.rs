//! Delays calls until each enqueue's outcome is known, so that a command can take its place at its call's entry.
//!
//! A command follows what the host knew when the call began. But whether it exists at all, and for a non-blocking call
//! what it is, is known only when the call returns, and other threads' calls come in between.

use std::collections::VecDeque;

use clscope_model::{Action, Call, CallId, CallRef, CommandId, Event, HostChange, Model, Object, QueueId, Time};
use smallvec::SmallVec;

/// An enqueue that keeps this many steps waiting, or keeps them this long, is no longer waited for. A blocking one is
/// taken to succeed, and another counts from its return.
const MAX_DELAYED_STEPS: usize = 1 << 16;
const MAX_DELAY_NS: Time = 1_000_000_000;

/// More threads than ever enqueue to one queue at the same instant.
const MAX_OVERLAPPED: usize = 256;

pub enum Step {
    /// An enqueue here has its command, and has the status that it will return with.
    Entered(CallSummary),
    Returned(CallSummary),
    CommandFailed(CommandId),
    HostChanged(Box<HostChange>),
    Forgotten(Event),
}

/// The parts of a call that the order and the rules need, without its arguments.
pub struct CallSummary {
    pub at: CallRef,
    pub action: Action,
    pub status: i32,
    pub within_event_callback: Option<CallRef>,
    /// The wait lists of commands that were put on the same in-order queue at the same time, and may have gone first.
    pub also_after: Vec<Event>,
}

#[derive(Default)]
pub struct Sequencer {
    /// Each with how many enqueues must return before it can go.
    steps: VecDeque<(Step, u32)>,
    /// The number of the first of `steps`.
    first: u64,
    in_flight: Vec<InFlight>,
}

struct InFlight {
    call: CallId,
    step: u64,
    in_order_queue: Option<QueueId>,
    /// The steps of the enqueues on that queue that were in flight when this one began.
    overlapped: SmallVec<[u64; 2]>,
}

impl CallSummary {
    fn of(call: &Call) -> Self {
        let (action, within_event_callback) = (call.action.clone(), call.within_event_callback);
        Self { at: call.at, action, status: call.status, within_event_callback, also_after: Vec::new() }
    }
}

impl Sequencer {
    pub fn entered(&mut self, model: &Model, call: &Call) {
        if call.command_id.is_none() {
            if matches!(
                call.action,
                Action::Flush(_)
                    | Action::Finish(_)
                    | Action::Wait(_)
                    | Action::SetUserEvent { .. }
                    | Action::SetCallback { .. }
                    | Action::EventCallback { .. }
                    | Action::MemDestructor(_)
                    | Action::FreeSvm(_)
                    | Action::SvmFreeCallback { .. }
                    | Action::Skipped(_)
                    | Action::Release { object: Object::Queue(_), .. }
            ) {
                self.push(Step::Entered(CallSummary::of(call)));
            }
            return;
        }
        let in_order_queue = match call.subject {
            Some(Object::Queue(queue)) if model.queues[queue].is_in_order() => Some(queue),
            _ => None,
        };
        model.spend(self.in_flight.len() / 2);
        let others =
            self.in_flight.iter().filter(|other| in_order_queue.is_some() && other.in_order_queue == in_order_queue);
        let overlapped: SmallVec<_> = others.map(|other| other.step).take(MAX_OVERLAPPED).collect();
        for &step in &overlapped {
            self.slot(step).into_iter().for_each(|(_, awaited)| *awaited += 1);
        }
        let step = self.first + self.steps.len() as u64;
        self.in_flight.push(InFlight { call: call.at.id, step, in_order_queue, overlapped });
        self.steps.push_back((Step::Entered(CallSummary::of(call)), 1));
    }

    pub fn returned(&mut self, model: &Model, call: &Call) {
        if call.command_id.is_some() {
            self.settle(model, call);
        }
        if matches!(
            call.action,
            Action::Enqueue(_)
                | Action::Finish(_)
                | Action::Wait(_)
                | Action::Poll { .. }
                | Action::Create(_)
                | Action::Skipped(_)
        ) {
            self.push(Step::Returned(CallSummary::of(call)));
        }
    }

    fn settle(&mut self, model: &Model, call: &Call) {
        let Some(index) = self.in_flight.iter().position(|flight| flight.call == call.at.id) else { return };
        let flight = self.in_flight.swap_remove(index);
        for &step in &flight.overlapped {
            if let Some((Step::Entered(other), awaited)) = self.slot(step) {
                let listed = call.command().filter(|_| !call.failed()).map_or(&[][..], |command| &command.wait_list);
                if model.spend(4 * listed.len()) {
                    other.also_after.extend(listed);
                }
                *awaited -= 1;
            }
        }
        match self.slot(flight.step) {
            Some((Step::Entered(entry), awaited)) => {
                (entry.action, entry.status) = (call.action.clone(), call.status);
                *awaited -= 1;
            }
            _ if call.is_blocking() => {
                call.command_id.filter(|_| call.failed()).into_iter().for_each(|id| self.push(Step::CommandFailed(id)))
            }
            _ => self.push(Step::Entered(CallSummary::of(call))),
        }
    }

    #[inline]
    pub fn push(&mut self, step: Step) {
        self.steps.push_back((step, 0));
    }

    /// The next step that can go by the time `now`.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<Step> {
        if let (Step::Entered(entry), 1..) = self.steps.front()?
            && self.steps.len() < MAX_DELAYED_STEPS
            && now - entry.at.entered < MAX_DELAY_NS
        {
            return None;
        }
        self.first += 1;
        self.steps.pop_front().map(|(step, _)| step)
    }

    fn slot(&mut self, step: u64) -> Option<&mut (Step, u32)> {
        self.steps.get_mut(step.checked_sub(self.first)? as usize)
    }
}
