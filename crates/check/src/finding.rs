//! What a check reports.

use clscope_model::{Access, CallRef, CommandId, FunctionId, Line, MemId, MemKind, Model, SiteId, Time};
use serde::{Deserialize, Serialize};

use crate::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    Error,
    Warning,
    Advice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Certainty {
    /// It follows from the calls, and from what the kernels are known to do.
    Certain,
    /// It rests on an assumption, which a note names. An error then drops to a warning.
    Possible,
}

/// One cause. Repeats from the same sites are counted; the text describes the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    /// The call at which it first occurs.
    pub first: CallRef,
    pub severity: Severity,
    pub certainty: Certainty,
    pub count: u64,
    pub message: String,
    pub fix: String,
    pub notes: Vec<String>,
    /// The calls at fault, the main one first, and then those that explain them. For a race the first two are the
    /// later and the earlier command.
    pub sites: Vec<Evidence>,
    /// The memory object that it is about.
    pub mem: Option<MemId>,
    /// The commands of the first [`Finding::KEPT_OCCURRENCES`] repeats.
    pub occurrences: Vec<Occurrence>,
    /// For advice on time: the most that following it could win.
    pub stake_ns: Option<Time>,
    /// For a race that has been put to the test: whether another schedule gave other results, and a sentence on that.
    pub trial: Option<(bool, String)>,
}

impl Finding {
    pub const KEPT_OCCURRENCES: usize = 1000;

    /// The command of its first occurrence.
    pub fn command(&self) -> Option<CommandId> {
        self.occurrences.first().map(|first| first.command).or(self.sites.first()?.command)
    }

    pub fn iteration(&self, model: &Model) -> Option<u64> {
        model.iteration_of(self.first.thread, self.first.id)
    }

    /// "seen 12 times, first in iteration 3, in range `decode`". `None` if there is nothing of the kind to say.
    pub fn when(&self, model: &Model) -> Option<String> {
        let places = [
            model.test_of(&self.first).map(|test| format!("in test `{test}`")),
            self.iteration(model).map(|iteration| format!("in iteration {iteration}")),
            model.range_path(self.first.range).map(|range| format!("in range `{range}`")),
        ];
        match (self.count, places.into_iter().flatten().collect::<Vec<_>>().join(", ")) {
            (..=1, place) => (!place.is_empty()).then(|| format!("seen {place}")),
            (count, place) if place.is_empty() => Some(format!("seen {count} times")),
            (count, place) => Some(format!("seen {count} times, first {place}")),
        }
    }
}

/// A call, and the part that it plays in a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub call: CallRef,
    /// The line that people are shown. It is within a helper if the fault is, whoever calls that.
    pub origin: Option<SiteId>,
    /// Reads on from the call's name: "on queue 2 reads bytes 0..4096".
    pub label: String,
    pub command: Option<CommandId>,
    pub kernel: Option<FunctionId>,
    pub access: Option<Access>,
    /// For an access out of bounds: the bytes that it spans, from the start of its object.
    pub reach: Option<std::ops::Range<i64>>,
    /// A line of the kernel to show, where no access stands for it.
    pub mark: Option<Mark>,
    /// The call that put the command in a command buffer.
    pub recorded_by: Option<CallRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub line: Line,
    /// What the kernel does there, such as "writes".
    pub verb: String,
    /// What it does that to, as it stands in the line, or nothing.
    pub name: String,
}

impl Evidence {
    /// The line of a kernel that makes the access.
    pub fn kernel_line<'a>(&'a self, model: &'a Model) -> Option<&'a Line> {
        self.mark.as_ref().map(|mark| &mark.line).or_else(|| model.functions[self.kernel?].line(self.access?.line?))
    }

    /// "`blur` writes `out` here".
    pub fn kernel_line_label(&self, model: &Model) -> Option<String> {
        let (function, name) = (&model.functions[self.kernel?], self.name_in_kernel(model)?);
        let verb = match &self.mark {
            Some(mark) => &mark.verb,
            None => self.access?.verb().trim_end_matches(" some of"),
        };
        let object = if name.is_empty() { name } else { format!(" `{name}`") };
        Some(format!("`{}` {verb}{object} here", function.name))
    }

    /// The parameter or the program-scope variable that the access goes through.
    pub fn name_in_kernel(&self, model: &Model) -> Option<String> {
        if let Some(mark) = &self.mark {
            return Some(mark.name.clone());
        }
        match self.access?.argument {
            Some(index) => Some(model.functions[self.kernel?].parameter_name(index.into())),
            None => {
                let variable =
                    Some(&model.mems[self.access?.target.mem()?]).filter(|it| it.kind == MemKind::Variable)?;
                Some(model.names.text(variable.name?).to_owned())
            }
        }
    }

    /// The header's name, or else the program's, since its source need not have come from a file.
    pub fn kernel_file(&self, model: &Model) -> Option<String> {
        Some(match (&self.kernel_line(model)?.file, model.functions[self.kernel?].program) {
            (file, Some(program)) if file.is_empty() => format!("<program {program}>"),
            (file, _) => file.clone(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Occurrence {
    pub command: CommandId,
    /// The command that it should have been ordered after. For a map that is still open, the map.
    pub earlier: Option<CommandId>,
    pub mem: Option<MemId>,
}

impl Severity {
    /// From the most severe to the least, which is also how they compare.
    pub const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Advice];

    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Advice => "advice",
        }
    }
}

impl Certainty {
    pub fn name(self) -> &'static str {
        match self {
            Self::Certain => "certain",
            Self::Possible => "possible",
        }
    }
}
