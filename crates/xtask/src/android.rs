//! Builds the shim for Android, with the linker of the user's NDK.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::cross::{self, Toolchain};
use crate::run;

pub const TARGET: &str = "aarch64-linux-android";
/// API level 24 is Android 7.
const LINKER: &str = "toolchains/llvm/prebuilt/linux-x86_64/bin/aarch64-linux-android24-clang";

pub fn build() -> Result<()> {
    let ndk = env::var_os("ANDROID_NDK_HOME").context("set ANDROID_NDK_HOME to the folder of an Android NDK")?;
    let words = format!("build --profile=shim --package=clscope-shim --target={TARGET} --locked");
    let mut cargo = Toolchain::install()?.cargo_with_own_std(&words)?;
    run(cargo.env("CARGO_TARGET_AARCH64_LINUX_ANDROID_LINKER", PathBuf::from(ndk).join(LINKER)))?;
    let built = cross::folder().join("build").join(TARGET).join("shim");
    fs::copy(built.join("libclscope_shim.so"), built.join("libclscope.so"))?;
    println!("{}", built.join("libclscope.so").display());
    Ok(())
}
