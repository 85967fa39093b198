//! Stands in for the window in a build with no graphics.

use anyhow::{Result, bail};
use clscope_capture::Source;

use crate::args::{RecordArgs, ViewArgs};
use crate::record::Job;

const NO_WINDOW: &str = "this clscope was built with no window; `record`, `check` and `stats` need none";

pub fn is_available() -> bool {
    false
}

pub fn run(_: &RecordArgs) -> Result<i32> {
    bail!(NO_WINDOW)
}

pub fn view(_: &ViewArgs) -> Result<()> {
    bail!(NO_WINDOW)
}

pub fn watch(_: Job, _: String) -> Result<i32> {
    bail!(NO_WINDOW)
}

pub fn show(_: Source, _: String) -> Result<()> {
    bail!(NO_WINDOW)
}
