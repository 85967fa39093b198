//! Pinned packages from conda-forge, installed in the target folder.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cross, run};

#[derive(PartialEq)]
pub enum Dependencies {
    With,
    Without,
}

/// Returns their folder. `name` must change with their versions.
pub fn install(name: &str, packages: &[impl AsRef<OsStr>], dependencies: Dependencies) -> Result<PathBuf> {
    let prefix = cross::folder().join(name);
    let done = prefix.join("installed");
    if !done.exists() {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]).arg(&prefix);
        micromamba.args((dependencies == Dependencies::Without).then_some("--no-deps")).args(packages);
        run(&mut micromamba).with_context(|| format!("{name} is installed with micromamba, from conda-forge"))?;
        std::fs::write(done, "")?;
    }
    Ok(prefix)
}
