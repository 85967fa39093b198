//! Boils the accesses to one argument in one direction down to a few parts.

use std::ops::Range;

use super::{Lattice, Reach};
use crate::Assurance;

/// The parts that are kept of each assurance. Each is compared with every pending access to its object.
const MAX_PARTS: usize = 4;
/// Parts are merged as they come, against at most so many others.
const MAX_OPEN_PARTS: usize = 24;

#[derive(Clone)]
pub struct Part {
    pub bytes: Lattice,
    pub assurance: Assurance,
    /// Indexes the kernel's lines.
    pub line: u32,
}

pub struct Gatherer {
    pub extent: Range<i128>,
    every: Vec<Part>,
    some: Vec<Part>,
    maybe: Vec<Part>,
}

/// Adds a part, and makes one of it and those that it continues.
fn merge(parts: &mut Vec<Part>, mut new: Part, across_lines: bool) {
    let joined = |new: &Part, old: &Part| {
        let is_covered = old.bytes.covers(&new.bytes);
        let line = if !is_covered && new.bytes.covers(&old.bytes) { new.line } else { old.line };
        let may_join = across_lines || old.line == new.line || is_covered || line == new.line;
        may_join.then(|| old.bytes.union(&new.bytes))?.map(|bytes| Part { bytes, line, ..*new })
    };
    while let Some((at, part)) = parts.iter().enumerate().find_map(|(at, old)| Some((at, joined(&new, old)?))) {
        parts.remove(at);
        new = part;
    }
    parts.push(new);
}

fn hull(parts: impl IntoIterator<Item = Part>) -> Option<Part> {
    parts.into_iter().reduce(|all, part| Part { bytes: all.bytes.hull(&part.bytes), ..all })
}

impl Gatherer {
    pub fn new(extent: Range<i128>) -> Self {
        Self { extent, every: Vec::new(), some: Vec::new(), maybe: Vec::new() }
    }

    fn part(&self, bytes: &Lattice, assurance: Assurance, line: u32) -> Option<Part> {
        Some(Part { bytes: bytes.clip(&self.extent, assurance != Assurance::Every)?, assurance, line })
    }

    pub fn add(&mut self, reach: &Reach, line: u32) {
        for bytes in &reach.must {
            self.part(bytes, Assurance::Every, line).into_iter().for_each(|part| merge(&mut self.every, part, false));
        }
        let may: Vec<_> = reach.may.iter().filter_map(|bytes| self.part(bytes, Assurance::Maybe, line)).collect();
        if reach.is_sure && reach.must.is_empty() && self.some.len() < MAX_PARTS {
            let all = hull(may).and_then(|part| self.part(&part.bytes, Assurance::Some, line));
            self.some.extend(all.filter(|new| self.some.iter().all(|old| old.bytes != new.bytes)));
        } else {
            may.into_iter().for_each(|part| merge(&mut self.maybe, part, false));
        }
        if self.every.len().max(self.maybe.len()) > MAX_OPEN_PARTS {
            self.reduce();
        }
    }

    fn reduce(&mut self) {
        let known = |part: &Part| self.every.iter().chain(&self.some).any(|sure| sure.bytes.covers(&part.bytes));
        self.maybe.retain(|part| !known(part));
        for parts in [&mut self.every, &mut self.maybe].into_iter().filter(|parts| parts.len() > MAX_PARTS) {
            std::mem::take(parts).into_iter().for_each(|part| merge(parts, part, true));
        }
        self.every.sort_by_key(|part| -part.bytes.byte_count());
        let spare = self.every.split_off(self.every.len().min(MAX_PARTS));
        self.maybe.extend(spare.into_iter().map(|part| Part { assurance: Assurance::Maybe, ..part }));
        if self.maybe.len() > MAX_PARTS {
            let all = hull(std::mem::take(&mut self.maybe));
            self.maybe.extend(all.and_then(|part| self.part(&part.bytes, Assurance::Maybe, part.line)));
        }
    }

    /// The surest first.
    pub fn finish(mut self) -> impl Iterator<Item = Part> {
        self.some.retain(|part| !self.every.iter().any(|sure| sure.bytes.covers(&part.bytes)));
        self.reduce();
        self.every.into_iter().chain(self.some).chain(self.maybe)
    }
}
