//! The findings of an earlier run, which a check is not to report again.

use clscope_check::Severity;
use serde::Deserialize;
use serde::de::Error;

use crate::Verdict;
use crate::identity::{Fingerprints, Identity, Part, fingerprint, pair};

pub struct Baseline(Vec<Identity>);

/// What is read back from the JSON of `check`.
#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    rule: String,
    severity: String,
    sites: Vec<Site>,
    fingerprints: Option<Fingerprints>,
}

#[derive(Deserialize)]
struct Site {
    api: String,
    kernel: Option<String>,
    function: Option<String>,
}

impl Baseline {
    pub fn of(verdict: &Verdict) -> Self {
        Self(Identity::of_each(&verdict.model, &verdict.findings))
    }

    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let identity = |Finding { rule, severity, sites, fingerprints }| {
            let known = Severity::ALL.into_iter().find(|known| known.name() == severity);
            let severity = known.ok_or_else(|| Error::custom(format!("there is no severity {severity:?}")))?;
            // A report from before there were fingerprints still has all that goes into the least exact one.
            let fingerprints = fingerprints.unwrap_or_else(|| {
                let parts = sites.iter().map(|Site { api, kernel, function }| {
                    Some(Part { api, kernel: kernel.as_deref(), place: function.clone().unwrap_or_default() })
                });
                Fingerprints { function: fingerprint(&rule, parts), ..Fingerprints::default() }
            });
            Ok(Identity { severity, fingerprints })
        };
        serde_json::from_str::<Report>(json)?.findings.into_iter().map(identity).collect::<Result<_, _>>().map(Self)
    }

    /// Takes the known findings out of `verdict`, and returns how many errors and warnings of the baseline it lacked. A
    /// finding that has become more severe is new.
    pub fn apply(&self, verdict: &mut Verdict) -> usize {
        let partners = pair(&self.0, &Identity::of_each(&verdict.model, &verdict.findings), Severity::le);
        let mut remaining = partners.iter();
        verdict.findings.retain(|_| remaining.next().is_some_and(Option::is_none));
        verdict.in_baseline = partners.len() - verdict.findings.len();
        // Advice on time comes and goes with the machine's load.
        let is_fault = |it: &&Identity| it.severity != Severity::Advice;
        let seen = partners.iter().flatten().map(|&index| &self.0[index]);
        self.0.iter().filter(is_fault).count() - seen.filter(is_fault).count()
    }
}
