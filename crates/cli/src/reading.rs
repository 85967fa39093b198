//! Reads traces, and the files that a check needs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clscope_capture::Source;
use clscope_check::Suppressions;
use clscope_model::{Focus, Focused, Selection};
use clscope_report::Verdict;

pub fn read_suppressions(path: &Path) -> Result<Suppressions> {
    Suppressions::parse(&read_text(path)?).with_context(|| path.display().to_string())
}

/// Takes UTF-8, or the UTF-16 that Windows PowerShell's `>` writes.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not text in UTF-8", path.display());
    Ok(text.into_owned())
}

/// How much a command gains from knowing a trace's end while it reads the start.
#[derive(Clone, Copy, PartialEq)]
pub enum Hindsight {
    Needless,
    /// A pipe is better read as it comes than with the last word on names.
    OfFiles,
    Always,
}

/// Opens traces as one. They are first read to their ends where that is wanted, as it is to find a part of the run.
pub fn open_focused(paths: &[PathBuf], selection: &Selection, wanted: Hindsight) -> Result<Focused<Source>> {
    let first = Source::open_all(paths)?;
    let is_file = first.bytes.is_some();
    if *selection == Selection::default()
        && (wanted == Hindsight::Needless || (wanted == Hindsight::OfFiles && !is_file))
    {
        return Ok(Focused(Focus::default(), first));
    }
    let [first, second] = if is_file {
        [first, Source::open_all(paths)?]
    } else {
        first.twice().context("cannot keep a copy of the trace in the temporary folder")?
    };
    let focus = Focus::new(clscope_model::read(first, &mut [], &mut ()), selection).map_err(|cause| match paths {
        [path] => anyhow!("{}: {cause}", path.display()),
        _ => anyhow!(cause),
    })?;
    Ok(Focused(focus, second))
}

pub fn judge(source: Source, suppressions: &Suppressions) -> Verdict {
    Verdict::of(source, suppressions, &mut ())
}
