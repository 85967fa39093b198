//! Fills a [`Trace`] on two threads: one folds each block into the timeline, and then the other checks it.
//!
//! The second has a model of its own, so that it needs the trace only to hand in results. Equal blocks give equal ids,
//! and it is never ahead, so the trace has all that those results name.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use clscope_check::Checker;
use clscope_model::Model;
use clscope_time::Analyst;
use clscope_timeline::Timeline;
use clscope_trace::file::{Block, Damage};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::{Mutex, MutexGuard};

use crate::block_file::BlockFile;
use crate::marks::Marks;
use crate::trace::Trace;

/// A waiting frame gets the trace after at most this many records, however large the block.
const RECORDS_PER_TURN: u32 = 512;
/// While blocks keep coming, findings and the picture are refreshed this often.
const REFRESH: Duration = Duration::from_millis(80);
/// How far the check may fall behind the timeline.
const UNCHECKED_BLOCKS: usize = 16;

/// The threads stop once the trace is dropped.
pub fn load(
    blocks: Receiver<Result<Block, Damage>>,
    scratch: Option<File>,
    context: &egui::Context,
) -> Arc<Mutex<Trace>> {
    let timeline = scratch.map(BlockFile::new).map_or_else(Timeline::default, Timeline::with_store);
    let trace = Arc::new(Mutex::new(Trace { timeline, ..Trace::default() }));
    let loader = Loader { trace: Arc::downgrade(&trace), context: context.clone() };
    let (folded, unchecked) = crossbeam_channel::bounded(UNCHECKED_BLOCKS);
    loader.clone().spawn(move |loader| loader.fold(&blocks, &folded));
    loader.spawn(move |loader| loader.check(&unchecked));
    trace
}

#[derive(Clone)]
struct Loader {
    trace: Weak<Mutex<Trace>>,
    context: egui::Context,
}

impl Loader {
    fn spawn(self, work: impl Fn(&Self) + Send + 'static) {
        std::thread::spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| work(&self))).is_err() {
                self.give_up();
            }
        });
    }

    /// Keeps the window from waiting for ever for the rest of the trace.
    fn give_up(&self) {
        if let Some(shared) = self.trace.upgrade() {
            let mut trace = shared.lock();
            trace.model.damage = Some("clscope failed while reading this trace, which is a bug in clscope".to_owned());
            (trace.ended, trace.revision) = (true, trace.revision + 1);
            self.context.request_repaint();
        }
    }

    fn fold(&self, blocks: &Receiver<Result<Block, Damage>>, folded: &Sender<Block>) {
        let mut scratch = Vec::new();
        loop {
            let received = blocks.recv_timeout(REFRESH);
            let Some(shared) = self.trace.upgrade() else { return };
            let block = match received {
                Ok(Ok(block)) => block,
                Ok(Err(damage)) => return shared.lock().model.damage = Some(damage.to_string()),
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let mut trace = shared.lock();
            if trace.ended {
                return;
            }
            if let Err(damage) = fold_block(&mut trace, &block, &mut scratch) {
                trace.model.damage = Some(damage.to_string());
            }
            trace.is_behind = blocks.len() > 2;
            let is_last = trace.model.damage.is_some();
            MutexGuard::unlock_fair(trace);
            if folded.send(block).is_err() || is_last {
                return;
            }
        }
    }

    fn check(&self, blocks: &Receiver<Block>) {
        let (mut model, mut checker) = (Model::default(), Checker::default());
        checker.analyst = Analyst::with_pieces();
        let (mut refreshed, mut checked, mut is_stale) = (Instant::now(), 0, false);
        loop {
            let received = blocks.recv_timeout(REFRESH);
            let Some(shared) = self.trace.upgrade() else { return };
            let ended = matches!(received, Err(RecvTimeoutError::Disconnected));
            if let Ok(block) = received {
                model.fold_block(&block, &mut checker);
                is_stale = true;
            }
            if ended {
                model.damage.clone_from(&shared.lock().model.damage);
                checker.finish(&model);
            } else if !is_stale || refreshed.elapsed() < REFRESH {
                continue;
            }
            let findings = (ended || checked != checker.revision()).then(|| checker.findings(&model));
            let mut trace = shared.lock();
            if let Some(findings) = findings {
                trace.findings = findings;
            }
            hand_in(&mut trace, &model, &mut checker);
            trace.ended |= ended;
            self.context.request_repaint();
            if trace.ended {
                return;
            }
            (refreshed, checked, is_stale) = (Instant::now(), checker.revision(), false);
        }
    }
}

fn fold_block(trace: &mut MutexGuard<'_, Trace>, block: &Block, scratch: &mut Vec<u8>) -> Result<(), Damage> {
    trace.timeline.keep_block(block);
    trace.model.allow_for(block);
    trace.loaded_bytes += block.bytes().len() as u64;
    let mut records = 0u32;
    let result = block.for_each_record(scratch, |record| {
        if let Some(work) = trace.model.slow_part(&record) {
            MutexGuard::unlocked(trace, work);
        }
        let Trace { model, timeline, .. } = &mut **trace;
        model.fold(&record, timeline);
        records += 1;
        if records.is_multiple_of(RECORDS_PER_TURN) {
            MutexGuard::bump(trace);
        }
    });
    trace.timeline.settle();
    result
}

fn hand_in(trace: &mut Trace, model: &Model, checker: &mut Checker) {
    checker.analyst.take_pieces(|device, piece| trace.usage.entry(device).push(piece));
    trace.coverage = checker.coverage(model, &trace.findings);
    // The check has costs of its own, so it can come to a limit that the timeline does not.
    let shown = trace.model.limits_reached();
    trace.coverage.omissions.extend(model.limits_reached().into_iter().filter(|limit| !shown.contains(limit)));
    trace.accounts = checker.analyst.accounts();
    trace.accounts.retain(|it| model.clock_uncertainty_ns(it.device) > 0 && trace.usage.get(it.device).is_some());
    trace.estimates = checker.analyst.estimates(model);
    // A mark moves when its command's times arrive, even if no finding has changed.
    trace.marks = Marks::new(trace);
    trace.revision += 1;
}
