//! A trace as far as it has arrived.

use std::sync::atomic::AtomicBool;

use clscope_check::{Coverage, Finding};
use clscope_model::{DeviceId, Model, PagedTable};
use clscope_time::{Account, Estimate, Usage};
use clscope_timeline::{Span, Timeline};
use serde::{Deserialize, Serialize};

use crate::iterations::Iterations;
use crate::marks::Marks;

#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    pub model: Model,
    pub timeline: Timeline,
    pub iterations: Iterations,
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    /// These are kept, since working them out takes a look at every queue.
    pub driver_notes: Vec<String>,
    #[serde(skip)]
    pub marks: Marks,
    /// Of the devices that have given times. Each has its `usage`.
    pub accounts: Vec<Account>,
    pub usage: PagedTable<DeviceId, Usage>,
    pub estimates: Vec<Estimate>,
    /// By activity.
    #[serde(skip)]
    pub colors: Vec<egui::Color32>,
    pub loaded_bytes: u64,
    /// Blocks are waiting to be read.
    pub is_behind: bool,
    /// No more will come.
    pub ended: bool,
    /// Its index has been saved, so it need no longer be kept in memory.
    #[serde(skip)]
    pub is_indexed: AtomicBool,
    /// How many names the user has given.
    #[serde(skip)]
    pub renamings: usize,
    /// Changes whenever anything above has.
    pub revision: u64,
}

impl Trace {
    pub fn color_new_activities(&mut self) {
        for &activity in &self.timeline.activities()[self.colors.len()..] {
            self.colors.push(crate::theme::choose_color(&self.model, activity, &self.colors));
        }
    }

    pub fn whole(&self) -> Span {
        Span::new(0, self.model.now)
    }
}
