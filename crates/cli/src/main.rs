//! The `clscope` command: arguments and wiring.

mod args;
mod check;
mod confirm;
mod console;
mod demo;
mod demo_command;
mod demo_trace;
mod diff;
mod doctor;
mod executable;
mod export;
mod help;
mod inspect;
mod known_findings;
mod output_name;
mod reading;
mod record;
mod remedies;
mod replay;
mod replay_args;
mod saving;
#[cfg_attr(unix, path = "shell/unix.rs")]
#[cfg_attr(windows, path = "shell/windows.rs")]
mod shell;
mod silence;
#[cfg(feature = "viewer")]
mod window;
#[cfg(not(feature = "viewer"))]
#[path = "no_window.rs"]
mod window;
mod window_flags;

use std::io::Write;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};
use clscope_capture::share_interrupt;

use self::args::{Cli, Command};
use self::console::{FAILURE, print, say};

fn main() {
    let cli = Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    if cli.no_limits {
        clscope_model::lift_limits();
    }
    clscope_model::patterns::set_wrappers(cli.wrapper);
    // `ExitCode` has 8 bits, and a status on Windows has 32.
    std::process::exit(run(cli.command).unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        FAILURE
    }))
}

fn run(command: Command) -> Result<i32> {
    match command {
        Command::Run(args) => return window::run(&args).inspect(|&status| share_interrupt(status)),
        Command::Record(args) => return record::record(&args).inspect(|&status| share_interrupt(status)),
        Command::Check(args) => return check::check(&args),
        Command::Diff(args) => return diff::diff(&args),
        Command::Confirm(args) => return confirm::confirm(&args),
        Command::DemoProgram(args) => return demo_command::program(&args),
        Command::Doctor(args) => return doctor::doctor(&args),
        Command::Replay(args) => return replay::replay(&args),
        Command::Values(args) => replay::values(&args)?,
        Command::Extract(args) => replay::extract(&args)?,
        Command::ReplayWorker { folder } => clscope_replay::worker::work(&folder)?,
        Command::Probe(args) => doctor::probe::probe(&args)?,
        Command::View(args) => window::view(&args)?,
        Command::Stats(args) => inspect::stats(&args)?,
        Command::Dump(args) => inspect::dump(&args)?,
        Command::Export(args) => export::export(&args)?,
        Command::Shim { folder } => record::shim(&folder)?,
        Command::Finish { spool, output, modules } => record::finish(&spool, &output, modules)?,
        Command::Demo(args) => demo_command::demo(&args)?,
        Command::Explain { rule } => check::explain(rule)?,
        Command::Manual { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "clscope", &mut script);
            print(|out| out.write_all(&script))?;
        }
    }
    Ok(0)
}
