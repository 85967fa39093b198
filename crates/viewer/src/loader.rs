//! Fills a [`Trace`] on three threads. Each batch goes from the resolver to the timeline, and then to the check.
//!
//! The check needs the trace only to hand in results. It is never ahead, so the trace has all that those results name.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use clscope_check::Checker;
use clscope_model::{BATCHES_AHEAD, Batch, Detail, Model, Observer, Resolver, STACK_BYTES};
use clscope_time::Analyst;
use clscope_trace::file::{Block, Damage};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use crate::index::Index;
use crate::iterations::Iterations;
use crate::marks::Marks;
use crate::trace::Trace;

/// While blocks keep coming, findings and the picture are refreshed this often.
const REFRESH: Duration = Duration::from_millis(80);

pub type Blocks = Receiver<Result<Block, Damage>>;

/// The threads stop once the trace is dropped.
#[derive(Clone)]
pub struct Loader {
    pub trace: Weak<RwLock<Trace>>,
    pub context: egui::Context,
    /// It is locked while an index is being saved, so that the program can wait for that before it exits.
    pub saving: Arc<Mutex<()>>,
}

impl Loader {
    pub fn load(self, blocks: Blocks) {
        let (backlog, trace) = (blocks.clone(), self.trace.clone());
        let next = move || loop {
            match blocks.recv_timeout(REFRESH) {
                Err(RecvTimeoutError::Timeout) if trace.strong_count() > 0 => {}
                received => return received.ok(),
            }
        };
        self.start(std::iter::from_fn(next), move || backlog.len() > 2, None);
    }

    /// Reads the trace's own file, and then saves the index.
    pub fn load_and_index(self, index: Arc<Index>) {
        self.start(index.blocks(), || false, Some(index));
    }

    fn start(
        self,
        blocks: impl Iterator<Item = Result<Block, Damage>> + Send + 'static,
        is_behind: impl Fn() -> bool + Send + 'static,
        index: Option<Arc<Index>>,
    ) {
        let [(resolved, undrawn), (drawn, unchecked)] = [(); 2].map(|()| crossbeam_channel::bounded(BATCHES_AHEAD));
        // A read that has failed may succeed the next time, so what came before it must not be taken for the whole.
        let has_read_failed = Arc::new(AtomicBool::new(false));
        let failure = has_read_failed.clone();
        let blocks = blocks.inspect(move |block| failure.store(matches!(block, Err(Damage::Io(_))), Relaxed));
        self.clone().spawn(move |_| Resolver::new(Detail::Calls).run(blocks, |batch| resolved.send(batch).is_ok()));
        self.clone().spawn(move |loader| loader.draw(&undrawn, &drawn, is_behind));
        self.spawn(move |loader| loader.check(&unchecked, || index.filter(|_| !has_read_failed.load(Relaxed))));
    }

    fn spawn(self, work: impl FnOnce(&Self) + Send + 'static) {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| work(&self))).is_err() {
                self.give_up();
            }
        });
        thread.expect("the system has no thread to spare");
    }

    /// Keeps the window from waiting for ever for the rest of the trace.
    fn give_up(&self) {
        if let Some(shared) = self.trace.upgrade() {
            let mut trace = shared.write();
            trace.model.damage = Some("clscope failed while reading this trace, which is a bug in clscope".to_owned());
            (trace.ended, trace.revision) = (true, trace.revision + 1);
            self.context.request_repaint();
        }
    }

    fn draw(&self, batches: &Receiver<Batch>, drawn: &Sender<Batch>, is_behind: impl Fn() -> bool) {
        for batch in batches {
            let Some(shared) = self.trace.upgrade() else { return };
            let mut trace = shared.write();
            if trace.ended {
                return;
            }
            let Trace { model, timeline, loaded_bytes, .. } = &mut *trace;
            if let Some(block) = &batch.block {
                timeline.keep_block(block);
                *loaded_bytes += block.bytes().len() as u64;
            }
            timeline.observe(model, &batch);
            let is_last = !model.is_within_own_limits();
            trace.is_behind = is_behind();
            trace.color_new_activities();
            RwLockWriteGuard::unlock_fair(trace);
            if is_last || drawn.send(batch).is_err() {
                return;
            }
        }
    }

    fn check(&self, batches: &Receiver<Batch>, index: impl FnOnce() -> Option<Arc<Index>>) {
        let (mut model, mut checker, mut analyst) = (Model::default(), Checker::default(), Analyst::with_pieces());
        let (mut refreshed, mut checked, mut is_stale) = (Instant::now(), 0, false);
        loop {
            let received = batches.recv_timeout(REFRESH);
            let Some(shared) = self.trace.upgrade() else { return };
            let ended = matches!(received, Err(RecvTimeoutError::Disconnected));
            if let Ok(batch) = received {
                (&mut checker, &mut analyst).observe(&mut model, &batch);
                is_stale = true;
            }
            if ended {
                model.finish();
                analyst.finish(&model);
                checker.finish();
            } else if !is_stale || refreshed.elapsed() < REFRESH {
                continue;
            }
            let revision = checker.revision() + analyst.revision();
            let findings = (checked != revision).then(|| checker.findings(&model, &analyst.stalls(&model)));
            let iterations = ended.then(|| shared.read()).map(|trace| Iterations::of(&trace.model, &trace.timeline));
            let mut trace = shared.write();
            trace.iterations = iterations.unwrap_or_default();
            if let Some(findings) = findings {
                trace.findings = findings;
            }
            hand_in(&mut trace, &model, &checker, &mut analyst);
            self.context.request_repaint();
            if trace.ended {
                return;
            } else if ended {
                return self.end(trace, index());
            }
            (refreshed, checked, is_stale) = (Instant::now(), revision, false);
        }
    }

    fn end(&self, mut trace: RwLockWriteGuard<'_, Trace>, index: Option<Arc<Index>>) {
        (trace.ended, trace.is_behind) = (true, false);
        // A thread that has failed, or has stopped at a limit, never passes the last batch on.
        let Some(index) = index.filter(|_| trace.model.has_ended) else { return };
        trace.timeline.store_last_block();
        let _saving = self.saving.lock();
        // Frames go on being drawn meanwhile.
        let trace = RwLockWriteGuard::downgrade(trace);
        trace.is_indexed.store(index.save(&trace).is_ok(), Relaxed);
        self.context.request_repaint();
    }
}

fn hand_in(trace: &mut Trace, model: &Model, checker: &Checker, analyst: &mut Analyst) {
    trace.driver_notes = model.driver_notes();
    analyst.take_pieces(|device, piece| trace.usage.entry(device).push(piece));
    trace.coverage = checker.coverage(model, &trace.findings);
    // The check has costs of its own, so it can come to a limit that the timeline does not.
    let shown = trace.model.limits_reached();
    trace.coverage.omissions.extend(model.limits_reached().into_iter().filter(|limit| !shown.contains(limit)));
    trace.accounts = analyst.accounts(model);
    trace.accounts.retain(|it| model.clock_uncertainty_ns(it.device) > 0 && trace.usage.get(it.device).is_some());
    trace.estimates = analyst.estimates(model);
    // A mark moves when its command's times arrive, even if no finding has changed.
    trace.marks = Marks::new(trace);
    trace.revision += 1;
}
