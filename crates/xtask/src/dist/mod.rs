//! Builds the archives, the wheel and the Debian package, from one tree of files that is laid out like `/usr`.

mod debian;
mod licences;
mod old_glibc;
mod wheel;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::portable::{Architecture, Edition};
use crate::{run, target_folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "command-queue tracer, checker and timeline viewer for OpenCL";
const LICENCES: &str = "share/doc/clscope/libraries.txt";
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/clscope"),
    ("zsh", "share/zsh/vendor-completions/_clscope"),
    ("fish", "share/fish/vendor_completions.d/clscope.fish"),
];
const DESKTOP_FILES: [(&str, &str); 3] = [
    ("assets/clscope.desktop", "share/applications/clscope.desktop"),
    ("assets/clscope.xml", "share/mime/packages/clscope.xml"),
    ("assets/icon.png", "share/icons/hicolor/128x128/apps/clscope.png"),
];

/// The packages for this machine's architecture are always made, and `others` name more.
pub fn build(others: &[String]) -> Result<()> {
    let native = Architecture::named(env::consts::ARCH)?;
    let others = others.iter().map(|name| Architecture::named(name)).collect::<Result<Vec<_>>>()?;
    let dist = target_folder().join("dist");
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    let (work, common) = (dist.join("work"), dist.join("work/common"));
    let headless = native.build(Edition::Headless)?;
    old_glibc::try_recording(native, &headless)?;
    stage_common_files(&headless, &common)?;

    for architecture in [native].into_iter().chain(others.into_iter().filter(|other| *other != native)) {
        for (stem, edition) in [("clscope-headless", Edition::Headless), ("clscope", Edition::Full)] {
            let name = format!("{stem}-{VERSION}-{}-linux", architecture.name);
            let tree = work.join(&name);
            run(Command::new("cp").arg("-R").args([&common, &tree]))?;
            fs::create_dir(tree.join("bin"))?;
            fs::copy(architecture.build(edition)?, tree.join("bin/clscope"))?;
            put(&tree.join(LICENCES), licences::of_dependencies(architecture, edition)?)?;
            for (from, to) in DESKTOP_FILES.iter().filter(|_| edition == Edition::Full) {
                put(&tree.join(to), fs::read(from)?)?;
            }
            open_to_all(&tree)?;
            let mut tar = Command::new("tar");
            tar.args(["--owner=root:0", "--group=root:0", "--sort=name", "-czf"]);
            run(tar.arg(dist.join(format!("{name}.tar.gz"))).arg("-C").arg(&work).arg(&name))?;
            if edition == Edition::Full {
                wheel::pack(architecture, &tree, &dist)?;
                debian::pack(architecture, &tree, &dist)?;
            }
        }
    }
    fs::remove_dir_all(work)?;
    fs::read_dir(dist)?.flatten().for_each(|file| println!("{}", file.path().display()));
    Ok(())
}

/// The completions, manual pages and docs are the same for every binary.
fn stage_common_files(clscope: &Path, tree: &Path) -> Result<()> {
    for (shell, path) in COMPLETIONS {
        put(&tree.join(path), output(Command::new(clscope).args(["completions", shell]))?)?;
    }
    let pages = tree.join("share/man/man1");
    run(Command::new(clscope).arg("manual").arg(&pages))?;
    run(Command::new("gzip").arg("-9nr").arg(pages))?;

    let docs = tree.join("share/doc/clscope");
    put(&docs.join("copyright"), fs::read("LICENSE")?)?;
    run(Command::new("cp").args(["-R", "README.md", "CONTRIBUTING.md", "LICENSE", "docs"]).arg(&docs))?;
    // The viewer's page shows some of its tests' pictures.
    let page = fs::read_to_string("docs/viewer.md")?;
    let snapshots = fs::read_dir("crates/viewer/tests/snapshots")?.flatten().map(|file| file.path());
    let assets = fs::read_dir("assets")?.flatten().map(|file| file.path());
    assets
        .filter(|path| path.extension() == Some("png".as_ref()))
        .chain(snapshots.filter(|path| page.contains(&*path.to_string_lossy())))
        .try_for_each(|path| put(&docs.join(&path), fs::read(&path)?))
}

/// The builder's umask is not the users' business.
fn open_to_all(tree: &Path) -> Result<()> {
    run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(tree))
}

fn put(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
