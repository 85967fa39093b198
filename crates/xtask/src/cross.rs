//! Compiling for other systems, with a Rust from conda-forge, which has their standard libraries.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::conda::{self, Dependencies};
use crate::{android, cargo_at, run, target_folder};

/// The first for which conda-forge has all of these.
const VERSION: &str = "1.96.0";
const PACKAGES: &[&str] = &[
    "rust",
    "rust-src",
    "rust-std-x86_64-unknown-linux-gnu",
    "rust-std-x86_64-pc-windows-msvc",
    "rust-std-aarch64-apple-darwin",
];
const WINDOWS: &str = "--target x86_64-pc-windows-msvc";
const MACOS: &str = "--target aarch64-apple-darwin";

pub struct Toolchain(PathBuf);

/// What is quick enough for every change: Windows, with all but the viewer.
pub fn lint_headless() -> Result<()> {
    let packages = "--package clscope --package clscope-shim --no-default-features";
    run(&mut Toolchain::install()?.cargo(&format!("clippy {packages} {WINDOWS} --locked -- -D warnings"))?)
}

pub fn lint_the_rest() -> Result<()> {
    let rust = Toolchain::install()?;
    run(&mut rust.cargo(&format!("clippy --package clscope {WINDOWS} {MACOS} --locked -- -D warnings"))?)?;
    let targets = format!("--target aarch64-unknown-linux-gnu --target {}", android::TARGET);
    run(&mut rust.cargo_with_own_std(&format!("clippy --package clscope-shim {targets} --locked -- -D warnings"))?)
}

/// Holds the toolchain and all that is built with it.
pub fn folder() -> PathBuf {
    target_folder().join("cross")
}

impl Toolchain {
    pub fn install() -> Result<Self> {
        let packages: Vec<_> = PACKAGES.iter().map(|package| format!("{package}={VERSION}")).collect();
        // What the packages depend on is a C toolchain, and the system's serves.
        Ok(Self(conda::install(&format!("rust-{VERSION}"), &packages, Dependencies::Without)?.join("bin")))
    }

    fn cargo(&self, words: &str) -> Result<Command> {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = [self.0.clone()].into_iter().chain(env::split_paths(&path));
        let mut command = cargo_at(self.0.join("cargo"), words);
        command.env("PATH", env::join_paths(folders)?).env("CARGO_TARGET_DIR", folder().join("lint"));
        // Both were set by the cargo that runs this task, and lead to its toolchain.
        command.env_remove("LD_LIBRARY_PATH").env_remove("CARGO");
        Ok(command)
    }

    /// For a target whose standard library must be built from source. The variables reach the shim's nested build too.
    pub fn cargo_with_own_std(&self, words: &str) -> Result<Command> {
        let mut command = self.cargo(words)?;
        command.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_STD", "std,panic_unwind");
        // Some build scripts watch the first variable, so one folder for both would be rebuilt at each change.
        command.env("CARGO_TARGET_DIR", folder().join("build"));
        Ok(command)
    }
}
