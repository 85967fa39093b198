//! The `clscope` command: arguments and wiring.

mod args;
mod check;
mod confirm;
mod demo;
mod diff;
mod doctor;
mod executable;
mod export;
mod inspect;
mod output_name;
mod record;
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

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};

/// The exit status of any command that cannot do its job.
const FAILURE: i32 = 2;

fn main() {
    let cli = Cli::parse();
    if cli.no_limits {
        clscope_model::lift_limits();
    }
    // `ExitCode` has 8 bits, and a status on Windows has 32.
    std::process::exit(run(cli.command).unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        FAILURE
    }))
}

fn run(command: Command) -> Result<i32> {
    match command {
        Command::Run(args) => return window::run(&args),
        Command::Record(args) => return record::record(&args),
        Command::Check(args) => return check::check(&args),
        Command::Diff(args) => return diff::diff(&args),
        Command::Confirm(args) => return confirm::confirm(&args),
        Command::DemoProgram(args) => return demo::program(&args),
        Command::Doctor(args) => return doctor::doctor(&args),
        Command::Probe(args) => doctor::probe::probe(&args)?,
        Command::View(args) => window::view(&args)?,
        Command::Stats(args) => inspect::stats(&args)?,
        Command::Dump(args) => inspect::dump(&args)?,
        Command::Export(args) => export::export(&args)?,
        Command::Shim { folder } => record::shim(&folder)?,
        Command::Finish { spool, output } => record::finish(&spool, &output)?,
        Command::Demo(args) => demo::demo(&args)?,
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

/// clscope's own words go to stderr, which may be closed.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "clscope: {}", clscope_model::text::printable_lines(&message.to_string()));
}

type Stdout = BufWriter<io::StdoutLock<'static>>;

/// Writes a command's result. A reader that has seen enough, such as `head`, is no failure.
fn print(write: impl FnOnce(&mut Stdout) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => anyhow::bail!("cannot write the output: {error}"),
        _ => Ok(()),
    }
}
