//! The zoom index: a list of items under an append-only pyramid of summaries.
//!
//! A summary bounds its items in time, as in an R-tree. Items that arrive roughly in order make queries fast, and no
//! order at all makes them wrong. Summaries do not depend on the view, so panning does not shimmer.

use super::{Column, Span};
use crate::Time;

/// Larger leaves take less memory, and make a frame read more items.
const LEAF_ITEMS: usize = 24;
const BRANCHES: usize = 4;

/// One item, or the summary of several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub span: Span,
    /// The sum of the items' durations.
    pub busy_ns: i64,
    pub count: u32,
    pub longest: u32,
    longest_ns: f32,
    /// Its items leave no gap.
    solid: bool,
}

impl Run {
    #[inline]
    pub fn of(item: u32, span: Span) -> Self {
        let busy_ns = span.duration();
        Self { span, busy_ns, count: 1, longest: item, longest_ns: busy_ns as f32, solid: true }
    }

    #[inline]
    fn absorb(&mut self, other: &Self) {
        if self.count == 0 {
            return *self = *other;
        }
        self.solid &= other.solid && self.span.meets(other.span);
        self.span = self.span.hull(other.span);
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        self.count += other.count;
        if other.longest_ns > self.longest_ns {
            (self.longest, self.longest_ns) = (other.longest, other.longest_ns);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub count: u64,
    pub busy_ns: i64,
}

/// It keeps only the items' numbers, so every query takes `span_of`, which must give what was pushed.
#[derive(Default)]
pub struct Lane {
    items: Column,
    /// Whole summaries only, finest first.
    levels: Vec<Vec<Run>>,
    /// The items that do not fill a leaf yet.
    tail: Run,
    end: Time,
}

impl Lane {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The latest end of any item.
    pub fn end(&self) -> Time {
        self.end
    }

    #[inline]
    pub fn push(&mut self, item: u32, span: Span) {
        self.items.push(item.into());
        self.end = self.end.max(span.end);
        self.tail.absorb(&Run::of(item, span));
        if self.tail.count as usize == LEAF_ITEMS {
            self.seal_leaf();
        }
    }

    fn seal_leaf(&mut self) {
        let mut run = std::mem::take(&mut self.tail);
        for level in &mut self.levels {
            level.push(run);
            if !level.len().is_multiple_of(BRANCHES) {
                return;
            }
            run = Run::default();
            level[level.len() - BRANCHES..].iter().for_each(|child| run.absorb(child));
        }
        self.levels.push(vec![run]);
    }

    /// Shows `enter` the coarsest runs in the order of arrival, and the parts of each run that it answers true for.
    pub fn walk(&self, span_of: impl Fn(u32) -> Span, mut enter: impl FnMut(&Run) -> bool) {
        for (level, runs) in self.levels.iter().enumerate().rev() {
            for index in runs.len() / BRANCHES * BRANCHES..runs.len() {
                self.walk_from(level, index, &span_of, &mut enter);
            }
        }
        if self.tail.count > 0 && enter(&self.tail) && self.tail.count > 1 {
            self.walk_leaf(self.len() / LEAF_ITEMS, &span_of, &mut enter);
        }
    }

    fn walk_from(
        &self,
        level: usize,
        index: usize,
        span_of: &impl Fn(u32) -> Span,
        enter: &mut impl FnMut(&Run) -> bool,
    ) {
        if !enter(&self.levels[level][index]) {
            return;
        }
        match level.checked_sub(1) {
            Some(finer) => {
                (0..BRANCHES).for_each(|child| self.walk_from(finer, index * BRANCHES + child, span_of, enter))
            }
            None => self.walk_leaf(index, span_of, enter),
        }
    }

    fn walk_leaf(&self, leaf: usize, span_of: &impl Fn(u32) -> Span, enter: &mut impl FnMut(&Run) -> bool) {
        for index in leaf * LEAF_ITEMS..self.len().min((leaf + 1) * LEAF_ITEMS) {
            let item = self.items.get(index) as u32;
            enter(&Run::of(item, span_of(item)));
        }
    }

    /// What to draw of `view`: items longer than `2^grain` ns one by one, and the others in runs of about that length.
    /// With `fuse`, items that leave no gap may come as one run however long, which bounds the cost of a deep pile.
    pub fn summarize(&self, span_of: impl Fn(u32) -> Span, view: Span, grain: u32, fuse: bool, out: &mut Vec<Run>) {
        let mut open_bucket = None;
        self.walk(span_of, |run| {
            if !run.span.meets(view) {
                return false;
            }
            let is_thin = run.span.duration() >> grain == 0;
            if !is_thin && run.count > 1 && !(fuse && run.solid) {
                return true;
            }
            let bucket = is_thin.then_some(run.span.start >> grain);
            match out.last_mut() {
                Some(last) if is_thin && bucket == open_bucket => last.absorb(run),
                _ => out.push(*run),
            }
            open_bucket = bucket;
            false
        });
    }

    /// The items that meet `range`, and their time within it.
    pub fn totals(&self, span_of: impl Fn(u32) -> Span, range: Span) -> Totals {
        let mut totals = Totals::default();
        self.walk(span_of, |run| {
            let Some(shared) = run.span.intersection(range) else { return false };
            if run.count > 1 && shared != run.span {
                return true;
            }
            totals.count += u64::from(run.count);
            totals.busy_ns = totals.busy_ns.saturating_add(if run.count > 1 { run.busy_ns } else { shared.duration() });
            false
        });
        totals
    }

    /// The items that hold `time`.
    pub fn at(&self, span_of: impl Fn(u32) -> Span, time: Time) -> Vec<u32> {
        let mut items = Vec::new();
        self.walk(span_of, |run| {
            items.extend((run.count == 1 && run.span.holds(time)).then_some(run.longest));
            run.span.holds(time)
        });
        items
    }

    /// Whether `span` would overlap no item. Touching is allowed.
    pub fn is_free(&self, span_of: impl Fn(u32) -> Span, span: Span) -> bool {
        let mut free = true;
        if span.start < self.end {
            self.walk(span_of, |run| {
                let overlaps = run.span.start < span.end && span.start < run.span.end;
                free &= !(overlaps && run.count == 1);
                free && overlaps
            });
        }
        free
    }

    /// The item that comes next after `from`, in the order of start and then number.
    pub fn after(&self, span_of: impl Fn(u32) -> Span, from: (Time, u32)) -> Option<(Time, u32)> {
        let mut best: Option<(Time, u32)> = None;
        self.walk(span_of, |run| {
            let key = (run.span.start, run.longest);
            if run.count == 1 && key > from && best.is_none_or(|best| key < best) {
                best = Some(key);
            }
            run.span.end >= from.0 && best.is_none_or(|best| run.span.start <= best.0)
        });
        best
    }

    /// The item that comes last before `from`, in the same order.
    pub fn before(&self, span_of: impl Fn(u32) -> Span + Copy, from: (Time, u32)) -> Option<(Time, u32)> {
        // The walk goes forwards, so a first pass over coarse runs finds how far back the answer can lie.
        let mut earliest = Time::MIN;
        self.walk(span_of, |run| {
            if run.span.start < from.0 {
                earliest = earliest.max(run.span.start);
            }
            run.span.start < from.0 && from.0 <= run.span.end
        });
        let mut best = None;
        self.walk(span_of, |run| {
            let key = (run.span.start, run.longest);
            if run.count == 1 && key < from {
                best = best.max(Some(key));
            }
            run.span.start <= from.0 && run.span.end >= earliest
        });
        best
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Mostly in order, with overlaps, late arrivals and items of no duration.
    fn lane() -> impl Strategy<Value = Vec<Span>> {
        prop::collection::vec((-20..60i64, 0..200i64, 0..9u32), 0..700).prop_map(|steps| {
            let mut start = 0;
            let span = |(step, length, shift): (i64, i64, u32)| {
                start = (start + step).max(0);
                Span::new(start, start + (length >> shift))
            };
            steps.into_iter().map(span).collect()
        })
    }

    fn index(spans: &[Span]) -> Lane {
        let mut lane = Lane::default();
        spans.iter().zip(0..).for_each(|(span, item)| lane.push(item, *span));
        lane
    }

    proptest! {
        #[test]
        fn queries_agree_with_a_scan(spans in lane(), start in 0..9000i64, length in 0..4000i64, shift in 0..12u32, item in 0..700u32) {
            let (lane, span_of) = (index(&spans), |item: u32| spans[item as usize]);
            let range = Span::new(start, start + (length >> shift));
            let shared: Vec<_> = spans.iter().filter_map(|span| span.intersection(range)).collect();
            let busy_ns = shared.iter().map(|span| span.duration()).sum();
            prop_assert_eq!(lane.totals(span_of, range), Totals { count: shared.len() as u64, busy_ns });
            let overlaps = |span: &Span| span.start < range.end && range.start < span.end;
            prop_assert_eq!(lane.is_free(span_of, range), !spans.iter().any(overlaps));

            let holding = spans.iter().zip(0..).filter(|(span, _)| span.holds(start)).map(|(_, item)| item);
            prop_assert_eq!(lane.at(span_of, start), holding.collect::<Vec<_>>());

            let keys = || spans.iter().map(|span| span.start).zip(0..);
            let from = (spans.get(item as usize).map_or(start, |span| span.start), item);
            prop_assert_eq!(lane.after(span_of, from), keys().filter(|key| *key > from).min());
            prop_assert_eq!(lane.before(span_of, from), keys().filter(|key| *key < from).max());
        }

        #[test]
        fn a_summary_hides_no_item_and_no_wide_gap(spans in lane(), start in 0..9000i64, length in 0..9000i64, grain in 0..12u32, fuse: bool) {
            let (view, mut runs) = (Span::new(start, start + length), Vec::new());
            index(&spans).summarize(|item| spans[item as usize], view, grain, fuse, &mut runs);
            for (span, item) in spans.iter().zip(0..).filter(|(span, _)| span.meets(view)) {
                prop_assert!(runs.iter().any(|run| span.within(run.span)));
                prop_assert!(fuse || span.duration() < 1 << grain || runs.contains(&Run::of(item, *span)));
            }
            for run in &runs {
                prop_assert!(spans[run.longest as usize].duration() * i64::from(run.count) >= run.busy_ns);
                let is_covered = |time| spans.iter().any(|span| span.start <= time && time < span.end);
                prop_assert!(run.span.duration() < 2 << grain || (run.span.start..run.span.end).step_by(37).all(is_covered));
            }
        }
    }

    #[test]
    fn a_summary_reads_a_bounded_number_of_items_at_every_zoom() {
        let disjoint: fn(u32) -> Span = |item| Span::new(i64::from(item) * 10, i64::from(item) * 10 + 7);
        let piled: fn(u32) -> Span = |item| Span::new(i64::from(item) * 10, i64::from(item) * 10 + 500_000);
        for (span_of, fuse) in [(disjoint, false), (piled, true)] {
            let mut lane = Lane::default();
            (0..200_000).for_each(|item| lane.push(item, span_of(item)));
            for grain in 0..16 {
                let (reads, mut runs) = (std::cell::Cell::new(0), Vec::new());
                let counted = |item| {
                    reads.set(reads.get() + 1);
                    span_of(item)
                };
                lane.summarize(counted, Span::new(700_000, 700_000 + (100 << grain)), grain, fuse, &mut runs);
                assert!(runs.len() <= 202 && reads.get() <= 102 * LEAF_ITEMS, "grain {grain}");
            }
        }
    }
}
