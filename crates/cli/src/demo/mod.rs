//! `demo`: small real programs, each with a bug that people have had, and with its fix.

mod frames;
mod ignored_build;
mod mapped_output;
mod monte_carlo;
mod overtaking_read;
mod setup;
mod stale_read;
mod two_devices;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use clscope_capture::Source;
use clscope_check::Suppressions;

use self::setup::Needs;
pub use self::setup::Setup;
use crate::args::{CheckFormat, DemoArgs, DemoProgramArgs, RecordFlags};
use crate::doctor::GET_A_RUNTIME;
use crate::record::Job;
use crate::{check, print, say, window};

/// A run of the first demo, with its bug.
static SAMPLE: &[u8] = include_bytes!("../../../../assets/sample.clscope");

/// Where packages put Oclgrind's driver. It has no `.icd` file, so no loader finds it unasked.
const OCLGRIND: [&str; 4] = [
    "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "/usr/lib/liboclgrind-rt-icd.so",
    "/usr/lib64/liboclgrind-rt-icd.so",
    "/usr/local/lib/liboclgrind-rt-icd.so",
];

macro_rules! sources {
    ($($name:literal),*) => { &[$((concat!("crates/cli/src/demo/", $name), include_str!($name))),*] };
}

/// The demos' findings quote their lines, and an installed clscope has no checkout to read them from.
pub static SOURCES: &[(&str, &str)] = sources![
    "frames.rs",
    "ignored_build.rs",
    "mapped_output.rs",
    "monte_carlo.rs",
    "overtaking_read.rs",
    "setup.rs",
    "stale_read.rs",
    "two_devices.rs"
];

pub struct Demo {
    pub name: &'static str,
    pub summary: &'static str,
    needs: Needs,
    /// Runs it, with or without its fix, and says what came out.
    run: fn(&Setup, bool) -> Result<String>,
}

pub const DEMOS: &[Demo] = &[
    Demo {
        name: "frames",
        summary: "three queues stream frames, and a kernel does not wait for its upload",
        needs: Needs::AnyDevice,
        run: frames::run,
    },
    Demo {
        name: "stale-read",
        summary: "a read trusts a blocking write on another queue",
        needs: Needs::AnyDevice,
        run: stale_read::run,
    },
    Demo {
        name: "two-devices",
        summary: "two devices write the odd and the even elements of one buffer",
        needs: Needs::TwoDevices,
        run: two_devices::run,
    },
    Demo {
        name: "mapped-output",
        summary: "kernels from several threads write buffers that stay mapped",
        needs: Needs::AnyDevice,
        run: mapped_output::run,
    },
    Demo {
        name: "overtaking-read",
        summary: "a read overtakes its kernel on an out-of-order queue",
        needs: Needs::OutOfOrder,
        run: overtaking_read::run,
    },
    Demo {
        name: "ignored-build",
        summary: "a build fails, and nobody looks at the status",
        needs: Needs::AnyDevice,
        run: ignored_build::run,
    },
    Demo {
        name: "monte-carlo",
        summary: "results are to be saved while the next are computed, and a lazy runtime overlaps nothing",
        needs: Needs::LazyRuntime,
        run: monte_carlo::run,
    },
];

pub enum Trace {
    ToRecord(Job),
    Sample(Source),
}

fn find(name: &str) -> Result<&'static Demo> {
    DEMOS.iter().find(|demo| demo.name == name).context("there is no such demo")
}

pub fn demo(args: &DemoArgs) -> Result<()> {
    if args.list {
        return print(|out| DEMOS.iter().try_for_each(|demo| writeln!(out, "{:<16} {}", demo.name, demo.summary)));
    }
    let (trace, title) = prepare(&args.name, args.fixed, args.output.clone())?;
    let source = match trace {
        Trace::ToRecord(job) if window::is_available() => return window::watch(job, title).map(drop),
        Trace::Sample(source) if window::is_available() => return window::show(source, title),
        Trace::ToRecord(job) => {
            job.start(true, None)?.complete()?;
            Source::open(&job.output)?
        }
        Trace::Sample(source) => source,
    };
    check::report(&check::judge(source, &Suppressions::default()), CheckFormat::Text)
}

/// A demo's trace, with a title for it.
pub fn prepare(name: &str, fixed: bool, output: Option<PathBuf>) -> Result<(Trace, String)> {
    let demo = find(name)?;
    let mut command_line: Vec<OsString> = Vec::new();
    // PoCL makes as many devices of a CPU as it is asked for.
    if cfg!(unix) && demo.needs == Needs::TwoDevices && std::env::var_os("POCL_DEVICES").is_none() {
        command_line.extend(["env".into(), "POCL_DEVICES=pthread pthread".into()]);
    }
    if demo.needs == Needs::LazyRuntime && std::env::var_os("OCL_ICD_VENDORS").is_none() {
        match OCLGRIND.iter().find(|path| Path::new(path).exists()) {
            Some(path) => command_line.extend(["env".into(), format!("OCL_ICD_VENDORS={path}").into()]),
            None => {
                say("most runtimes start work early, and do not show this stall; install Oclgrind for one that does")
            }
        }
    }
    command_line.extend([std::env::current_exe()?.into(), "demo-program".into(), name.into()]);
    command_line.extend(fixed.then(|| "--fixed".into()));

    // A driver can crash, or bring a compiler that clashes with the window's, so it is kept out of this process.
    let probe = Command::new(&command_line[0]).args(&command_line[1..]).arg("--probe").stderr(Stdio::null()).status();
    if probe.context("cannot run the demo")?.success() {
        let job = Job::temporary(&RecordFlags::to(output), command_line)?;
        return Ok((Trace::ToRecord(job), format!("demo {name}{}", if fixed { " --fixed" } else { "" })));
    }
    if name != DEMOS[0].name || fixed || output.is_some() {
        bail!("this demo needs {}, and there is none; to get one, {GET_A_RUNTIME}", demo.needs.describe());
    }
    say(format_args!(
        "there is no OpenCL device, so this is a trace of the demo from another machine; to get one, {GET_A_RUNTIME}"
    ));
    let source = Source::of_reader("the sample trace".as_ref(), SAMPLE, Some(SAMPLE.len() as u64))?;
    Ok((Trace::Sample(source), "sample trace (no OpenCL device was found)".to_owned()))
}

/// The traced side: this process is the demo's program.
pub fn program(args: &DemoProgramArgs) -> Result<i32> {
    let demo = find(&args.name)?;
    let setup = Setup::new(demo.needs)?;
    if !args.probe {
        let result = (demo.run)(&setup, args.fixed)?;
        print(|out| writeln!(out, "{}: {result} (on {})", demo.name, setup.device_name()))?;
    }
    Ok(0)
}
