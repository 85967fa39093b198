//! `check` and `explain`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clscope_capture::{Error, Output, Source};
use clscope_check::{Checker, Rule, Severity, Suppressions};
use clscope_model::{Observer, Summary};
use clscope_report::{Verdict, json, sarif, text};
use clscope_trace::Outcome;
use clscope_trace::file::OpenError;

use crate::args::{CheckArgs, CheckFormat, Deny};
use crate::inspect::{fold, note_window, warn};
use crate::record::Job;
use crate::{executable, print, say};

const NO_CALLS: &str = "the program made no OpenCL call that clscope could see";
const NO_CALLS_IN_WINDOW: &str = "no OpenCL call began in the window";

pub fn check(args: &CheckArgs) -> Result<i32> {
    let suppressions = args.suppress.as_deref().map(read_suppressions).transpose()?.unwrap_or_default();
    let (mut has_failed, mut run) = (false, None);
    let source = if args.command_line.is_empty() {
        open(&args.traces)?
    } else {
        let is_stream = args.flags.output.as_deref().is_some_and(Output::is_stream);
        ensure!(!is_stream, "`check` reads the trace back, so -o must name an ordinary file");
        let job = Job::temporary(&args.flags, args.command_line.clone())?;
        let outcome = job.start(true, None)?.complete()?;
        has_failed = outcome != Outcome::Exited(0);
        note_failure(outcome);
        Source::open(&run.insert(job).output)?
    };
    let (verdict, summary) = judge(source, &suppressions);
    report(&verdict, args.format)?;
    run.inspect(|job| job.explain_silence(&verdict.model));
    if let Some(path) = &args.suppress {
        suppressions
            .unused_lines()
            .for_each(|line| say(format_args!("note: {}: line {line}: this entry matched nothing", path.display())));
    }
    let denied = if args.deny.contains(&Deny::Warnings) { verdict.count(Severity::Warning) } else { 0 };
    if has_failed || verdict.count(Severity::Error) + denied > 0 {
        return Ok(1);
    }
    let is_whole = verdict.model.is_complete() && summary.api_calls > 0;
    ensure!(is_whole || !args.deny.contains(&Deny::Incomplete), "the check is incomplete, and --deny forbids that");
    Ok(0)
}

pub fn note_failure(outcome: Outcome) {
    match outcome {
        Outcome::Exited(0) | Outcome::Unknown => {}
        Outcome::Exited(status) => say(format_args!("the program failed, with exit status {status}")),
        Outcome::Signalled(signal) => say(format_args!("the program was ended by signal {signal}")),
        Outcome::Crashed(code) => say(format_args!("the program crashed with exception {code:#X}")),
    }
}

fn open(paths: &[PathBuf]) -> Result<Source> {
    Source::open_all(paths).map_err(|error| {
        let may_be_program = match &error {
            Error::NotATrace { cause, .. } => matches!(cause, OpenError::NotATrace),
            Error::Io { path, .. } => !path.exists() && executable::locate(path).is_some_and(|found| found.exists()),
            _ => false,
        };
        if may_be_program { anyhow!("{error}; to check a program, put `--` before it") } else { error.into() }
    })
}

pub fn read_suppressions(path: &Path) -> Result<Suppressions> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Suppressions::parse(&text).with_context(|| path.display().to_string())
}

pub fn judge(source: Source, suppressions: &Suppressions) -> (Verdict, Summary) {
    judge_beside(source, suppressions, &mut (), |()| false)
}

/// `other` hears of the trace in the same pass, since a pipe can be read only once. It may end the pass early.
pub fn judge_beside<O: Observer>(
    source: Source,
    suppressions: &Suppressions,
    other: &mut O,
    is_enough: impl Fn(&O) -> bool,
) -> (Verdict, Summary) {
    let (mut checker, mut summary) = (Checker::default(), Summary::default());
    let model = fold(source, &mut (&mut (&mut checker, &mut summary), other), |(_, other)| is_enough(other));
    checker.finish(&model);
    let (hidden, findings): (Vec<_>, _) =
        checker.findings(&model).into_iter().partition(|finding| suppressions.hides(&model, finding));
    let mut caveats = [model.caveats(), checker.caveats(&model)].concat();
    let no_calls = if model.window.is_some() { NO_CALLS_IN_WINDOW } else { NO_CALLS };
    caveats.extend((summary.api_calls == 0 && model.is_complete()).then(|| no_calls.to_owned()));
    let postmortem = checker.postmortem(&model);
    (Verdict { model, findings, suppressed: hidden.len(), caveats, postmortem }, summary)
}

pub fn report(verdict: &Verdict, format: CheckFormat) -> Result<()> {
    warn(&verdict.caveats);
    note_window(&verdict.model);
    note_missing_lines(verdict);
    let base = env::current_dir().unwrap_or_default();
    let colours = anstream::AutoStream::choice(&std::io::stdout());
    print(|out| match format {
        CheckFormat::Json => json::write(out, verdict),
        CheckFormat::Sarif => sarif::write(out, verdict, &base),
        CheckFormat::Text => {
            let mut coloured = anstream::AutoStream::new(Vec::new(), colours);
            text::write(&mut coloured, verdict, &base)?;
            out.write_all(&coloured.into_inner())
        }
    })
}

fn note_missing_lines(Verdict { model, findings, .. }: &Verdict) {
    let mut sites = findings.iter().filter_map(|finding| Some(model.sites.site(finding.sites.first()?.call.site?).0));
    if let Some(frame) = sites.find(|frame| frame.file.is_none()) {
        say(format_args!("note: {} has no debug information; build it with -g to see its lines", frame.module));
    }
}

pub fn explain(rule: Option<Rule>) -> Result<()> {
    print(|out| match rule {
        Some(rule) => write!(out, "{}\nSeverity: {}\n", rule.page(), rule.severity().name()),
        None => Rule::ALL
            .iter()
            .try_for_each(|rule| writeln!(out, "{:<23} {:<8} {}", rule.id(), rule.severity().name(), rule.summary())),
    })
}
