//! The habits of drivers that need other hardware, as `imitation.c` has them.

use std::process::Command;

use crate::support::*;

fn bench() -> Bench {
    let bench = Bench::with("habits.c");
    bench.compile("imitation.c", "imitation.so", &["-shared", "-fPIC"]);
    bench
}

fn on<'a>(vendor: &str, command: &'a mut Command) -> &'a mut Command {
    command.envs([("OCL_ICD_VENDORS", "./imitation.so"), ("IMITATE", vendor)])
}

fn record(bench: &Bench, vendor: &str, habit: &str) -> Ran {
    run(on(vendor, &mut bench.record(&format!("./app {habit}")))).ok()
}

#[test]
fn times_from_a_second_clock_add_up_in_the_account() {
    let bench = bench();
    assert_says(&record(&bench, "rocm", "spin").stderr, &["another clock"]);
    let stats = bench.stats();
    let [account, kernels] =
        [&stats["accounts"][0]["compute_ns"], &stats["kernels"][0]["total_ns"]].map(|it| it.as_f64().unwrap());
    assert!((account / kernels - 1.0).abs() < 0.1, "{stats}");
}

#[test]
fn a_compilation_that_a_second_clock_hides_is_not_blamed_on_a_wait() {
    let bench = bench();
    bench.compile("cases/first_launch_compiles.c", "app", &["-g"]);
    run(on("rocm", &mut bench.record("./app finish")).env("POCL_KERNEL_CACHE", "0")).ok();
    let findings = bench.findings_and_advice();
    assert!(findings.iter().all(|finding| finding["rule"] != "needless-wait"), "{findings:#?}");
}

#[test]
fn no_query_flushes_what_the_program_has_not() {
    let bench = bench();
    for vendor in ["rocm", "intel"] {
        let ran = run(on(vendor, &mut bench.record("./app unflushed")).env("TELL_OF_FLUSHES", "1")).ok();
        assert!(!ran.stderr.contains("imitation:"), "{vendor}: {}", ran.stderr);
        assert_eq!(bench.stats()["commands_timed"], 2);
    }
}

#[test]
fn on_rusticl_a_kill_keeps_the_times_of_a_queue_that_never_ran_dry() {
    let bench = bench();
    bench.compile("cases/stopped_while_ahead.c", "app", &["-g"]);
    run(on("rusticl", &mut bench.record("./app ahead")));
    let stats = bench.stats();
    assert!(stats["commands_timed"].as_u64() > Some(30), "{stats}");
}

#[test]
fn no_callback_runs_on_a_thread_that_waits() {
    let bench = bench();
    record(&bench, "intel", "lock");
    assert_eq!(bench.stats()["commands_timed"], 5);
}

#[test]
fn a_queue_that_refuses_events_goes_without_times() {
    let bench = bench();
    record(&bench, "intel", "family");
    let stats = bench.stats();
    assert!(stats["commands"] == 2 && stats["commands_timed"] == 1, "{stats}");
}

#[test]
fn on_rusticl_a_wait_takes_in_no_later_command_and_the_cost_is_told() {
    let bench = bench();
    assert_says(&record(&bench, "rusticl", "earlier").stderr, &["waits after each command", "--no-timing"]);
    record(&bench, "rusticl", "profiling");
    let untimed = run(on("rusticl", &mut bench.clscope(&format!("record --no-timing -o {TRACE} -- ./app earlier"))));
    assert!(!untimed.ok().stderr.contains("waits after"));
}

#[test]
fn on_clvk_a_late_end_is_awaited_and_a_batch_counts_once() {
    let bench = bench();
    run(on("clvk", &mut bench.record("./app spin")).env("LATE_ENDS", "1")).ok();
    let stats = bench.stats();
    assert!(stats["commands_timed"] == 100 && list(&stats["driver_notes"]).is_empty(), "{stats}");
    run(on("clvk", &mut bench.record("./app spin")).env("ONE_BATCH", "1")).ok();
    let stats = bench.stats();
    assert!(stats["commands_timed"] == 1 && stats["driver_notes"].to_string().contains("whole batch"), "{stats}");
}

#[test]
fn vendors_memory_races_only_where_it_is_the_same() {
    let bench = bench();
    let faults = || Vec::from_iter(bench.findings().into_iter().filter(|it| it["severity"] != "advice"));
    for (vendor, habit) in [
        ("intel", "levels"),
        ("intel", "planes"),
        ("mali", "import"),
        ("mali", "svm"),
        ("adreno", "described"),
        ("rocm", "peer"),
    ] {
        record(&bench, vendor, habit);
        assert_eq!(faults().first(), None, "{habit}");
        record(&bench, vendor, &format!("{habit} racy"));
        assert!(
            matches!(&faults()[..], [it] if it["rule"] == "missing-dependency" && it["severity"] == "error"),
            "{habit}: {:#?}",
            faults()
        );
    }
}

#[test]
fn a_description_of_memory_is_not_taken_for_the_memory() {
    let bench = bench();
    let record = format!("record --check-host --contents -o {TRACE} -- ./app described");
    run(on("adreno", &mut bench.clscope(&record))).ok();
    assert!(bench.findings().iter().all(|it| it["severity"] == "advice"), "{:#?}", bench.findings());
    assert_eq!(bench.json(&format!("replay {TRACE}"))["exact"], false);
}

#[test]
fn unified_svm_that_is_freed_while_in_use_is_found() {
    let bench = bench();
    let rules =
        || Vec::from_iter(bench.findings().iter().filter(|it| it["severity"] != "advice").map(|it| it["rule"].clone()));
    record(&bench, "intel", "unified");
    assert_eq!(rules(), [""; 0]);
    record(&bench, "intel", "unified racy");
    assert_eq!(rules(), ["free-while-in-use"]);
}

#[test]
fn a_launch_that_is_only_stored_races_with_nothing_and_is_told_as_unchecked() {
    let bench = bench();
    for flags in ["", "--serialize", "--check-host --contents"] {
        run(on("adreno", &mut bench.clscope(&format!("record {flags} -o {TRACE} -- ./app recorded")))).ok();
        let report = bench.json(&format!("check {TRACE}"));
        assert!(list(&report["findings"]).iter().all(|it| it["severity"] == "advice"), "{report:#}");
        assert_says(&report["caveats"].to_string(), &["clEnqueueRecordingQCOM"]);
    }
}
