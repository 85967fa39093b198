//! Builds a `clscope` that starts on old systems, by linking it against an old glibc from conda-forge.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};

use crate::conda::{self, Dependencies};
use crate::cross::{self, Toolchain};
use crate::{cargo, packages, registries, root, run};

/// The oldest that Rust supports, which is that of RHEL 7.
pub const GLIBC: &str = "2.17";

#[derive(Clone, Copy, PartialEq)]
pub struct Architecture {
    /// As Rust, gcc and Python's wheels name it.
    pub name: &'static str,
    pub debian: &'static str,
    conda: &'static str,
}

pub const X86_64: Architecture = Architecture { name: "x86_64", debian: "amd64", conda: "64" };
pub const AARCH64: Architecture = Architecture { name: "aarch64", debian: "arm64", conda: "aarch64" };

#[derive(Clone, Copy, PartialEq)]
pub enum Edition {
    Full,
    Headless,
}

impl Edition {
    pub fn cargo_flag(self) -> &'static str {
        match self {
            Self::Full => "--features=viewer",
            Self::Headless => "--no-default-features",
        }
    }
}

impl Architecture {
    pub fn named(name: &str) -> Result<Self> {
        match [X86_64, AARCH64].into_iter().find(|architecture| architecture.name == name) {
            Some(found) if found.is_native() || env::consts::ARCH == X86_64.name => Ok(found),
            _ => bail!("clscope cannot be built for {name} here: x86_64 builds for itself and for aarch64"),
        }
    }

    pub fn is_native(self) -> bool {
        self.name == env::consts::ARCH
    }

    pub fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.name)
    }

    /// The old glibc's files, which are laid out like a system's root.
    pub fn sysroot(self) -> Result<PathBuf> {
        let package = format!("sysroot_linux-{}={GLIBC}", self.conda);
        let prefix = conda::install(&format!("glibc-{GLIBC}-{}", self.name), &[package], Dependencies::With)?;
        Ok(prefix.join(format!("{}-conda-linux-gnu/sysroot", self.name)))
    }

    /// Returns the binary's path, which the next build for this architecture reuses.
    pub fn build(self, edition: Edition) -> Result<PathBuf> {
        let target = self.target();
        // The builder's libgcc_s needs a newer glibc than the users' own will, so its needs are not checked.
        let words = format!(
            "rustc --release --locked --package=clscope --bin=clscope --target={target} {} -- \
             -Clink-arg=-Wl,--allow-shlib-undefined",
            edition.cargo_flag()
        );
        let mut command = if self.is_native() { cargo(&words) } else { self.cross_cargo(&words)? };

        let sysroot = self.sysroot()?.display().to_string();
        // gcc looks in its own folders before the sysroot's, unless those are named.
        let linking = ["--sysroot={}", "-B{}/usr/lib64", "-L{}/usr/lib64", "-L{}/lib64"];
        let mut flags = linking.map(|flag| format!("-Clink-arg={}", flag.replace("{}", &sysroot))).to_vec();
        // The demos' findings and any panic name source files, which should not be by the builder's folders.
        flags.push(format!("--remap-path-prefix={}=clscope", root().display()));
        flags.extend(registries().map(|folder| format!("--remap-path-prefix={}=crates", folder.display())));
        let folder = cross::folder().join(format!("portable-{}", self.name));
        run(command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).env("CARGO_TARGET_DIR", &folder))?;
        Ok(folder.join(target).join("release/clscope"))
    }

    fn cross_cargo(self, words: &str) -> Result<Command> {
        packages::install(&[packages::ARM_COMPILER])?;
        let mut command = Toolchain::install()?.cargo_with_own_std(words)?;
        let linker = format!("CARGO_TARGET_{}_LINKER", self.target().to_uppercase().replace('-', "_"));
        command.env(linker, format!("{}-linux-gnu-gcc", self.name));
        Ok(command)
    }
}
