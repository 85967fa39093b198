//! Pinned packages from PyPI, installed in the target folder.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{run, target_folder};

/// Perfetto's own definitions of its format, by which the tests read exports.
pub const PERFETTO: &[&str] = &["perfetto==0.59.1", "protobuf==7.37.1"];
/// A reader of Parquet, and the libraries through which programs set ranges. The last has NVTX's C headers.
pub const PEERS: &[&str] = &["duckdb==2.0.1", "nvtx==0.2.17", "ittapi==1.2.2", "nvidia-nvtx==13.5.76"];
pub const VALIDATOR: &[&str] = &["jsonschema-rs==0.68.0"];
pub const WHEEL: &[&str] = &["wheel==0.45.1"];
pub const RUFF: &[&str] = &["ruff==0.17.8"];

/// Gives their folder, `python/NAME`. The system tests look for it beside cargo's own `tmp`.
pub fn install(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = target_folder().join("python").join(name);
    let done = folder.join(format!("installed {}", packages.join(" ")));
    if !done.exists() {
        eprintln!("Installing with pip, in {}: {}", folder.display(), packages.join(" "));
        if folder.exists() {
            std::fs::remove_dir_all(&folder)?;
        }
        let mut pip = Command::new("python3");
        pip.args(
            "-m pip install --quiet --disable-pip-version-check --no-deps --only-binary=:all: --target".split(' '),
        );
        run(pip.arg(&folder).args(packages).env("PIP_ROOT_USER_ACTION", "ignore"))
            .context("pip could not install them")?;
        std::fs::write(done, "")?;
    }
    Ok(folder)
}
