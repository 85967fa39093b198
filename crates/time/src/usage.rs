//! A device's states and bytes over time, kept so that the totals of any range cost a search.

use clscope_model::Time;
use clscope_model::timeline::{Column, Span};

use crate::{State, Totals};

const PIECES_PER_CHECKPOINT: usize = 64;

/// A stretch of a device's time in one state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub state: State,
    pub length_ns: Time,
    /// What reads, writes, copies and fills moved in it.
    pub bytes: u64,
}

#[derive(Default)]
pub struct Usage {
    ends: Column,
    states: Column,
    bytes: Column,
    /// The sums before every so many pieces, and of all.
    checkpoints: Vec<(Totals, u64)>,
    sums: (Totals, u64),
}

impl Usage {
    pub fn push(&mut self, piece: Piece) {
        if self.ends.len().is_multiple_of(PIECES_PER_CHECKPOINT) {
            self.checkpoints.push(self.sums);
        }
        self.ends.push(self.end() + piece.length_ns);
        self.states.push(piece.state as i64);
        self.bytes.push(piece.bytes as i64);
        self.sums.0.add(piece.state, piece.length_ns);
        self.sums.1 = self.sums.1.wrapping_add(piece.bytes);
    }

    /// How far the device's time is known.
    pub fn end(&self) -> Time {
        self.ends.last().unwrap_or(0)
    }

    /// The time in each state, and the bytes moved.
    pub fn within(&self, range: Span) -> (Totals, u64) {
        let (before, until) = (self.until(range.start), self.until(range.end));
        (until.0.since(&before.0), until.1.wrapping_sub(before.1))
    }

    /// As [`Usage::within`] for each range between two of `edges`, at half the cost.
    pub fn between(&self, edges: impl Iterator<Item = Time>) -> impl Iterator<Item = (Totals, u64)> {
        let mut sums = edges.map(|edge| self.until(edge));
        let first = sums.next().unwrap_or_default();
        sums.scan(first, |before, until| {
            let before = std::mem::replace(before, until);
            Some((until.0.since(&before.0), until.1.wrapping_sub(before.1)))
        })
    }

    /// The pieces that meet `range`, in order.
    pub fn pieces(&self, range: Span) -> impl ExactSizeIterator<Item = (Span, State)> {
        let end = self.ends.len().min(self.ends.partition_point(|end| end < range.end) + 1);
        (self.ends.partition_point(|end| end <= range.start)..end).map(|index| self.piece(index))
    }

    fn piece(&self, index: usize) -> (Span, State) {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends.get(previous));
        (Span::new(start, self.ends.get(index)), State::ALL[self.states.get(index) as usize])
    }

    fn until(&self, time: Time) -> (Totals, u64) {
        let last = self.ends.partition_point(|end| end <= time);
        if last == self.ends.len() {
            return self.sums;
        }
        let (mut totals, mut bytes) = self.checkpoints[last / PIECES_PER_CHECKPOINT];
        for index in last - last % PIECES_PER_CHECKPOINT..=last {
            let (span, state) = self.piece(index);
            let (length, moved) = (span.duration().min(time - span.start).max(0), self.bytes.get(index) as u64);
            totals.add(state, length);
            let share = length as f64 / span.duration() as f64;
            bytes = bytes.wrapping_add(if index < last { moved } else { (moved as f64 * share) as u64 });
        }
        (totals, bytes)
    }
}
