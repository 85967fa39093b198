//! Set-up, tests and upkeep: `cargo xtask TASK`.

mod android;
#[cfg(unix)]
mod arm;
mod audit;
mod bench;
mod conda;
mod cross;
mod dist;
mod fuzz;
mod kernels;
mod packages;
mod portable;
mod python;
mod sample;
mod sarif_schema;
mod windows;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "usage: cargo xtask TASK

  demo [ARGS]   install what is missing, build clscope, and run `clscope demo ARGS`
  test [ARGS]   install what is missing, and run `cargo test --workspace ARGS`
  trials        run piglit bare and traced, the shim under valgrind, and a recording on a full disk
  bench [--clscope FILE] [null] [device] [start] [memory] [check] [instructions] [growth] [open] [contents]
                measure what recording and checking cost, beside Intel's cliloader if that is on the PATH
  dist [aarch64]
                build a wheel, a Debian package and two archives in target/dist, and the same for aarch64 if asked
  fuzz [--viewer] [SECONDS | --seed SEED]
                forge traces with fresh seeds and read them in every way, or repeat one round
  fuzz [--viewer] --limits
                try each command on every cut of a trace, and each or the window on small files that ask for much
  lint          run rustfmt, clippy, cppcheck, shellcheck, ruff and cargo-deny; and clippy for Windows, without the viewer
  audit         fetch the security advisories, and check the dependencies against them
  cross         run clippy for Windows and macOS with the viewer, and on the shim for Linux on Arm and Android
  arm [TESTS]   build clscope for aarch64, and test it under QEMU
  android       build the tracing library for Android, with the NDK in ANDROID_NDK_HOME
  windows [ARGS]
                build clscope.exe with `cargo build ARGS`, and test it under Wine
  kernels -- PROGRAM [ARGS]
                run a program, and hold the bytes that its kernels change against those that clscope predicts
  sample [FILE] record assets/sample.clscope anew, or make it of a demo's trace";

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    if let Some(rest) = args.strip_prefix(&["bench".to_owned()]) {
        return bench::measure(rest);
    }
    env::set_current_dir(root())?;
    match args.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("demo", rest)) => {
            packages::install(&[packages::OPENCL, packages::WINDOW])?;
            run(cargo("run --release --package clscope -- demo").args(rest))
        }
        Some(("test", rest)) => {
            packages::install(&[packages::OPENCL, packages::WINDOW, packages::TESTS])?;
            python::install("perfetto", python::PERFETTO)?;
            python::install("peers", python::PEERS)?;
            python::install("validator", python::VALIDATOR)?;
            sarif_schema::install()?;
            run(cargo("test --workspace --locked").args(rest))
        }
        Some(("trials", [])) => {
            packages::install(&[packages::OPENCL, packages::TRIALS])?;
            run(&mut cargo("test --no-default-features --locked --test system trials:: -- --ignored --show-output"))
        }
        Some(("lint", [])) => lint(),
        Some(("audit", [])) => audit::with_fresh_advisories(),
        Some(("dist", rest)) => dist::build(rest),
        Some(("fuzz", rest)) => fuzz::try_traces(rest),
        Some(("cross", [])) => cross::lint_the_rest(),
        #[cfg(unix)]
        Some(("arm", rest)) => arm::build_and_test(rest),
        Some(("android", [])) => android::build(),
        Some(("windows", rest)) => windows::build_and_test(rest),
        Some(("kernels", [dashes, program @ ..])) if dashes == "--" && !program.is_empty() => kernels::measure(program),
        Some(("sample", rest @ ([] | [_]))) => sample::record(rest.first().map(String::as_str)),
        _ => bail!(USAGE),
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The folders in which cargo unpacks dependencies.
fn registries() -> impl Iterator<Item = PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folders = home.and_then(|home| home.join("registry/src").read_dir().ok());
    folders.into_iter().flatten().flatten().map(|entry| entry.path())
}

fn cargo(words: &str) -> Command {
    cargo_at(env::var_os("CARGO").unwrap_or("cargo".into()), words)
}

fn cargo_at(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split(' '));
    // What cargo says of this crate would otherwise reach build scripts, and make the next plain build start over.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(status.success(), "{} failed ({status})", command.get_program().display());
    Ok(())
}

fn lint() -> Result<()> {
    packages::install(&[packages::LINTERS])?;
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("clippy --workspace --all-targets --locked -- -D warnings"))?;
    // This is also what lints the build with no window.
    cross::lint_headless()?;
    audit::offline()?;
    run(Command::new("shellcheck").arg(".ci/run"))?;
    let ruff = python::install("ruff", python::RUFF)?.join("bin/ruff");
    for task in ["check --select=E,F,W,I,B,UP,ANN --ignore=ANN401 --target-version=py310", "format --check"] {
        run(Command::new(&ruff).args(task.split(' ')).args(["--no-cache", "--line-length=120", "crates"]))?;
    }
    let cppcheck = "--quiet --error-exitcode=1 --enable=warning,portability --inline-suppr --language=c";
    for (folder, macros) in
        [("crates", &["-DCL_CALLBACK="][..]), ("docs", &[]), ("kernels", &["-Dkernel=", "-Dglobal="])]
    {
        let mut sources = Vec::new();
        find_sources(Path::new(folder), &mut sources)?;
        run(Command::new("cppcheck").args(cppcheck.split(' ')).args(macros).args(sources))?;
    }
    Ok(())
}

fn find_sources(folder: &Path, sources: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find_sources(&path, sources)?;
        } else if path.extension().is_some_and(|extension| extension == "c" || extension == "cl") {
            sources.push(path);
        }
    }
    Ok(())
}
