//! The long trials of forged and damaged traces.

use anyhow::Result;

use crate::{cargo, run};

const DEFAULT_SECONDS: &str = "60";

pub fn try_traces(args: &[String]) -> Result<()> {
    let (build, rest) = match args {
        [flag] if flag == "--limits" => {
            let tests = "--test system -- --ignored --test-threads=1 limits:: hostile::";
            return run(cargo("test --profile fuzz --package clscope --no-default-features").args(tests.split(' ')));
        }
        [viewer, limits] if viewer == "--viewer" && limits == "--limits" => {
            return run(&mut cargo("test --release --package clscope --test window -- --ignored"));
        }
        // An optimised build of the viewer takes longer than most runs.
        [flag, rest @ ..] if flag == "--viewer" => ("run --package clscope-fuzz --", rest),
        _ => ("run --profile fuzz --package clscope-fuzz --no-default-features --", args),
    };
    run(cargo(build).args(rest).args(rest.is_empty().then_some(DEFAULT_SECONDS)))
}
