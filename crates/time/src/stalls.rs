//! Adds up, by call site, the time that late submits, blocking flushes and needless waits put at stake.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use clscope_model::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::estimate::MAX_HIDDEN_LATENCY_NS;
use crate::graph::{Ancestry, Life, Prefix};
use crate::ledger::Ledger;
use crate::steps::TimedCall;

/// A stall is worth advice if it puts this much at stake, and this share of the time in which commands were in play.
const MIN_STAKE_NS: Time = 5_000_000;
const MIN_STAKE_PERCENT: Time = 2;
/// A `clFlush` counts as blocking if its commands run for this share of the call. A site gets advice only if this share
/// of its flushes block, so that a thread which lost its core during one flush proves nothing.
const BLOCKING_PERCENT: Time = 75;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StallKind {
    LateSubmit,
    BlockingFlush,
    NeedlessWait,
    TinyLaunches,
    /// Pending commands keep released objects alive. The stall's call is a release.
    PiledMemory,
    /// A blocking transfer waits for the commands that the host has queued before it.
    Blamed,
}

#[derive(Clone, Debug)]
pub struct Stall {
    pub kind: StallKind,
    /// The enqueue, the flush or the wait, in the costliest instance.
    pub call: CallRef,
    /// The line to change.
    pub origin: Option<SiteId>,
    /// The command that was held, that ran inside the flush, or that came after the wait.
    pub command: Option<Arc<Command>>,
    /// For a late submit, the call that flushed at last.
    pub flush: Option<CallRef>,
    pub count: u64,
    /// How often the site's wait was needed, or its flush did not block.
    pub innocent: u64,
    /// How long the commands were held, the flushes blocked, or the device was left idle.
    pub lasted_ns: Time,
    /// How much of that the host and the device could have shared.
    pub stake_ns: Time,
    /// How much memory piled up.
    pub bytes: u64,
    pub(crate) worst_ns: Time,
    /// How often the site's wait kept released memory from piling up.
    pub(crate) bounded_memory: u64,
}

impl Stall {
    pub(crate) fn new(kind: StallKind, call: CallRef) -> Self {
        let (origin, command, flush, count, innocent, lasted_ns, stake_ns, bytes, worst_ns, bounded_memory) =
            Default::default();
        Self {
            kind,
            call,
            origin,
            command,
            flush,
            count,
            innocent,
            lasted_ns,
            stake_ns,
            bytes,
            worst_ns,
            bounded_memory,
        }
    }
}

/// A wait that nothing has needed so far.
struct Dropped {
    call: CallRef,
    covered: Prefix,
    /// What it has added to its stall: the idle time and the stake.
    booked: OnceLock<(Time, Time)>,
    is_kept: AtomicBool,
}

/// A device that a dropped wait has left idle.
struct Gap {
    wait: Arc<Dropped>,
    since: Time,
    blocked_ns: Time,
}

/// The commands of a queue that one flush submits.
struct Batch {
    flush: CallRef,
    first: Arc<Command>,
    started: Time,
    ended: Time,
    work_ns: Time,
    /// The first that was held, for how long, and the device's idle time when it was enqueued.
    held: Option<(Arc<Command>, Time, Time)>,
}

#[derive(Default)]
pub struct Stalls {
    stalls: FxHashMap<(StallKind, Option<StackId>), Stall>,
    batches: SparseTable<QueueId, Option<Batch>>,
    /// The queues that have a held command, whose flush is still to come.
    holding: Vec<QueueId>,
    /// Each thread's last flush, if it blocked, with the first command that ran in it.
    blocked: Table<ThreadId, Option<(TimedCall, Arc<Command>)>>,
    /// The latest that covered each queue.
    dropped: Table<QueueId, Option<Arc<Dropped>>>,
    gaps: Table<DeviceId, Option<Gap>>,
}

impl Stalls {
    pub fn enqueued(&mut self, life: &Life<'_>, flush: Option<CallRef>, ledger: &Ledger) {
        let (command, Some(timing)) = (life.command, life.timing) else { return };
        if let Some(gap) = self.gaps.entry(life.device).take() {
            let latency = timing.started - life.ready - life.held_ns();
            // The device would have been idle during a compilation with or without the wait.
            let is_compiled = latency >= MAX_HIDDEN_LATENCY_NS && command.launch().is_some();
            self.close(gap, command.call.entered + if is_compiled { 0 } else { latency }, Some(command));
        }
        let Some(flush) = flush else { return };
        let slot = self.batches.entry(command.queue);
        slot.take_if(|batch| batch.flush.id != flush.id);
        let batch = slot.get_or_insert_with(|| Batch {
            flush,
            first: command.clone(),
            started: timing.started,
            ended: 0,
            work_ns: 0,
            held: None,
        });
        if batch.held.is_none() && life.released_by.is_some() {
            batch.held = Some((command.clone(), life.held_ns(), ledger.idle_ns));
            batch.work_ns = 0;
            self.holding.push(command.queue);
        }
        (batch.started, batch.ended) = (batch.started.min(timing.started), batch.ended.max(timing.ended));
        batch.work_ns = batch.work_ns.saturating_add(timing.ended - timing.started);
    }

    /// The sweep has come to the entry of a call.
    #[inline]
    pub fn reached(&mut self, model: &Model, call: &CallRef, ledgers: &Table<DeviceId, Ledger>) {
        if !self.holding.is_empty() {
            self.book_late_submits(model, call, ledgers);
        }
    }

    fn book_late_submits(&mut self, model: &Model, call: &CallRef, ledgers: &Table<DeviceId, Ledger>) {
        let mut holding = std::mem::take(&mut self.holding);
        model.spend(holding.len() / 2);
        holding.retain(|&queue| {
            let Some(batch) = self.batches.entry(queue) else { return false };
            if batch.flush.id > call.id {
                return true;
            }
            let (flush, work_ns) = (batch.flush, batch.work_ns);
            if let Some((command, held_ns, idle_before)) = batch.held.take() {
                let idle_ns = held_ns.min(ledgers[model.queues[queue].device].idle_ns - idle_before);
                let worst =
                    self.book(StallKind::LateSubmit, command.call, Some(&command), idle_ns, idle_ns.min(work_ns));
                worst.into_iter().for_each(|stall| stall.flush = Some(flush));
            }
            false
        });
        self.holding = holding;
    }

    /// Gives whether the flush blocked until its work was done.
    pub fn flushed(&mut self, timed: TimedCall, queue: QueueId, uncertainty_ns: Time) -> bool {
        self.host_stopped(&timed.call);
        let batch = self.batches.entry(queue).take_if(|batch| batch.flush.id == timed.call.id);
        let Some(batch) = batch.filter(|batch| batch.work_ns > NOTABLE_CALL_NS.max(uncertainty_ns)) else {
            return false;
        };
        let took = timed.returned - timed.call.entered;
        let is_inside =
            batch.started >= timed.call.entered - uncertainty_ns && batch.ended <= timed.returned + uncertainty_ns;
        let blocks = is_inside && batch.work_ns.min(took) >= batch.work_ns.max(took) / 100 * BLOCKING_PERCENT;
        if blocks {
            *self.blocked.entry(timed.call.thread) = Some((timed, batch.first));
        } else {
            self.stall(StallKind::BlockingFlush, timed.call).innocent += 1;
        }
        blocks
    }

    /// A thread waits or flushes, so the work that it could have done beside its last flush's commands is over.
    pub fn host_stopped(&mut self, call: &CallRef) {
        if let Some((flush, command)) = self.blocked.entry(call.thread).take() {
            let took = flush.returned - flush.call.entered;
            self.book(
                StallKind::BlockingFlush,
                flush.call,
                Some(&command),
                took,
                took.min(call.entered - flush.returned),
            );
        }
    }

    pub fn end_queue(&mut self, queue: QueueId) {
        if !self.holding.contains(&queue) {
            self.batches.remove(queue);
        }
    }

    pub fn needed_wait(&mut self, timed: TimedCall, device: Option<DeviceId>) {
        self.stall(StallKind::NeedlessWait, timed.call).innocent += 1;
        if let Some(gap) = device.and_then(|device| self.gaps.entry(device).take()) {
            self.close(gap, timed.call.entered, None);
        }
    }

    pub fn bounded_memory(&mut self, call: CallRef) {
        self.stall(StallKind::NeedlessWait, call).bounded_memory += 1;
    }

    pub fn dropped_wait(&mut self, timed: TimedCall, awaited: &Ancestry, device: DeviceId, ledger: &Ledger) {
        let (blocked_ns, gap) = (timed.returned - timed.call.entered, self.gaps.entry(device));
        let fresh = || {
            let (booked, is_kept) = Default::default();
            Arc::new(Dropped { call: timed.call, covered: awaited.prefix, booked, is_kept })
        };
        // Waits with no command between them stand or fall together.
        let wait = gap.as_ref().map_or_else(fresh, |gap| gap.wait.clone());
        if gap.is_none() && ledger.last_end <= timed.returned && awaited.ended > timed.call.entered {
            // A clock that is placed this loosely can put a compilation after its launch, where it looks like idling.
            let since = if ledger.uncertainty_ns >= MAX_HIDDEN_LATENCY_NS { timed.returned } else { ledger.last_end };
            *gap = Some(Gap { wait: wait.clone(), since, blocked_ns });
        }
        awaited.prefix.ends().for_each(|(queue, _)| *self.dropped.entry(queue) = Some(wait.clone()));
    }

    /// Takes back the latest dropped wait for a queue, and gives what that covered.
    pub fn keep_wait(&mut self, queue: QueueId) -> Option<Prefix> {
        let wait = self.dropped.entry(queue).take().filter(|wait| !wait.is_kept.swap(true, Relaxed))?;
        let stall = self.stall(StallKind::NeedlessWait, wait.call);
        stall.innocent += 1;
        if let Some(&(idle_ns, stake_ns)) = wait.booked.get() {
            stall.count -= 1;
            stall.lasted_ns -= idle_ns;
            stall.stake_ns -= stake_ns;
        }
        Some(wait.covered)
    }

    fn close(&mut self, Gap { wait, since, blocked_ns }: Gap, until: Time, next: Option<&Arc<Command>>) {
        if !wait.is_kept.load(Relaxed) {
            let idle_ns = (until - since).max(0);
            _ = wait.booked.set((idle_ns, idle_ns.min(blocked_ns)));
            self.book(StallKind::NeedlessWait, wait.call, next, idle_ns, idle_ns.min(blocked_ns));
        }
    }

    fn stall(&mut self, kind: StallKind, call: CallRef) -> &mut Stall {
        self.stalls.entry((kind, call.stack)).or_insert_with(|| Stall::new(kind, call))
    }

    /// Gives the stall if this is its costliest instance so far.
    fn book(
        &mut self,
        kind: StallKind,
        call: CallRef,
        command: Option<&Arc<Command>>,
        lasted_ns: Time,
        stake_ns: Time,
    ) -> Option<&mut Stall> {
        let stall = self.stall(kind, call);
        stall.count += 1;
        stall.lasted_ns = stall.lasted_ns.saturating_add(lasted_ns);
        stall.stake_ns = stall.stake_ns.saturating_add(stake_ns);
        if stake_ns <= stall.worst_ns {
            return None;
        }
        (stall.worst_ns, stall.call, stall.command) = (stake_ns, call, command.cloned());
        Some(stall)
    }

    /// A helper that stalls whoever calls it has one stall. If only some of its callers are at fault, each has its own.
    fn by_line(&self, model: &Model) -> impl Iterator<Item = Stall> {
        let site = |stall: &Stall| (stall.kind, model.sites.site_of(stall.call.stack));
        let origin = |stall: &Stall| model.sites.origin(stall.call.stack);
        let is_innocent = |stall: &&Stall| stall.count == 0 && stall.innocent > 0;
        let mixed: FxHashSet<_> = self.stalls.values().filter(is_innocent).map(site).collect();
        let mut groups: FxHashMap<_, Vec<&Stall>> = FxHashMap::default();
        for stall in self.stalls.values() {
            groups.entry((site(stall), mixed.contains(&site(stall)).then(|| origin(stall)))).or_default().push(stall);
        }
        groups.into_iter().map(|((_, origin), mut alike)| {
            alike.sort_by_key(|stall| (std::cmp::Reverse(stall.worst_ns), stall.call.id));
            let stacks: Vec<_> = alike.iter().map(|stall| stall.call.stack).collect();
            let origin = origin.unwrap_or_else(|| model.sites.common_origin(&stacks, usize::MAX));
            alike[1..].iter().fold(Stall { origin, ..alike[0].clone() }, |sum, stall| Stall {
                count: sum.count + stall.count,
                innocent: sum.innocent + stall.innocent,
                bounded_memory: sum.bounded_memory + stall.bounded_memory,
                lasted_ns: sum.lasted_ns.saturating_add(stall.lasted_ns),
                stake_ns: sum.stake_ns.saturating_add(stall.stake_ns),
                ..sum
            })
        })
    }

    /// Those that are worth advice, the costliest first.
    pub fn notable(&self, model: &Model, active_ns: Time, uncertainty_ns: Time) -> Vec<Stall> {
        let least = MIN_STAKE_NS.max(active_ns / 100 * MIN_STAKE_PERCENT).max(uncertainty_ns);
        let is_usual = |stall: &Stall| 100 * stall.count >= BLOCKING_PERCENT as u64 * (stall.count + stall.innocent);
        // The first wait of a loop comes before any release, so the others speak for it.
        let is_notable = |stall: &Stall| {
            stall.stake_ns >= least
                && stall.count > stall.bounded_memory
                && (stall.kind != StallKind::BlockingFlush || is_usual(stall))
        };
        let mut stalls: Vec<_> = self.by_line(model).filter(is_notable).collect();
        stalls.sort_by_key(|stall| (std::cmp::Reverse(stall.stake_ns), stall.call.id));
        stalls
    }
}
