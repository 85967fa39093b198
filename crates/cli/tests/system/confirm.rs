//! `confirm` proves the races that matter, and says why it could not prove the others.

use crate::support::*;

/// For each race, whether it was confirmed and the words on that.
fn trials(bench: &Bench, command_line: &str) -> Vec<(bool, String)> {
    let ran = run(&mut bench.clscope(&format!("confirm --format json {command_line}")));
    assert!(ran.stderr.starts_with("clscope: the program will be run several times"), "{}", ran.stderr);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    let trial = |it: &serde_json::Value| Some((it["confirmed"].as_bool()?, it["trial"].as_str()?.to_owned()));
    let trials: Vec<_> = list(&report["findings"]).iter().filter_map(trial).collect();
    assert_eq!(ran.status, i32::from(trials.iter().any(|(is_confirmed, _)| *is_confirmed)), "{}", ran.stderr);
    trials
}

#[track_caller]
fn assert_trials(bench: &Bench, command_line: &str, expected: &[(bool, &str)]) {
    let trials = trials(bench, command_line);
    let matches =
        |((found, words), (wanted, part)): (&(bool, String), &(bool, &str))| found == wanted && words.contains(part);
    assert!(trials.len() == expected.len() && trials.iter().zip(expected).all(matches), "{command_line}: {trials:?}");
}

#[test]
fn a_read_that_overtakes_its_write_is_confirmed_and_its_fixed_twin_is_not() {
    let words = "clEnqueueReadBuffer at loads_opencl_itself.c:29 returns different bytes when it runs before \
                 clEnqueueFillBuffer at loads_opencl_itself.c:28";
    assert_trials(&Bench::with("cases/loads_opencl_itself.c"), "-- ./app soname", &[(true, words)]);
    let bench = Bench::with("cases/array_sum.c");
    assert_trials(&bench, "-- ./app out_of_order", &[(true, "before kernel `sum`")]);
    assert_trials(&bench, "-- ./app in_order", &[]);
}

#[test]
fn the_default_demo_is_confirmed_although_its_first_frame_is_harmless() {
    let bench = Bench::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_clscope"), bench.path("app")).unwrap();
    assert_trials(&bench, "-- ./app demo-program frames", &[(true, "when kernel `blur` at frames.rs")]);
    assert_trials(&bench, "-- ./app demo-program frames --fixed", &[]);
    assert_trials(&bench, "-- ./app demo-program stale-read", &[(false, "the host waits for")]);
}

#[test]
fn a_race_is_confirmed_only_by_a_difference_that_it_causes() {
    let bench = Bench::with("schedules.c");
    assert_trials(&bench, "-- ./app unequal", &[(true, "returns different bytes when clEnqueueFillBuffer at")]);
    assert_trials(&bench, "-- ./app equal", &[(false, "the results are the same")]);
    assert_trials(&bench, "-- ./app random", &[(false, "not deterministic")]);
    assert_trials(&bench, "-- ./app status", &[(true, "exits with 1 when")]);
    assert_trials(&bench, "-- ./app both", &[(false, "the same"), (true, "different bytes")]);
    assert_trials(&bench, "--max-runs 5 -- ./app both", &[(false, "the same"), (false, "raise --max-runs")]);
}

#[test]
fn a_hold_that_the_program_waits_for_ends_at_its_limit() {
    assert_trials(&Bench::with("schedules.c"), "-- ./app spins", &[(false, "had been held for")]);
}

#[test]
fn a_program_that_cannot_be_run_is_refused() {
    run(&mut Bench::new().clscope("confirm -- ./missing")).refused("cannot run ./missing");
}
