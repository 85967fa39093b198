//! What reading a trace may cost. It grows with the bytes of the file, so a small file cannot cost much.
//!
//! Costs are counted and never measured, so a trace is read as far on every machine. A step is about 10 ns. What is
//! the same for every record is not counted, since the bound on decompression covers that. `docs/format.md` states
//! the limits.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use clscope_trace::Body;

use crate::*;

/// Each is a start, and then so much for each byte of the file.
const MEMORY_BYTES: [u64; 2] = [256 << 20, 512];
const STEPS: [u64; 2] = [1 << 28, 2048];
const ANALYSIS_STEPS: [u64; 2] = [1 << 29, 4096];

/// Across all threads. A process that is killed leaves its calls in flight, and so does each rank of a hung job.
pub(crate) const MAX_CALLS_IN_FLIGHT: usize = 1 << 16;

/// What the model and its observers may keep of each, for good. A real one brings enough bytes to pay for it.
pub(crate) const CALL_BYTES: usize = 16;
pub(crate) const COMMAND_BYTES: usize = 512;
pub(crate) const OBJECT_BYTES: usize = 1 << 10;
pub(crate) const PROCESS_BYTES: usize = 8 << 10;
/// A command that holds more than this is counted in full, but only while somebody holds it.
const HEAVY_BYTES: usize = 2 << 10;

const NOT_ANALYSED: &str = "working out the bytes that commands touch took more than the limit for a file of this size, \
                            so the later commands were not checked for races; --no-limits lifts it";

static IS_LIFTED: AtomicBool = AtomicBool::new(false);

/// From now on, the traces that this process reads may take any memory and any work.
pub fn lift_limits() {
    IS_LIFTED.store(true, Relaxed);
}

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Memory,
    Work,
    CallsInFlight,
}

impl Limit {
    pub fn message(self) -> String {
        let need = match self {
            Self::Memory => "needs more memory than the limit for a file of its size; --no-limits lifts it",
            Self::Work => "needs more work than the limit for a file of its size; --no-limits lifts it",
            Self::CallsInFlight => &format!("has more calls in flight at once than the limit of {MAX_CALLS_IN_FLIGHT}"),
        };
        format!("only a part of the trace was read: it {need}")
    }
}

/// What is left of each. Observers see the model as shared, and they have costs too.
pub(crate) struct Allowance {
    memory_bytes: Cell<i64>,
    steps: Cell<i64>,
    /// Once it is overdrawn it stays so, since what was skipped would make later findings false.
    analysis_steps: Cell<i64>,
    pub exceeded: Cell<Option<Limit>>,
    heavy: Vec<(Weak<Command>, usize)>,
    heavy_bytes: usize,
    /// How much of that there may be before the commands that are gone are looked for.
    sweep_at_bytes: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        let [memory_bytes, steps, analysis_steps] = [MEMORY_BYTES, STEPS, ANALYSIS_STEPS]
            .map(|[start, _]| Cell::new(if IS_LIFTED.load(Relaxed) { i64::MAX } else { start as i64 }));
        let (exceeded, heavy, heavy_bytes, sweep_at_bytes) = Default::default();
        Self { memory_bytes, steps, analysis_steps, exceeded, heavy, heavy_bytes, sweep_at_bytes }
    }
}

#[inline]
fn draw(left: &Cell<i64>, cost: usize) -> bool {
    left.set(left.get().saturating_sub_unsigned(cost as u64));
    left.get() >= 0
}

impl Model {
    /// [`Model::fold_block`] does this. Whoever folds a block's records one by one does it first.
    pub fn allow_for(&mut self, block: &clscope_trace::file::Block) {
        let Allowance { memory_bytes, steps, analysis_steps, .. } = &self.state.allowance;
        for (left, [_, per_byte]) in [(memory_bytes, MEMORY_BYTES), (steps, STEPS), (analysis_steps, ANALYSIS_STEPS)] {
            if left.get() >= 0 {
                left.set(left.get().saturating_add_unsigned(per_byte * block.bytes().len() as u64));
            }
        }
    }

    /// Counts memory that is kept for good. If it gives false, no more records will be folded.
    #[inline]
    pub fn keep(&self, bytes: usize) -> bool {
        draw(&self.state.allowance.memory_bytes, bytes) || self.exceed(Limit::Memory)
    }

    /// Counts work that grows with what came before the record in hand. False is as for [`Model::keep`].
    #[inline]
    pub fn spend(&self, steps: usize) -> bool {
        draw(&self.state.allowance.steps, steps) || self.exceed(Limit::Work)
    }

    /// Counts work on the bytes that commands touch. If it gives false, commands touch none from here on.
    #[inline]
    pub fn analyse(&self, steps: usize) -> bool {
        draw(&self.state.allowance.analysis_steps, steps)
    }

    /// In words.
    pub fn limits_reached(&self) -> Vec<String> {
        let stop = self.state.allowance.exceeded.get().map(Limit::message);
        stop.into_iter().chain((!self.is_analysing()).then(|| NOT_ANALYSED.to_owned())).collect()
    }

    #[inline]
    pub fn is_within_limits(&self) -> bool {
        self.state.allowance.exceeded.get().is_none()
    }

    #[inline]
    pub fn is_analysing(&self) -> bool {
        self.state.allowance.analysis_steps.get() >= 0
    }

    /// The first bytes that both regions hold, for as long as the analysis goes on.
    #[inline]
    pub fn first_shared(&self, one: &Region, other: &Region) -> Option<Range<u64>> {
        one.first_shared_while(other, || self.analyse(2))
    }

    /// As [`Model::keep`], for memory that is needed only for the record in hand.
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        self.state.allowance.memory_bytes.get() >= bytes as i64 || self.exceed(Limit::Memory)
    }

    #[cold]
    pub(crate) fn exceed(&self, limit: Limit) -> bool {
        self.state.allowance.exceeded.update(|first| first.or(Some(limit)));
        false
    }

    #[inline]
    pub(crate) fn count_command(&mut self, command: &Arc<Command>) {
        let bytes = command.heap_bytes();
        if bytes > HEAVY_BYTES {
            self.count_heavy(command, bytes);
        }
    }

    #[cold]
    fn count_heavy(&mut self, command: &Arc<Command>, bytes: usize) {
        // The parts of a replay are paid for as analysis.
        self.spend(if command.parts().is_some() { 0 } else { bytes / 16 });
        let Allowance { heavy, heavy_bytes, sweep_at_bytes, .. } = &mut self.state.allowance;
        heavy.push((Arc::downgrade(command), bytes));
        *heavy_bytes += bytes;
        if heavy_bytes > sweep_at_bytes {
            heavy.retain(|(command, _)| command.strong_count() > 0);
            let held_bytes = heavy.iter().map(|(_, bytes)| bytes).sum();
            (*heavy_bytes, *sweep_at_bytes) = (held_bytes, held_bytes + held_bytes / 4);
            self.has_room_for(held_bytes);
        }
    }
}

/// What may be kept of a record that describes something.
pub(crate) fn kept_bytes(body: &Body<'_>) -> usize {
    let texts = |texts: &[String]| texts.iter().map(|text| size_of::<String>() + text.len()).sum();
    let variable = match body {
        Body::Times(_) | Body::Status { .. } | Body::Tick | Body::Note(_) => return 0,
        Body::Start(start) => texts(&start.command_line),
        Body::Frame(frame) => {
            let names = frame.function.iter().chain(&frame.file).chain([&frame.module]);
            texts(&frame.excerpt) + names.map(String::len).sum::<usize>()
        }
        Body::Header(header) => header.path.len() + header.text.len(),
        Body::Build(build) => build.devices.iter().map(|build| size_of_val(build) + build.log.len()).sum(),
        Body::Device(device) => PROCESS_BYTES / 2 + device.extensions.len(),
        // What it holds is kept once as it came and once as code.
        Body::Envelope(envelope) => 2 * envelope.payload.len(),
        Body::PartEnded { .. } => PROCESS_BYTES,
        _ => 0,
    };
    OBJECT_BYTES + variable
}
