//! What each command followed through queues and wait lists, and so when it was free to run.

use clscope_model::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::estimate::Times;
use crate::steps::{Awaited, Enqueue};

/// A prefix with more queues than this forgets some, and is no longer exact.
const MAX_QUEUES: usize = 8;
/// A command that waited less than this for its flush was not held up by it.
const MIN_HOLD_NS: Time = 100_000;

/// A set of commands: on each of a few queues, all up to one.
#[derive(Default)]
pub struct Prefix {
    pub ends: SmallVec<[(QueueId, CommandId); 4]>,
    others: Others,
}

impl Clone for Prefix {
    /// A derived one would copy the list an item at a time.
    fn clone(&self) -> Self {
        Self { ends: SmallVec::from_slice(&self.ends), others: self.others }
    }
}

/// Where the set has commands that `ends` does not show.
#[derive(Clone, Copy, Default, PartialEq)]
enum Others {
    #[default]
    Nowhere,
    On(QueueId),
    Anywhere,
}

impl Prefix {
    pub fn is_exact(&self) -> bool {
        self.others == Others::Nowhere
    }

    pub fn holds(&self, queue: QueueId, command: CommandId) -> bool {
        // Where the queue stands in the list cannot be predicted, so going through all of it is quicker than stopping.
        self.ends.iter().fold(false, |holds, &(other, end)| holds | ((other == queue) & (command <= end)))
    }

    fn raise(&mut self, queue: QueueId, command: CommandId) {
        match self.ends.iter().position(|&(other, _)| other == queue) {
            Some(index) => self.ends[index].1 = command.max(self.ends[index].1),
            None if self.ends.len() < MAX_QUEUES => self.ends.push((queue, command)),
            None => (self.ends[0], self.others) = ((queue, command), Others::Anywhere),
        }
    }

    fn add_others(&mut self, others: Others) {
        if others != Others::Nowhere && others != self.others {
            self.others = if self.is_exact() { others } else { Others::Anywhere };
        }
    }

    /// Takes in the whole of a queue, up to `command`.
    fn close(&mut self, queue: QueueId, command: CommandId) {
        if self.others == Others::On(queue) {
            self.others = Others::Nowhere;
        }
        self.raise(queue, command);
    }
}

/// Some commands, with all that they followed.
#[derive(Clone, Default)]
pub struct Reach {
    pub prefix: Prefix,
    pub ended: Time,
    /// The queue of the last to end.
    pub last_queue: Option<QueueId>,
    pub simulated: Times,
}

impl Reach {
    fn join(&mut self, other: &Self) {
        other.prefix.ends.iter().for_each(|&(queue, end)| self.prefix.raise(queue, end));
        self.prefix.add_others(other.prefix.others);
        self.simulated = self.simulated.max(other.simulated);
        if other.ended > self.ended {
            (self.ended, self.last_queue) = (other.ended, other.last_queue);
        }
    }
}

/// A command's life, as far as this analysis needs it.
pub struct Life<'a> {
    pub command: &'a std::sync::Arc<Command>,
    pub device: DeviceId,
    pub timing: Option<&'a Timing>,
    pub uncertainty_ns: Time,
    pub before: Reach,
    /// When the last of the events of other queues that it lists had ended.
    pub other_queues_ended: Time,
    /// When the last of its user events was set, and by which call.
    pub user_events_set: Option<(Time, Option<CallRef>)>,
    /// When nothing that it waits for was left.
    pub ready: Time,
    /// From then, or from its call's return, until the runtime or a flush submitted it.
    pub unsubmitted: std::ops::Range<Time>,
    /// The flush that it evidently waited for.
    pub released_by: Option<CallRef>,
    pub ended: Time,
}

impl Life<'_> {
    pub fn held_ns(&self) -> Time {
        self.released_by.map_or(0, |_| self.unsubmitted.end - self.unsubmitted.start)
    }
}

#[derive(Default)]
pub struct Graph {
    events: EventMap<(QueueId, Reach)>,
    queues: Table<QueueId, Queue>,
}

#[derive(Default)]
struct Queue {
    /// What every new command follows.
    gate: Reach,
    /// All commands so far, if the queue is out of order.
    all: Reach,
}

impl Graph {
    pub fn life<'a>(&mut self, model: &Model, enqueue: &'a Enqueue, settings: &FxHashMap<Event, CallRef>) -> Life<'a> {
        let command = &enqueue.command;
        let (timing, device) = (command.timing.get(), model.queues[command.queue].device);
        let mut before = if command.waits_for_whole_queue() {
            self.whole_queue(model, command.queue)
        } else {
            self.queues.entry(command.queue).gate.clone()
        };
        let known_end = timing.map(|timing| timing.ended).or(enqueue.ended_by);
        let latest_start = timing.map(|timing| timing.started).or(known_end).unwrap_or(model.now);
        let (mut other_queues_ended, mut user_events_set) = (0, None);
        for event in &command.wait_list {
            if let Some((queue, reach)) = self.events.get(*event) {
                before.join(reach);
                if *queue != command.queue {
                    other_queues_ended = reach.ended.min(latest_start).max(other_queues_ended);
                }
            } else if let Event::User(_) = event {
                let setting = settings.get(event).copied();
                let set = setting.map_or(latest_start, |call| call.entered.min(latest_start));
                user_events_set = user_events_set.filter(|&(other, _)| other > set).or(Some((set, setting)));
            }
        }
        let awaited = before.ended.max(user_events_set.map_or(0, |(set, _)| set));
        let ready = awaited.min(latest_start).max(command.call.entered);

        let (flushed, uncertainty_ns) = (enqueue.flush.map(|flush| flush.entered), model.clock_uncertainty_ns(device));
        let submitted = timing.map_or(ready, |timing| timing.submitted);
        let unsubmitted = ready.max(enqueue.returned)..submitted.min(flushed.unwrap_or(submitted));
        let released_by = enqueue.flush.filter(|flush| {
            submitted >= flush.entered - uncertainty_ns
                && unsubmitted.end - unsubmitted.start > MIN_HOLD_NS.max(uncertainty_ns)
        });
        // Some runtimes stamp a marker before the work that it waits for has ended.
        let ended = known_end.unwrap_or(model.now).max(awaited);
        Life {
            command,
            device,
            timing,
            uncertainty_ns,
            before,
            other_queues_ended,
            user_events_set,
            ready,
            unsubmitted,
            released_by,
            ended,
        }
    }

    pub fn add(&mut self, model: &Model, life: Life<'_>, simulated: Times) {
        let Life { command, before: mut reach, ended, .. } = life;
        let (id, is_in_order) = (command.id, model.queues[command.queue].is_in_order());
        (reach.ended, reach.last_queue) = (ended, Some(command.queue));
        reach.simulated = reach.simulated.max(simulated);
        if is_in_order || command.waits_for_whole_queue() {
            reach.prefix.close(command.queue, id);
        } else {
            reach.prefix.add_others(Others::On(command.queue));
        }
        let queue = self.queues.entry(command.queue);
        if !is_in_order {
            queue.all.join(&reach);
            queue.all.prefix.close(command.queue, id);
        }
        if is_in_order || matches!(command.operation, Operation::Barrier) {
            queue.gate.clone_from(&reach);
        }
        self.events.insert(Event::Command(id), (command.queue, reach));
    }

    fn whole_queue(&mut self, model: &Model, queue: QueueId) -> Reach {
        let Queue { gate, all } = self.queues.entry(queue);
        if model.queues[queue].is_in_order() { gate.clone() } else { all.clone() }
    }

    pub fn awaited(&mut self, model: &Model, awaited: &Awaited) -> Reach {
        match awaited {
            Awaited::Queue(queue) => self.whole_queue(model, *queue),
            Awaited::Events(events) => self.of_events(events),
            Awaited::Blocking(command) => self.of_events(&[Event::Command(command.id)]),
            Awaited::Watched(event) => self.of_events(&[*event]),
        }
    }

    pub fn of_events(&self, events: &[Event]) -> Reach {
        let mut all = Reach::default();
        for event in events {
            match self.events.get(*event) {
                Some((_, reach)) => all.join(reach),
                None => all.prefix.add_others(Others::Anywhere),
            }
        }
        all
    }

    pub fn forget(&mut self, event: Event) {
        self.events.remove(event);
    }
}
