//! Builds clscope for aarch64, and tests it under QEMU with Debian's PoCL for that processor.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::portable::{AARCH64, Edition};
use crate::{cargo, cross, packages, run};

const GUEST_PACKAGES: &[&str] = &["pocl-opencl-icd", "ocl-icd-opencl-dev", "python3-pyopencl"];

/// The first two are what install scripts would have made for NumPy. PoCL starts the third for each kernel, and test
/// programs link to the last.
const LINKS: [(&str, &str); 4] = [
    ("root/usr/lib/aarch64-linux-gnu/libblas.so.3", "usr/lib/aarch64-linux-gnu/blas/libblas.so.3"),
    ("root/usr/lib/aarch64-linux-gnu/liblapack.so.3", "usr/lib/aarch64-linux-gnu/lapack/liblapack.so.3"),
    ("tools/aarch64-unknown-linux-gnu-ld", "usr/bin/aarch64-linux-gnu-ld.bfd"),
    ("tools/libOpenCL.so", "usr/lib/aarch64-linux-gnu/libOpenCL.so.1"),
];

/// Makes the kernel start aarch64 programs in QEMU, and then runs its arguments. From Linux 6.7, a user namespace has a
/// binfmt_misc of its own, so this needs no root and leaves the system's alone.
const WITH_EMULATION: &str = "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
cat /usr/lib/binfmt.d/qemu-aarch64.conf > /proc/sys/fs/binfmt_misc/register
exec \"$@\"";
/// A processor that signs return addresses, by a method that is cheap to emulate.
const PROCESSOR: &str = "max,pauth-impdef=on";

const TESTS: [&str; 4] = ["arm::", "cases::", "sites::a_race_in_pyopencl", "sites::python"];

/// `filters` choose other system tests than the usual ones.
pub fn build_and_test(filters: &[String]) -> Result<()> {
    packages::install(&[packages::OPENCL, packages::ARM_COMPILER, packages::EMULATOR])?;
    let (root, clscope) = (unpack_guest()?, AARCH64.build(Edition::Headless)?);
    let mut tests = cargo("test --package clscope --no-default-features --locked --test system -- --include-ignored");
    tests.args(if filters.is_empty() { TESTS.map(str::to_owned).to_vec() } else { filters.to_vec() });

    // That case compares a sleep with a kernel on Oclgrind, which is a hundred times as slow in an emulator.
    tests.args(["--skip", "overlap_with_file_output"]);

    let mut emulated = Command::new("unshare");
    emulated.args(["--map-root-user", "--mount", "sh", "-ec", WITH_EMULATION, "sh"]);
    emulated.arg(tests.get_program()).args(tests.get_args());
    tests.get_envs().for_each(|(name, _)| _ = emulated.env_remove(name));
    run(emulated.env("CLSCOPE_EXE", clscope).env("QEMU_LD_PREFIX", root).env("QEMU_CPU", PROCESSOR))
}

/// Unpacks Debian's packages for arm64 with an apt state of their own, which leaves the system's alone.
fn unpack_guest() -> Result<PathBuf> {
    let folder = cross::folder().join("arm64");
    let (root, done) = (folder.join("root"), folder.join("unpacked"));
    if done.exists() {
        return Ok(root);
    }
    ["lists/partial", "cache/archives/partial"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
    fs::write(folder.join("status"), "")?;
    let apt_get = || {
        let mut command = Command::new("apt-get");
        command.args(["--quiet", "-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64"]);
        for (option, name) in [("State::Lists", "lists"), ("State::status", "status"), ("Cache", "cache")] {
            command.arg(format!("-oDir::{option}={}", folder.join(name).display()));
        }
        command
    };
    run(apt_get().arg("update"))?;
    run(apt_get().args(["install", "--yes", "--no-install-recommends", "--download-only"]).args(GUEST_PACKAGES))?;
    for file in fs::read_dir(folder.join("cache/archives"))? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").args([&file, &root]))?;
        }
    }
    for (link, target) in LINKS {
        fs::create_dir_all(folder.join(link).with_file_name(""))?;
        symlink(root.join(target), folder.join(link))?;
    }
    fs::write(done, "")?;
    Ok(root)
}
