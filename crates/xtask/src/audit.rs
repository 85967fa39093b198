//! Checks the dependencies' licences, sources and security advisories with cargo-deny, by the rules in `deny.toml`.

use std::process::Command;

use anyhow::Result;

use crate::conda::{self, Dependencies};
use crate::{run, target_folder};

fn cargo_deny() -> Result<Command> {
    let prefix = conda::install("cargo-deny-0.19.0", &["cargo-deny=0.19.0"], Dependencies::With)?;
    let mut command = Command::new(prefix.join("bin/cargo-deny"));
    command
        .args(["--locked", "--workspace", "check", "--hide-inclusion-graph"])
        .env("CLSCOPE_ADVISORIES", advisories());
    Ok(command)
}

fn advisories() -> std::path::PathBuf {
    target_folder().join("advisories")
}

/// Fetches RustSec's database of advisories first.
pub fn with_fresh_advisories() -> Result<()> {
    run(cargo_deny()?.args(["licenses", "sources", "advisories"]))
}

/// Advisories are checked against the last copy that was fetched, if there is one.
pub fn offline() -> Result<()> {
    let is_clone = |entry: std::fs::DirEntry| entry.path().join("crates").is_dir();
    let has_advisories = advisories().read_dir().into_iter().flatten().flatten().any(is_clone);
    if !has_advisories {
        eprintln!("Security advisories are not checked until `cargo xtask audit` has fetched them.");
    }
    run(cargo_deny()?.args(["--disable-fetch", "licenses", "sources"]).args(has_advisories.then_some("advisories")))
}
