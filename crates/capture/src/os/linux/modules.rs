//! What is read of a module's file besides its symbols and its DWARF.

use std::path::Path;

use clscope_trace::Frame;
use object::{Object, ReadRef};

/// As the shim reads it from memory.
pub fn build_id<'a>(object: &object::File<'a, impl ReadRef<'a>>) -> Option<Vec<u8>> {
    Some(object.build_id().ok()?.unwrap_or_default().to_vec())
}

/// Debug information that is not DWARF, of which there is none here.
pub enum Database {}

impl Database {
    pub fn open<'a>(_: &Path, _: &impl Object<'a>) -> Option<Self> {
        None
    }

    pub fn frames(&self, _: u64) -> Option<Vec<Frame>> {
        match *self {}
    }
}
