//! Several traces as one: their records in order of time, with their processes, frames and headers numbered anew.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use clscope_trace::file::{Block, BlockBuilder, Damage};
use clscope_trace::{Body, HostNs, Origin, Outcome, Packed, PackedBuf};
use rustc_hash::FxHashMap;

use crate::Blocks;
use crate::convert::BLOCK_BYTES;

const SECOND_NS: i128 = 1_000_000_000;

/// The time since the record before, the process and the thread, and the body.
type Kept<'a> = (HostNs, ((u32, u32), Packed<'a, u8>));

/// A trace that is damaged ends early, and the others go on.
pub struct Merge {
    parts: Vec<Part>,
    /// The time of each part's next record.
    heads: BinaryHeap<Reverse<(HostNs, usize)>>,
    /// The parts with no record in hand. Nothing can be merged until they have one, or have ended.
    dry: Vec<usize>,
    whole: Whole,
    has_ended: bool,
}

#[derive(Default)]
struct Whole {
    builder: BlockBuilder,
    processes: u32,
    frames: u32,
    headers: u32,
    has_started: bool,
    /// The names of the parts that end early, with the reasons.
    gaps: Vec<(String, String)>,
    names: Vec<String>,
    outcomes: Vec<Outcome>,
}

struct Part {
    name: String,
    blocks: Blocks,
    damage: Option<Damage>,
    outcome: Option<Outcome>,
    /// What takes its times to the time of day.
    offset_ns: i128,
    /// The records of its current block. They stay encoded, since a block can have millions.
    records: PackedBuf,
    /// How many bytes of those have been merged.
    taken: usize,
    /// The time of the last of those.
    time: HostNs,
    /// From its own numbers to those of the whole.
    processes: FxHashMap<u32, u32>,
    frames: Vec<u32>,
    headers: Vec<u32>,
}

impl Merge {
    pub fn new(traces: impl Iterator<Item = (String, Blocks)>) -> Self {
        let part = |(name, blocks)| {
            let (damage, outcome, offset_ns, records, taken, time, processes, frames, headers) = Default::default();
            Part { name, blocks, damage, outcome, offset_ns, records, taken, time, processes, frames, headers }
        };
        let parts: Vec<_> = traces.map(part).collect();
        Self {
            dry: (0..parts.len()).collect(),
            parts,
            heads: BinaryHeap::new(),
            whole: Whole::default(),
            has_ended: false,
        }
    }
}

impl Iterator for Merge {
    type Item = Result<Block, Damage>;

    /// A block ends where a part runs dry, so that what has been merged never waits for a slow pipe.
    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        for index in self.dry.drain(..) {
            let part = &mut self.parts[index];
            part.refill();
            match part.next_time() {
                Some(time) => self.heads.push(Reverse((time, index))),
                None => self.whole.close(part),
            }
        }
        if self.heads.is_empty() {
            self.whole.end();
            self.has_ended = true;
        }
        while self.dry.is_empty()
            && self.whole.builder.raw_bytes() < BLOCK_BYTES
            && let Some(Reverse((time, index))) = self.heads.pop()
        {
            let part = &mut self.parts[index];
            self.whole.take_record(part, time);
            match part.next_time() {
                Some(time) => self.heads.push(Reverse((time, index))),
                None => self.dry.push(index),
            }
        }
        Some(Ok(self.whole.builder.finish()))
    }
}

impl Part {
    fn refill(&mut self) {
        self.records.clear();
        (self.taken, self.time) = (0, 0);
        while self.records.bytes().is_empty()
            && self.damage.is_none()
            && let Some(block) = self.blocks.next()
        {
            self.damage = block.and_then(|block| self.unpack(&block)).err();
        }
    }

    fn unpack(&mut self, block: &Block) -> Result<(), Damage> {
        let (mut body, mut earlier) = (PackedBuf::default(), 0);
        block.for_each_record(&mut Vec::new(), |record| {
            let time = i128::from(record.origin.time);
            match &record.body {
                // This is all that a trace with no clock record has: the second in which it began.
                Body::Start(start) => self.offset_ns = i128::from(start.unix_time_s) * SECOND_NS + SECOND_NS / 2 - time,
                &Body::Clock { unix_time_ns } => return self.offset_ns = i128::from(unix_time_ns) - time,
                _ => {}
            }
            body.clear();
            body.push(&record.body);
            let Origin { time, process, thread } = record.origin;
            let interval = time - std::mem::replace(&mut earlier, time);
            let kept: Kept<'_> = (interval, ((process, thread), body.packed()));
            self.records.push(&kept);
        })
    }

    fn next_time(&self) -> Option<HostNs> {
        let interval = Packed::<u64>::new(&self.records.bytes()[self.taken..]).iter().next()?;
        Some((i128::from(self.time + interval) + self.offset_ns).clamp(0, HostNs::MAX.into()) as HostNs)
    }
}

impl Whole {
    fn take_record(&mut self, part: &mut Part, time: HostNs) {
        let records = Packed::<Kept<'_>>::new(&part.records.bytes()[part.taken..]);
        let Some(((interval, ((process, thread), encoded)), rest)) = records.split_first() else { return };
        (part.taken, part.time) = (part.records.bytes().len() - rest.bytes().len(), part.time + interval);
        let mut origin = Origin { time, process, thread };
        if origin.process != 0 {
            origin.process = *part.processes.entry(origin.process).or_insert_with(|| {
                self.processes += 1;
                self.builder
                    .push(Origin { time, process: self.processes, thread: 0 }, &Body::Part { name: part.name.clone() });
                self.processes
            });
        }
        let encoded = encoded.bytes();
        if Body::is_call_or_progress(encoded) {
            return self.builder.push_encoded(origin, encoded);
        }
        let Some(mut body) = Body::decode(encoded) else { return };
        let renumber = |numbers: &mut [u32], table: &[u32]| {
            numbers.iter_mut().for_each(|number| *number = table.get(*number as usize).copied().unwrap_or(u32::MAX));
        };
        match &mut body {
            Body::Start(_) if std::mem::replace(&mut self.has_started, true) => return,
            Body::End(outcome) => (part.outcome, body) = (Some(*outcome), Body::Tick),
            Body::Frame(_) => {
                part.frames.push(self.frames);
                self.frames += 1;
            }
            Body::Header(_) => {
                part.headers.push(self.headers);
                self.headers += 1;
            }
            Body::Stack { frames, .. } => renumber(frames, &part.frames),
            Body::Inputs(inputs) => renumber(inputs.headers.as_deref_mut().unwrap_or_default(), &part.headers),
            _ => {}
        }
        self.builder.push(origin, &body);
    }

    fn close(&mut self, part: &mut Part) {
        let damage = part.damage.take().or(part.outcome.is_none().then_some(Damage::CutOff));
        self.gaps.extend(damage.map(|damage| (part.name.clone(), damage.to_string())));
        self.names.push(part.name.clone());
        self.outcomes.extend(part.outcome);
    }

    /// The names and the gaps come last, since the first record sets the clock, and a part may have none.
    fn end(&mut self) {
        for name in self.names.drain(..) {
            self.builder.push(Origin::default(), &Body::Part { name });
        }
        for (name, reason) in self.gaps.drain(..) {
            self.builder.push(Origin::default(), &Body::PartEnded { name, reason });
        }
        let gravity = |outcome: &&Outcome| match outcome {
            Outcome::Exited(0) => 0,
            Outcome::Unknown => 1,
            Outcome::Exited(_) => 2,
            Outcome::Signalled(_) | Outcome::Crashed(_) => 3,
        };
        let worst = self.outcomes.iter().max_by_key(gravity).copied().unwrap_or(Outcome::Unknown);
        self.builder.push(Origin::default(), &Body::End(worst));
    }
}
