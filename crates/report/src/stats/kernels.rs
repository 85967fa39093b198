//! The table by kernel, with what each does to its arguments.

use std::io::{self, Write};

use clscope_model::{Access, Function, KernelTotals, Model, Summary, text};
use serde::Serialize;

use crate::access::Bytes;

#[derive(Serialize)]
pub struct Kernel<'a> {
    name: &'a str,
    launches: u64,
    launches_timed: u64,
    total_ns: u64,
    /// The total is, from the launches that were timed.
    estimated: bool,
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

/// The most time first.
pub fn list<'a>(model: &'a Model, summary: &Summary) -> Vec<Kernel<'a>> {
    let launched = summary.kernels.iter().filter(|(_, totals)| totals.launches > 0);
    let mut kernels: Vec<_> = launched.map(|(id, totals)| Kernel::new(model, &model.functions[id], totals)).collect();
    kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
    kernels
}

pub fn write(out: &mut impl Write, kernels: &[Kernel<'_>]) -> io::Result<()> {
    if !kernels.is_empty() {
        writeln!(out, "\n{:>10} {:>10} {:>10} {:>10}  kernel", "launches", "total", "mean", "longest")?;
    }
    for kernel in kernels {
        let mean = kernel.total_ns.checked_div(if kernel.estimated { kernel.launches } else { kernel.launches_timed });
        let [total, mean, longest] = [mean.and(Some(kernel.total_ns)), mean, mean.and(Some(kernel.longest_ns))]
            .map(|time| time.map_or("-".to_owned(), |time| text::duration(time.try_into().unwrap_or(i64::MAX))));
        let [total, mean] = [total, mean].map(|time| text::marked(time, kernel.estimated));
        writeln!(out, "{:>10} {total:>10} {mean:>10} {longest:>10}  {}", kernel.launches, kernel.name)?;
        kernel.write_arguments(out)?;
    }
    Ok(())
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
        let &KernelTotals { launches, launches_timed, total_ns, longest_ns, sample, .. } = totals;
        let estimate = sample.estimate_ns(model, launches);
        let (total_ns, estimated) = (estimate.unwrap_or(total_ns), estimate.is_some());
        let args = (0..function.parameters.len()).filter(is_memory).map(argument).collect();
        Self { name: &function.name, launches, launches_timed, total_ns, estimated, longest_ns, args }
    }
}
