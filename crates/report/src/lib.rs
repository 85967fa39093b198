//! Text, JSON, SARIF and exports. This crate knows what a result is, and never how it was reached.
//!
//! The JSON has types of its own here, so that renaming a field of the model breaks nobody. It may gain fields, and
//! never loses or changes one.

mod access;
mod baseline;
pub mod diff;
pub mod dump;
pub mod export;
mod identity;
pub mod json;
pub mod sarif;
pub mod stats;
pub mod text;
mod verdict;
mod window;

pub use baseline::Baseline;
pub use verdict::{Verdict, describe_outcome};

fn write_json(out: &mut impl std::io::Write, value: &impl serde::Serialize) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
