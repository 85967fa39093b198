//! A trace as far as it has arrived, and the thread that folds it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use clscope_check::{Checker, Finding};
use clscope_model::timeline::{Span, Timeline};
use clscope_model::{DeviceId, Model, Table};
use clscope_time::{Account, Analyst, Estimate, Usage};
use clscope_trace::file::{Block, Damage};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::{Mutex, MutexGuard};

use crate::marks::Marks;

/// A waiting frame gets the trace after at most this many records, however large the block.
const RECORDS_PER_TURN: u32 = 512;
/// While blocks keep coming, findings and the picture are refreshed this often.
const REFRESH: Duration = Duration::from_millis(80);

#[derive(Default)]
pub struct Trace {
    pub model: Model,
    pub timeline: Timeline,
    pub findings: Vec<Finding>,
    pub caveats: Vec<String>,
    pub marks: Marks,
    /// Of the devices that have given times. Each has its `usage`.
    pub accounts: Vec<Account>,
    pub usage: Table<DeviceId, Usage>,
    pub estimates: Vec<Estimate>,
    /// By activity.
    pub colors: Vec<egui::Color32>,
    pub loaded_bytes: u64,
    /// Blocks are waiting to be folded.
    pub is_behind: bool,
    /// No more will come.
    pub ended: bool,
    /// Changes whenever anything above has.
    pub revision: u64,
}

impl Trace {
    /// Folds `blocks` on a thread of its own, which stops once the trace is dropped.
    pub fn load(blocks: Receiver<Result<Block, Damage>>, context: &egui::Context) -> Arc<Mutex<Self>> {
        let trace = Arc::default();
        let loader = Loader { trace: Arc::downgrade(&trace), context: context.clone() };
        std::thread::spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| loader.run(&blocks))).is_err() {
                loader.give_up();
            }
        });
        trace
    }

    /// Call it before drawing, since a frame can come in the middle of a block.
    pub fn color_new_activities(&mut self) {
        for &activity in &self.timeline.activities()[self.colors.len()..] {
            self.colors.push(crate::theme::choose_color(&self.model, activity, &self.colors));
        }
    }

    pub fn whole(&self) -> Span {
        Span::new(0, self.model.now)
    }

    fn copy_accounts(&mut self, analyst: &Analyst) {
        self.accounts = analyst.accounts();
        self.accounts
            .retain(|it| self.model.clock_uncertainty_ns(it.device) > 0 && self.usage.get(it.device).is_some());
        self.estimates = analyst.estimates(&self.model);
    }
}

struct Loader {
    trace: Weak<Mutex<Trace>>,
    context: egui::Context,
}

impl Loader {
    /// Keeps the window from waiting for ever for the rest of the trace.
    fn give_up(&self) {
        if let Some(shared) = self.trace.upgrade() {
            let mut trace = shared.lock();
            trace.model.damage = Some("clscope failed while reading this trace, which is a bug in clscope".to_owned());
            (trace.ended, trace.revision) = (true, trace.revision + 1);
            self.context.request_repaint();
        }
    }

    fn run(&self, blocks: &Receiver<Result<Block, Damage>>) {
        let (mut checker, mut scratch) = (Checker::default(), Vec::new());
        checker.analyst = Analyst::with_pieces();
        let (mut refreshed, mut checked, mut is_stale) = (Instant::now(), 0, false);
        loop {
            let received = blocks.recv_timeout(REFRESH);
            let Some(shared) = self.trace.upgrade() else { return };
            let mut trace = shared.lock();
            is_stale |= !matches!(received, Err(RecvTimeoutError::Timeout));
            let result = match &received {
                Ok(Ok(block)) => fold(&mut trace, block, &mut checker, &mut scratch),
                Ok(Err(damage)) => Err(damage.clone()),
                Err(_) => Ok(()),
            };
            trace.model.damage = result.err().map(|damage| damage.to_string());
            trace.ended = trace.model.damage.is_some() || matches!(received, Err(RecvTimeoutError::Disconnected));
            if trace.ended {
                checker.finish(&trace.model);
            }
            checker.analyst.take_pieces(|device, piece| trace.usage.entry(device).push(piece));
            if trace.ended || (is_stale && refreshed.elapsed() >= REFRESH) {
                if trace.ended || checked != checker.revision() {
                    checked = checker.revision();
                    trace.findings = checker.findings(&trace.model);
                }
                trace.caveats = checker.caveats(&trace.model);
                trace.copy_accounts(&checker.analyst);
                // A mark moves when its command's times arrive, even if no finding has changed.
                trace.marks = Marks::new(&trace);
                trace.is_behind = blocks.len() > 2;
                trace.revision += 1;
                (refreshed, is_stale) = (Instant::now(), false);
                self.context.request_repaint();
            }
            if trace.ended {
                return;
            }
            MutexGuard::unlock_fair(trace);
        }
    }
}

fn fold(
    trace: &mut MutexGuard<'_, Trace>,
    block: &Block,
    checker: &mut Checker,
    scratch: &mut Vec<u8>,
) -> Result<(), Damage> {
    trace.timeline.keep_block(block);
    trace.loaded_bytes += block.bytes().len() as u64;
    let mut records = 0u32;
    let result = block.for_each_record(scratch, |record| {
        if let Some(work) = trace.model.slow_part(&record) {
            MutexGuard::unlocked(trace, work);
        }
        let Trace { model, timeline, .. } = &mut **trace;
        model.fold(&record, &mut (timeline, &mut *checker));
        records += 1;
        if records.is_multiple_of(RECORDS_PER_TURN) {
            MutexGuard::bump(trace);
        }
    });
    trace.timeline.settle();
    result
}
