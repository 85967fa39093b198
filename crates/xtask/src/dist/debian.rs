//! The Debian package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{SUMMARY, VERSION, open_to_all, output, put};
use crate::packages;
use crate::portable::{Architecture, GLIBC};

/// This uses `tree` up.
pub fn pack(architecture: Architecture, tree: &Path, dist: &Path) -> Result<()> {
    if Command::new("dpkg-deb").arg("--version").output().is_err() {
        eprintln!("There is no dpkg-deb, so no Debian package was made.");
        return Ok(());
    }
    let size = output(Command::new("du").args(["-sk", "--apparent-size"]).arg(tree))?;
    let control = [
        "Package: clscope",
        &format!("Version: {VERSION}"),
        &format!("Architecture: {}", architecture.debian),
        "Maintainer: The clscope authors",
        &format!("Installed-Size: {}", size.split_whitespace().next().unwrap_or_default()),
        // The window opens its libraries as it starts, so the binary does not list them.
        &format!("Depends: libc6 (>= {GLIBC}), libgcc-s1 | libgcc1, {}", packages::WINDOW.join(", ")),
        "Recommends: ocl-icd-libopencl1 | libopencl1, pocl-opencl-icd | opencl-icd, oclgrind",
        "Section: devel",
        "Priority: optional",
        &format!("Description: {SUMMARY}"),
        " clscope traces an unmodified OpenCL program, draws what each queue did, and",
        " finds where the program relies on an order that OpenCL does not promise.\n",
    ];
    let package = tree.with_file_name(format!("debian-{}", architecture.debian));
    put(&package.join("DEBIAN/control"), control.join("\n"))?;
    fs::rename(tree, package.join("usr"))?;
    open_to_all(&package)?;
    // The dpkg of older systems cannot read zstd, which is the default of newer ones.
    output(Command::new("dpkg-deb").args(["--root-owner-group", "-Zxz", "--build"]).args([&package, dist])).map(drop)
}
