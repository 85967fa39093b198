//! A trace's totals, and its table by kernel.

use std::io::{self, Write};

use clscope_model::{Access, Function, KernelTotals, Model, Summary, text};
use serde::Serialize;

use crate::access::Bytes;
use crate::write_json;

#[derive(Serialize)]
pub struct Stats<'a> {
    complete: bool,
    duration_ns: i64,
    processes: usize,
    devices: Vec<&'a str>,
    #[serde(skip)]
    has_false_times: bool,
    queues: usize,
    api_calls: u64,
    commands: u64,
    commands_timed: u64,
    /// The most time first.
    kernels: Vec<Kernel<'a>>,
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    launches: u64,
    launches_timed: u64,
    total_ns: u64,
    longest_ns: u64,
    args: Vec<Argument>,
}

#[derive(Serialize)]
struct Argument {
    name: String,
    access: &'static str,
    /// Why it is judged by its qualifiers.
    assumed_because: Option<String>,
    /// No launch was assumed to touch the whole of it.
    range_known: bool,
    ranges: Vec<LaunchRange>,
    more_ranges: bool,
    out_of_bounds: bool,
}

#[derive(Serialize)]
struct LaunchRange {
    #[serde(flatten)]
    bytes: Bytes,
    launches: u64,
    #[serde(skip)]
    words: String,
}

impl<'a> Stats<'a> {
    pub fn new(model: &'a Model, summary: &Summary) -> Self {
        let launched = summary.kernels.iter().filter(|(_, totals)| totals.launches > 0);
        let mut kernels: Vec<_> =
            launched.map(|(id, totals)| Kernel::new(model, &model.functions[id], totals)).collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
        let mut devices: Vec<_> = model.queues.iter().map(|(_, queue)| queue.device).collect();
        devices.sort();
        devices.dedup();
        Self {
            complete: model.is_complete(),
            duration_ns: model.now,
            processes: model.processes.len(),
            devices: devices.into_iter().map(|device| model.devices[device].name.as_str()).collect(),
            has_false_times: model.devices.iter().any(|(_, device)| device.has_false_times),
            queues: model.queues.len(),
            api_calls: summary.api_calls,
            commands: summary.commands,
            commands_timed: summary.commands_timed,
            kernels,
        }
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        write_json(out, self)
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "duration   {}", text::duration(self.duration_ns))?;
        writeln!(out, "processes  {}", self.processes)?;
        let mut devices = self.devices.clone();
        devices.sort_by_key(|name| self.devices.iter().position(|first| first == name));
        for alike in devices.chunk_by(PartialEq::eq) {
            let times = if alike.len() > 1 { format!(" × {}", alike.len()) } else { String::new() };
            writeln!(out, "device     {}{times}", alike[0])?;
        }
        writeln!(out, "queues     {}", self.queues)?;
        writeln!(out, "API calls  {}", self.api_calls)?;
        writeln!(out, "commands   {} ({} with device times)", self.commands, self.commands_timed)?;
        if self.has_false_times {
            writeln!(out, "           the runtime gave placeholders for times, and those were set aside")?;
        }
        if !self.kernels.is_empty() {
            writeln!(out, "\n{:>10} {:>10} {:>10} {:>10}  kernel", "launches", "total", "mean", "longest")?;
        }
        for kernel in &self.kernels {
            let mean = kernel.total_ns.checked_div(kernel.launches_timed);
            let [total, mean, longest] = [mean.and(Some(kernel.total_ns)), mean, mean.and(Some(kernel.longest_ns))]
                .map(|time| time.map_or("-".to_owned(), |time| text::duration(time.try_into().unwrap_or(i64::MAX))));
            writeln!(out, "{:>10} {total:>10} {mean:>10} {longest:>10}  {}", kernel.launches, kernel.name)?;
            kernel.write_arguments(out)?;
        }
        Ok(())
    }
}

impl<'a> Kernel<'a> {
    fn write_arguments(&self, out: &mut impl Write) -> io::Result<()> {
        let width = self.args.iter().map(|argument| argument.name.chars().count()).max().unwrap_or(0).min(40);
        for argument in &self.args {
            let range = |range: &LaunchRange| match range.launches {
                launches if launches == self.launches => range.words.clone(),
                launches => format!(
                    "{} in {}",
                    range.words,
                    if launches == 1 { "1 launch".to_owned() } else { format!("{launches} launches") }
                ),
            };
            let more = argument.more_ranges.then(|| "and other ranges, which `dump --format json` gives".to_owned());
            let outside = argument.out_of_bounds.then(|| "and reaches out of bounds; see `clscope check`".to_owned());
            let mut lines =
                argument.ranges.iter().map(range).chain(more).chain(outside).chain(argument.assumed_because.clone());
            let first = format!(
                "{:12}{:width$}  {:10}  {}",
                "",
                argument.name,
                argument.access,
                lines.next().unwrap_or_default()
            );
            writeln!(out, "{}", first.trim_end())?;
            lines.try_for_each(|line| writeln!(out, "{:indent$}{line}", "", indent = width + 26))?;
        }
        Ok(())
    }

    fn new(model: &Model, function: &'a Function, totals: &KernelTotals) -> Self {
        let is_memory =
            |index: &usize| function.takes_memory(*index).unwrap_or(totals.memory_arguments.contains(index));
        let range = |&(access, launches): &(Access, u64)| LaunchRange {
            bytes: Bytes::of(model, &access),
            launches,
            words: format!("{} {}", access.verb(), model.describe_bytes(&access)),
        };
        let argument = |index: usize| {
            let own = totals.accesses.iter().filter(|(access, _)| access.argument == Some(index as u16));
            Argument {
                name: function.parameter_name(index),
                access: function.usage(index).name(),
                assumed_because: function.why_unknown(index),
                range_known: !totals.whole_arguments.contains(&(index as u16)),
                ranges: own.map(range).collect(),
                out_of_bounds: totals.overrun_arguments.contains(&(index as u16)),
                more_ranges: totals.varied_arguments.contains(&(index as u16)),
            }
        };
        let &KernelTotals { launches, launches_timed, total_ns, longest_ns, .. } = totals;
        let args = (0..function.parameters.len()).filter(is_memory).map(argument).collect();
        Self { name: &function.name, launches, launches_timed, total_ns, longest_ns, args }
    }
}
