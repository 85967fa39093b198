//! The command line.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use clscope_check::Rule;
use clscope_model::Selection;
use clscope_model::patterns::Wrapper;

use crate::demo::DEMOS;
use crate::output_name;
use crate::replay_args::{ExtractArgs, ReplayArgs, ValuesArgs};
use crate::window_flags::WindowFlags;

const LINGER_S: u64 = 10;

/// Finds the lines at fault in an unmodified OpenCL program: races, wrong sizes, wrong values and lost time
#[derive(Parser)]
#[command(name = "clscope", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Read a trace that you trust whole, whatever memory and time that takes
    #[arg(long, global = true)]
    pub no_limits: bool,
    /// Functions or files to see through, where clscope cannot tell that they only pass calls on; a glob
    #[arg(long, global = true, value_name = "PATTERN", value_parser = Wrapper::parse)]
    pub wrapper: Vec<Wrapper>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Record a program, and watch its queues live in the window
    Run(RecordArgs),
    /// Record a program to a trace file, with no window
    Record(RecordArgs),
    /// Open a trace in the window
    View(ViewArgs),
    /// Report races and other faults, in a program or in saved traces
    #[command(
        after_help = "Exit status: 0 for no error, 1 for an error or a program that failed, 2 if it could not check."
    )]
    Check(CheckArgs),
    /// Rerun a program under other legal schedules, to make its races show
    #[command(after_help = "Exit status: 0 if no race was confirmed, 1 if one was, 2 if it could not try.")]
    Confirm(ConfirmArgs),
    /// Show where the time went, the slow iterations, and what would help
    Stats(StatsArgs),
    /// Print every call with its arguments and status
    Dump(InspectArgs),
    /// Convert a trace for Perfetto or Chrome, or to CSV or Parquet
    Export(ExportArgs),
    /// Compare the times and the findings of two runs
    #[command(after_help = "Exit status: 0, or 1 if --fail-over is given and NEW fails it; 2 if it could not compare.")]
    Diff(DiffArgs),
    /// Run a trace's kernels again on any device, and compare the results
    #[command(after_help = "Exit status: 0 if the results are the same, 1 if not, 2 if it could not replay.")]
    Replay(ReplayArgs),
    /// Replay a trace to show what an argument held at one command
    Values(ValuesArgs),
    /// Turn some commands of a trace into a stand-alone C program
    Extract(ExtractArgs),
    /// Write the tracing library to a folder, to use it by hand
    Shim {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Turn what the tracing library wrote (a spool) into a trace
    Finish {
        spool: PathBuf,
        /// The trace to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// A folder with copies of the program and its libraries, for a spool from another machine
        #[arg(long, value_name = "DIR")]
        modules: Option<PathBuf>,
    },
    /// Trace a small program that has a bug
    Demo(DemoArgs),
    /// Test this machine's OpenCL, and name the fix for what fails
    #[command(
        after_help = "Exit status: 0 if there is a device and each was traced and passed any self-test, 1 if not, 2 if it could not look."
    )]
    Doctor(DoctorArgs),
    /// Explain a rule and how to fix it, or list the rules
    Explain {
        #[arg(value_parser = rule_parser(), hide_possible_values = true)]
        rule: Option<Rule>,
    },
    /// Print a script for your shell's completion
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages to a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
    /// Be a demo's program
    #[command(hide = true)]
    DemoProgram(DemoProgramArgs),
    /// Answer one of `doctor`'s questions
    #[command(hide = true)]
    Probe(ProbeArgs),
    /// Do the replaying for another clscope
    #[command(hide = true)]
    ReplayWorker { folder: PathBuf },
}

#[derive(Args, Clone)]
pub struct RecordFlags {
    /// The trace to write, or - for the standard output; a file already there becomes FILE.old. %p is the pid,
    /// %q{VAR} a variable, and %% a %
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[arg(value_parser = OsStringValueParser::new().try_map(output_name::expand))]
    pub output: Option<PathBuf>,
    /// Which commands get device times; the order of all is recorded in any case
    #[arg(long, value_enum, default_value_t = Timing::All, conflicts_with_all = ["check_host", "serialize", "contents"])]
    pub timing: Timing,
    /// The same as --timing off
    #[arg(long, conflicts_with = "timing")]
    pub no_timing: bool,
    /// Also catch the host changing memory that it has lent to OpenCL; this is slower, and adds waits
    #[arg(long, conflicts_with = "no_timing")]
    pub check_host: bool,
    /// Wait for each command right after its enqueue, to tell an ordering bug and to pin a crash on its command
    #[arg(long, conflicts_with = "no_timing")]
    pub serialize: bool,
    /// Also store all data that the program gives its devices and gets back, so that the trace can be replayed
    #[arg(long, conflicts_with = "no_timing")]
    pub contents: bool,
    /// How long a child that outlives the program has to start using OpenCL
    #[arg(long, value_name = "SECONDS", default_value_t = LINGER_S)]
    pub linger: u64,
    #[command(flatten)]
    pub code: CodeFlags,
    #[command(flatten)]
    pub window: WindowFlags,
}

// What keeps a cache of program binaries from hiding the kernels' code.
#[derive(Args, Clone, Copy, Default)]
pub struct CodeFlags {
    /// Refuse program binaries whose code clscope does not know, so that the program builds them from source again
    #[arg(long)]
    pub rebuild: bool,
    /// Leave on the kernel caches of pyopencl, OpenCV and others, which `check`, `confirm`, --contents and --rebuild turn off
    #[arg(long)]
    pub keep_caches: bool,
}

impl RecordFlags {
    pub fn to(output: Option<PathBuf>) -> Self {
        Self {
            output,
            timing: Timing::All,
            no_timing: false,
            check_host: false,
            serialize: false,
            contents: false,
            linger: LINGER_S,
            code: CodeFlags::default(),
            window: WindowFlags::default(),
        }
    }
}

#[derive(Args)]
pub struct RecordArgs {
    #[command(flatten)]
    pub flags: RecordFlags,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = ValueHint::CommandWithArguments)]
    pub command_line: Vec<OsString>,
}

#[derive(Args)]
pub struct ViewArgs {
    /// Traces or spools, which are read as one; - is the standard input
    #[arg(value_name = "TRACE")]
    pub traces: Vec<PathBuf>,
    /// Show TRACE beside this older one, with what has changed
    #[arg(long, value_name = "OLD", requires = "traces")]
    pub compare: Option<PathBuf>,
    /// Save a picture of the whole trace, and exit
    #[arg(long, value_name = "PNG", requires = "traces")]
    pub screenshot: Option<PathBuf>,
    /// Neither use nor save the index from which a large trace opens at once
    #[arg(long)]
    pub no_index: bool,
}

#[derive(Args)]
pub struct CheckArgs {
    /// Traces or spools, which are read as one; - is the standard input
    #[arg(value_name = "TRACE", required_unless_present = "command_line", conflicts_with_all = ["command_line", "output", "timing", "no_timing", "check_host", "serialize", "contents", "linger", "CodeFlags", "WindowFlags"])]
    pub traces: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t = CheckFormat::Text)]
    pub format: CheckFormat,
    /// What else to fail on
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    pub deny: Vec<Deny>,
    /// A TOML file of findings to leave out
    #[arg(long, value_name = "FILE")]
    pub suppress: Option<PathBuf>,
    /// Report, and fail on, only the findings that an earlier trace, or the JSON of an earlier check, does not have
    #[arg(long, value_name = "TRACE_OR_JSON")]
    pub baseline: Option<PathBuf>,
    /// Add an entry for each reported finding to a file for --suppress
    #[arg(long, value_name = "FILE")]
    pub write_suppressions: Option<PathBuf>,
    #[command(flatten)]
    pub flags: RecordFlags,
    /// A program to record and check; its standard output goes to the standard error
    #[arg(last = true, value_name = "PROGRAM")]
    pub command_line: Vec<OsString>,
    #[command(flatten)]
    pub deep: crate::replay_args::DeepFlags,
}

#[derive(Args)]
pub struct ConfirmArgs {
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// The most times that the program is run: once to find the races, and up to four times for each
    #[arg(long, value_name = "COUNT", default_value_t = 25, value_parser = clap::value_parser!(u32).range(5..))]
    pub max_runs: u32,
    /// A TOML file of findings to leave out
    #[arg(long, value_name = "FILE")]
    pub suppress: Option<PathBuf>,
    #[command(flatten)]
    pub code: CodeFlags,
    /// The program and its arguments; its standard output goes to the standard error
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = ValueHint::CommandWithArguments)]
    pub command_line: Vec<OsString>,
}

#[derive(Args)]
pub struct InspectArgs {
    /// Traces or spools, which are read as one; - is the standard input
    #[arg(value_name = "TRACE", required = true)]
    pub traces: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
}

#[derive(Args)]
pub struct StatsArgs {
    #[command(flatten)]
    pub inspect: InspectArgs,
    /// List every kernel, with the bytes that it reads and writes of each argument
    #[arg(long)]
    pub arguments: bool,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

#[derive(Args)]
pub struct SelectionFlags {
    /// Only the calls within the NVTX ranges or ITT tasks of this name, and their commands
    #[arg(long, value_name = "NAME")]
    pub range: Option<String>,
    /// Only these iterations of the main loop: from A up to but not including B, counting from 0; also A.., ..B, or one
    #[arg(long, value_name = "A..B", value_parser = iterations)]
    pub iterations: Option<Range<u64>>,
}

impl From<&SelectionFlags> for Selection {
    fn from(flags: &SelectionFlags) -> Self {
        Self { range: flags.range.clone(), iterations: flags.iterations.clone() }
    }
}

#[derive(Args)]
pub struct ExportArgs {
    /// Traces or spools, which are read as one; - is the standard input
    #[arg(value_name = "TRACE", required = true)]
    pub traces: Vec<PathBuf>,
    #[arg(long, value_enum)]
    pub format: ExportFormat,
    /// The file to write, or - for the standard output; for Parquet, a folder
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

#[derive(Args)]
pub struct DiffArgs {
    /// The trace or spool to compare with; - is the standard input
    pub old: PathBuf,
    /// The trace or spool to judge
    pub new: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Fail if a kernel or a transfer is slower by more than this, beyond noise, or if there is a new error
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_hyphen_values = true)]
    pub fail_over: Option<f64>,
    /// A TOML file of findings to leave out
    #[arg(long, value_name = "FILE")]
    pub suppress: Option<PathBuf>,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

#[derive(Args)]
pub struct DemoArgs {
    #[arg(default_value = DEMOS[0].name, value_parser = demo_names())]
    pub name: String,
    /// Run it with the bug mended
    #[arg(long)]
    pub fixed: bool,
    /// List the demos
    #[arg(long)]
    pub list: bool,
    /// Keep the trace in this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct DemoProgramArgs {
    #[arg(value_parser = demo_names())]
    pub name: String,
    #[arg(long)]
    pub fixed: bool,
    /// Only say whether there are devices for it
    #[arg(long)]
    pub probe: bool,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// How long a driver has for each step
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: u64,
    /// Also check on each device that clscope is invisible, takes true times and can replay; for a bug report
    #[arg(long)]
    pub self_test: bool,
}

#[derive(Args)]
pub struct ProbeArgs {
    pub answer: PathBuf,
    #[command(subcommand)]
    pub question: Question,
}

#[derive(Subcommand)]
pub enum Question {
    Driver { library: String },
    Platforms,
    Kernel { platform: usize, device: usize },
    Workload { platform: usize, device: usize },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum CheckFormat {
    Text,
    Json,
    Sarif,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ExportFormat {
    /// Protobuf, for ui.perfetto.dev and its trace processor
    Perfetto,
    /// The Trace Event Format, which is JSON
    Chrome,
    /// A row for each command
    Csv,
    /// A folder of tables, for DuckDB, Polars or Spark
    Parquet,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Timing {
    All,
    /// A share of each kernel's launches and of each kind of transfer, which costs much less on a GPU
    Sampled,
    /// None, and no events are added
    Off,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Deny {
    /// Exit with 1 for a warning
    Warnings,
    /// Exit with 2 if anything was skipped or dropped, if there was no command, or if the program died
    Incomplete,
    /// Exit with 2 if the code of any launch is unknown
    Unchecked,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    number.filter(|number| number.is_finite() && *number >= 0.0).ok_or("give a number that is 0 or more, such as 10")
}

fn iterations(text: &str) -> Result<Range<u64>, &'static str> {
    let number = |text: &str, default| if text.is_empty() { Some(default) } else { text.parse().ok() };
    let range = match text.split_once("..") {
        Some((start, end)) => number(start, 0).zip(number(end, u64::MAX)),
        None => text.parse().ok().and_then(|only: u64| Some((only, only.checked_add(1)?))),
    };
    match range.ok_or("give two numbers with .. between them, such as 10..20")? {
        (start, end) if start < end => Ok(start..end),
        _ => Err("that is empty, since the second number is the first iteration that is left out"),
    }
}

fn rule_parser() -> impl TypedValueParser<Value = Rule> {
    PossibleValuesParser::new(Rule::ALL.iter().map(|rule| rule.id()))
        .try_map(|id| Rule::from_id(&id).ok_or("no such rule"))
}

fn demo_names() -> PossibleValuesParser {
    PossibleValuesParser::new(DEMOS.iter().map(|demo| demo.name))
}
