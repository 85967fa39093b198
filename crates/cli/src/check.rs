//! `check` and `explain`.

use std::env;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clscope_capture::{Error, Output, Source};
use clscope_check::{Coverage, Rule, Severity, Suppressions};
use clscope_model::text::counted;
use clscope_report::{Verdict, json, sarif, text};
use clscope_trace::Outcome;
use clscope_trace::file::OpenError;

use crate::args::{CheckArgs, CheckFormat, Deny};
use crate::console::{note_failure, note_kind_of_trace, print, say, warn};
use crate::executable;
use crate::known_findings::{SuppressionFile, read_baseline};
use crate::reading::{judge, read_suppressions};
use crate::record::Job;
use crate::replay::deep;
use crate::replay::worker::Replayer;

pub fn check(args: &CheckArgs) -> Result<i32> {
    let suppressions = args.suppress.as_deref().map(read_suppressions).transpose()?.unwrap_or_default();
    let examine = |paths: &[PathBuf], suppressions: &Suppressions| match paths {
        _ if !args.deep.deep => Ok(judge(open(paths)?, suppressions)),
        [path] => deep::judge(&Replayer::of(open(paths)?, path, &args.deep.device)?, &args.deep, suppressions),
        _ => bail!("--deep replays one trace at a time"),
    };
    // The baseline has a copy of the suppressions, so that an entry which only it needs is still pointed out.
    let baseline = args.baseline.as_deref().map(|path| read_baseline(path, |it| examine(it, &suppressions.clone())));
    let (baseline, written) =
        (baseline.transpose()?, args.write_suppressions.as_deref().map(SuppressionFile::open).transpose()?);
    let (mut has_failed, mut run) = (false, None);
    let paths = if args.command_line.is_empty() {
        args.traces.clone()
    } else {
        let is_stream = args.flags.output.as_deref().is_some_and(Output::is_stream);
        ensure!(!is_stream, "`check` reads the trace back, so -o must name an ordinary file");
        let mut job = Job::temporary(&args.flags, args.command_line.clone())?.for_verdict();
        job.plan.contents |= args.deep.deep;
        let outcome = job.start(true, None)?.complete()?;
        has_failed = outcome != Outcome::Exited(0);
        note_failure(outcome);
        vec![run.insert(job).output.clone()]
    };
    let mut verdict = examine(&paths, &suppressions)?;
    let gone = baseline.as_ref().map_or(0, |baseline| baseline.apply(&mut verdict));
    report(&verdict, args.format, run.as_ref().is_none_or(Job::is_kept))?;
    let has_nothing = verdict.findings.iter().all(|it| it.severity == Severity::Advice) && verdict.postmortem.is_none();
    if has_nothing && !args.deep.deep && verdict.coverage.launches > 0 && args.format == CheckFormat::Text {
        say("note: no value was looked at; if a result is wrong, `check --deep` finds the launch that made it so");
    }
    run.inspect(|job| job.explain_silence(&verdict.model));
    if gone > 0 {
        say(format_args!("note: this run lacks {} of the baseline", counted(gone as u64, "finding")));
    }
    if let Some(file) = written {
        file.write(&verdict, |new| {
            let source = paths.iter().all(|path| path.is_file() || path.is_dir()).then(|| open(&paths).ok())??;
            let mut remaining = judge(source, new);
            remaining.findings.retain(|finding| !suppressions.hides(&remaining.model, finding));
            baseline.iter().for_each(|baseline| _ = baseline.apply(&mut remaining));
            Some(remaining)
        })?;
    }
    if let Some(path) = &args.suppress {
        suppressions
            .unused_lines()
            .for_each(|line| say(format_args!("note: {}: line {line}: this entry matched nothing", path.display())));
    }
    let denied = if args.deny.contains(&Deny::Warnings) { verdict.count(Severity::Warning) } else { 0 };
    if has_failed || verdict.count(Severity::Error) + denied > 0 {
        return Ok(1);
    }
    if args.deny.contains(&Deny::Incomplete) && !verdict.is_whole() {
        let reason = verdict.model.gaps().into_iter().chain(verdict.coverage.omissions.iter().cloned()).next();
        bail!("the check is incomplete, and --deny forbids that: {}", reason.unwrap_or_else(|| verdict.outcome()));
    }
    let Coverage { launches, launches_with_code, .. } = verdict.coverage;
    ensure!(
        launches == launches_with_code || !args.deny.contains(&Deny::Unchecked),
        "the code of {} is unknown, and --deny forbids that",
        counted(launches - launches_with_code, "launch")
    );
    Ok(0)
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

/// `is_kept` says whether the trace outlasts the command.
pub fn report(verdict: &Verdict, format: CheckFormat, is_kept: bool) -> Result<()> {
    warn(&verdict.caveats);
    if is_kept || !verdict.model.has_contents() {
        note_kind_of_trace(&verdict.model);
    }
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
    let mut sites = findings.iter().filter_map(|finding| Some(model.sites.site(finding.sites.first()?.origin?).0));
    if let Some(frame) = sites.find(|frame| frame.file.is_none()) {
        say(format_args!("note: {} has no debug information; build it with -g to see its lines", frame.module));
    }
}

pub fn explain(rule: Option<Rule>) -> Result<()> {
    let mut all = Rule::ALL.to_vec();
    all.sort_by_key(|rule| rule.severity());
    print(|out| match rule {
        Some(rule) => write!(out, "{}\nSeverity: {}\n", rule.page(), rule.severity().name()),
        None => all
            .iter()
            .try_for_each(|rule| writeln!(out, "{:<23} {:<8} {}", rule.id(), rule.severity().name(), rule.summary())),
    })
}
