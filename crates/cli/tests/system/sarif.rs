//! `check --format sarif`, as a code-scanning service reads it.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::baseline::{build, old_races};
use crate::support::*;

/// One pattern of the published schema has a stray bracket.
const VALIDATE: &str = "import json, sys, jsonschema_rs
schema, log = (json.loads(open(path).read().replace('{2}]?$', '{2}$')) for path in sys.argv[1:])
jsonschema_rs.Draft7Validator(schema, validate_formats=True).validate(log)";

fn sarif(bench: &Bench, args: &str) -> Value {
    serde_json::from_str(&run(&mut bench.clscope(&format!("check --format sarif {args}"))).stdout).unwrap()
}

fn validate(bench: &Bench, log: &Value) -> Ran {
    fs::write(bench.path("log.sarif"), log.to_string()).unwrap();
    let schema = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("sarif-schema.json");
    let mut python = bench.command("python3");
    run(python.env("PYTHONPATH", python_packages("validator")).args(["-c", VALIDATE]).arg(schema).arg("log.sarif"))
}

#[test]
fn a_result_names_the_rule_and_both_lines() {
    let bench = Bench::with("cases/marker_is_no_barrier.c");
    run(&mut bench.record("./app marker")).ok();
    let ran = run(bench.clscope("check --format sarif").arg(bench.path(TRACE)).current_dir(programs()));
    let log: Value = serde_json::from_str(&ran.stdout).unwrap();
    let (rules, result) = (&log["runs"][0]["tool"]["driver"]["rules"], &log["runs"][0]["results"][0]);
    assert!(log["version"] == "2.1.0" && result["level"] == "error" && result["ruleId"] == "missing-dependency");
    assert_eq!(rules[result["ruleIndex"].as_u64().unwrap() as usize]["id"], result["ruleId"]);
    assert_says(
        result["message"]["text"].as_str().unwrap(),
        &["[clEnqueueFillBuffer at marker_is_no_barrier.c:15](1)"],
    );
    assert_eq!(result["relatedLocations"][0]["id"], 1);
    for (location, line) in [(&result["locations"][0], 19), (&result["relatedLocations"][0], 15)] {
        let place = &location["physicalLocation"];
        assert!(
            place["artifactLocation"]["uri"] == "cases/marker_is_no_barrier.c" && place["region"]["startLine"] == line,
            "{place}"
        );
    }
}

#[test]
fn the_log_of_every_saved_trace_fits_the_schema() {
    let bench = Bench::new();
    let folders = fs::read_dir(programs().join("../traces")).unwrap().flatten();
    let traces = folders.flat_map(|folder| fs::read_dir(folder.path()).unwrap().flatten()).map(|file| file.path());
    let mut runs = Vec::new();
    for trace in traces.filter(|path| path.extension().is_some_and(|extension| extension == "clscope")) {
        fs::copy(trace, bench.path(TRACE)).unwrap();
        runs.push(sarif(&bench, TRACE)["runs"][0].take());
    }
    assert!(runs.iter().map(|run| list(&run["results"]).len()).sum::<usize>() > 20);
    let mut log = sarif(&bench, TRACE);
    log["runs"] = runs.into();
    validate(&bench, &log).ok();
    log["runs"][0]["invocations"][0]["executionSuccessful"] = "yes".into();
    assert_says(&validate(&bench, &log).stderr, &["ValidationError"]);
}

#[test]
fn fingerprints_differ_between_findings_and_outlast_moved_lines_and_folders() {
    let fingerprints = |source: &str| {
        let bench = Bench::new();
        build(&bench, source);
        let log = sarif(&bench, "-- ./app");
        let errors = list(&log["runs"][0]["results"]).iter().filter(|result| result["level"] == "error");
        Vec::from_iter(errors.map(|result| result["partialFingerprints"]["clscopeCalls/v1"].clone()))
    };
    let first = fingerprints(&old_races());
    assert!(first.len() == 2 && first[0] != first[1], "{first:?}");
    assert_eq!(fingerprints(&old_races().replace(";\n", ";\n\n")), first);
    // Services and baselines keep these, so no later version may change them.
    assert_eq!(first, ["607d89dde2398692:1", "1be74f700e2468c5:1"]);
}
