//! Reads a trace through the model, and through the checker.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clscope_capture::Source;
use clscope_check::{Checker, Suppressions};
use clscope_model::{Model, Observer};
use clscope_report::Verdict;

/// Folds a trace as far as it is sound, or until `is_enough`.
pub fn fold<O: Observer>(source: Source, observer: &mut O, is_enough: impl Fn(&O) -> bool) -> Model {
    let mut model = Model::default();
    for block in source.blocks() {
        match block {
            Ok(block) => model.fold_block(&block, observer),
            Err(damage) => model.damage = Some(damage.to_string()),
        }
        if model.damage.is_some() || is_enough(observer) {
            break;
        }
    }
    model
}

pub fn read_suppressions(path: &Path) -> Result<Suppressions> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Suppressions::parse(&text).with_context(|| path.display().to_string())
}

pub fn judge(source: Source, suppressions: &Suppressions) -> Verdict {
    judge_beside(source, suppressions, &mut (), |()| false)
}

/// `other` hears of the trace in the same pass, since a pipe can be read only once. It may end the pass early.
pub fn judge_beside<O: Observer>(
    source: Source,
    suppressions: &Suppressions,
    other: &mut O,
    is_enough: impl Fn(&O) -> bool,
) -> Verdict {
    let mut checker = Checker::new(suppressions);
    let model = fold(source, &mut (&mut checker, other), |(_, other)| is_enough(other));
    Verdict::new(model, checker, suppressions)
}
