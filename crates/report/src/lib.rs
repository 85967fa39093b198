//! Text, JSON, SARIF and exports. This crate knows what a result is, and never how it was reached.
//!
//! The JSON has types of its own here, so that renaming a field of the model breaks nobody. It may gain fields, and
//! never loses or changes one.

mod access;
pub mod diff;
pub mod dump;
pub mod export;
pub mod json;
pub mod sarif;
pub mod stats;
pub mod text;
mod window;

use clscope_check::{Finding, Postmortem, Severity};
use clscope_model::Model;
use clscope_model::text::counted;

/// The result of checking one trace.
pub struct Verdict {
    pub model: Model,
    pub findings: Vec<Finding>,
    pub suppressed: usize,
    /// What the trace lacks, and what the check could not cover.
    pub caveats: Vec<String>,
    pub postmortem: Option<Postmortem>,
}

impl Verdict {
    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.severity == severity).count() as u64
    }

    /// "2 errors, 1 warning", or "no findings".
    pub fn tally(&self) -> String {
        let mut parts = Vec::new();
        for (severity, noun) in
            [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Advice, "piece")]
        {
            let (count, of) = (self.count(severity), if severity == Severity::Advice { " of advice" } else { "" });
            parts.extend((count > 0).then(|| counted(count, noun) + of));
        }
        let found = match (parts.is_empty(), self.model.is_complete()) {
            (true, true) => "no findings".to_owned(),
            (true, false) => "no findings in the part that could be checked".to_owned(),
            (false, _) => parts.join(", "),
        };
        if self.suppressed == 0 { found } else { format!("{found} ({} suppressed)", self.suppressed) }
    }
}

fn write_json(out: &mut impl std::io::Write, value: &impl serde::Serialize) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
