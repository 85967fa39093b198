//! `--serialize` takes the luck out of a run, and hides no finding.

use crate::support::*;

fn serialized(bench: &Bench, variant: &str) -> Ran {
    run(&mut bench.clscope(&format!("record --serialize -o {TRACE} -- ./app {variant}")))
}

#[test]
fn a_race_goes_away_and_is_still_reported() {
    let bench = Bench::with("schedules.c");
    let ran = serialized(&bench, "slow").ok();
    assert_eq!(ran.stdout, "1\n");
    assert!(ran.stderr.contains("the times are not the program's own"), "{}", ran.stderr);
    assert_eq!(bench.findings().iter().map(|finding| &finding["rule"]).collect::<Vec<_>>(), ["missing-dependency"]);
    let stats = bench.stats();
    assert!(
        stats["own_times"] == false && stats["commands_timed"] == 2 && list(&stats["what_if"]).is_empty(),
        "{stats}"
    );
}

#[test]
fn commands_behind_a_user_event_are_not_waited_for() {
    assert_eq!(serialized(&Bench::with("schedules.c"), "gated").ok().stdout, "2\n");
}

#[test]
fn a_crash_is_pinned_on_its_command() {
    let bench = Bench::with("schedules.c");
    assert_eq!(serialized(&bench, "crash").status, 128 + 9);
    let report = bench.json(&format!("check {TRACE}"));
    let (culprit, commands) = match list(&report["unfinished"]) {
        [culprit] => (culprit, 2),
        // The runtime may run the command before its enqueue has returned.
        [] => (&report["in_flight"][0], 1),
        _ => panic!("{report}"),
    };
    assert!(culprit["api"] == "clEnqueueNativeKernel", "{report}");
    assert_eq!(bench.stats()["commands"], commands);
}

#[test]
fn the_modes_that_wait_need_events() {
    for flag in ["--serialize", "--check-host"] {
        run(&mut Bench::new().clscope(&format!("record --no-timing {flag} true"))).refused("cannot be used with");
    }
}
