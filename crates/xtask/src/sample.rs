//! Records the sample trace, with nothing in it of the folders of the machine that made it.

use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::path::Path;

use anyhow::Result;
use clscope_trace::Body;
use clscope_trace::file::{self, BlockBuilder, Reader};

use crate::{cargo, root, run};

const RAW: &str = "target/sample.clscope";
const SAMPLE: &str = "assets/sample.clscope";

/// `recorded` is the trace of a `clscope demo -o` on another machine, by a binary that was built in this checkout.
pub fn record(recorded: Option<&str>) -> Result<()> {
    if recorded.is_none() {
        run(cargo("run --release --package clscope --no-default-features -- demo -o").arg(RAW))?;
    }
    let mut builder = BlockBuilder::default();
    for block in Reader::new(BufReader::new(File::open(recorded.unwrap_or(RAW))?))? {
        block?.for_each_record(&mut Vec::new(), |mut record| {
            anonymise(&mut record.body);
            builder.push(record.origin, &record.body);
        })?;
    }
    let mut sample = Vec::new();
    file::write_header(&mut sample)?;
    sample.write_all(builder.finish().bytes())?;
    Ok(fs::write(SAMPLE, sample)?)
}

fn anonymise(body: &mut Body<'_>) {
    match body {
        Body::Start(start) => start.command_line = vec!["clscope".to_owned(), "demo".to_owned()],
        Body::Process(process) => [&mut process.executable, &mut process.loader].into_iter().for_each(shorten),
        Body::Module(module) => {
            let mut path = String::from_utf8_lossy(&module.path).into_owned();
            shorten(&mut path);
            module.path = path.into_bytes();
        }
        Body::Frame(frame) => {
            frame.file.iter_mut().chain([&mut frame.module]).for_each(shorten);
            // The libraries' source is not this project's to hand on.
            if frame.file.as_ref().is_some_and(|file| !file.starts_with("crates/")) {
                frame.excerpt.clear();
            }
        }
        Body::Build(build) => build.working_directory = ".".to_owned(),
        Body::Inputs(inputs) => inputs.working_directory = ".".to_owned(),
        _ => {}
    }
}

/// Sources keep enough of their path to tell the project's own from the libraries'.
fn shorten(path: &mut String) {
    let own = Path::new(path).strip_prefix(root()).ok().filter(|own| own.starts_with("crates"));
    let library = path.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
    *path = match (own, library) {
        (Some(own), _) => own.display().to_string(),
        (_, Some((_, rest))) => format!("cargo/registry/src/{rest}"),
        _ if path.starts_with("/rustc/") => return,
        _ => path.rsplit('/').next().unwrap_or_default().to_owned(),
    };
}
