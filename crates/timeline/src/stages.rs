//! Which stage each command is in at an instant, and why one has not started.

use crate::{Edge, Measure, Reason, Timeline};
use clscope_model::*;

/// At most this many of a queue's unfinished commands are looked at for one instant.
const MAX_PENDING: usize = 20_000;
/// How many of a queue's latest completed commands are listed.
const LISTED_COMPLETED: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Queued,
    Submitted,
    Running,
    Completed,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Queued, Self::Submitted, Self::Running, Self::Completed];

    pub fn name(self) -> &'static str {
        ["Queued", "Submitted", "Running", "Completed"][self as usize]
    }
}

/// When a command entered each stage, as far as that is known. The times are in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Phases {
    /// When its enqueue call began.
    pub queued: Time,
    pub submitted: Option<Time>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
}

impl Phases {
    /// Where times disagree the later stage wins, since drivers stamp SUBMIT least reliably.
    pub fn new(queued: Time, submitted: Option<Time>, started: Option<Time>, ended: Option<Time>) -> Self {
        let fit = |time: Option<Time>, next: Option<Time>| time.map(|it| it.min(next.unwrap_or(it)).max(queued));
        let ended = fit(ended, None);
        let started = fit(started, ended);
        Self { queued, submitted: fit(submitted, started.or(ended)), started, ended }
    }

    pub fn entered(&self, stage: Stage) -> Option<Time> {
        [Some(self.queued), self.submitted, self.started, self.ended][stage as usize]
    }

    /// `None` before the command was enqueued.
    pub fn stage_at(&self, time: Time) -> Option<Stage> {
        Stage::ALL.into_iter().rfind(|&stage| self.entered(stage).is_some_and(|entered| entered <= time))
    }

    /// When it went on from a stage that it had entered.
    pub fn left(&self, stage: Stage) -> Option<Time> {
        Stage::ALL.into_iter().filter(|&later| later > stage).find_map(|later| self.entered(later))
    }
}

/// A queue at an instant. The arrays are indexed by [`Stage`].
#[derive(Clone, Debug, Default)]
pub struct QueueState {
    /// Oldest first, except that the completed ones are the latest few, latest first.
    pub commands: [Vec<CommandId>; 4],
    pub counts: [u64; 4],
    /// The queue was too deep to go through, so the counts are lower bounds.
    pub truncated: bool,
}

/// Why a command has not started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blocker {
    Dependency(Edge),
    /// Nothing has flushed its queue since it was enqueued.
    Flush,
    /// It is ready, as far as the trace shows.
    Device,
}

impl Timeline {
    pub fn queue_state(&self, queue: QueueId, time: Time) -> QueueState {
        let mut state = QueueState::default();
        let Some(track) = self.tracks.queues.get(queue) else { return state };
        let stage_of = |id| self.commands.phases(id).stage_at(time);
        let (mut pending, mut past_waiting) = (Vec::new(), 0u64);
        for lane in track.waiting.iter() {
            lane.walk(self.spans(Measure::Waiting), |run| {
                if run.span.end <= time {
                    past_waiting += u64::from(run.count);
                } else if run.span.start <= time && run.count == 1 {
                    pending.push(CommandId(run.longest.into()));
                }
                run.span.holds(time) && pending.len() < MAX_PENDING
            });
        }
        state.truncated = pending.len() >= MAX_PENDING;
        let waiting = pending.len();
        let drawn = track.running.iter().flat_map(|lane| lane.at(self.spans(Measure::Running), time));
        pending.extend(drawn.map(|item| CommandId(item.into())).filter(|&id| stage_of(id) == Some(Stage::Running)));
        state.counts[Stage::Completed as usize] = past_waiting.saturating_sub((pending.len() - waiting) as u64);

        let mut unfinished = track.unfinished.iter().copied().take_while(|&id| stage_of(id).is_some());
        pending.extend(unfinished.by_ref().take(MAX_PENDING));
        state.truncated |= unfinished.next().is_some();
        pending.sort_unstable();
        for (id, stage) in pending.iter().filter_map(|&id| Some((id, stage_of(id)?))) {
            state.counts[stage as usize] += 1;
            state.commands[stage as usize].push(id);
        }

        // Nothing enqueued after the last pending command of a truncated queue is likely to have completed.
        let last = pending.last().filter(|_| state.truncated).map_or(i64::MAX, |id| id.0 as i64);
        let end = track.commands.partition_point(|id| id <= last && stage_of(CommandId(id as u64)).is_some());
        let recent = self.on_queue(queue, 0..end).rev().take(pending.len() + LISTED_COMPLETED);
        let mut completed: Vec<_> =
            recent.filter_map(|row| Some((row.phases.ended.filter(|&end| end <= time)?, row.id))).collect();
        completed.sort_unstable();
        state.commands[Stage::Completed as usize] =
            completed.iter().rev().take(LISTED_COMPLETED).map(|it| it.1).collect();
        state
    }

    /// What the command is waiting for at `time`. Empty unless it is queued or submitted then.
    pub fn blockers(&self, model: &Model, id: CommandId, time: Time) -> Vec<Blocker> {
        let Some(command) = self.commands.get(id) else { return Vec::new() };
        let Some(stage @ (Stage::Queued | Stage::Submitted)) = command.phases.stage_at(time) else { return Vec::new() };
        let edges = self.predecessors(model, id).into_iter().filter(|edge| !matches!(edge.reason, Reason::HostWait(_)));
        let mut blockers: Vec<_> =
            edges.filter(|edge| !self.is_complete(edge.event, time)).map(Blocker::Dependency).collect();
        if blockers.is_empty() {
            let flush = self.first_flush(command.queue, command.phases.queued);
            let is_flushed = stage == Stage::Submitted || flush.is_some_and(|flush| flush <= time);
            blockers.push(if is_flushed { Blocker::Device } else { Blocker::Flush });
        }
        blockers
    }

    /// When the program first flushed a queue, by any means, from `since` on.
    pub fn first_flush(&self, queue: QueueId, since: Time) -> Option<Time> {
        let flushes = &self.tracks.queues[queue].flushes;
        let next = flushes.partition_point(|flush| flush < since);
        (next < flushes.len()).then(|| flushes.get(next))
    }

    pub fn is_complete(&self, event: Event, time: Time) -> bool {
        match event {
            Event::Command(id) => self.commands.phases(id).ended.is_some_and(|ended| ended <= time),
            Event::User(id) => self.user_event(id).set.is_some_and(|call| call.entered <= time),
        }
    }
}
