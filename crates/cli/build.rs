//! Builds the shim and hands it to the crate to embed, since `cargo install` installs only binaries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    // It is relative to this package, since cargo reuses a built script for a checkout that has moved.
    let workspace = Path::new("../..");
    for input in ["crates/shim", "crates/trace", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    let library = match (variable("CARGO_CFG_TARGET_OS").to_str(), variable("CARGO_CFG_TARGET_ARCH").to_str()) {
        (Some("linux"), _) => Some("libclscope_shim.so"),
        (Some("windows"), Some("x86_64")) => Some("clscope_shim.dll"),
        _ => None,
    };
    // Clippy makes no program, and so can check a target for which there is no linker.
    let Some(library) = library.filter(|_| !cfg!(clippy)) else {
        return fs::write(out.join("shim"), []).expect("cargo has made the folder");
    };

    // The outer cargo holds the locks of its own folders, and may be clippy.
    let folder = out.join("target");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--package=clscope-shim", "--profile=shim", "--target"])
        .arg(&target)
        .current_dir(workspace)
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status();
    assert!(status.is_ok_and(|status| status.success()), "the shim did not build");
    fs::copy(folder.join(target).join("shim").join(library), out.join("shim")).expect("the shim was built");
}
