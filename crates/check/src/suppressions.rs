//! Findings that a project has chosen not to hear of. They are matched on stable fields, never on prose or addresses.

use std::cell::Cell;
use std::path::Path;

use clscope_model::patterns::{path_glob, relative_path};
use clscope_model::{CallRef, Command, FunctionId, Model, SiteId};
use globset::{Glob, GlobMatcher};
use serde::Deserialize;
use toml::Spanned;

use crate::{Finding, Rule};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SuppressionError {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Default)]
pub struct Suppressions {
    entries: Vec<Suppression>,
}

#[derive(Clone)]
struct Suppression {
    line: usize,
    is_used: Cell<bool>,
    rule: Option<Rule>,
    kernel: Option<GlobMatcher>,
    function: Option<GlobMatcher>,
    file: Option<GlobMatcher>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    suppress: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: Option<Spanned<String>>,
    kernel: Option<Spanned<String>>,
    function: Option<Spanned<String>>,
    file: Option<Spanned<String>>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

impl Suppressions {
    pub fn parse(text: &str) -> Result<Self, SuppressionError> {
        let line = |at: usize| 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        let error = |at: usize, message: String| SuppressionError { line: line(at), message };
        let file: File = toml::from_str(text).map_err(|cause| {
            error(
                cause.span().map_or(0, |span| span.start),
                cause.message().replace("expected a sequence", "expected entries that each begin with `[[suppress]]`"),
            )
        })?;
        let compile = |pattern: &Option<Spanned<String>>, glob: fn(&str) -> Result<Glob, globset::Error>| {
            let compiled = pattern
                .as_ref()
                .map(|pattern| glob(pattern.get_ref()).map_err(|cause| error(pattern.span().start, cause.to_string())));
            compiled.transpose().map(|glob| glob.map(|glob| glob.compile_matcher()))
        };
        let rule = |id: &Spanned<String>| {
            let unknown = || format!("there is no rule {:?}; `clscope explain` lists them", id.get_ref());
            Rule::from_id(id.get_ref()).ok_or_else(|| error(id.span().start, unknown()))
        };
        let suppression = |spanned: &Spanned<Entry>| {
            let entry = spanned.get_ref();
            if [&entry.rule, &entry.kernel, &entry.function, &entry.file].iter().all(|field| field.is_none()) {
                let message = "this entry would hide everything; give it a `rule`, `kernel`, `function` or `file`";
                return Err(error(spanned.span().start, message.to_owned()));
            }
            if let Some(file) = entry.file.as_ref().filter(|file| relative_path(file.get_ref()).is_empty()) {
                let message = "this `file` names no file, and would match them all; give it a name or remove it";
                return Err(error(file.span().start, message.to_owned()));
            }
            Ok(Suppression {
                line: line(spanned.span().start),
                is_used: Cell::new(false),
                rule: entry.rule.as_ref().map(rule).transpose()?,
                kernel: compile(&entry.kernel, Glob::new)?,
                function: compile(&entry.function, Glob::new)?,
                file: compile(&entry.file, path_glob)?,
            })
        };
        Ok(Self { entries: file.suppress.iter().map(suppression).collect::<Result<_, _>>()? })
    }

    /// The text of the narrowest entry that hides `finding`. Files under `base` are named relative to it, and others by
    /// their names alone, so that the entry serves every checkout.
    pub fn entry_for(model: &Model, finding: &Finding, base: &Path) -> String {
        let literal = |text: &str| globset::escape(text).replace('\\', "[\\]");
        let origin = finding.sites.first().and_then(|site| site.origin).map(|site| model.sites.site(site));
        let file = origin.and_then(|site| {
            let path = site.0.file.as_ref().unwrap_or(&site.0.module).replace('\\', "/");
            let short = Path::new(&path).strip_prefix(base).ok().or(Path::new(&path).file_name().map(Path::new))?;
            Some(literal(short.to_str()?)).filter(|file| !relative_path(file).is_empty())
        });
        let kernel = finding.sites.iter().take(2).find_map(|site| site.kernel);
        let fields = [
            ("rule", Some(finding.rule.id().to_owned())),
            ("kernel", kernel.map(|kernel| literal(&model.functions[kernel].name))),
            ("function", origin.and_then(|site| site.short_function()).map(|name| literal(&name))),
            ("file", file),
            ("reason", Some(finding.message.clone())),
        ];
        let lines =
            fields.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", toml::Value::from(value?))));
        format!("[[suppress]]\n{}", lines.collect::<String>())
    }

    pub fn hides(&self, model: &Model, finding: &Finding) -> bool {
        // Where the object was created is shown for its own sake, and is no part of the fault.
        let created = finding.mem.and_then(|mem| model.mems[mem].life.created).map(|call| call.id);
        let sites =
            finding.sites.iter().enumerate().filter(|(index, site)| *index < 2 || Some(site.call.id) != created);
        let (calls, kernels): (Vec<_>, Vec<_>) = sites.map(|(_, site)| ((site.call, site.origin), site.kernel)).unzip();
        let matching = self.entries.iter().filter(|entry| {
            entry.rule.is_none_or(|rule| rule == finding.rule)
                && entry.fields_matching(model, &calls, &kernels).iter().all(|&matches| matches != Some(false))
        });
        matching.inspect(|entry| entry.is_used.set(true)).count() > 0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether any field of an entry matches a command, so that it can be the reason why a finding is hidden.
    pub(crate) fn names(&self, model: &Model, command: &Command) -> bool {
        // Any line of a call's path may yet turn out to be its origin.
        let lines = |call: CallRef| model.sites.path(call.stack).iter().map(move |&site| (call, Some(site)));
        let calls: Vec<_> =
            [command.call].into_iter().chain(command.recorded_by.as_deref().copied()).flat_map(lines).collect();
        let kernels = [command.launch().map(|launch| launch.function)];
        self.entries.iter().any(|entry| entry.fields_matching(model, &calls, &kernels).contains(&Some(true)))
    }

    /// The lines of the entries that have hidden nothing.
    pub fn unused_lines(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().filter(|entry| !entry.is_used.get()).map(|entry| entry.line)
    }
}

impl Suppression {
    /// For each of its globs that it has, whether that matches one of the kernels, or one of the calls, each of which
    /// comes with its origin.
    fn fields_matching(
        &self,
        model: &Model,
        calls: &[(CallRef, Option<SiteId>)],
        kernels: &[Option<FunctionId>],
    ) -> [Option<bool>; 3] {
        let mut kernels = kernels.iter().flatten().map(|&function| model.functions[function].name.as_str());
        let stacks = calls.chunk_by(|a, b| a.0.stack == b.0.stack).filter_map(|alike| alike[0].0.stack);
        let frames = stacks.flat_map(|stack| model.sites.stack(stack));
        // A C++ function may be named with or without its parameters.
        let mut functions = frames
            .filter_map(|site| site.0.function.as_deref().zip(site.short_function()))
            .flat_map(|(name, short)| [name.into(), name.split('(').next().unwrap_or(name).into(), short]);
        let own_frames = calls.iter().flat_map(|&(call, origin)| [model.sites.site_of(call.stack), origin]);
        let own_frames = own_frames.flatten().map(|site| model.sites.site(site).0);
        let mut files = own_frames.map(|frame| frame.file.as_ref().unwrap_or(&frame.module).replace('\\', "/"));
        [
            self.kernel.as_ref().map(|glob| kernels.any(|name| glob.is_match(name))),
            self.function.as_ref().map(|glob| functions.any(|name| glob.is_match(&*name))),
            self.file.as_ref().map(|glob| files.any(|path| glob.is_match(path))),
        ]
    }
}
