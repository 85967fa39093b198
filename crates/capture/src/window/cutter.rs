//! Cuts a window out of a stream of blocks, by time.

use std::time::Duration;

use clscope_trace::file::{Block, BlockBuilder, Damage};
use clscope_trace::{Body, Edge, HostNs, Origin, Record};

use super::prologue::Prologue;

pub struct Cutter {
    /// Both count from the first record.
    opens_ns: u64,
    closes_ns: Option<u64>,
    began: Option<HostNs>,
    /// Until the window opens.
    prologue: Option<Box<Prologue>>,
    closed: Option<HostNs>,
    processes: Vec<u32>,
    builder: BlockBuilder,
    scratch: Vec<u8>,
}

/// What a block leaves in the trace.
#[derive(Default)]
pub struct Passed {
    /// Empty unless the window opened in it.
    pub prologue: Vec<Block>,
    pub rest: Option<Block>,
}

impl Cutter {
    pub fn new(delay: Duration, duration: Option<Duration>) -> Self {
        let nanoseconds = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        let (began, closed, processes, builder, scratch) = Default::default();
        Self {
            opens_ns: nanoseconds(delay),
            closes_ns: duration.map(|duration| nanoseconds(delay.saturating_add(duration))),
            prologue: (!delay.is_zero()).then(Box::default),
            began,
            closed,
            processes,
            builder,
            scratch,
        }
    }

    pub fn pass(&mut self, block: &Block) -> Result<Passed, Damage> {
        let mut passed = Passed::default();
        if self.prologue.is_none() && self.closes_ns.is_none() {
            return Ok(Passed { rest: Some(block.clone()), ..passed });
        }
        let mut scratch = std::mem::take(&mut self.scratch);
        block.for_each_record(&mut scratch, |record| self.take(&record, &mut passed))?;
        self.scratch = scratch;
        passed.rest = (self.builder.raw_bytes() > 0).then(|| self.builder.finish());
        Ok(passed)
    }

    /// The prologue that the window would have if it opened now. `None` once it has opened.
    pub(super) fn prologue_so_far(&mut self) -> Option<Vec<Block>> {
        let prologue = self.prologue.as_mut()?;
        Some(prologue.blocks(prologue.latest, |after_ns| Edge::Opened { after_ns }))
    }

    pub(super) fn has_opened(&self) -> bool {
        self.prologue.is_none()
    }

    fn take(&mut self, record: &Record<'_>, passed: &mut Passed) {
        let (time, is_end) = (record.origin.time, matches!(record.body, Body::End(_)));
        let began = *self.began.get_or_insert(time);
        let age_ns = time.saturating_sub(began);
        if matches!(record.body, Body::Process(_)) && self.closed.is_none() {
            self.processes.push(record.origin.process);
        }
        if let Some(prologue) = &mut self.prologue {
            passed.prologue = if age_ns >= self.opens_ns {
                prologue.blocks(began + self.opens_ns, |after_ns| Edge::Opened { after_ns })
            } else if is_end {
                prologue.blocks(time, |after_ns| Edge::Missed { after_ns })
            } else {
                return prologue.add(record);
            };
            self.prologue = None;
        }
        if let Some(closes_ns) = self.closes_ns.filter(|&closes_ns| self.closed.is_none() && age_ns >= closes_ns) {
            // A process whose first record is this one is not in the window.
            self.processes.pop_if(|_| matches!(record.body, Body::Process(_)));
            let time = *self.closed.insert(began + closes_ns);
            for &process in self.processes.iter().chain(&[0]) {
                self.builder.push(Origin { time, process, thread: 0 }, &Body::Window(Edge::Closed));
            }
        }
        if self.closed.is_none() || is_end {
            self.builder.push(Origin { time: self.closed.unwrap_or(time), ..record.origin }, &record.body);
        }
    }
}
