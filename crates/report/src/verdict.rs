//! The result of checking one trace.

use clscope_check::{Checker, Coverage, Finding, Postmortem, Severity, Suppressions};
use clscope_model::text::counted;
use clscope_model::{Blocks, Model, Observer};
use clscope_time::Analyst;
use clscope_trace::Outcome;

pub struct Verdict {
    pub model: Model,
    pub findings: Vec<Finding>,
    pub suppressed: usize,
    /// How many findings were left out because a baseline has them.
    pub in_baseline: usize,
    pub coverage: Coverage,
    /// What the trace lacks, and what the check could not cover.
    pub caveats: Vec<String>,
    pub postmortem: Option<Postmortem>,
}

impl Verdict {
    /// Checks a trace. `other` hears of it in the same pass, since a pipe can be read only once.
    pub fn of(blocks: impl Blocks, suppressions: &Suppressions, other: &mut impl Observer) -> Self {
        Self::by(Checker::new(suppressions), blocks, suppressions, other)
    }

    /// `checker` is new, and has the same suppressions.
    pub fn by(
        mut checker: Checker,
        blocks: impl Blocks,
        suppressions: &Suppressions,
        other: &mut impl Observer,
    ) -> Self {
        let mut analyst = Analyst::for_advice();
        let model = clscope_model::read(blocks, &mut [&mut analyst], &mut (&mut checker, other));
        analyst.finish(&model);
        checker.finish();
        let all = checker.findings(&model, &analyst.stalls(&model));
        let (coverage, postmortem) = (checker.coverage(&model, &all), checker.postmortem(&model));
        let (hidden, findings): (Vec<_>, _) = all.into_iter().partition(|finding| suppressions.hides(&model, finding));
        let caveats = model.caveats().into_iter().chain(coverage.caveats().cloned()).collect();
        Self { model, findings, suppressed: hidden.len(), in_baseline: 0, coverage, caveats, postmortem }
    }

    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.severity == severity).count() as u64
    }

    /// Whether the program died, or the trace ends in the middle of one of its calls.
    pub fn was_cut_short(&self) -> bool {
        self.postmortem.is_some() || matches!(self.model.outcome, Some(Outcome::Signalled(_) | Outcome::Crashed(_)))
    }

    /// Whether there were commands, the program ran to its own end, and nothing was skipped or dropped.
    pub fn is_whole(&self) -> bool {
        self.model.is_complete() && self.coverage.omissions.is_empty() && !self.was_cut_short()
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
        let is_all_simulated = self.coverage.depth.is_none_or(|depth| depth.simulated >= depth.shapes);
        let none = if self.in_baseline == 0 { "no findings" } else { "no new findings" };
        let found =
            match (parts.is_empty(), self.is_whole() && self.coverage.unknown_code.is_empty() && is_all_simulated) {
                (true, true) => none.to_owned(),
                (true, false) => format!("{none} in the part that could be checked"),
                (false, _) => parts.join(", "),
            };
        let left_out = [(self.suppressed, "suppressed"), (self.in_baseline, "in the baseline")];
        let left_out: Vec<_> =
            left_out.iter().filter(|it| it.0 > 0).map(|(count, why)| format!("{count} {why}")).collect();
        if left_out.is_empty() { found } else { format!("{found} ({})", left_out.join(", ")) }
    }

    /// A sentence on how the program ended.
    pub fn outcome(&self) -> String {
        let ending = match self.model.outcome.unwrap_or(Outcome::Unknown) {
            Outcome::Unknown if self.was_cut_short() => return "the trace ends in the middle of a call".to_owned(),
            outcome => describe_outcome(outcome),
        };
        match self.model.parts.len() {
            0 => ending,
            count => format!("{ending}, which is the worst of {}", counted(count as u64, "trace")),
        }
    }

    /// One line on what was checked.
    pub fn coverage_line(&self) -> String {
        let omissions = self.model.gaps().len() + self.coverage.omissions.len();
        match self.coverage.summary() {
            summary if omissions == 0 || self.coverage.commands == 0 => summary,
            summary => format!("{summary}; incomplete, with {}", counted(omissions as u64, "caveat")),
        }
    }
}

pub fn describe_outcome(outcome: Outcome) -> String {
    match outcome {
        Outcome::Unknown => "how the program ended is not known".to_owned(),
        Outcome::Exited(0) => "the program exited with status 0".to_owned(),
        Outcome::Exited(status) => format!("the program failed, with exit status {status}"),
        Outcome::Signalled(signal) => format!("the program was ended by {}", clscope_model::text::signal(signal)),
        Outcome::Crashed(code) => format!("the program crashed with exception {code:#X}"),
    }
}
