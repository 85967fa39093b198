//! The spool: a folder with one shared, file-backed mapping for each traced process, so that records outlive it.
//!
//! A mapping is a row of chunks. A thread appends frames to a chunk of its own and publishes the new length; it takes
//! no lock and makes no system call until the chunk is full. A reader merges the chunks by time, and hands back those
//! that it has finished with. A spool belongs to one version of clscope. Its layout is the same on every 64-bit
//! little-endian system, so another machine can finish it.

mod handover;
#[cfg(test)]
mod handover_model;
mod layout;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod plan;
mod reader;
mod room;
mod stop;
mod writer;

use std::sync::atomic;

pub use os::{defer_cancellation, now};
pub use plan::{HoldPlan, Plan, Timing};
pub use reader::{Mode, Position, Reader, Stopped};
pub use room::check_room;
pub use stop::prepare;
pub use writer::{Spool, Writer};

/// Names the spool that a traced program writes to.
pub const OUTPUT_VARIABLE: &str = "CLSCOPE_OUTPUT";
/// Names the OpenCL library to forward to.
pub const LOADER_VARIABLE: &str = "CLSCOPE_LOADER";
/// Names the folder in which the code of program binaries is kept between runs.
pub const CODE_STORE_VARIABLE: &str = "CLSCOPE_CODE_STORE";

/// The name of a binary's file in that folder.
pub fn binary_file_name(hash: u64) -> String {
    format!("{hash:016x}.code")
}

/// The largest record. It leaves room in a block for the records before it.
pub const MAX_RECORD_BYTES: usize = crate::file::MAX_BLOCK_BYTES / 4 * 3;

#[cfg(test)]
mod tests;
