//! The licence texts of the libraries that a binary is built from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::output;
use crate::cargo;
use crate::portable::{Architecture, Edition};

const NAMES_OF_TEXTS: [&str; 6] = ["licen", "unlicen", "copying", "copyright", "notice", "authors"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    authors: Vec<String>,
    /// `None` for the crates of this workspace.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// Lists the libraries, and then gives each distinct text once, with the libraries that it covers.
pub fn of_dependencies(architecture: Architecture, edition: Edition) -> Result<String> {
    let target = architecture.target();
    let tree = format!("tree --locked --edges=normal --prefix=none --target={target}");
    // The binary embeds the last two.
    let built = [&format!("clscope {}", edition.cargo_flag()), "clscope-shim", "clscope-heap"]
        .map(|package| output(&mut cargo(&format!("{tree} --package={package}"))));
    let built = built.into_iter().collect::<Result<String>>()?;
    let built: BTreeSet<_> = built.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect();
    let metadata = output(&mut cargo(&format!("metadata --locked --format-version=1 --filter-platform={target}")))?;

    let mut list = "clscope is built from these libraries. The source of each is on crates.io.\n\n".to_owned();
    let mut users: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut add = |name: &str, licence: &str, authors: &str, texts: Vec<String>| {
        list += &format!("{name}: {licence}{authors}\n");
        texts.into_iter().for_each(|text| users.entry(text.trim().to_owned()).or_default().push(name.to_owned()));
    };
    let of_rust = "MIT OR Apache-2.0";
    add("Rust's standard library", of_rust, "; by The Rust Project Contributors", standard_texts(of_rust)?);
    for package in serde_json::from_str::<Metadata>(&metadata)?.packages {
        let name = format!("{} v{}", package.name, package.version);
        if package.source.is_none() || !built.contains(&name) {
            continue;
        }
        let licence = package.license.with_context(|| format!("{name} names no licence"))?;
        let folder = package.manifest_path.with_file_name("");
        let mut texts = texts_in(&folder, |file| NAMES_OF_TEXTS.iter().any(|start| file.starts_with(start)))?;
        // Some crates are published without their texts.
        if texts.is_empty() {
            texts = standard_texts(&licence).with_context(|| format!("no licence text is known for {name}"))?;
        }
        texts.extend(texts_in(&folder.join("fonts"), |file| file.ends_with(".txt"))?);
        let authors =
            if package.authors.is_empty() { String::new() } else { format!("; by {}", package.authors.join(", ")) };
        add(&name, &licence, &authors, texts);
    }
    let rule = "=".repeat(80);
    let sections = users.iter().map(|(text, names)| format!("\n{rule}\nFor {}:\n\n{text}\n", names.join(", ")));
    Ok(list + &sections.collect::<String>())
}

/// `is_wanted` is given a file's name in lower case.
fn texts_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let files =
        files.filter(|file| file.path().is_file() && is_wanted(&file.file_name().to_string_lossy().to_lowercase()));
    files.map(|file| Ok(String::from_utf8_lossy(&fs::read(file.path())?).into_owned())).collect()
}

fn standard_texts(expression: &str) -> Result<Vec<String>> {
    let expression = spdx::Expression::parse_mode(expression, spdx::ParseMode::LAX)?;
    let ids = expression.requirements().map(|it| it.req.license.id().context("it is not a standard licence"));
    ids.map(|id| Ok(id?.text().to_owned())).collect()
}
