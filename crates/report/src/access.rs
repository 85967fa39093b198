//! A kernel's access to an argument, as JSON.

use clscope_model::{Access, Assurance, Mode, Model};
use serde::Serialize;

/// Bytes are counted from the start of the argument's own object.
#[derive(Serialize)]
pub struct Bytes {
    mode: &'static str,
    assurance: &'static str,
    whole: bool,
    start: u64,
    end: u64,
    run_bytes: u64,
    rows: u64,
    row_pitch: u64,
    slices: u64,
    slice_pitch: u64,
}

impl Bytes {
    pub fn of(model: &Model, access: &Access) -> Self {
        let region = model.own_region(access);
        let [(rows, row_pitch), (slices, slice_pitch)] = region.strides();
        Self {
            mode: match access.mode {
                Mode::Read => "read",
                Mode::Write => "write",
                Mode::ReadWrite => "read-write",
            },
            assurance: match access.assurance {
                Assurance::Every => "every",
                Assurance::Some => "some",
                Assurance::Maybe => "maybe",
            },
            whole: access.is_whole,
            start: region.span().start,
            end: region.span().end,
            run_bytes: region.run_bytes(),
            rows,
            row_pitch,
            slices,
            slice_pitch,
        }
    }
}
