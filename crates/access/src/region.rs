//! The bytes that a command touches: a range, or the rows of a rect or an image.

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

/// `slices` × `rows` runs of `width` bytes. Rows do not overlap, and neither do slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    start: u64,
    width: u64,
    rows: u64,
    row_pitch: u64,
    slices: u64,
    slice_pitch: u64,
}

impl Region {
    #[inline]
    pub fn bytes(start: u64, length: u64) -> Self {
        let width = length.min(u64::MAX - start);
        Self { start, width, rows: 1, row_pitch: width, slices: 1, slice_pitch: width }
    }

    /// A rect as `clEnqueueReadBufferRect` defines it: `origin[0]` and `size[0]` are bytes, and a pitch of 0 is packed.
    /// One that no driver would accept is empty.
    pub fn rect(origin: [u64; 3], size: [u64; 3], row_pitch: u64, slice_pitch: u64) -> Self {
        let checked = || {
            let [mut width, mut rows, mut slices] = size;
            let row_pitch = if row_pitch == 0 { width } else { row_pitch };
            let slice_pitch = if slice_pitch == 0 { rows.checked_mul(row_pitch)? } else { slice_pitch };
            let offset = |[x, y, z]: [u64; 3]| {
                z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x)
            };
            let start = offset(origin)?;
            let slice_length = offset([width, rows.checked_sub(1)?, 0])?;
            start.checked_add(offset([width, rows - 1, slices.checked_sub(1)?])?)?;
            if width == 0 || (rows > 1 && row_pitch < width) || (slices > 1 && slice_pitch < slice_length) {
                return None;
            }
            if row_pitch == width {
                (width, rows) = (slice_length, 1);
            }
            if rows == 1 && slice_pitch == width {
                (width, slices) = (width * slices, 1);
            }
            let row_pitch = if rows == 1 { width } else { row_pitch };
            let slice_pitch = if slices == 1 { (rows - 1) * row_pitch + width } else { slice_pitch };
            Some(Self { start, width, rows, row_pitch, slices, slice_pitch })
        };
        checked().unwrap_or(Self::bytes(0, 0))
    }

    /// The same shape, `offset` bytes further on.
    #[inline]
    pub fn shifted(self, offset: u64) -> Self {
        match self.span().end.checked_add(offset) {
            Some(_) => Self { start: self.start + offset, ..self },
            None => Self::bytes(0, 0),
        }
    }

    pub fn counted_from(self, origin: u64) -> Self {
        Self { start: self.start.saturating_sub(origin), ..self }
    }

    /// From the first byte to the end of the last row, gaps included.
    #[inline]
    pub fn span(&self) -> Range<u64> {
        self.start..self.start + (self.slices - 1) * self.slice_pitch + (self.rows - 1) * self.row_pitch + self.width
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.width == 0
    }

    pub fn byte_count(&self) -> u64 {
        self.width * self.run_count()
    }

    #[inline]
    pub fn run_count(&self) -> u64 {
        self.rows * self.slices
    }

    pub fn run_bytes(&self) -> u64 {
        self.width
    }

    /// The number of rows and their pitch, and the same of the slices.
    pub fn strides(&self) -> [(u64, u64); 2] {
        [(self.rows, self.row_pitch), (self.slices, self.slice_pitch)]
    }

    /// The rows, in order.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        std::iter::successors(self.run_ending_after(0), |run| self.run_ending_after(run.end))
    }

    /// The first bytes that both regions hold.
    pub fn first_shared(&self, other: &Self) -> Option<Range<u64>> {
        self.first_shared_while(other, || true)
    }

    /// Asks `may_go_on` before each pair of rows that it compares, and gives `None` if that says no.
    pub fn first_shared_while(&self, other: &Self, mut may_go_on: impl FnMut() -> bool) -> Option<Range<u64>> {
        if self.keeps_to_other_columns(other) {
            return None;
        }
        let (mut at, mut end) = (0, None);
        while may_go_on() {
            let (mine, theirs) = (self.run_ending_after(at)?, other.run_ending_after(at)?);
            let shared = mine.start.max(theirs.start)..mine.end.min(theirs.end);
            if !shared.is_empty() {
                return Some(shared);
            }
            at = shared.start;
            // Once both have begun, they repeat together. So they meet within one period, or never.
            if u128::from(at) >= *end.get_or_insert_with(|| u128::from(at) + self.common_period(other)) {
                break;
            }
        }
        None
    }

    /// The distance after which the rows of both regions are laid out as before.
    fn common_period(&self, other: &Self) -> u128 {
        let [mine, theirs] = [self, other].map(|it| if it.slices > 1 { it.slice_pitch } else { it.row_pitch });
        u128::from(mine) / gcd(mine.into(), theirs.into()) as u128 * u128::from(theirs)
    }

    /// Whether `other` plainly lies within this region. It may say no of two different strided regions.
    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        let (outer, inner) = (self.span(), other.span());
        let is_in_one_run =
            || self.run_ending_after(inner.start).is_some_and(|run| run.start <= inner.start && inner.end <= run.end);
        self == other
            || (outer.start <= inner.start && inner.end <= outer.end && (self.run_count() == 1 || is_in_one_run()))
    }

    /// Tiles side by side in one matrix, or odd and even elements, which are the usual ways for rows to interleave.
    fn keeps_to_other_columns(&self, other: &Self) -> bool {
        if self.run_count() == 1 || other.run_count() == 1 {
            return false;
        }
        let strides = [self.strides(), other.strides()].into_iter().flatten().filter(|&(count, _)| count > 1);
        let pitch = strides.fold(0, |common, (_, pitch)| gcd(common, pitch.into())) as u64;
        let (left, right) = if self.start % pitch <= other.start % pitch { (self, other) } else { (other, self) };
        let gap = right.start % pitch - left.start % pitch;
        gap >= left.width && pitch - gap >= right.width
    }

    /// The row that holds `position`, or else the next one.
    pub fn run_ending_after(&self, position: u64) -> Option<Range<u64>> {
        if self.is_empty() || position >= self.span().end {
            return None;
        }
        let mut start = self.start;
        if self.run_count() > 1 && position > start {
            start += (position - start) / self.slice_pitch * self.slice_pitch;
            let within = position - start;
            let row = if within < self.width { 0 } else { (within - self.width) / self.row_pitch + 1 };
            start += if row < self.rows { row * self.row_pitch } else { self.slice_pitch };
        }
        Some(start..start + self.width)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// A region with its bytes, worked out from the formula of the specification.
    fn rect() -> impl Strategy<Value = (Region, BTreeSet<u64>)> {
        ([0..9u64, 0..3, 0..2], [1..5u64, 1..9, 1..5], 0..4u64, 0..3u64).prop_map(|(origin, size, pad, spare_rows)| {
            let row_pitch = size[0] + pad;
            let slice_pitch = (size[1] + spare_rows) * row_pitch;
            let mut bytes = BTreeSet::new();
            for (z, y) in (0..size[2]).flat_map(|z| (0..size[1]).map(move |y| (z, y))) {
                let row = (origin[2] + z) * slice_pitch + (origin[1] + y) * row_pitch + origin[0];
                bytes.extend(row..row + size[0]);
            }
            let given = |pitch, padding| if padding == 0 { 0 } else { pitch };
            (Region::rect(origin, size, given(row_pitch, pad), given(slice_pitch, spare_rows)), bytes)
        })
    }

    #[test]
    fn regions_that_interleave_for_long_are_told_apart_exactly() {
        // A row has an odd number of cells, so the colours of this chequerboard change columns from row to row.
        let squares = |origin| Region::rect(origin, [4, 500, 1 << 30], 8, 4 * 1001);
        let mut steps = 0..;
        assert_eq!(squares([0; 3]).first_shared_while(&squares([4, 0, 0]), || steps.next().is_some()), None);
        assert!(steps.start < 2000);

        // These two draw closer by a byte with each row.
        let (slow, fast) = (
            Region::rect([200_000, 0, 0], [1, 300_000, 1], 400_000, 0),
            Region::rect([0; 3], [1, 300_000, 1], 400_001, 0),
        );
        assert_eq!(slow.first_shared(&fast), Some(200_000 * 400_001..200_000 * 400_001 + 1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn regions_agree_with_sets_of_bytes((a, a_bytes) in rect(), (b, b_bytes) in rect()) {
            prop_assert_eq!(&a.runs().flatten().collect::<BTreeSet<_>>(), &a_bytes);
            prop_assert_eq!(a.byte_count(), a_bytes.len() as u64);
            prop_assert_eq!(a.first_shared(&b).map(|run| run.start), a_bytes.intersection(&b_bytes).next().copied());
            prop_assert!(!a.covers(&b) || a_bytes.is_superset(&b_bytes));
        }

        #[test]
        fn no_numbers_overflow(origin: [u64; 3], size: [u64; 3], pitches: [u64; 3], shifts in [0..64u32, 0..64, 0..64]) {
            let region = Region::rect(origin.map(|n| n >> shifts[0]), size.map(|n| n >> shifts[1]), pitches[0] >> shifts[2], pitches[1]);
            let moved = region.shifted(pitches[2]);
            prop_assert_eq!(moved.first_shared(&moved).is_some(), !moved.is_empty());
            prop_assert!(moved.byte_count() <= moved.span().end - moved.span().start);
        }
    }
}
