//! Findings as JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use clscope_check::Evidence;
use clscope_model::{CallRef, FunctionId, Line, Model, SiteId, StackId};
use clscope_trace::{self as trace, Api};
use serde::Serialize;

use crate::identity::Fingerprints;
use crate::window::WindowSummary;
use crate::{Verdict, write_json};

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    window: Option<WindowSummary>,
    findings: Vec<Finding<'a>>,
    suppressed: usize,
    in_baseline: usize,
    caveats: &'a [String],
    in_flight: Vec<Site<'a>>,
    unfinished: Vec<Labelled<'a>>,
    outcome: Outcome,
    coverage: Coverage,
}

#[derive(Serialize)]
pub(crate) struct Outcome {
    kind: &'static str,
    /// The exit status, the signal's number or the exception's code.
    status: Option<i64>,
}

#[derive(Serialize)]
pub(crate) struct Coverage {
    commands: u64,
    launches: u64,
    launches_with_code: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    deep: Option<clscope_model::Depth>,
}

impl Outcome {
    pub(crate) fn of(model: &Model) -> Self {
        let (kind, status) = match model.outcome.unwrap_or(trace::Outcome::Unknown) {
            trace::Outcome::Unknown => ("unknown", None),
            trace::Outcome::Exited(status) => ("exited", Some(status.into())),
            trace::Outcome::Signalled(signal) => ("signal", Some(signal.into())),
            trace::Outcome::Crashed(code) => ("exception", Some(code.into())),
        };
        Self { kind, status }
    }
}

impl Coverage {
    pub(crate) fn of(
        &clscope_check::Coverage { commands, launches, launches_with_code, depth, .. }: &clscope_check::Coverage,
    ) -> Self {
        Self { commands, launches, launches_with_code, deep: depth }
    }
}

#[derive(Serialize)]
pub(crate) struct Finding<'a> {
    rule: &'static str,
    severity: &'static str,
    certainty: &'static str,
    count: u64,
    /// These four are of its first occurrence.
    command: Option<u64>,
    iteration: Option<u64>,
    range: Option<&'a str>,
    test: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stake_ns: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confirmed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<&'a str>,
    message: &'a str,
    fix: &'a str,
    notes: &'a [String],
    sites: Vec<Labelled<'a>>,
    fingerprints: Fingerprints,
}

#[derive(Serialize)]
struct Labelled<'a> {
    #[serde(flatten)]
    site: Site<'a>,
    kernel: Option<&'a str>,
    kernel_line: Option<KernelLine<'a>>,
    label: &'a str,
    callers: Vec<Caller<'a>>,
}

#[derive(Serialize)]
struct KernelLine<'a> {
    /// `None` for the program's own source.
    file: Option<&'a str>,
    line: u32,
    text: &'a str,
}

#[derive(Serialize)]
struct Caller<'a> {
    file: Option<&'a str>,
    line: u32,
    function: Option<&'a str>,
}

#[derive(Serialize)]
pub(crate) struct Site<'a> {
    pub api: &'static str,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub function: Option<&'a str>,
    module: Option<&'a str>,
    pub origin: Option<Origin<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Origin<'a> {
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub function: Option<Cow<'a, str>>,
}

impl<'a> Site<'a> {
    pub(crate) fn of(model: &'a Model, call: &CallRef) -> Self {
        let model = model.at_end();
        Self::new(model, call.api, call.stack, model.sites.origin(call.stack))
    }

    pub(crate) fn new(model: &'a Model, api: Api, stack: Option<StackId>, origin: Option<SiteId>) -> Self {
        let frame = model.sites.site_of(stack).map(|site| model.sites.site(site).0);
        Self {
            api: api.name(),
            file: frame.and_then(|frame| frame.file.as_deref()),
            line: frame.map(|frame| frame.line).filter(|&line| line > 0),
            function: frame.and_then(|frame| frame.function.as_deref()),
            module: frame.map(|frame| frame.module.as_str()),
            origin: origin.map(|site| model.sites.site(site)).map(|site| Origin {
                file: site.0.file.as_deref(),
                line: Some(site.0.line).filter(|&line| line > 0),
                function: site.short_function(),
            }),
        }
    }
}

impl<'a> Labelled<'a> {
    fn of(model: &'a Model, call: &CallRef, kernel: Option<FunctionId>, label: &'a str) -> Self {
        Self {
            site: Site::of(model, call),
            kernel: kernel.map(|kernel| model.functions[kernel].name.as_str()),
            kernel_line: None,
            label,
            callers: (model.sites.callers(call.stack).map(|site| site.0))
                .map(|frame| Caller {
                    file: frame.file.as_deref(),
                    line: frame.line,
                    function: frame.function.as_deref(),
                })
                .collect(),
        }
    }
}

impl<'a> Finding<'a> {
    pub(crate) fn of(model: &'a Model, finding: &'a clscope_check::Finding) -> Self {
        let site = |site: &'a Evidence| {
            let kernel_line = site.kernel_line(model).map(|Line { file, number, text }| KernelLine {
                file: Some(file.as_str()).filter(|file| !file.is_empty()),
                line: *number,
                text,
            });
            let labelled = Labelled::of(model, &site.call, site.kernel, &site.label);
            Labelled { site: Site::new(model, site.call.api, site.call.stack, site.origin), kernel_line, ..labelled }
        };
        Self {
            rule: finding.rule.id(),
            severity: finding.severity.name(),
            certainty: finding.certainty.name(),
            count: finding.count,
            command: finding.command().map(|command| command.0 + 1),
            iteration: finding.iteration(model),
            range: finding.first.range.map(|range| &*model.ranges[range].name),
            test: model.test_of(&finding.first),
            stake_ns: finding.stake_ns,
            confirmed: finding.trial.as_ref().map(|(is_confirmed, _)| *is_confirmed),
            trial: finding.trial.as_ref().map(|(_, words)| words.as_str()),
            message: &finding.message,
            fix: &finding.fix,
            notes: &finding.notes,
            sites: finding.sites.iter().map(site).collect(),
            fingerprints: Fingerprints::of(model, finding),
        }
    }
}

pub fn write(out: &mut impl Write, verdict: &Verdict) -> io::Result<()> {
    let Verdict { model, findings, suppressed, in_baseline, coverage, caveats, postmortem } = verdict;
    let mut report = Report {
        complete: model.is_complete(),
        window: WindowSummary::of(model),
        findings: findings.iter().map(|finding| Finding::of(model, finding)).collect(),
        suppressed: *suppressed,
        in_baseline: *in_baseline,
        caveats,
        in_flight: Vec::new(),
        unfinished: Vec::new(),
        outcome: Outcome::of(model),
        coverage: Coverage::of(coverage),
    };
    if let Some(postmortem) = postmortem {
        report.in_flight.extend(postmortem.calls_in_flight.iter().map(|(call, _)| Site::of(model, call)));
        report.unfinished.extend(postmortem.unfinished.iter().map(|(command, state)| {
            Labelled::of(model, &command.call, command.launch().map(|launch| launch.function), state)
        }));
    }
    write_json(out, &report)
}
