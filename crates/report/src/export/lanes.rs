//! Parts a queue's commands into lanes in which none overlap, since other tools drop or nest slices that do.

use std::collections::VecDeque;

use clscope_model::Time;

use super::canvas::Span;

/// An out-of-order queue's times do not come in the order of time, so a lane remembers the gaps between this many.
const SPANS_KEPT: usize = 1 << 12;

#[derive(Default)]
pub struct Lanes(Vec<Lane>);

#[derive(Default)]
struct Lane {
    /// In the order of time.
    spans: VecDeque<Span>,
    /// What lies before this is no longer known.
    floor: Time,
}

impl Lanes {
    /// The first lane with room. A span may start just as one ends that was placed before it, but not the reverse,
    /// since a reader takes events of one time in the order of the file.
    pub fn place(&mut self, span: Span) -> usize {
        // An instant would be nested in what starts with it.
        let span = Span { end: span.end.max(span.start.saturating_add(1)), ..span };
        self.0.iter_mut().position(|lane| lane.take(span)).unwrap_or_else(|| {
            self.0.push(Lane { spans: [span].into(), floor: 0 });
            self.0.len() - 1
        })
    }
}

impl Lane {
    fn take(&mut self, span: Span) -> bool {
        let next = self.spans.partition_point(|other| other.end <= span.start);
        if span.start < self.floor || self.spans.get(next).is_some_and(|next| next.start <= span.end) {
            return false;
        }
        self.spans.insert(next, span);
        if self.spans.len() > SPANS_KEPT {
            self.floor = self.spans.pop_front().map_or(self.floor, |oldest| oldest.end);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(spans: impl IntoIterator<Item = (Time, Time)>) -> Vec<usize> {
        let mut lanes = Lanes::default();
        spans.into_iter().map(|(start, end)| lanes.place(Span { start, end })).collect()
    }

    #[test]
    fn only_what_overlaps_leaves_the_first_lane() {
        assert_eq!(lanes([(0, 10), (10, 20), (15, 30), (16, 17), (20, 21)]), [0, 0, 1, 2, 0]);
        assert_eq!(lanes([(40, 50), (20, 30), (0, 10), (10, 19), (30, 40)]), [0, 0, 0, 0, 1]);
        assert_eq!(lanes([(0, 10), (10, 10), (10, 10), (10, 20), (11, 20)]), [0, 0, 1, 2, 0]);
    }

    #[test]
    fn a_span_is_not_put_over_one_that_has_been_forgotten() {
        let many = (0..2 * SPANS_KEPT as Time).map(|index| (10 * index, 10 * index + 5));
        assert_eq!(lanes(many.chain([(1, 4)])).last(), Some(&1));
    }
}
