//! The Python wheel. It holds no Python: pip puts the binary beside the environment's other commands.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{LICENCES, SUMMARY, VERSION, open_to_all, output, put};
use crate::portable::{Architecture, GLIBC};
use crate::{packages, python, run};

pub fn pack(architecture: Architecture, tree: &Path, dist: &Path) -> Result<()> {
    let folder = tree.with_file_name(format!("wheel-{}", architecture.name));
    let [info, data] = ["dist-info", "data"].map(|kind| folder.join(format!("clscope-{VERSION}.{kind}")));
    // pip before 20.3 knows this glibc only by the second name.
    let platforms = [format!("manylinux_{}", GLIBC.replace('.', "_")), "manylinux2014".to_owned()];
    let tags = platforms.map(|platform| format!("Tag: py3-none-{platform}_{}\n", architecture.name)).concat();
    put(&info.join("WHEEL"), format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\n{tags}"))?;
    let metadata = [
        "Metadata-Version: 2.4",
        "Name: clscope",
        &format!("Version: {VERSION}"),
        &format!("Summary: A {SUMMARY}"),
        "License-Expression: MIT",
        "License-File: LICENSE",
        "License-File: libraries.txt",
        "Classifier: Topic :: Software Development :: Debuggers",
        "Description-Content-Type: text/markdown\n",
        &fs::read_to_string("README.md")?,
    ];
    put(&info.join("METADATA"), metadata.join("\n"))?;
    put(&info.join("licenses/LICENSE"), fs::read("LICENSE")?)?;
    put(&info.join("licenses/libraries.txt"), fs::read(tree.join(LICENCES))?)?;

    ["scripts", "data/share"].iter().try_for_each(|name| fs::create_dir_all(data.join(name)))?;
    fs::copy(tree.join("bin/clscope"), data.join("scripts/clscope"))?;
    let manuals = ["share/doc", "share/man"].map(|name| tree.join(name));
    run(Command::new("cp").arg("-R").args(manuals).arg(data.join("data/share")))?;
    open_to_all(&folder)?;

    packages::install(&[packages::PACKAGING])?;
    let mut wheel = Command::new("python3");
    wheel.env("PYTHONPATH", python::install("wheel", python::WHEEL)?).args(["-m", "wheel", "pack", "--dest-dir"]);
    output(wheel.args([dist, &folder])).map(drop)
}
