//! Builds `clscope.exe` and `OpenCL.dll` with MinGW, and tests them under Wine.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::cross::{self, Toolchain};
use crate::{cargo, packages, run};

const TARGET: &str = "x86_64-pc-windows-gnu";
/// Rust's standard library imports this from `bcryptprimitives.dll`, which Wine 8 lacks.
const RANDOM_BYTES: &str = "unsigned char SystemFunction036(void *, unsigned long);
int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }";

/// `args` go to `cargo build`.
pub fn build_and_test(args: &[String]) -> Result<()> {
    packages::install(&[packages::OPENCL, packages::WINDOWS])?;
    let build = format!("build --package clscope --target {TARGET} --locked");
    run(Toolchain::install()?.cargo_with_own_std(&build)?.args(args))?;
    let profile = if args.iter().any(|arg| arg == "--release") { "release" } else { "debug" };
    let built = cross::folder().join("build").join(TARGET).join(profile);

    let prefix = cross::folder().join("wine");
    // Without the first, Wine silently takes its own OpenCL.dll. The others would offer to download .NET and a browser.
    let overrides = "opencl=n,b;mscoree,mshtml=;winedbg.exe=";
    let wine =
        [("WINEPREFIX", prefix.as_os_str()), ("WINEDLLOVERRIDES", overrides.as_ref()), ("WINEDEBUG", "-all".as_ref())];
    if !prefix.join("drive_c/windows/system32/bcryptprimitives.dll").exists() {
        run(Command::new("wineboot").arg("--init").envs(wine))?;
        add_random_bytes(&prefix)?;
    }

    // A server that stays spares each of the many short programs the start of Wine's services.
    run(Command::new("wineserver").arg("--wait").envs(wine))?;
    run(Command::new("wineserver").arg("--persistent=60").envs(wine))?;
    run(Command::new("wine").arg(built.join("clscope.exe")).arg("shim").arg(built.join("shim")).envs(wine))?;
    let tests = "test --package clscope --no-default-features --locked --test system wine:: -- --ignored --show-output";
    run(cargo(tests).envs(wine).env("CLSCOPE_EXE", built.join("clscope.exe")))?;
    println!("clscope.exe and shim/OpenCL.dll are in {}", built.display());
    Ok(())
}

fn add_random_bytes(prefix: &Path) -> Result<()> {
    let (source, library) = (prefix.join("random.c"), prefix.join("drive_c/windows/system32/bcryptprimitives.dll"));
    if library.exists() {
        return Ok(());
    }
    fs::write(&source, RANDOM_BYTES)?;
    run(Command::new("x86_64-w64-mingw32-gcc").arg("-shared").arg(source).arg("-o").arg(library))
}
