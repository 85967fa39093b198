//! The processes that have exited without learning their own status, as all do on Windows.

use clscope_trace::{Body, UNKNOWN_STATUS};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Exits {
    by_pid: FxHashMap<u32, u32>,
    without_status: FxHashSet<u32>,
}

impl Exits {
    pub fn note(&mut self, process: u32, body: &Body<'_>) {
        match body {
            Body::Process(described) => _ = self.by_pid.insert(described.pid, process),
            Body::Exit { status: UNKNOWN_STATUS } => _ = self.without_status.insert(process),
            _ => {}
        }
    }

    /// The trace's number for the process, if it is one of them.
    pub fn without_status(&self, pid: u32) -> Option<u32> {
        self.by_pid.get(&pid).copied().filter(|process| self.without_status.contains(process))
    }
}
