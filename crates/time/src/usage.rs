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

/// The sums over a range of a device's time.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub span: Span,
    pub totals: Totals,
    pub bytes: u64,
}

impl Stretch {
    /// The state that fills it, if one does.
    pub fn state(&self) -> Option<State> {
        self.totals.iter().next().filter(|&(_, time)| time == self.span.duration()).map(|(state, _)| state)
    }

    fn between(span: Span, before: (Totals, u64), until: (Totals, u64)) -> Self {
        Self { span, totals: until.0.since(&before.0), bytes: until.1.wrapping_sub(before.1) }
    }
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
        // A gap stays one piece, however often the pieces were taken while it lasted.
        if piece.bytes == 0 && (self.states.last(), self.bytes.last()) == (Some(piece.state as i64), Some(0)) {
            self.ends.set(self.ends.len() - 1, self.end() + piece.length_ns);
        } else {
            if self.ends.len().is_multiple_of(PIECES_PER_CHECKPOINT) {
                self.checkpoints.push(self.sums);
            }
            self.ends.push(self.end() + piece.length_ns);
            self.states.push(piece.state as i64);
            self.bytes.push(piece.bytes as i64);
        }
        self.sums.0.add(piece.state, piece.length_ns);
        self.sums.1 = self.sums.1.wrapping_add(piece.bytes);
    }

    /// How far the device's time is known.
    pub fn end(&self) -> Time {
        self.ends.last().unwrap_or(0)
    }

    pub fn has_moved_bytes(&self) -> bool {
        self.sums.1 > 0
    }

    /// The time in each state, and the bytes moved.
    pub fn within(&self, range: Span) -> (Totals, u64) {
        let Stretch { totals, bytes, .. } = self.stretch(range);
        (totals, bytes)
    }

    pub fn stretch(&self, range: Span) -> Stretch {
        Stretch::between(range, self.until(range.start), self.until(range.end))
    }

    /// What to draw of `view`: each piece of `2^grain` ns or more on its own, and the others in sums of at most that
    /// length. Those end on its multiples, so that panning does not shimmer.
    pub fn stretches(&self, view: Span, grain: u32) -> Vec<Stretch> {
        let long_piece_at = |time: Time| {
            let index = self.ends.partition_point(|end| end <= time);
            (index < self.ends.len()).then(|| self.piece(index).0).filter(|span| span.duration() >> grain > 0)
        };
        let first = view.start.max(0) >> grain << grain;
        let mut start = long_piece_at(first).map_or(first, |piece| piece.start);
        let (mut before, mut stretches) = (self.until(start), Vec::new());
        while start < view.end.min(self.end()) {
            let edge = (((start >> grain) + 1) << grain).min(self.end());
            let own = long_piece_at(start).map(|piece| piece.end);
            let end = own.or_else(|| Some(long_piece_at(edge)?.start)).unwrap_or(edge);
            let until = self.until(end);
            stretches.push(Stretch::between(Span::new(start, end), before, until));
            (start, before) = (end, until);
        }
        stretches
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_tile_the_view_keep_long_pieces_whole_and_agree_with_a_scan() {
        let (mut usage, mut by_time) = (Usage::default(), Vec::new());
        for index in 0..500 {
            let (state, length) =
                (State::ALL[index * index % 7], 1 + index * 37 % 11 + usize::from(index % 50 == 9) * 300);
            let rate = u64::from(state == State::Transfer) * 1024;
            usage.push(Piece { state, length_ns: length as Time, bytes: rate * length as u64 });
            by_time.extend(vec![state; length]);
        }
        for (view, grain) in [(Span::new(-40, 9000), 6), (Span::new(1234, 1900), 3), (Span::new(150, 160), 0)] {
            let stretches = usage.stretches(view, grain);
            assert!(stretches.windows(2).all(|pair| pair[0].span.end == pair[1].span.start));
            let covered = stretches[0].span.hull(stretches[stretches.len() - 1].span);
            assert!(Span::new(view.start.max(0), view.end.min(usage.end())).within(covered));
            assert!(stretches.len() as Time <= 2 * (view.duration() >> grain) + 2);
            for stretch in stretches {
                let (start, end) = (stretch.span.start as usize, stretch.span.end as usize);
                let time_in = |state| by_time[start..end].iter().filter(|&&other| other == state).count() as Time;
                assert!(State::ALL.into_iter().all(|state| stretch.totals.of(state) == time_in(state)));
                assert!(stretch.bytes.abs_diff(time_in(State::Transfer) as u64 * 1024) <= 1);
                if end - start > 1 << grain && stretch.state() != Some(State::Transfer) {
                    assert!(stretch.state().is_some() && by_time.get(end).copied() != stretch.state());
                }
            }
        }
    }
}
