//! Runs of bytes at regular strides, which may lie outside their buffer.

use std::ops::Range;

use smallvec::SmallVec;

use crate::region::{Region, gcd};

/// A stride, and how many times what is below is repeated at it.
type Level = (i128, i128);

/// It has at most the two levels of a [`Region`], each with a stride that clears all that is below it.
#[derive(Clone, Debug, PartialEq)]
pub struct Lattice {
    start: i128,
    width: i128,
    levels: SmallVec<[Level; 2]>,
}

impl Lattice {
    pub fn dense(bytes: Range<i128>) -> Self {
        Self { start: bytes.start, width: bytes.end - bytes.start, levels: SmallVec::new() }
    }

    /// Where the levels do not fit this form, the result has more bytes if `rounds_up`, and otherwise fewer.
    pub fn new(start: i128, width: i128, levels: impl Iterator<Item = Level>, rounds_up: bool) -> Self {
        let mut levels: SmallVec<[Level; 4]> = levels.filter(|level| level.1 > 1).collect();
        levels.sort();
        let mut lattice = Self::dense(start..start + width);
        levels.into_iter().for_each(|level| lattice.repeat(level, rounds_up));
        lattice
    }

    fn repeat(&mut self, (stride, count): Level, rounds_up: bool) {
        let (length, depth) = (self.span().end - self.start, self.levels.len());
        match self.levels.last_mut() {
            None if stride <= self.width => self.width += (count - 1) * stride,
            Some(last) if stride % last.0 == 0 && stride / last.0 <= last.1 => last.1 += (count - 1) * stride / last.0,
            Some(&mut last) if stride < length || depth == 2 => {
                // Of three levels, the finest is the one to give up if its gaps are the smallest.
                if rounds_up && depth == 2 && stride >= length && self.levels[0].0 / self.width <= stride / length {
                    let (finest, times) = self.levels.remove(0);
                    self.width += (times - 1) * finest;
                    self.repeat((stride, count), true);
                } else if rounds_up {
                    let finer = gcd(last.0, stride);
                    self.levels.pop();
                    self.repeat((finer, ((last.1 - 1) * last.0 + (count - 1) * stride) / finer + 1), true);
                }
            }
            _ => self.levels.push((stride, count)),
        }
    }

    pub fn span(&self) -> Range<i128> {
        self.start
            ..self.start + self.width + self.levels.iter().map(|(stride, count)| (count - 1) * stride).sum::<i128>()
    }

    pub fn byte_count(&self) -> i128 {
        self.levels.iter().fold(self.width, |bytes, level| bytes * level.1)
    }

    /// The part within `range`. A row that crosses its edge is kept, gaps and all, if `rounds_up`, and else is dropped.
    pub fn clip(&self, range: &Range<i128>, rounds_up: bool) -> Option<Self> {
        let span = self.span();
        let inside = span.start.max(range.start)..span.end.min(range.end);
        let (stride, count) = match self.levels.last() {
            _ if inside.is_empty() => return None,
            _ if inside == span => return Some(self.clone()),
            None => return Some(Self::dense(inside)),
            Some(&level) => level,
        };
        let row = Self { levels: self.levels[..self.levels.len() - 1].into(), ..*self };
        let (length, before, until) = (row.span().end - row.start, inside.start - self.start, inside.end - self.start);
        let (first, last) = match rounds_up {
            true => ((before - length).div_euclid(stride) + 1, (until - 1).div_euclid(stride)),
            false => ((before - 1).div_euclid(stride) + 1, (until - length).div_euclid(stride)),
        };
        let (first, last) = (first.max(0), last.min(count - 1));
        let levels = row.levels.iter().copied().chain([(stride, last - first + 1)]);
        let rows = Self::new(self.start + first * stride, self.width, levels, rounds_up);
        let kept = rows.span().start.max(inside.start)..rows.span().end.min(inside.end);
        (first <= last).then(|| if kept == rows.span() { rows } else { Self::dense(kept) })
    }

    /// It may say no of one that it does cover.
    pub fn covers(&self, other: &Self) -> bool {
        let (mut offset, mut inner) = (other.start - self.start, &other.levels[..]);
        for &(stride, count) in self.levels.iter().rev() {
            let mut last = offset.div_euclid(stride);
            while let Some((level, rest)) = inner.split_last().filter(|(level, _)| level.0 % stride == 0) {
                (last, inner) = (last + (level.1 - 1) * (level.0 / stride), rest);
            }
            if offset < 0 || last >= count {
                return false;
            }
            offset %= stride;
        }
        let length = other.width + inner.iter().map(|(stride, count)| (count - 1) * stride).sum::<i128>();
        offset >= 0 && offset + length <= self.width
    }

    /// Exactly the bytes of both, where one plainly continues the other.
    pub fn union(&self, other: &Self) -> Option<Self> {
        let (a, b) = if self.start <= other.start { (self, other) } else { (other, self) };
        if a.covers(b) || b.covers(a) {
            return Some(if a.covers(b) { a } else { b }.clone());
        }
        let distance = b.start - a.start;
        let exact = |width, levels: &[Level]| {
            let [up, down] =
                [true, false].map(|rounds_up| Self::new(a.start, width, levels.iter().copied(), rounds_up));
            (up == down).then_some(up)
        };
        if a.levels == b.levels && distance <= a.width {
            return exact(a.width.max(distance + b.width), &a.levels);
        }
        let along = |&(stride, _): &Level| {
            let count = |it: &Self| it.levels.iter().find(|level| level.0 == stride).map_or(1, |level| level.1);
            let others = |it: &Self| it.levels.iter().copied().filter(|level| level.0 != stride).collect::<Vec<_>>();
            let continues = distance % stride == 0 && distance / stride <= count(a) && others(a) == others(b);
            let longer = (stride, count(a).max(distance / stride + count(b)));
            continues.then(|| exact(a.width, &[others(a), vec![longer]].concat()))?
        };
        a.levels.iter().chain(&b.levels).filter(|_| a.width == b.width).find_map(along)
    }

    /// At least the bytes of both. It keeps to their columns, where they have a stride in common.
    pub fn hull(&self, other: &Self) -> Self {
        let span = self.start.min(other.start)..self.span().end.max(other.span().end);
        let pitch = self.levels.iter().chain(&other.levels).fold(0, |pitch, level| gcd(pitch, level.0));
        let from = |a: &Self, b: &Self| {
            let width = a.width.max((b.start - a.start).checked_rem_euclid(pitch)? + b.width);
            (width < pitch).then_some((width, span.start - (span.start - a.start).rem_euclid(pitch)))
        };
        match from(self, other).into_iter().chain(from(other, self)).min() {
            Some((width, start)) => {
                Self::new(start, width, [(pitch, (span.end - start - 1) / pitch + 1)].into_iter(), true)
            }
            None => Self::dense(span),
        }
    }

    /// The same bytes, `offset` further on. They must then lie within a buffer.
    pub fn region(&self, offset: u64) -> Region {
        let level = |index| self.levels.get(index).map_or((0, 1), |&(stride, count)| (stride as u64, count as u64));
        let ((row_pitch, rows), (slice_pitch, slices)) = (level(0), level(1));
        let region = Region::rect([0; 3], [self.width as u64, rows, slices], row_pitch, slice_pitch);
        region.shifted((self.start + i128::from(offset)) as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn bytes(start: i128, width: i128, levels: &[Level]) -> BTreeSet<i128> {
        let repeat = |set: BTreeSet<i128>, &(stride, count): &Level| {
            set.iter().flat_map(|byte| (0..count).map(move |index| byte + index * stride)).collect()
        };
        levels.iter().fold((start..start + width).collect(), repeat)
    }

    fn set(lattice: &Lattice) -> BTreeSet<i128> {
        bytes(lattice.start, lattice.width, &lattice.levels)
    }

    fn parts() -> impl Strategy<Value = (i128, i128, Vec<Level>)> {
        let level = (prop::sample::select(vec![1, 2, 3, 4, 6, 8, 12, 24, 25, 48]), 1..4i128);
        (-8..9i128, 1..4i128, prop::collection::vec(level, 0..4))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn lattices_agree_with_sets_of_bytes(a in parts(), b in parts(), from in -8..20i128, length in 1..60i128) {
            let make = |(start, width, levels): &(_, _, Vec<_>), up| Lattice::new(*start, *width, levels.iter().copied(), up);
            let all = bytes(a.0, a.1, &a.2);
            prop_assert!(set(&make(&a, true)).is_superset(&all) && set(&make(&a, false)).is_subset(&all));

            let (a, b) = (make(&a, true), make(&b, false));
            let both = &set(&a) | &set(&b);
            prop_assert!(!a.covers(&b) || both == set(&a));
            prop_assert!(a.union(&b).is_none_or(|union| set(&union) == both));
            prop_assert!(set(&a.hull(&b)).is_superset(&both));
            prop_assert_eq!(a.region(8).runs().flatten().map(|byte| i128::from(byte) - 8).collect::<BTreeSet<_>>(), set(&a));

            let range = from..from + length;
            let inside: BTreeSet<_> = set(&a).into_iter().filter(|byte| range.contains(byte)).collect();
            let [up, down] = [true, false].map(|up| a.clip(&range, up).as_ref().map(set).unwrap_or_default());
            prop_assert!(up.is_superset(&inside) && up.iter().all(|byte| range.contains(byte)) && down.is_subset(&inside));
        }
    }
}
