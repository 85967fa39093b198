//! `doctor`: follows a call from the loader to each device, and names the fix for what fails on the way.

mod drivers;
mod examiner;
mod loaders;
pub mod probe;
mod self_test;
mod workload;

use std::env;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use clscope_capture::{Installed, Source};
use clscope_model::Summary;
use clscope_model::text::{counted, printable};
use clscope_trace::spool::LOADER_VARIABLE;

use self::examiner::{Examiner, Failure, Tracing};
use self::loaders::Loader;
use self::probe::{Device, Platform};
use crate::args::DoctorArgs;
use crate::console::print;
use crate::record::shim_bytes;
use crate::remedies::{GET_A_LOADER, GET_A_RUNTIME};
use crate::replay::deep;

/// What was found of one thing.
enum Health {
    Good(String),
    Bad { fault: String, fix: String },
}

fn bad(fault: impl ToString, fix: impl ToString) -> Health {
    Health::Bad { fault: fault.to_string(), fix: fix.to_string() }
}

/// Is printed line by line, since each probe can take seconds.
#[derive(Default)]
struct Chart {
    problems: u64,
    devices: u64,
    devices_traced: u64,
    failed_self_tests: u64,
}

pub fn doctor(args: &DoctorArgs) -> Result<i32> {
    let mut chart = Chart::default();
    heading(&format!("clscope {} for {} on {}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH))?;
    let library =
        Installed::new(shim_bytes()?).map(|shim| format!("the tracing library is {}", shim.library.display()));
    let can_trace = library.is_ok();
    chart.note(1, "install", library.map_or_else(|error| bad(error, ""), Health::Good))?;
    let examiner = Examiner::new(Duration::from_secs(args.timeout))?;
    // Other systems keep their loader and their list of drivers in one place.
    if cfg!(target_os = "linux") {
        let loader = chart.loaders()?;
        heading("\nDrivers")?;
        for (name, health) in drivers::examine(&examiner, loader.as_ref()) {
            chart.note(1, &name, health)?;
        }
    }
    chart.platforms(&examiner, can_trace, args.self_test)?;

    heading("\nOptional")?;
    match deep::oclgrind() {
        Some(path) => chart.note(1, "Oclgrind", Health::Good(format!("{}, for `check --deep`", path.display())))?,
        None => heading(&format!(
            "  --    Oclgrind: `check --deep` cannot look inside kernels\n        fix: {}",
            deep::GET_OCLGRIND
        ))?,
    }

    let Chart { problems, devices, devices_traced, failed_self_tests } = chart;
    let problems = if problems == 0 { "no problems".to_owned() } else { counted(problems, "problem") };
    heading(&format!("\n{devices_traced} of {} traced, {problems}", counted(devices, "device")))?;
    if failed_self_tests > 0 {
        heading(
            "A failed self-test is a fault in clscope or in the driver. Please put this whole text in a bug report.",
        )?;
    }
    Ok(i32::from(devices == 0 || devices_traced < devices || failed_self_tests > 0))
}

fn heading(text: &str) -> Result<()> {
    print(|out| writeln!(out, "{text}"))
}

impl Chart {
    fn note(&mut self, depth: usize, name: &str, health: Health) -> Result<()> {
        let indent = "  ".repeat(depth);
        let line = |mark: &str, text: &str| print(|out| writeln!(out, "{indent}{mark:<5} {}", printable(text)));
        match health {
            Health::Good(facts) => line("ok", &format!("{name}: {facts}")),
            Health::Bad { fault, fix } => {
                self.problems += 1;
                line("FAIL", &format!("{name}: {fault}"))?;
                if fix.is_empty() { Ok(()) } else { line("", &format!("fix: {fix}")) }
            }
        }
    }

    /// Gives the one that the probes will use.
    fn loaders(&mut self) -> Result<Option<Loader>> {
        heading("\nLoaders")?;
        if let Some(path) = loaders::chosen().filter(|path| Loader::at(path).is_none()) {
            let fault = format!("{} is not an OpenCL loader", path.display());
            self.note(1, LOADER_VARIABLE, bad(fault, "unset it, or give the whole path of a libOpenCL.so.1"))?;
        }
        let loaders = loaders::find();
        for (index, loader) in loaders.iter().enumerate() {
            let facts = loader.describe() + if index == 0 { "; the default" } else { "" };
            self.note(1, &loader.path.display().to_string(), Health::Good(facts))?;
        }
        if loaders.is_empty() {
            self.note(1, "libOpenCL.so.1", bad("there is none on the search path", GET_A_LOADER))?;
        }
        Ok(loaders.into_iter().next())
    }

    fn platforms(&mut self, examiner: &Examiner, can_trace: bool, is_self_test: bool) -> Result<()> {
        heading("\nPlatforms and devices")?;
        let platforms: Vec<Platform> = match examiner.ask(&["platforms"], Tracing::Off) {
            Ok(platforms) => platforms,
            Err(failure @ Failure::Said(_)) => return self.note(1, "platforms", bad(failure, "mend the loader above")),
            Err(failure) => {
                let fix =
                    "one driver stops every OpenCL program; move the .icd file of the one that fails out of its folder";
                return self.note(1, "platforms", bad(failure, fix));
            }
        };
        if platforms.is_empty() {
            self.note(1, "platforms", bad("there are none", format!("mend the drivers above, or {GET_A_RUNTIME}")))?;
        }
        for (index, Platform { name, version, devices }) in platforms.iter().enumerate() {
            let has_none = || bad("it has no device", drivers::fix_for_no_device(name));
            self.note(1, name, if devices.is_empty() { has_none() } else { Health::Good(version.clone()) })?;
            for (device, Device { name, driver }) in devices.iter().enumerate() {
                let (platform, device) = (index.to_string(), device.to_string());
                let health = match can_trace {
                    true => trace(examiner, &["kernel", &platform, &device]),
                    false => bad("not traced", "mend the install above"),
                };
                let is_traced = matches!(health, Health::Good(_));
                self.devices += 1;
                self.devices_traced += u64::from(is_traced);
                self.note(2, &format!("{}: {name}", self.devices), health)?;
                if is_self_test && is_traced {
                    self.note(3, "driver", Health::Good(driver.clone()))?;
                    for (name, health) in self_test::examine(examiner, &["workload", &platform, &device], self.devices)
                    {
                        self.failed_self_tests += u64::from(matches!(health, Health::Bad { .. }));
                        self.note(3, name, health)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn trace(examiner: &Examiner, question: &[&str]) -> Health {
    if let Err(traced) = examiner.ask::<()>(question, Tracing::On) {
        return match examiner.ask::<()>(question, Tracing::Off) {
            Ok(()) => bad(format!("a kernel runs, but under clscope {traced}"), "try `clscope record --no-timing`"),
            Err(bare) => {
                let fix = match bare {
                    Failure::Hung(_) => "give a slow compiler a longer --timeout, or update the driver",
                    _ => {
                        "update or reinstall the driver, and see that its cache folder and TMPDIR can be written to \
                         and are not mounted noexec"
                    }
                };
                bad(format!("a kernel does not run, even without clscope: {bare}"), fix)
            }
        };
    }
    let mut summary = Summary::default();
    match Source::open(&examiner.trace()).map(|source| clscope_model::read(source, &mut [], &mut summary)) {
        Ok(_) => match summary.kernels.iter().find(|(_, kernel)| kernel.launches > 0) {
            Some((_, kernel)) if kernel.launches_timed > 0 => Health::Good("a kernel was traced and timed".to_owned()),
            Some(_) => Health::Good("a kernel was traced, but the driver gave no times".to_owned()),
            None => bad(
                "a kernel ran, but clscope did not see it",
                "see that the clscope binary is not setuid, and that nothing here clears LD_PRELOAD",
            ),
        },
        Err(error) => bad(error, "see that the cache folder has room"),
    }
}
