//! Holds calls back until their commands' times have come, so that the analysis sees both at once and in order.
//!
//! When a step is let go, every command that was enqueued before it has been, so the devices' past is known up to then.

use std::collections::VecDeque;
use std::sync::Arc;

use clscope_model::*;
use clscope_trace::Api;
use clscope_trace::api::{Role, Type};
use clscope_trace::cl::CL_COMPLETE;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A shorter call that neither enqueues nor waits counts as the program's own code.
pub const NOTABLE_CALL_NS: Time = 100_000;
/// A command that keeps this many finished steps waiting is taken to have no times, which keeps memory flat.
const MAX_DELAYED_STEPS: usize = 1 << 17;
const STEPS_PER_COMMAND: usize = 4;

/// A call, with the time at which it returned.
#[derive(Clone, Copy)]
pub struct TimedCall {
    pub call: CallRef,
    pub returned: Time,
}

pub enum Step {
    /// An enqueue or a build takes its place at its entry, and is filled in when it returns.
    InFlight(CallRef),
    Enqueue(Enqueue),
    Wait(TimedCall, Awaited),
    Flush(TimedCall, QueueId),
    Call(TimedCall),
    /// The program relied on having waited for the event: it asked for its times, or left it a callback.
    Inspect(TimedCall, Event),
    /// A command has ended after the analysis had stopped waiting for its times.
    LateCommand(QueueId),
    Forgotten(Event),
    Nothing,
}

pub struct Enqueue {
    pub command: Arc<Command>,
    pub returned: Time,
    /// The first call that flushed it.
    pub flush: Option<CallRef>,
    /// For a command with no times: when it was known to have ended.
    pub ended_by: Option<Time>,
}

pub enum Awaited {
    Queue(QueueId),
    Events(SmallVec<[Event; 2]>),
    Blocking(Arc<Command>),
    /// A run of polls, or a callback.
    Watched(Event),
}

#[derive(Default)]
pub struct Steps {
    steps: VecDeque<Step>,
    /// The number of the first of `steps`.
    first: u64,
    in_flight: Vec<(CallId, u64)>,
    /// How many of the commands in `steps` have not ended.
    unfinished: usize,
    untimed_ends: FxHashMap<CommandId, Time>,
    late_commands: FxHashSet<CommandId>,
    queues: Table<QueueId, Flushes>,
    /// The event that each thread keeps polling, and the first of those calls.
    polls: Table<ThreadId, Option<(Event, CallRef)>>,
    /// The calls that set user events. They come after the commands that wait for them.
    pub settings: FxHashMap<Event, CallRef>,
}

#[derive(Default)]
struct Flushes {
    has_unflushed: bool,
    calls: VecDeque<CallRef>,
}

fn gets_times(command: &Command) -> bool {
    command.call.api.signature().position_of(Type::EventOut).is_some()
}

impl Steps {
    #[inline]
    pub fn entered(&mut self, model: &Model, call: &Call) {
        if matches!(call.at.api.role(), Role::Enqueue | Role::Build) {
            model.spend(self.in_flight.len() / 4);
            self.in_flight.push((call.at.id, self.first + self.steps.len() as u64));
            self.steps.push_back(Step::InFlight(call.at));
            *self.polls.entry(call.at.thread) = None;
        }
        match &call.action {
            &(Action::Flush(queue) | Action::Finish(queue) | Action::Release { object: Object::Queue(queue), .. }) => {
                self.flush(queue, call)
            }
            Action::Wait(events) => {
                let commands = events.iter().filter_map(|&event| model.command_of(event));
                commands.for_each(|command| self.flush(command.queue, call));
            }
            Action::Enqueue(command) if command.blocking => {
                self.queues.entry(command.queue).has_unflushed = true;
                self.flush(command.queue, call);
            }
            &Action::SetUserEvent { event, .. } => _ = self.settings.entry(event).or_insert(call.at),
            &Action::EventCallback { event, on_status: CL_COMPLETE, .. } => {
                let timed = TimedCall { call: call.at, returned: call.at.entered };
                self.steps.push_back(Step::Wait(timed, Awaited::Watched(event)));
            }
            _ => {}
        }
    }

    fn flush(&mut self, queue: QueueId, call: &Call) {
        let queue = self.queues.entry(queue);
        if std::mem::take(&mut queue.has_unflushed) {
            queue.calls.push_back(call.at);
        }
    }

    pub fn returned(&mut self, call: &Call, now: Time) {
        let timed = TimedCall { call: call.at, returned: now };
        if matches!(call.at.api.role(), Role::Enqueue | Role::Build) {
            return self.fill_in(call, timed);
        }
        let step = match (&call.action, call.subject) {
            (&Action::Finish(queue), _) => Step::Wait(timed, Awaited::Queue(queue)),
            (Action::Wait(events), _) => Step::Wait(timed, Awaited::Events(events.clone())),
            (&Action::Flush(queue), _) => Step::Flush(timed, queue),
            (_, Some(Object::Event(event))) if call.at.api == Api::clGetEventProfilingInfo => {
                Step::Inspect(timed, event)
            }
            (&Action::Poll { event, status }, _) => {
                let poll = self.polls.entry(call.at.thread);
                let first = poll.take().filter(|&(polled, _)| polled == event).map_or(call.at, |(_, first)| first);
                if status > CL_COMPLETE {
                    return *poll = Some((event, first));
                }
                Step::Wait(TimedCall { call: first, ..timed }, Awaited::Watched(event))
            }
            _ if now - call.at.entered >= NOTABLE_CALL_NS && call.at.api.role() != Role::Callback => Step::Call(timed),
            _ => return,
        };
        self.steps.push_back(step);
    }

    fn fill_in(&mut self, call: &Call, timed: TimedCall) {
        let Some(index) = self.in_flight.iter().position(|&(id, _)| id == call.at.id) else { return };
        let place = self.in_flight.swap_remove(index).1.checked_sub(self.first);
        let command = call.command().filter(|_| !call.failed());
        let step = match command {
            Some(command) => {
                self.unfinished += usize::from(gets_times(command));
                self.queues.entry(command.queue).has_unflushed |= !command.blocking;
                Step::Enqueue(Enqueue {
                    command: command.clone(),
                    returned: timed.returned,
                    flush: None,
                    ended_by: None,
                })
            }
            None => Step::Call(timed),
        };
        match place {
            Some(place) => self.steps[place as usize] = step,
            None => self.steps.push_back(step),
        }
        if let Some(command) = command.filter(|command| command.blocking) {
            self.steps.push_back(Step::Wait(timed, Awaited::Blocking(command.clone())));
        }
    }

    pub fn progressed(&mut self, command: &Command, progress: Progress, now: Time) {
        if matches!(progress, Progress::Status(status) if status > CL_COMPLETE) {
            return;
        }
        if !self.late_commands.is_empty() && self.late_commands.remove(&command.id) {
            return self.steps.push_back(Step::LateCommand(command.queue));
        }
        self.unfinished = self.unfinished.saturating_sub(1);
        if command.timing.get().is_none() {
            self.untimed_ends.insert(command.id, now);
        }
    }

    pub fn forgotten(&mut self, event: Event) {
        self.steps.push_back(Step::Forgotten(event));
    }

    /// The next step that can go. At the end of the trace, all can.
    #[inline]
    pub fn pop(&mut self, model: &Model, is_finished: bool) -> Option<Step> {
        let is_ready = match self.steps.front()? {
            Step::InFlight(_) => false,
            Step::Enqueue(Enqueue { command, .. }) => {
                command.timing.get().is_some() || self.untimed_ends.contains_key(&command.id) || !gets_times(command)
            }
            _ => true,
        };
        if !(is_ready || is_finished || self.steps.len() > MAX_DELAYED_STEPS + STEPS_PER_COMMAND * self.unfinished) {
            return None;
        }
        self.first += 1;
        Some(match self.steps.pop_front()? {
            Step::InFlight(call) if is_finished => self.never_returned(model, call),
            Step::InFlight(_) => Step::Nothing,
            Step::Enqueue(enqueue) => {
                if !is_ready && !is_finished {
                    self.unfinished = self.unfinished.saturating_sub(1);
                    self.late_commands.insert(enqueue.command.id);
                }
                self.complete(enqueue)
            }
            step => step,
        })
    }

    fn never_returned(&mut self, model: &Model, call: CallRef) -> Step {
        model.spend(model.threads.len() / 4 + self.in_flight.len() / 2);
        match model.calls_in_flight().find(|other| other.at.id == call.id).and_then(Call::command) {
            Some(command) => {
                self.complete(Enqueue { command: command.clone(), returned: model.now, flush: None, ended_by: None })
            }
            None => Step::Call(TimedCall { call, returned: model.now }),
        }
    }

    fn complete(&mut self, mut enqueue: Enqueue) -> Step {
        let command = &enqueue.command;
        let flushes = &mut self.queues.entry(command.queue).calls;
        while flushes.pop_front_if(|flush| flush.id < command.call.id).is_some() {}
        enqueue.flush = flushes.front().copied();
        if command.timing.get().is_none() {
            let untimed = self.untimed_ends.remove(&command.id);
            enqueue.ended_by = if gets_times(command) { untimed } else { Some(command.call.entered) };
        }
        Step::Enqueue(enqueue)
    }
}
