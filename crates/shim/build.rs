//! Links the shim so that it can stand in for the OpenCL loader.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=versions.map");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system != "linux") {
        return;
    }
    // Threads and exit handlers of the shim's must outlive a program's `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libOpenCL.so.1,-z,nodelete");
    // GNU ld refuses a second version script beside rustc's own, and this is the target that Rust links with LLD.
    // Elsewhere the shim works too, but the dynamic linker prints a warning about the missing versions.
    if env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}/versions.map", env!("CARGO_MANIFEST_DIR"));
    }
}
