//! A list of integers that takes only as many bytes for each as its neighbours make necessary.

const CHUNK: usize = 256;

/// Each chunk holds differences from its first value, and widens when one does not fit. So times and rising ids take
/// two or four bytes, and a column that rarely changes takes almost nothing. Growing never copies the values.
#[derive(Default)]
pub struct Column {
    chunks: Vec<Chunk>,
    len: usize,
}

struct Chunk {
    base: i64,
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
        self.chunks.get(index / CHUNK).map_or(0, |chunk| chunk.base.wrapping_add(chunk.offsets.get(index % CHUNK)))
    }

    pub fn last(&self) -> Option<i64> {
        self.len.checked_sub(1).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, value: i64) {
        if self.len.is_multiple_of(CHUNK) {
            self.chunks.push(Chunk { base: value, offsets: Offsets::Zero });
        }
        if let Some(chunk) = self.chunks.last_mut() {
            chunk.offsets.set(self.len % CHUNK, value.wrapping_sub(chunk.base));
        }
        self.len += 1;
    }

    #[inline]
    pub fn set(&mut self, index: usize, value: i64) {
        if let Some(chunk) = self.chunks.get_mut(index / CHUNK) {
            chunk.offsets.set(index % CHUNK, value.wrapping_sub(chunk.base));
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

impl Offsets {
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
        let mut offsets: [i64; CHUNK] = std::array::from_fn(|index| self.get(index));
        offsets[index] = offset;
        *self = match offset {
            -0x80..0x80 => Self::I8(Box::new(offsets.map(|offset| offset as i8))),
            -0x8000..0x8000 => Self::I16(Box::new(offsets.map(|offset| offset as i16))),
            -0x8000_0000..0x8000_0000 => Self::I32(Box::new(offsets.map(|offset| offset as i32))),
            _ => Self::I64(Box::new(offsets)),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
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
