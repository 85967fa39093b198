//! A table with a row for each command.

use std::borrow::Cow;
use std::io::{self, Write};

use clscope_check::Finding;
use clscope_model::{Command, Model, Time};

use super::{Fate, Sink, awaited, work_sizes};
use crate::json::Site;

const COLUMNS: [&str; 23] = [
    "command",
    "type",
    "name",
    "state",
    "error",
    "pid",
    "thread",
    "device",
    "queue",
    "entered_ns",
    "returned_ns",
    "queued_ns",
    "submitted_ns",
    "started_ns",
    "ended_ns",
    "duration_ns",
    "bytes",
    "global_size",
    "local_size",
    "waits_for",
    "file",
    "line",
    "function",
];

pub struct Csv<W: Write>(csv::Writer<W>);

impl<W: Write> Csv<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
        writer.write_record(COLUMNS).map_err(cause)?;
        Ok(Self(writer))
    }
}

impl<W: Write> Sink for Csv<W> {
    fn settled(&mut self, model: &Model, command: &Command, returned: Time, fate: Fate) -> io::Result<()> {
        let (call, queue, site) = (&command.call, &model.queues[command.queue], Site::of(model, &command.call));
        let what = (command.id.0 + 1, command.type_name(), inert(command.name(model)), fate.name(), fate.error());
        let device = inert(&model.devices[queue.device].name);
        let place = (model.processes[queue.process].pid, call.thread.0 + 1, device, command.queue.0 + 1);
        let stamps = fate.timing().map(|timing| [timing.queued, timing.submitted, timing.started, timing.ended]);
        let stamps = stamps.map_or([None; 4], |stamps| stamps.map(Some));
        let times = (call.entered, returned, stamps, fate.timing().map(|timing| timing.duration_ns));
        let sizes = work_sizes(command).map(|size| size.map(|size| joined(size.iter().copied(), "x")));
        let work = (command.byte_count(), sizes, joined(awaited(command), " "));
        let site = (site.file.map(inert), site.line, site.function.map(inert));
        self.0.serialize((what, place, times, work, site)).map_err(cause)
    }

    fn finish(mut self, _: &Model, _: &[Finding]) -> io::Result<()> {
        self.0.flush()
    }
}

/// A spreadsheet runs a cell that starts like a formula, even a quoted one. An apostrophe before it makes it text.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula || text.starts_with(['\t', '\r']) { format!("'{text}").into() } else { text.into() }
}

fn joined(numbers: impl Iterator<Item = u64>, separator: &str) -> String {
    numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(separator)
}

/// The crate's own conversion hides the kind, by which a closed pipe is known.
fn cause(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(inner) => io::Error::new(inner.kind(), error),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_formula_cannot_hide_behind_white_space() {
        assert_eq!(["\ta", "\ra", " =1", "a=1", ""].map(super::inert), ["'\ta", "'\ra", "' =1", "a=1", ""]);
    }
}
