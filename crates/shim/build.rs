//! Links the shim so that it can stand in for the OpenCL loader.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=versions.map");
    let system = env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    let name = match system.as_str() {
        "linux" => "libOpenCL.so.1",
        // Programs there link to their vendor's own functions too, so that library must still be loaded by its name.
        "android" => "libclscope.so",
        _ => return,
    };
    let link_with = |argument: &str| println!("cargo::rustc-cdylib-link-arg={argument}");
    // Threads and exit handlers of the shim's must outlive a program's `dlclose`.
    link_with(&format!("-Wl,-soname,{name},-z,nodelete"));
    // GNU ld refuses a second version script beside rustc's own, so the versions need LLD. Without them the shim works
    // too, but glibc's dynamic linker prints a warning.
    if let Some(folder) = folder_of_lld().filter(|_| system == "linux") {
        link_with(&format!("-B{}", folder.display()));
        link_with("-fuse-ld=lld");
        link_with(&format!("-Wl,--version-script={}/versions.map", env!("CARGO_MANIFEST_DIR")));
    }
}

/// Finds the LLD that comes with Rust. Distributions' builds of Rust may lack it.
fn folder_of_lld() -> Option<PathBuf> {
    let libraries = Command::new(env::var_os("RUSTC")?).arg("--print=target-libdir").output().ok()?.stdout;
    let folder = PathBuf::from(String::from_utf8(libraries).ok()?.trim_end()).with_file_name("bin/gcc-ld");
    folder.join("ld.lld").exists().then_some(folder)
}
