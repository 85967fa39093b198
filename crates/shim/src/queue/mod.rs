//! The events of one queue whose times are still to be read.
#![allow(unsafe_code)]

mod sampler;
mod switch;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use clscope_trace::cl::*;
use clscope_trace::{Api, Body, PackedBuf, Times, spool};
use crossbeam_utils::atomic::AtomicCell;

pub use self::sampler::Sampler;
pub use self::switch::Position;
use self::switch::Switch;
use crate::driver::{self, Maker, Runtime, Subject};
use crate::flags::{Flags, HELD, SEEN_COMPLETE};
use crate::lock;
use crate::recorder::{Restore, ThreadRecorder};

/// Past this many pending events, the oldest event is released with no times. The limit bounds the shim's memory in a
/// program that never flushes.
const MAX_PENDING: usize = 1 << 19;
const BATCH_BYTES: usize = 8 << 10;
/// How long the program waits for another thread to finish collecting. A timeout is used instead of a lock, because
/// that thread is inside the driver.
const PATIENCE: Duration = Duration::from_secs(1);
/// On rusticl a query waits for a running command, so the poller would follow a deep queue to its end before it wrote
/// any times. A live view would stand still meanwhile, and a kill would lose them.
const LONGEST_ROUND: Duration = Duration::from_millis(50);

/// For this many poller rounds after the program has waited, the poller expects the program to wait again.
const TRUSTED_ROUNDS: u32 = 10;
/// With more pending events than this, the poller asks even where that flushes. A driver has long since flushed so deep
/// a queue by itself.
const DEEP_QUEUE: usize = 4096;
/// How often, and at what interval, the shim asks clvk again for the end of a command that is complete.
const LATE_END: (u32, Duration) = (20, Duration::from_micros(100));

#[derive(Default)]
pub struct Queue {
    /// The property list that the program created the queue with, if the shim passed a different list.
    pub given_properties: Mutex<Vec<u64>>,
    pub profiling: Switch,
    pending: Mutex<VecDeque<Pending>>,
    /// The samplers, indexed by `Api`.
    samplers: OnceLock<Box<[Sampler]>>,
    /// Commands with lower ids have been flushed.
    flushed: AtomicU64,
    /// The program has waited for the commands with lower ids.
    completed: AtomicU64,
    trusted_rounds: AtomicU32,
    /// The newest command at the poller's last round.
    newest_seen: AtomicU64,
    is_being_collected: AtomicBool,
    /// The poller is in a query that may last until a command or a callback has ended.
    is_poller_held_up: AtomicBool,
    maker: AtomicCell<Maker>,
    has_mapped_svm: AtomicBool,
    is_in_order: AtomicBool,
    is_timed: AtomicBool,
    is_thread_safe: AtomicBool,
}

/// An event that the shim holds a reference to.
pub struct Pending {
    pub event: u64,
    pub command: u64,
    /// The flags of the event's slot, if the program has the event too.
    pub flags: Option<&'static Flags>,
    /// The execution status that was last recorded.
    pub status: i32,
    /// The enqueue was blocking, so the command has been flushed and has most likely ended.
    pub was_awaited: bool,
    /// The pointer of an SVM map or unmap, or 0.
    pub svm_pointer: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// The program's thread, after a wait of its own. It asks only about commands that are known to be complete.
    Waiter,
    /// The program's thread, at a moment after which the events must be gone or cannot be read.
    Sweeper,
    Poller,
}

impl Queue {
    /// A new queue at the address of an earlier queue takes over that queue's state and pending events.
    pub fn reset(&self, properties: u64, runtime: Runtime) {
        let is_oclgrind = runtime.maker == Maker::Oclgrind;
        self.maker.store(runtime.maker);
        self.is_in_order.store(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0, Relaxed);
        self.is_timed.store(properties & CL_QUEUE_PROFILING_ENABLE != 0 || is_oclgrind, Relaxed);
        self.is_thread_safe.store(runtime.version >= (1, 1) && !is_oclgrind, Relaxed);
        self.profiling.reset(runtime.maker == Maker::Nvidia && runtime.version >= (3, 0));
    }

    pub fn sampler(&self, api: Api) -> &Sampler {
        &self.samplers.get_or_init(|| Api::ALL.iter().map(|_| Sampler::default()).collect())[api as usize]
    }

    pub fn maker(&self) -> Maker {
        self.maker.load()
    }

    pub fn is_in_order(&self) -> bool {
        self.is_in_order.load(Relaxed)
    }

    pub fn is_timed(&self) -> bool {
        self.is_timed.load(Relaxed)
    }

    pub fn is_thread_safe(&self) -> bool {
        self.is_thread_safe.load(Relaxed)
    }

    pub fn mark_flushed(&self, below: u64) {
        self.flushed.fetch_max(below, Relaxed);
    }

    pub fn mark_completed(&self, below: u64) {
        self.completed.fetch_max(below, Relaxed);
    }

    /// Whether the poller may query this queue and has a flushed command to query.
    pub fn is_pollable(&self) -> bool {
        self.is_thread_safe()
            && lock(&self.pending).front().is_some_and(|event| event.is_flushed(self.flushed.load(Relaxed)))
    }

    /// Counts a poller round, and returns whether the poller should skip this queue. A program that is busy enqueuing
    /// and waits often collects its own times, and the poller would only contend for the driver's locks.
    pub fn is_left_to_program(&self) -> bool {
        let newest = lock(&self.pending).back().map_or(0, |event| event.command);
        let is_busy = self.newest_seen.swap(newest, Relaxed) != newest;
        self.trusted_rounds.fetch_update(Relaxed, Relaxed, |rounds| rounds.checked_sub(1)).is_ok() && is_busy
    }

    #[inline]
    pub fn push(&self, event: Pending) {
        let mut pending = lock(&self.pending);
        if event.svm_pointer != 0 {
            self.has_mapped_svm.store(true, Relaxed);
        }
        pending.push_back(event);
        let oldest = if pending.len() > MAX_PENDING { pending.pop_front() } else { None };
        drop(pending);
        if let Some(oldest) = oldest {
            oldest.release();
        }
    }

    /// Records the times of the flushed commands that have ended, and releases their events.
    pub fn collect(&self, thread: &ThreadRecorder, caller: Caller) {
        // With no poller, nobody else would ask about the commands that the program does not wait for.
        let caller = if self.is_thread_safe() { caller } else { Caller::Sweeper };
        // Releasing an event can run a destructor callback, whose calls can lead back here. And in any callback the
        // driver may hold a lock that a query needs.
        if thread.is_collecting.get() || thread.is_in_callback() || !self.take_turn(caller) {
            return;
        }
        let _collecting = (Restore::set(&thread.is_collecting, true), spool::defer_cancellation());
        let mut events = std::mem::take(&mut *lock(&self.pending));
        let (flushed, completed, maker) = (self.flushed.load(Relaxed), self.completed.load(Relaxed), self.maker());
        // On an out-of-order queue the search goes on past unfinished commands, but not so far that a wait grows slow.
        let max_unfinished = match caller {
            _ if self.is_in_order() => 1,
            Caller::Waiter | Caller::Sweeper => 16,
            Caller::Poller => 4096,
        };
        let would_flush = matches!(maker, Maker::Rocm | Maker::IntelGpu)
            && events.len() <= DEEP_QUEUE
            && events.back().is_some_and(|event| !event.is_flushed(flushed));
        let may_ask_unfinished = match caller {
            Caller::Waiter => false,
            Caller::Sweeper => !would_flush && maker != Maker::Rusticl,
            Caller::Poller => !would_flush,
        };
        // A callback that ran on the program's thread could need a lock which that thread holds.
        let may_run_callbacks = caller == Caller::Poller || (caller == Caller::Sweeper && maker != Maker::IntelGpu);

        let mut batch = Batch { thread, maker, times: thread.times.take(), previous: Times::default() };
        let (mut unfinished, mut needs_poller) = (Vec::new(), false);
        let deadline = (caller == Caller::Poller && maker == Maker::Rusticl).then(|| Instant::now() + LONGEST_ROUND);
        while unfinished.len() < max_unfinished
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
            && let Some(mut event) = events.pop_front_if(|event| event.is_flushed(flushed))
        {
            let is_complete =
                event.was_awaited || event.command < completed || event.flags.is_some_and(|it| it.has(SEEN_COMPLETE));
            let awaits_callback = event.flags.is_some_and(Flags::awaits_callback);
            if caller == Caller::Poller {
                self.is_poller_held_up.store(awaits_callback || (maker == Maker::Rusticl && !is_complete), Relaxed);
            }
            let may_ask = (is_complete || may_ask_unfinished) && (!awaits_callback || may_run_callbacks);
            needs_poller |= !may_ask && (awaits_callback || !self.is_in_order());
            if may_ask && batch.read(&mut event, is_complete) { event.release() } else { unfinished.push(event) }
        }
        match caller {
            Caller::Poller => self.is_poller_held_up.store(false, Relaxed),
            _ => self.trusted_rounds.store(if needs_poller { 0 } else { TRUSTED_ROUNDS }, Relaxed),
        }
        batch.write();
        thread.times.set(batch.times);
        unfinished.into_iter().rev().for_each(|event| events.push_front(event));

        let mut pending = lock(&self.pending);
        // The shorter list is moved into the longer list, or else a deep queue would be copied at every collection.
        if events.len() < pending.len() {
            events.drain(..).rev().for_each(|event| pending.push_front(event));
        } else {
            events.append(&mut pending);
            *pending = events;
        }
        self.is_being_collected.store(false, Release);
    }

    /// Releases the map and unmap events of an SVM allocation that is about to be freed, even if they have no times
    /// yet. On Intel's CPU runtime these events keep the allocation alive, which would hide a crash in the program.
    pub fn let_go_of_svm(&self, thread: &ThreadRecorder, pointer: u64) {
        if !self.has_mapped_svm.load(Relaxed) || thread.is_collecting.get() || thread.is_in_callback() {
            return;
        }
        self.collect(thread, Caller::Sweeper);
        if !self.take_turn(Caller::Sweeper) {
            return;
        }
        let mut pending = lock(&self.pending);
        let (gone, kept): (VecDeque<_>, _) = pending.drain(..).partition(|event| event.svm_pointer == pointer);
        self.has_mapped_svm.store(kept.iter().any(|event| event.svm_pointer != 0), Relaxed);
        *pending = kept;
        drop(pending);
        self.is_being_collected.store(false, Release);
        gone.into_iter().for_each(Pending::release);
    }

    fn take_turn(&self, caller: Caller) -> bool {
        let mut since = None;
        while self.is_being_collected.swap(true, Acquire) {
            let is_needless =
                caller == Caller::Poller || (caller == Caller::Waiter && self.is_poller_held_up.load(Relaxed));
            if is_needless || since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return false;
            }
            std::thread::yield_now();
        }
        true
    }
}

impl Pending {
    /// The queue's commands with ids below `flushed` have been flushed.
    fn is_flushed(&self, flushed: u64) -> bool {
        self.was_awaited || self.command < flushed
    }

    fn release(self) {
        if let Some(flags) = self.flags {
            flags.set(HELD, false);
        }
        // SAFETY: the shim holds this reference.
        unsafe { driver::call(Api::clReleaseEvent, &[self.event]) };
    }

    fn stamps(&self) -> Option<[u64; 4]> {
        // ROCm can report success and write nothing, so the stamps are preset.
        let mut stamps = [0; 4];
        for (name, stamp) in (CL_PROFILING_COMMAND_QUEUED..).zip(&mut stamps) {
            let args = [self.event, name.into(), 8, &raw mut *stamp as u64, 0];
            // SAFETY: the shim holds the event, and the output is as large as the size passed.
            if unsafe { driver::call(Api::clGetEventProfilingInfo, &args) } as i32 != CL_SUCCESS {
                return None;
            }
        }
        Some(stamps)
    }

    /// A query that fails counts as a command that ended with no times.
    fn query_status(&self) -> i32 {
        // SAFETY: the shim holds the event.
        let event = unsafe { Subject::new(Api::clGetEventInfo, self.event) };
        event.uint(CL_EVENT_COMMAND_EXECUTION_STATUS).map_or(CL_COMPLETE, |status| status as i32)
    }
}

struct Batch<'a> {
    thread: &'a ThreadRecorder,
    maker: Maker,
    times: PackedBuf,
    previous: Times,
}

impl Batch<'_> {
    /// Records a command's times or new status, and returns whether the command has ended.
    fn read(&mut self, event: &mut Pending, is_complete: bool) -> bool {
        // Another thread's command can have a lower id and yet be enqueued later, and NVIDIA then returns zeros for its
        // stamps.
        let mut stamps = if is_complete { event.stamps().filter(|it| it[3] != 0) } else { None };
        if stamps.is_none() {
            let status = event.query_status();
            stamps = if status == CL_COMPLETE { self.final_stamps(event) } else { None };
            if stamps.is_none() && std::mem::replace(&mut event.status, status) != status {
                self.thread.write(spool::now(), &Body::Status { command: event.command, status });
            }
        }
        let Some(stamps) = stamps else { return event.status <= CL_COMPLETE };
        let times = Times { command: event.command, stamps };
        times.pack_after(&self.previous, &mut self.times);
        self.previous = times;
        if self.times.bytes().len() >= BATCH_BYTES {
            self.write();
        }
        true
    }

    fn final_stamps(&self, event: &Pending) -> Option<[u64; 4]> {
        let (tries, pause) = LATE_END;
        let mut stamps = event.stamps()?;
        for _ in 0..tries {
            if self.maker != Maker::Clvk || stamps[3] != 0 {
                break;
            }
            std::thread::sleep(pause);
            stamps = event.stamps()?;
        }
        Some(stamps)
    }

    fn write(&mut self) {
        if !self.times.bytes().is_empty() {
            self.thread.write_with(spool::now, |out| out.push_times(self.times.packed()));
        }
        self.times.clear();
        self.previous = Times::default();
    }
}
