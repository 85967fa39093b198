//! `--baseline` and `--write-suppressions`, with which a project that has old findings can turn its gate on.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clscope_check::Suppressions;
use clscope_model::text::counted;
use clscope_report::{Baseline, Verdict};

use crate::console::say;
use crate::reading::{read_suppressions, read_text};
use crate::saving::{is_recording, save};
use crate::shell;

/// `judge` checks a trace in the way that the new run is checked.
pub fn read_baseline(path: &Path, judge: impl FnOnce(&[PathBuf]) -> Result<Verdict>) -> Result<Baseline> {
    if path.is_dir() || is_recording(path, &[]) {
        let verdict = judge(&[path.to_owned()]).context("the baseline cannot be checked")?;
        if let Some(gap) = verdict.model.gaps().first() {
            say(format_args!("warning: the baseline is incomplete, so old findings may count as new: {gap}"));
        }
        return Ok(Baseline::of(&verdict));
    }
    Baseline::parse(&read_text(path)?)
        .with_context(|| format!("{} is neither a trace nor the output of `check --format json`", path.display()))
}

/// A file of suppressions that gains entries, and keeps what it had.
pub struct SuppressionFile<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> SuppressionFile<'a> {
    /// A file that holds anything else is refused here, before the program runs.
    pub fn open(path: &'a Path) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self { path, text: String::new() });
        }
        ensure!(!is_recording(path, &[]), "{} is a trace; name another file for the suppressions", path.display());
        read_suppressions(path).context("--write-suppressions adds only to a file of suppressions")?;
        Ok(Self { path, text: read_text(path)? })
    }

    /// Hiding one race can uncover another on the same bytes, so `recheck` is asked for the findings that remain, until
    /// there are none. It gives `None` for a trace that cannot be read again.
    pub fn write(mut self, verdict: &Verdict, recheck: impl Fn(&Suppressions) -> Option<Verdict>) -> Result<()> {
        let mut count = self.add(verdict)?;
        while let Some(remaining) = recheck(&Suppressions::parse(&self.text)?).filter(|_| count > 0)
            && let more @ 1.. = self.add(&remaining)?
        {
            count += more;
        }
        let path = shell::quote(self.path);
        save(self.path, |out| out.write_all(self.text.as_bytes())).with_context(|| format!("cannot write {path}"))?;
        say(format_args!("added {} to {path}; use it with `--suppress {path}`", counted(count, "suppression")));
        Ok(())
    }

    fn add(&mut self, Verdict { model, findings, .. }: &Verdict) -> Result<u64> {
        let (base, old, mut count) = (env::current_dir()?, Suppressions::parse(&self.text)?, 0);
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        for finding in findings.iter().filter(|finding| !old.hides(model, finding)) {
            let entry = Suppressions::entry_for(model, finding, &base).replace('\n', line_end);
            if !self.text.contains(&entry) {
                let gap = usize::from(!self.text.is_empty()) * (2 - usize::from(self.text.ends_with('\n')));
                self.text += &(line_end.repeat(gap) + &entry);
                count += 1;
            }
        }
        Ok(count)
    }
}
