//! A trace's totals, and its table by kernel.

use std::io::{self, Write};

use clscope_model::{Function, KernelTotals, Mode, Model, Summary, text};
use serde::Serialize;

use crate::write_json;

#[derive(Serialize)]
pub struct Stats<'a> {
    complete: bool,
    duration_ns: i64,
    processes: usize,
    devices: Vec<&'a str>,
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
}

impl<'a> Stats<'a> {
    pub fn new(model: &'a Model, summary: &Summary) -> Self {
        let launched = summary.kernels.iter().filter(|(_, totals)| totals.launches > 0);
        let mut kernels: Vec<_> = launched.map(|(id, totals)| Kernel::new(&model.functions[id], totals)).collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
        let mut devices: Vec<_> = model.queues.iter().map(|(_, queue)| queue.device).collect();
        devices.sort();
        devices.dedup();
        Self {
            complete: model.is_complete(),
            duration_ns: model.now,
            processes: model.processes.len(),
            devices: devices.into_iter().map(|device| model.devices[device].name.as_str()).collect(),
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
        self.devices.iter().try_for_each(|device| writeln!(out, "device     {device}"))?;
        writeln!(out, "queues     {}", self.queues)?;
        writeln!(out, "API calls  {}", self.api_calls)?;
        writeln!(out, "commands   {} ({} with device times)", self.commands, self.commands_timed)?;
        if !self.kernels.is_empty() {
            writeln!(out, "\n{:>10} {:>10} {:>10} {:>10}  kernel", "launches", "total", "mean", "longest")?;
        }
        for kernel in &self.kernels {
            let mean = kernel.total_ns.checked_div(kernel.launches_timed);
            let [total, mean, longest] = [mean.and(Some(kernel.total_ns)), mean, mean.and(Some(kernel.longest_ns))]
                .map(|time| time.map_or("-".to_owned(), |time| text::duration(time.try_into().unwrap_or(i64::MAX))));
            writeln!(out, "{:>10} {total:>10} {mean:>10} {longest:>10}  {}", kernel.launches, kernel.name)?;
        }
        Ok(())
    }
}

impl<'a> Kernel<'a> {
    fn new(function: &'a Function, totals: &KernelTotals) -> Self {
        let is_memory =
            |index: &usize| function.takes_memory(*index).unwrap_or(totals.memory_arguments.contains(index));
        let argument = |index| {
            let access = match function.allowed_access(index) {
                Mode::Read => "read",
                Mode::Write => "write",
                Mode::ReadWrite => "unknown",
            };
            Argument { name: function.parameter_name(index), access }
        };
        let &KernelTotals { launches, launches_timed, total_ns, longest_ns, .. } = totals;
        let args = (0..function.parameters.len()).filter(is_memory).map(argument).collect();
        Self { name: &function.name, launches, launches_timed, total_ns, longest_ns, args }
    }
}
