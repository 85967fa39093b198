//! Holds what clscope says of a real program's kernels against the bytes that they change.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{cargo, run, target_folder};

const SPY: &str = "crates/cli/tests/programs/write_spy.c";
const CLSCOPE: &str = "run --quiet --package clscope --no-default-features --";

/// A buffer argument of one launch, as the spy logs it.
#[derive(Deserialize)]
struct Observed {
    argument: usize,
    /// The buffer, or a sub-buffer's parent, and where in that the argument starts.
    memory: u64,
    origin: u64,
    changed: Vec<Range<u64>>,
}

#[derive(Deserialize)]
struct Dump {
    calls: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    api: String,
    status: Option<i32>,
    args: Arguments,
    #[serde(default)]
    kernel_accesses: Vec<Access>,
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    kernel: String,
}

#[derive(Deserialize)]
struct Access {
    argument: usize,
    name: String,
    mode: String,
    whole: bool,
    start: u64,
    run_bytes: u64,
    rows: u64,
    row_pitch: u64,
    slices: u64,
    slice_pitch: u64,
}

#[derive(Deserialize)]
struct Stats {
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    name: String,
    args: Vec<Parameter>,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    access: String,
}

pub fn measure(program: &[String]) -> Result<()> {
    let folder = target_folder().join("kernels");
    let [spy, log, trace] = ["write_spy.so", "writes.jsonl", "trace.clscope"].map(|name| folder.join(name));
    fs::create_dir_all(&folder)?;
    fs::write(&log, "")?;
    run(Command::new("cc").args(["-O2", "-shared", "-fPIC", SPY, "-o"]).arg(&spy))?;
    let mut record = cargo(CLSCOPE);
    run(record
        .args(["record", "-o"])
        .arg(&trace)
        .arg("--")
        .args(program)
        .env("LD_PRELOAD", spy)
        .env("WRITE_SPY_LOG", &log))?;

    let mut launches = ask::<Dump>("dump", &trace)?.calls;
    launches.retain(|call| call.api == "clEnqueueNDRangeKernel" && call.status == Some(0));
    let (mut logged, mut changed, mut missed) = (0, 0, 0);
    for line in BufReader::new(File::open(log)?).lines() {
        let launch = launches.get(logged).context("the spy saw more launches than the trace has")?;
        let buffers: Vec<Observed> = serde_json::from_str(&line?)?;
        logged += 1;
        for buffer in &buffers {
            let bytes = || buffer.changed.iter().cloned().flatten();
            let is_missed = |&byte: &u64| !launch.may_write(&buffers, buffer.memory, buffer.origin + byte);
            changed += bytes().count();
            if let Some(first) = bytes().find(is_missed) {
                missed += bytes().filter(is_missed).count();
                println!(
                    "launch {logged}, of {}, changed byte {first} of argument {}",
                    launch.args.kernel, buffer.argument
                );
            }
        }
    }
    ensure!(logged == launches.len() && logged > 0, "the spy saw {logged} of {} launches", launches.len());

    let stats = ask("stats", &trace)?;
    println!("trace: {}", trace.display());
    print_coverage(&stats, &launches);
    println!("{logged} launches changed {changed} bytes, {missed} of them outside the predicted writes");
    ensure!(missed == 0, "the analysis is not sound for this program");
    Ok(())
}

fn ask<T: DeserializeOwned>(command: &str, trace: &Path) -> Result<T> {
    let output = cargo(CLSCOPE).args([command, "--format", "json"]).arg(trace).stderr(Stdio::inherit()).output()?;
    serde_json::from_slice(&output.stdout).with_context(|| format!("cannot read the output of clscope {command}"))
}

fn print_coverage(stats: &Stats, launches: &[Call]) {
    // The dump tells kernels apart only by name, so one whole access counts against all that share it.
    let whole: HashSet<_> = (launches.iter())
        .flat_map(|call| call.kernel_accesses.iter().filter(|it| it.whole).map(|it| (&call.args.kernel, &it.name)))
        .collect();
    let (mut all, mut known, mut used, mut ranged) = (0, 0, 0, 0);
    for kernel in &stats.kernels {
        for Parameter { name, access } in &kernel.args {
            let is_whole = whole.contains(&(&format!("kernel `{}`", kernel.name), name));
            if access == "unknown" || is_whole {
                println!("  {}({name}): {access}, no range", kernel.name);
            }
            all += 1;
            known += u32::from(access != "unknown");
            used += u32::from(access != "none");
            ranged += u32::from(access != "none" && access != "unknown" && !is_whole);
        }
    }
    let share = |part: u32, of: u32| format!("{part} of {of} ({:.0}%)", 100.0 * f64::from(part) / f64::from(of.max(1)));
    println!("{} kernels", stats.kernels.len());
    println!("pointer arguments that are not unknown: {}", share(known, all));
    println!("used ones that have a range in every launch: {}", share(ranged, used));
}

impl Call {
    /// Any argument may account for the byte, since one buffer can be passed twice.
    fn may_write(&self, buffers: &[Observed], memory: u64, byte: u64) -> bool {
        buffers.iter().filter(|buffer| buffer.memory == memory && buffer.origin <= byte).any(|buffer| {
            let mut writes =
                self.kernel_accesses.iter().filter(|it| it.argument == buffer.argument && it.mode != "read");
            writes.any(|access| access.holds(byte - buffer.origin))
        })
    }
}

impl Access {
    fn holds(&self, byte: u64) -> bool {
        let within = |offset: u64, count: u64, pitch: u64| offset - (offset / pitch.max(1)).min(count - 1) * pitch;
        byte.checked_sub(self.start).is_some_and(|offset| {
            within(within(offset, self.slices, self.slice_pitch), self.rows, self.row_pitch) < self.run_bytes
        })
    }
}
