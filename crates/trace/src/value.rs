//! The arguments and results of calls.

use serde::{Deserialize, Serialize};

use crate::Packed;

/// The most that is kept of a kernel argument, or of another value that is passed as bytes.
pub const MAX_VALUE_BYTES: usize = 4096;

/// An OpenCL handle, as the shim knew it during a call.
///
/// Drivers reuse a handle's address after release, so identity is the id given at creation. Ids are per process, start
/// at 1, and are shared by all kinds of object. An event has the id of its command.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Handle {
    Null,
    Live(u64),
    /// The program had given up its last reference. The object itself may live on.
    Released {
        id: u64,
        raw: u64,
    },
    Unknown {
        raw: u64,
    },
}

impl Handle {
    pub fn id(self) -> Option<u64> {
        match self {
            Self::Live(id) | Self::Released { id, .. } => Some(id),
            Self::Null | Self::Unknown { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value<'a> {
    /// A number, or an address whose contents were not read. A `cl_int` is stored as its 32 bits.
    Int(u64),
    Handle(Handle),
    Ints(#[serde(borrow)] Packed<'a, u64>),
    Handles(#[serde(borrow)] Packed<'a, Handle>),
    Bytes(#[serde(borrow)] Packed<'a, u8>),
}

impl<'a> Value<'a> {
    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::Bytes(Packed::new(bytes))
    }

    /// The number, or 0 for another kind of value.
    pub fn int(self) -> u64 {
        if let Self::Int(value) = self { value } else { 0 }
    }

    /// The handle, or the null handle for another kind of value.
    pub fn handle(self) -> Handle {
        if let Self::Handle(handle) = self { handle } else { Handle::Null }
    }

    #[inline]
    pub fn ints(self) -> impl Iterator<Item = u64> + Clone + 'a {
        (if let Self::Ints(list) = self { list } else { Packed::new(&[]) }).iter()
    }

    /// The handles of a list, or the one handle.
    #[inline]
    pub fn handles(self) -> impl Iterator<Item = Handle> + Clone + 'a {
        let one = if let Self::Handle(handle) = self { Some(handle) } else { None };
        (if let Self::Handles(list) = self { list } else { Packed::new(&[]) }).iter().chain(one)
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes.bytes()) } else { None }
    }
}
