//! Tries a binary on the glibc that it was linked against, whose dynamic linker behaves unlike the builder's.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::output;
use crate::conda::{self, Dependencies};
use crate::portable::{Architecture, GLIBC};

/// Records one of glibc's own programs, with both of clscope's libraries preloaded.
pub fn try_recording(native: Architecture, clscope: &Path) -> Result<()> {
    let sysroot = native.sysroot()?;
    // The builder's own libgcc_s needs a newer glibc.
    let libgcc = conda::install("libgcc-14", &["libgcc=14"], Dependencies::Without)?;
    let libraries = env::join_paths([sysroot.join("lib64"), libgcc.join("lib")])?;
    let linker = sysroot.join(format!("lib64/ld-{GLIBC}.so"));
    let folder = tempfile::tempdir()?;

    let mut command = Command::new(&linker);
    command.arg("--library-path").arg(&libraries).arg(clscope).args(["record", "--check-host", "--"]);
    command.arg(&linker).arg("--library-path").arg(&libraries).arg(sysroot.join("usr/bin/getconf"));
    eprintln!("Trying the binary on glibc {GLIBC}, with a program that does not use OpenCL:");
    let said = output(command.arg("GNU_LIBC_VERSION").current_dir(folder.path()))?;
    ensure!(said.trim() == format!("glibc {GLIBC}"), "the program said {said:?}");
    Ok(())
}
