//! Finds where a program relies on an order that OpenCL does not promise. This crate knows no files and no egui.

mod finding;
mod rule;

pub use finding::{Certainty, Evidence, Finding, Occurrence, Severity};
pub use rule::Rule;
