//! A list of integers that takes only as many bytes for each as its neighbours make necessary.

const CHUNK: usize = 256;
/// A chunk is fitted once this many more have begun, by when its values have seldom still to be set.
const OPEN_CHUNKS: usize = 16;

/// Each chunk holds differences from a straight line, and widens when one does not fit. The line is level at first, and
/// is fitted to the values later. So times take about two bytes, and a column that rises evenly takes almost nothing.
#[derive(Default)]
pub struct Column {
    chunks: Vec<Chunk>,
    len: usize,
}

struct Chunk {
    base: i64,
    slope: i64,
    offsets: Offsets,
}

enum Offsets {
    Zero,
    I8(Box<[i8; CHUNK]>),
    I16(Box<[i16; CHUNK]>),
    I32(Box<[i32; CHUNK]>),
    I64(Box<[i64; CHUNK]>),
}

impl Column {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Beyond the end the value is meaningless, but reading it is harmless.
    #[inline]
    pub fn get(&self, index: usize) -> i64 {
        self.chunks.get(index / CHUNK).map_or(0, |chunk| chunk.get(index % CHUNK))
    }

    pub fn last(&self) -> Option<i64> {
        self.len.checked_sub(1).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, value: i64) {
        if self.len.is_multiple_of(CHUNK) {
            self.begin_chunk(value);
        }
        if let Some(chunk) = self.chunks.last_mut() {
            chunk.set(self.len % CHUNK, value);
        }
        self.len += 1;
    }

    #[cold]
    fn begin_chunk(&mut self, base: i64) {
        if let Some(closed) = self.chunks.len().checked_sub(OPEN_CHUNKS) {
            self.chunks[closed].fit();
        }
        self.chunks.push(Chunk { base, slope: 0, offsets: Offsets::Zero });
    }

    #[inline]
    pub fn set(&mut self, index: usize, value: i64) {
        if let Some(chunk) = self.chunks.get_mut(index / CHUNK) {
            chunk.set(index % CHUNK, value);
        }
    }

    /// As [`slice::partition_point`].
    pub fn partition_point(&self, is_before: impl Fn(i64) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            if is_before(self.get(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }
}

impl Chunk {
    #[inline]
    fn line(&self, index: usize) -> i64 {
        self.base.wrapping_add(self.slope.wrapping_mul(index as i64))
    }

    #[inline]
    fn get(&self, index: usize) -> i64 {
        self.line(index).wrapping_add(self.offsets.get(index))
    }

    #[inline]
    fn set(&mut self, index: usize, value: i64) {
        self.offsets.set(index, value.wrapping_sub(self.line(index)));
    }

    /// Moves to the line that follows the first and the last value, if the offsets from that are narrower.
    fn fit(&mut self) {
        if matches!(self.offsets, Offsets::Zero) {
            return;
        }
        let mut offsets = self.offsets.all();
        let slope = offsets[CHUNK - 1].wrapping_sub(offsets[0]) / (CHUNK as i64 - 1);
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for (offset, index) in offsets.iter_mut().zip(0..) {
            *offset = offset.wrapping_sub(slope.wrapping_mul(index));
            (low, high) = (low.min(*offset), high.max(*offset));
        }
        let middle = low.midpoint(high);
        let width = width_of(low - middle).max(width_of(high.wrapping_sub(middle)));
        if width < self.offsets.width() {
            offsets.iter_mut().for_each(|offset| *offset -= middle);
            (self.base, self.slope) = (self.base.wrapping_add(middle), self.slope.wrapping_add(slope));
            self.offsets = Offsets::new(&offsets, width);
        }
    }
}

/// In bytes.
fn width_of(offset: i64) -> usize {
    match offset {
        0 => 0,
        -0x80..0x80 => 1,
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    }
}

impl Offsets {
    fn new(offsets: &[i64; CHUNK], width: usize) -> Self {
        match width {
            0 => Self::Zero,
            1 => Self::I8(Box::new(offsets.map(|offset| offset as i8))),
            2 => Self::I16(Box::new(offsets.map(|offset| offset as i16))),
            4 => Self::I32(Box::new(offsets.map(|offset| offset as i32))),
            _ => Self::I64(Box::new(*offsets)),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Zero => 0,
            Self::I8(_) => 1,
            Self::I16(_) => 2,
            Self::I32(_) => 4,
            Self::I64(_) => 8,
        }
    }

    fn all(&self) -> [i64; CHUNK] {
        match self {
            Self::Zero => [0; CHUNK],
            Self::I8(offsets) => offsets.map(i64::from),
            Self::I16(offsets) => offsets.map(i64::from),
            Self::I32(offsets) => offsets.map(i64::from),
            Self::I64(offsets) => **offsets,
        }
    }

    #[inline]
    fn get(&self, index: usize) -> i64 {
        match self {
            Self::Zero => 0,
            Self::I8(offsets) => offsets[index].into(),
            Self::I16(offsets) => offsets[index].into(),
            Self::I32(offsets) => offsets[index].into(),
            Self::I64(offsets) => offsets[index],
        }
    }

    #[inline]
    fn set(&mut self, index: usize, offset: i64) {
        match self {
            Self::Zero if offset == 0 => {}
            Self::I8(offsets) if i8::try_from(offset).is_ok() => offsets[index] = offset as i8,
            Self::I16(offsets) if i16::try_from(offset).is_ok() => offsets[index] = offset as i16,
            Self::I32(offsets) if i32::try_from(offset).is_ok() => offsets[index] = offset as i32,
            Self::I64(offsets) => offsets[index] = offset,
            _ => self.widen(index, offset),
        }
    }

    #[cold]
    fn widen(&mut self, index: usize, offset: i64) {
        let mut offsets = self.all();
        offsets[index] = offset;
        *self = Self::new(&offsets, width_of(offset));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn fitting_keeps_the_values(base: i64, slope: i64, noise: i64, shifts in (0..64u32, 0..65u32), changed in 0..CHUNK) {
            let value = |index: i64| {
                let noise = noise.wrapping_mul(index * index).checked_shr(shifts.1).unwrap_or(0);
                base.wrapping_add((slope >> shifts.0).wrapping_mul(index)).wrapping_add(noise)
            };
            let mut vector: Vec<_> = (0..((OPEN_CHUNKS + 2) * CHUNK) as i64).map(value).collect();
            let mut column = Column::default();
            vector.iter().for_each(|&value| column.push(value));
            vector[changed] = noise;
            column.set(changed, noise);
            prop_assert!((0..column.len()).map(|index| column.get(index)).eq(vector));
        }

        #[test]
        fn a_column_agrees_with_a_vector(steps in prop::collection::vec(any::<(i64, u8, Option<u16>)>(), 0..900), widest in 0..64u8) {
            let (mut column, mut vector) = (Column::default(), Vec::new());
            for (value, shift, place) in steps {
                let value = value >> (shift % 64).max(widest);
                match place.map(usize::from).and_then(|place| place.checked_rem(vector.len())) {
                    Some(index) => {
                        column.set(index, value);
                        vector[index] = value;
                    }
                    None => {
                        column.push(value);
                        vector.push(value);
                    }
                }
            }
            prop_assert_eq!((0..column.len()).map(|index| column.get(index)).collect::<Vec<_>>(), vector);
        }
    }
}
