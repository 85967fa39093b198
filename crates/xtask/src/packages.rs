//! The system packages that each task needs, by their names on Debian and Ubuntu.

use std::process::Command;

use anyhow::{Context, Result};

use crate::run;

/// A runtime that works on any CPU, and the loader.
pub const OPENCL: &[&str] = &["pocl-opencl-icd", "ocl-icd-opencl-dev"];
pub const WINDOW: &[&str] =
    &["libgl1", "libegl1", "libgl1-mesa-dri", "libxkbcommon-x11-0", "libx11-xcb1", "libxcursor1", "libxi6"];
/// Compilers and bindings, a second runtime, and a display and a graphics driver that need no hardware.
pub const TESTS: &[&str] = &[
    "gcc",
    "libc6-dev",
    "g++",
    "opencl-clhpp-headers",
    "dwz",
    "python3-pyopencl",
    "python3-pip",
    "python3-pytest",
    "cmake",
    "make",
    "golang-go",
    "clang-15",
    "llvm-spirv-15",
    "spirv-tools",
    "oclgrind",
    "valgrind",
    "xvfb",
    "xdotool",
    "libvulkan1",
    "mesa-vulkan-drivers",
];
pub const TRIALS: &[&str] = &["gcc", "libc6-dev", "piglit", "valgrind"];
pub const PACKAGING: &[&str] = &["python3-pip"];
/// Wine, a compiler that writes DWARF, and a compiler and a linker that write PDB files.
pub const WINDOWS: &[&str] = &["wine", "wine64", "gcc-mingw-w64-x86-64-win32", "clang-15", "lld-15"];
pub const ARM_COMPILER: &[&str] = &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"];
pub const EMULATOR: &[&str] = &["qemu-user-static"];
pub const LINTERS: &[&str] = &["cppcheck", "shellcheck", "python3-pip"];

pub fn install(groups: &[&[&str]]) -> Result<()> {
    let wanted = groups.concat();
    let Ok(known) =
        Command::new("dpkg-query").args(["--show", "--showformat=${Package} ${db:Status-Status}\n"]).output()
    else {
        eprintln!("This is not Debian or Ubuntu. Make sure that you have the likes of: {}", wanted.join(" "));
        return Ok(());
    };
    let known = String::from_utf8_lossy(&known.stdout);
    let is_installed = |package: &str| known.lines().any(|line| line.strip_suffix(" installed") == Some(package));
    let missing: Vec<_> = wanted.into_iter().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }

    eprintln!("Installing with apt-get: {}", missing.join(" "));
    let is_root = Command::new("id").arg("-u").output()?.stdout == b"0\n";
    let apt_get = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
        command
    };
    run(apt_get().arg("update"))
        .and_then(|()| run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(&missing)))
        .with_context(|| format!("install these by hand, and try again: {}", missing.join(" ")))
}
