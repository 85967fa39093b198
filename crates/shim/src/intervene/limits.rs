//! Tells the trace when `--check-host` has had to leave some memory unwatched.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use clscope_trace::{Enclosed, spool};

use crate::thread::Thread;

pub struct Limit {
    count: usize,
    /// What is counted, in the plural.
    noun: &'static str,
    was_reached: AtomicBool,
}

impl Limit {
    pub const fn new(count: usize, noun: &'static str) -> Self {
        Self { count, noun, was_reached: AtomicBool::new(false) }
    }

    /// Whether `count` is within the limit. The first time that it is not, the trace is told.
    pub fn allows(&self, count: usize) -> bool {
        if count > self.count
            && !self.was_reached.swap(true, Relaxed)
            && let Some(thread) = Thread::current()
            && thread.process.intervention.as_ref().is_some_and(|intervention| intervention.check_host)
        {
            let words =
                format!("--check-host left some memory unwatched, past its limit of {} {}", self.count, self.noun);
            thread.write(spool::now(), &Enclosed::LeftOut(words).seal());
        }
        count <= self.count
    }
}
