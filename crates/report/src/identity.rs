//! Which findings of one run are those of another. Messages hold times and numbers of objects, lines move, and folders
//! differ, so none of those can tell them apart.
//!
//! Baselines and code-scanning services keep the fingerprints, so what goes into one must never change.

use std::collections::{HashMap, VecDeque};

use clscope_check::{Evidence, Finding, Severity};
use clscope_model::{Model, Site};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

/// Hashes of a finding's rule and calls, from the most exact to the least. Findings are paired by each in turn.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fingerprints {
    /// Nothing has moved.
    pub lines: Option<String>,
    /// Lines have moved, within the same functions.
    pub path: Option<String>,
    /// A function has been renamed, or the call has moved to another. `None` if the run lacks the source.
    pub text: Option<String>,
    /// The call's line has been edited, or a run lacks its source.
    pub function: Option<String>,
}

pub(crate) struct Identity {
    pub severity: Severity,
    pub fingerprints: Fingerprints,
}

/// What a fingerprint has of one call.
pub(crate) struct Part<'a> {
    pub api: &'a str,
    pub kernel: Option<&'a str>,
    pub place: String,
}

/// Later sites only explain, and which of two racing commands is seen first can differ from run to run.
pub(crate) fn fingerprint<'a>(rule: &str, parts: impl Iterator<Item = Option<Part<'a>>>) -> Option<String> {
    let describe = |part: Part<'_>| format!("{} {} {}", part.api, part.kernel.unwrap_or_default(), part.place);
    let mut calls = parts.take(2).map(|part| part.map(describe)).collect::<Option<Vec<_>>>()?;
    calls.sort();
    Some(format!("{:016x}", XxHash64::oneshot(0, format!("{rule}\0{}", calls.join("\0")).as_bytes())))
}

impl Fingerprints {
    pub fn of(model: &Model, finding: &Finding) -> Self {
        let by = |place: fn(&[Site<'_>]) -> Option<String>| {
            let part = |evidence: &Evidence| {
                let site = model.sites.site_of(evidence.call.stack).map(|site| model.sites.site(site));
                // The lines of installed libraries, such as a test runner, differ between machines.
                let callers = model.sites.callers(evidence.call.stack).filter(|caller| caller.is_own_line());
                Some(Part {
                    api: evidence.call.api.name(),
                    kernel: evidence.kernel.map(|kernel| model.functions[kernel].name.as_str()),
                    place: place(&site.into_iter().chain(callers).collect::<Vec<_>>())?,
                })
            };
            fingerprint(finding.rule.id(), finding.sites.iter().map(part))
        };
        Self {
            lines: by(|path| Some(path.iter().map(|&site| format!("{site} {}", without_number(site))).collect())),
            path: by(|path| Some(path.iter().copied().map(without_number).collect())),
            text: by(|path| text(*path.first()?)),
            function: by(|path| Some(path.first().copied().map_or("", function).to_owned())),
        }
    }

    fn in_order(&self) -> [Option<&str>; 4] {
        [&self.lines, &self.path, &self.text, &self.function].map(Option::as_deref)
    }
}

impl Identity {
    pub fn of_each(model: &Model, findings: &[Finding]) -> Vec<Self> {
        findings.iter().map(|it| Self { severity: it.severity, fingerprints: Fingerprints::of(model, it) }).collect()
    }
}

/// For each new finding, the index of the old one that it is. `may_stand_for` compares an old severity with a new one.
pub(crate) fn pair(
    old: &[Identity],
    new: &[Identity],
    may_stand_for: fn(&Severity, &Severity) -> bool,
) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
    for likeness in 0..Fingerprints::default().in_order().len() {
        let mut free: HashMap<_, VecDeque<_>> = HashMap::new();
        for (index, it) in old.iter().enumerate().filter(|(index, _)| !is_taken[*index]) {
            if let Some(key) = it.fingerprints.in_order()[likeness] {
                free.entry((key, it.severity.name())).or_default().push_back(index);
            }
        }
        for (it, partner) in new.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            let Some(key) = it.fingerprints.in_order()[likeness] else { continue };
            let mut severities = Severity::ALL.iter().rev().filter(|old| may_stand_for(old, &it.severity));
            *partner = severities.find_map(|severity| free.get_mut(&(key, severity.name()))?.pop_front());
            partner.inspect(|&index| is_taken[index] = true);
        }
    }
    partners
}

fn without_number(site: Site<'_>) -> String {
    format!("{} {}\n", function(site), text(site).unwrap_or_default())
}

fn function(site: Site<'_>) -> &str {
    site.0.function.as_deref().unwrap_or_default()
}

/// Without its spaces, which a formatter changes.
fn text(site: Site<'_>) -> Option<String> {
    Some(site.source_line()?.split_whitespace().collect())
}
