//! Writes the records that make up nearly all of a trace, straight into the spool.
//!
//! The bytes are postcard's. Going through serde would build each list apart and copy it twice, which was half of what
//! recording a call cost.

use crate::{Api, Handle, Packed, Value};

/// What does not fit is counted and not written, so that the caller can try again with that much room.
pub struct Encoder<'a> {
    room: &'a mut [u8],
    length: usize,
}

/// Where a list begins. Its length is to go just before.
#[must_use]
pub struct OpenList(usize);

#[inline(always)]
pub(crate) fn leb128(mut int: u64, mut push: impl FnMut(u8)) {
    while int >= 0x80 {
        push(int as u8 | 0x80);
        int >>= 7;
    }
    push(int as u8);
}

#[inline(always)]
pub(crate) fn zigzag(int: i64) -> u64 {
    ((int << 1) ^ (int >> 63)) as u64
}

// All of this is inlined, since only then do the encoder's fields stay in registers.
impl<'a> Encoder<'a> {
    #[inline(always)]
    pub fn new(room: &'a mut [u8]) -> Self {
        Self { room, length: 0 }
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn push_byte(&mut self, byte: u8) {
        if let Some(place) = self.room.get_mut(self.length) {
            *place = byte;
        }
        self.length += 1;
    }

    #[inline(always)]
    pub fn push_encoded(&mut self, bytes: &[u8]) {
        if let Some(place) = self.room.get_mut(self.length..self.length + bytes.len()) {
            place.copy_from_slice(bytes);
        }
        self.length += bytes.len();
    }

    #[inline(always)]
    fn push_int(&mut self, int: u64) {
        leb128(
            int,
            #[inline(always)]
            |byte| self.push_byte(byte),
        );
    }

    #[inline(always)]
    fn push_tagged(&mut self, tag: u8, int: u64) {
        self.push_byte(tag);
        self.push_int(int);
    }

    #[inline(always)]
    fn push_handle(&mut self, handle: Handle) {
        match handle {
            Handle::Null => self.push_byte(0),
            Handle::Live(id) => self.push_tagged(1, id),
            Handle::Released { id, raw } => {
                self.push_tagged(2, id);
                self.push_int(raw);
            }
            Handle::Unknown { raw } => self.push_tagged(3, raw),
        }
    }

    #[inline(always)]
    pub fn push_value(&mut self, value: Value<'_>) {
        let (tag, bytes) = match value {
            Value::Int(int) => return self.push_tagged(0, int),
            Value::Handle(handle) => {
                self.push_byte(1);
                return self.push_handle(handle);
            }
            Value::Ints(list) => (2, list.bytes()),
            Value::Handles(list) => (3, list.bytes()),
            Value::Bytes(list) => (4, list.bytes()),
        };
        self.push_tagged(tag, bytes.len() as u64);
        // Nearly every kernel argument has four or eight bytes, which then need no call to memcpy.
        if let 4 | 8 = bytes.len() {
            bytes.as_chunks::<4>().0.iter().for_each(|word| self.push_encoded(word));
        } else {
            self.push_encoded(bytes);
        }
    }

    /// A [`Value::Ints`].
    #[inline(always)]
    pub fn push_ints(&mut self, ints: impl Iterator<Item = u64>) {
        self.push_byte(2);
        let list = self.open();
        for int in ints {
            self.push_int(int);
        }
        self.close(list);
    }

    /// A [`Value::Handles`].
    #[inline(always)]
    pub fn push_handles(&mut self, handles: impl Iterator<Item = Handle>) {
        self.push_byte(3);
        let list = self.open();
        for handle in handles {
            self.push_handle(handle);
        }
        self.close(list);
    }

    /// Takes back the slot of an output whose value could not be read.
    #[inline(always)]
    pub fn pop_byte(&mut self) {
        self.length -= 1;
    }

    /// Begins a [`crate::Body::Enter`], up to its arguments.
    #[inline(always)]
    pub fn open_enter(&mut self, api: Api, stack: u32) -> OpenList {
        self.push_tagged(0, api as u64);
        self.push_int(stack.into());
        self.open()
    }

    /// Begins a [`crate::Body::Return`], up to its outputs.
    #[inline(always)]
    pub fn open_return(&mut self, status: i32, stack: u32, command: u64) -> OpenList {
        self.push_tagged(1, zigzag(status.into()));
        self.push_int(stack.into());
        self.push_int(command);
        self.open()
    }

    /// A whole [`crate::Body::Times`].
    #[inline(always)]
    pub fn push_times(&mut self, times: Packed<'_, [i64; 5]>) {
        self.push_tagged(2, times.bytes().len() as u64);
        self.push_encoded(times.bytes());
    }

    #[inline(always)]
    fn open(&mut self) -> OpenList {
        self.push_byte(0);
        OpenList(self.length)
    }

    #[inline(always)]
    pub fn close(&mut self, OpenList(start): OpenList) {
        let (length, end) = (self.length - start, self.length);
        let more = ((length | 1).ilog2() / 7) as usize;
        if more > 0 && end + more <= self.room.len() {
            self.room.copy_within(start..end, start + more);
        }
        self.length = start - 1;
        self.push_int(length as u64);
        self.length = end + more;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Body, PackedBuf};

    fn handle((kind, id, raw): (u8, u64, u64)) -> Handle {
        [Handle::Null, Handle::Live(id >> (raw % 64)), Handle::Released { id, raw }, Handle::Unknown { raw }]
            [kind as usize % 4]
    }

    proptest! {
        #[test]
        fn the_bytes_are_those_that_serde_gives(
            status: i32, stack: u32, int: u64, shift in 0..64u32, ints: Vec<u64>, handles: Vec<(u8, u64, u64)>,
            bytes in prop::collection::vec(any::<u8>(), 0..10), lacking in prop::sample::select(vec![0, 0, 1, 200, 100_000]),
        ) {
            let (int, handles) = (int >> shift, Vec::from_iter(handles.into_iter().map(handle)));
            let lists: [PackedBuf; 2] = [ints.iter().collect(), handles.iter().collect()];
            let plain = [Value::Int(int), Value::Handle(handles.first().copied().unwrap_or(Handle::Null)), Value::of_bytes(&bytes)];
            let values = [&plain[..], &[Value::Ints(lists[0].packed()), Value::Handles(lists[1].packed())]].concat();
            let (args, outputs): (PackedBuf, PackedBuf) = (values.iter().collect(), (250..=255u8).zip(&values).collect());
            let expected: PackedBuf = [
                Body::Enter { api: Api::clEnqueueCommandBufferKHR as u16, stack, args: args.packed() },
                Body::Return { status, stack, command: int, outputs: outputs.packed() },
                Body::Times(args.packed()),
            ].iter().collect();

            let mut room = vec![0; expected.bytes().len().saturating_sub(lacking)];
            let mut out = Encoder::new(&mut room);
            let list = out.open_enter(Api::clEnqueueCommandBufferKHR, stack);
            plain.into_iter().for_each(|value| out.push_value(value));
            out.push_ints(ints.into_iter());
            out.push_handles(handles.into_iter());
            out.close(list);
            let list = out.open_return(status, stack, int);
            for (slot, value) in (250..=255).zip(values) {
                out.push_byte(slot);
                out.push_value(value);
            }
            out.close(list);
            out.push_times(args.packed());
            prop_assert_eq!(out.length(), expected.bytes().len());
            prop_assert!(lacking > 0 || room == expected.bytes());
        }
    }
}
