//! What has changed between two runs: the times of kernels and transfers, and the findings.

mod gate;
mod profile;
mod text;
mod times;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use clscope_check::{Finding, Severity};
use clscope_model::text::printable;
use clscope_trace::Outcome;
use serde::Serialize;

pub use self::gate::Gate;
pub use self::profile::Profile;
use self::profile::Work;
use self::times::Row;
use crate::identity::{Identity, pair};
use crate::{Verdict, json, write_json};

pub struct Run {
    name: String,
    verdict: Verdict,
    profile: Profile,
}

pub struct Diff<'a> {
    old: &'a Run,
    new: &'a Run,
    kernels: Vec<Row<'a>>,
    transfers: Vec<Row<'a>>,
    came: Vec<&'a Finding>,
    went: Vec<&'a Finding>,
    /// As they are in the new run.
    stayed: Vec<&'a Finding>,
    pub caveats: Vec<String>,
    pub gate: Option<Gate>,
}

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    old_duration_ns: i64,
    new_duration_ns: i64,
    kernels: &'a [Row<'a>],
    transfers: &'a [Row<'a>],
    findings: Findings<'a>,
    caveats: &'a [String],
    gate: &'a Option<Gate>,
}

#[derive(Serialize)]
struct Findings<'a> {
    new: Vec<json::Finding<'a>>,
    gone: Vec<json::Finding<'a>>,
    same: Vec<json::Finding<'a>>,
}

impl Run {
    pub fn new(name: &str, verdict: Verdict, profile: Profile) -> Self {
        Self { name: if name == "-" { "the standard input".to_owned() } else { printable(name) }, verdict, profile }
    }

    fn has_times(&self) -> bool {
        self.profile.kernels.values().chain(self.profile.transfers.values()).any(|work| !work.durations.is_empty())
    }

    fn devices(&self) -> String {
        let model = &self.verdict.model;
        let names: BTreeSet<_> =
            model.queues.iter().map(|(_, queue)| model.devices[queue.device].name.as_str()).collect();
        Vec::from_iter(names).join(" and ")
    }

    fn caveats(&self) -> impl Iterator<Item = String> {
        let failure = match self.verdict.model.outcome {
            None | Some(Outcome::Exited(0) | Outcome::Unknown) => None,
            Some(_) => Some("the program failed"),
        };
        let untimed = (!self.has_times()).then_some("no kernel or transfer has device times");
        let sampled = self.verdict.model.is_sampled().then_some("times were sampled, so totals are of the sample");
        let all = self.verdict.caveats.iter().map(String::as_str).chain(failure).chain(untimed).chain(sampled);
        all.map(|caveat| format!("{}: {caveat}", self.name))
    }
}

impl<'a> Diff<'a> {
    /// `fail_over` is in percent.
    pub fn new(old: &'a Run, new: &'a Run, fail_over: Option<f64>) -> Self {
        let [before, after] = [old, new].map(|run| Identity::of_each(&run.verdict.model, &run.verdict.findings));
        let partners = pair(&before, &after, Severity::eq);
        let of_new = |is_paired| {
            let findings = new.verdict.findings.iter().zip(&partners);
            findings.filter(|(_, partner)| partner.is_some() == is_paired).map(|(finding, _)| finding).collect()
        };
        let went = old.verdict.findings.iter().enumerate().filter(|(index, _)| !partners.contains(&Some(*index)));
        let mut caveats: Vec<_> = old.caveats().chain(new.caveats()).collect();
        if old.has_times() && new.has_times() && old.devices() != new.devices() {
            caveats.push(format!("the runs were on different devices: {}, and then {}", old.devices(), new.devices()));
        }
        let mut diff = Self {
            old,
            new,
            kernels: rows(&old.profile.kernels, &new.profile.kernels),
            transfers: rows(&old.profile.transfers, &new.profile.transfers),
            came: of_new(false),
            went: went.map(|(_, finding)| finding).collect(),
            stayed: of_new(true),
            caveats,
            gate: None,
        };
        diff.gate = fail_over.map(|percent| Gate::new(&diff, percent));
        diff
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let (old, new) = (&self.old.verdict.model, &self.new.verdict.model);
        let list = |model, findings: &[&'a Finding]| findings.iter().map(|it| json::Finding::of(model, it)).collect();
        let [old_duration_ns, new_duration_ns] = self.durations_ns();
        let report = Report {
            complete: old.is_complete() && new.is_complete(),
            old_duration_ns,
            new_duration_ns,
            kernels: &self.kernels,
            transfers: &self.transfers,
            findings: Findings {
                new: list(new, &self.came),
                gone: list(old, &self.went),
                same: list(new, &self.stayed),
            },
            caveats: &self.caveats,
            gate: &self.gate,
        };
        write_json(out, &report)
    }

    /// One time for each run has no measure of its noise, so these are shown and never judged.
    fn durations_ns(&self) -> [i64; 2] {
        [self.old, self.new].map(|run| run.verdict.model.now)
    }

    fn rows(&self) -> impl Iterator<Item = &Row<'a>> {
        self.kernels.iter().chain(&self.transfers)
    }
}

/// What is slower comes first, and within each kind of change, what takes the most time.
fn rows<'a>(old: &'a BTreeMap<String, Work>, new: &'a BTreeMap<String, Work>) -> Vec<Row<'a>> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let mut rows: Vec<_> = names.into_iter().map(|name| Row::new(name, old.get(name), new.get(name))).collect();
    rows.sort_by_key(|row| {
        (row.change, std::cmp::Reverse(row.new.as_ref().or(row.old.as_ref()).map(|it| it.total_ns)))
    });
    rows
}
