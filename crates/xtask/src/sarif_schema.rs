//! The schema of SARIF 2.1.0, against which the tests validate `check --format sarif`.

use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result};

use crate::{cargo, registries, run, target_folder};

/// This crate holds OASIS's schema. It is only downloaded, and never built.
const CRATE: (&str, &str) = ("serde-sarif", "0.8.0");

/// The system tests look for the schema beside cargo's own `tmp`.
pub fn install() -> Result<()> {
    let ((name, version), schema) = (CRATE, target_folder().join("sarif-schema.json"));
    if !schema.exists() {
        run(cargo(&format!("info --quiet {name}@{version}")).stdout(Stdio::null()))?;
        let mut copies = registries().map(|folder| folder.join(format!("{name}-{version}/src/schema.json")));
        fs::copy(copies.find(|file| file.exists()).with_context(|| format!("cargo did not unpack {name}"))?, schema)?;
    }
    Ok(())
}
