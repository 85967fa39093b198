//! `--delay`, `--duration` and `--keep-last` on running programs.

use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use crate::support::*;

fn record(bench: &Bench, flags: &str, program: &str) -> std::process::Command {
    bench.clscope(&format!("record {flags} -o {TRACE} -- ./app {program}"))
}

fn size(bench: &Bench) -> u64 {
    bench.path(TRACE).metadata().map_or(0, |trace| trace.len())
}

/// Until the trace can be read, and its totals are as wanted.
fn wait_for_stats(bench: &Bench, wanted: impl Fn(&Value) -> bool) {
    wait_until(|| size(bench) > 100 && wanted(&bench.stats()));
}

fn finish_spool(bench: &Bench) {
    let spool = bench.files().into_iter().find(|name| name.contains("spool")).unwrap();
    // The program closes its output a moment before it lets go of the spool.
    wait_until(|| bench.json(&format!("stats {spool}"))["complete"] == true);
    run(&mut bench.clscope(&format!("finish {spool} -o {TRACE}"))).ok();
}

/// The race at the end of `long_run.c` has its lines, its kernel's bytes and its buffer's creation, and is all there is.
fn assert_has_the_race(bench: &Bench) {
    let findings = bench.findings();
    let source = std::fs::read_to_string(programs().join("long_run.c")).unwrap();
    let line = |mark| source.lines().position(|line| line.ends_with(mark)).unwrap() + 1;
    let [finding] = &findings[..] else { panic!("{findings:#?}") };
    let sites = list(&finding["sites"]);
    assert_eq!((&finding["rule"], &finding["certainty"]), (&json!("missing-dependency"), &json!("certain")));
    assert_eq!([&sites[0]["line"], &sites[1]["line"]], [line("// reads"), line("// writes")]);
    assert!(sites[1]["kernel"] == "count" && sites[1]["label"].as_str().unwrap().contains("bytes 0..64"), "{finding}");
    assert!(sites.iter().any(|site| site["line"] == line("// makes")), "{finding}");
}

#[test]
fn nonsense_is_refused() {
    let bench = Bench::new();
    for (flags, words) in [
        ("--delay soon", "number of seconds"),
        ("--delay -1", "number of seconds"),
        ("--delay -2m", "number of seconds"),
        ("--duration inf", "number of seconds"),
        ("--duration 0ms", "no length"),
        ("--keep-last 10", "1K or more"),
        ("--keep-last lots", "1K or more"),
        ("--keep-last 1M -o -", "ordinary file"),
    ] {
        run(&mut bench.clscope(&format!("record {flags} -- true"))).refused(words);
    }
    run(&mut bench.clscope("check --delay 1.5 some.clscope")).refused("cannot be used with");
    assert_eq!(bench.files(), [""; 0]);
}

#[test]
fn a_window_that_the_program_does_not_live_to_see_says_so() {
    let bench = Bench::with("long_run.c");
    let ran = run(record(&bench, "--delay 1h --duration 500ms", "10").stdin(std::process::Stdio::null()));
    assert!(
        ran.status == 7 && ran.stderr.contains("before it opened") && !ran.stderr.contains("likely"),
        "{}",
        ran.stderr
    );
    let stats = bench.stats();
    assert!(stats["complete"] == true && stats["window"]["missed"] == true && stats["api_calls"] == 0, "{stats}");
}

#[test]
fn a_window_opens_and_closes_while_the_program_runs_on() {
    let bench = Bench::with("long_run.c");
    let mut child = start(&mut record(&bench, "--delay 1ms --duration 0.002", "10"));
    wait_for_stats(&bench, |stats| !stats["window"]["end_ns"].is_null());
    drop(child.stdin.take());
    assert_eq!(finish(child).status, 7);
    let ran = run(&mut bench.clscope(&format!("check {TRACE}"))).ok();
    assert!(ran.stderr.contains("note: the trace is a window on the run, from 1"), "{}", ran.stderr);
    let stats = bench.stats();
    assert_eq!(stats["window"], json!({"start_ns": 1_000_000, "end_ns": 3_000_000, "missed": false}));
    assert!(stats["complete"] == true && stats["duration_ns"] == 2_000_000, "{stats}");
}

#[test]
fn a_flight_recorder_has_the_last_of_a_run_that_is_interrupted() {
    let bench = Bench::with("long_run.c");
    let mut child = start(record(&bench, "--keep-last 64K", "20000").process_group(0));
    wait_for_stats(&bench, |stats| stats["transfers"].to_string().contains("READ_BUFFER"));
    // A block is the least that is added or dropped, and is far less than 128K.
    assert!(size(&bench) < 96_000 + 128_000, "{}", size(&bench));
    signal("INT", format_args!("-{}", child.id()));
    let _input = child.stdin.take();
    assert_eq!(finish(child).status, 130);
    let stats = bench.stats();
    assert!((64_000..64_000 + 128_000).contains(&size(&bench)), "{}", size(&bench));
    assert!(stats["complete"] == true && stats["commands"].as_u64() < Some(10_000), "{stats}");
    assert_has_the_race(&bench);
    assert_eq!(bench.files(), ["app", TRACE]);
}

#[test]
fn finish_goes_on_from_a_flight_recorder_that_was_killed() {
    let bench = Bench::with("long_run.c");
    let mut child = start(&mut record(&bench, "--delay 1ms --keep-last 16K", "10000 late"));
    wait_for_stats(&bench, |stats| stats["window"]["start_ns"].as_u64() > Some(1_000_000));
    child.kill().unwrap();
    finish(child);
    finish_spool(&bench);
    assert_has_the_race(&bench);
}

#[test]
fn finish_goes_on_from_a_record_that_was_killed_before_its_window() {
    let bench = Bench::with("long_run.c");
    let mut child = start(&mut record(&bench, "--delay 1h", "20000 late"));
    let spool = bench.files().into_iter().find(|name| name.contains("spool")).unwrap();
    let journal = format!("{spool}/trace");
    wait_until(|| run(&mut bench.clscope(&format!("stats {journal}"))).stderr.contains("is a window"));
    child.kill().unwrap();
    finish(child);
    finish_spool(&bench);
    assert!(bench.stats()["commands"].as_u64() < Some(20_000));
    assert_has_the_race(&bench);
}
