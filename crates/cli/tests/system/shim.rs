//! The shim is invisible, and records what happened.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

fn calls(bench: &Bench, api: &str) -> Vec<Value> {
    list(&bench.json(&format!("dump {TRACE}"))["calls"]).iter().filter(|call| call["api"] == api).cloned().collect()
}

/// The loader that `./app` links.
fn loader(bench: &Bench) -> String {
    let libraries = run(bench.command("ldd").arg("app")).ok().stdout;
    libraries.lines().find(|line| line.contains("libOpenCL")).unwrap().split(' ').nth(2).unwrap().to_owned()
}

#[test]
fn queries_and_bad_arguments_are_answered_as_without_it() {
    let bench = Bench::with("queries.c");
    let bare = run(&mut bench.command(bench.path("app"))).ok();
    assert!(bare.stdout.contains("callbacks 11"), "{}", bare.stdout);
    assert_eq!(run(&mut bench.record("./app")).ok().stdout, bare.stdout);
    for callback in ["event_callback", "build_callback"] {
        assert_eq!(calls(&bench, callback).len(), 1, "{callback}");
    }
}

#[test]
fn it_adds_no_flush_and_polls_nothing_unflushed() {
    let bench = Bench::with("lazy_spy.c");
    bench.compile("lazy_spy.c", "spy.so", &["-DSPY", "-shared", "-fPIC"]);
    let ran = run(bench.record("./app").env("LD_PRELOAD", "./spy.so")).ok();
    assert_eq!(ran.stdout, "flushes 2, early queries 0\n");
    assert_eq!(bench.stats()["commands_timed"], 20);
}

#[test]
fn it_exports_all_that_the_loader_does() {
    let bench = Bench::with("lives.c");
    run(&mut bench.clscope("shim lib")).ok();
    let exports = |library: &str| -> BTreeSet<String> {
        let symbols = run(bench.command("nm").args(["--dynamic", "--defined-only", library])).ok().stdout;
        symbols
            .lines()
            .filter_map(|line| line.split([' ', '@']).nth(2))
            .filter(|name| name.starts_with("cl"))
            .map(str::to_owned)
            .collect()
    };
    let theirs = exports(&loader(&bench));
    assert!(theirs.len() > 100);
    assert_eq!(&theirs - &exports("lib/libOpenCL.so"), BTreeSet::new());
}

#[test]
fn by_hand_it_works_as_a_preload_and_as_a_stand_in() {
    let bench = Bench::with("lives.c");
    run(&mut bench.clscope("shim lib")).ok();
    for (spool, way) in [("one", ("LD_PRELOAD", "lib/libOpenCL.so.1")), ("two", ("LD_LIBRARY_PATH", "lib"))] {
        let ran = run(bench.command(bench.path("app")).env("CLSCOPE_OUTPUT", spool).envs([way])).ok();
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("fills 10\n", ""));
        let of_spool = bench.json(&format!("stats {spool}"));
        run(&mut bench.clscope(&format!("finish {spool} -o {TRACE}"))).ok();
        assert!(
            of_spool == bench.stats() && of_spool["commands_timed"] == 10 && of_spool["complete"] == true,
            "{of_spool}"
        );
    }
}

#[test]
fn a_second_copy_of_it_records_nothing_twice() {
    let bench = Bench::with("lives.c");
    run(&mut bench.clscope("shim lib")).ok();
    run(bench.record("./app").env("LD_PRELOAD", "lib/libOpenCL.so.1")).ok();
    assert!(bench.stats()["processes"] == 1 && bench.stats()["commands"] == 10);
}

#[test]
fn with_nowhere_to_record_it_only_forwards() {
    let bench = Bench::with("lives.c");
    run(&mut bench.clscope("shim lib")).ok();
    let app = |spool| {
        run(bench.command(bench.path("app")).env("LD_PRELOAD", "lib/libOpenCL.so.1").env("CLSCOPE_OUTPUT", spool)).ok()
    };
    assert_eq!(app("").stderr, "");
    let ran = app("app/spool");
    assert!(ran.stdout == "fills 10\n" && ran.stderr.matches("cannot record").count() == 1, "{}", ran.stderr);
}

#[test]
fn it_forwards_to_the_loader_that_the_program_would_have_had() {
    let bench = Bench::with("lives.c");
    fs::create_dir(bench.path("own")).unwrap();
    fs::copy(loader(&bench), bench.path("own/libOpenCL.so.1")).unwrap();
    bench.compile("lives.c", "app", &["-Wl,-rpath,$ORIGIN/own"]);
    let ran = run(bench.record("./app").env("LD_DEBUG", "files")).ok();
    assert!(ran.stderr.lines().any(|line| line.contains("calling init") && line.ends_with("own/libOpenCL.so.1")));
    assert_eq!(bench.stats()["commands"], 10);

    let ran = run(bench.record("./app").env("CLSCOPE_LOADER", "nowhere.so"));
    assert!(
        ran.stderr.contains("cannot use CLSCOPE_LOADER") && ran.stderr.contains("returned -1001"),
        "{}",
        ran.stderr
    );
}

#[test]
fn launches_have_their_arguments_their_line_and_the_times_that_the_program_reads() {
    let bench = Bench::new();
    bench.compile("own_times.c", "app", &["-g", "-O2", "-fomit-frame-pointer"]);
    let total: u64 = run(&mut bench.record("./app")).ok().stdout.trim().parse().unwrap();
    let kernel = &bench.stats()["kernels"][0];
    assert_eq!(
        (&kernel["name"], &kernel["launches"], &kernel["total_ns"]),
        (&json!("scale"), &json!(5), &json!(total))
    );
    let arguments = list(&kernel["args"]).iter().map(|it| json!([it["name"], it["access"], it["ranges"][0]["end"]]));
    let expected = [json!(["in", "read", 1024]), json!(["out", "write", 1024]), json!(["table", "read", 4])];
    assert_eq!(arguments.collect::<Vec<_>>(), expected);

    let launches = calls(&bench, "clEnqueueNDRangeKernel");
    let line = 1 + fs::read_to_string(programs().join("own_times.c"))
        .unwrap()
        .lines()
        .position(|line| line.ends_with("// here"))
        .unwrap();
    let expected = json!({"in": "buffer #1", "out": "buffer #2", "table": "buffer #3", "scratch": "256 B of local memory", "factor": "-2"});
    assert_eq!(
        (&launches[0]["kernel_args"], &launches[0]["line"], &launches[0]["function"]),
        (&expected, &json!(line), &json!("launch"))
    );

    let (dump, waits) = (bench.json(&format!("dump {TRACE}")), calls(&bench, "clWaitForEvents"));
    for ((command, launch), wait) in list(&dump["commands"]).iter().zip(&launches).zip(&waits) {
        let times = [&launch["entered_ns"], &command["queued_ns"], &command["started_ns"], &command["ended_ns"]]
            .map(Value::as_i64);
        assert!(
            times.is_sorted() && command["queued_ns"].as_i64() <= launch["returned_ns"].as_i64(),
            "{command} {launch}"
        );
        assert!(command["started_ns"].as_i64() < wait["returned_ns"].as_i64(), "{command} {wait}");
    }
}

#[test]
fn with_no_debug_information_a_site_is_a_function_and_a_module() {
    let bench = Bench::new();
    bench.compile("own_times.c", "app", &["-O2"]);
    run(&mut bench.record("./app")).ok();
    let site = &calls(&bench, "clEnqueueNDRangeKernel")[0];
    assert!(
        site["file"].is_null() && site["function"] == "main" && site["module"].as_str().unwrap().ends_with("/app"),
        "{site}"
    );
}

#[test]
fn with_no_timing_the_order_is_still_checked() {
    let bench = Bench::with("cases/side_by_side_tiles.c");
    run(&mut bench.clscope(&format!("record --no-timing -o {TRACE} ./app overlapping"))).ok();
    assert!(bench.stats()["commands"] == 2 && bench.stats()["commands_timed"] == 0);
    assert_eq!(bench.findings()[0]["rule"], "missing-dependency");
}

#[test]
fn a_runtime_that_is_lazy_and_of_version_1_2_is_timed_too() {
    let bench = Bench::with("storm.c");
    run(bench.record("./app graph 50").env("OCL_ICD_VENDORS", OCLGRIND)).ok();
    let stats = bench.stats();
    assert!(stats["commands_timed"] == stats["commands"] && stats["devices"][0] == "Oclgrind Simulator", "{stats}");
    assert!(bench.findings().is_empty());
}

#[test]
fn it_holds_no_event_that_could_keep_freed_svm_alive() {
    let bench = Bench::with("cases/svm_freed_while_queued.c");
    for (variant, untimed) in [("finish", 0), ("after_unmap", 1)] {
        run(&mut bench.record(&format!("./app {variant}"))).ok();
        let stats = bench.stats();
        assert_eq!(
            stats["commands"].as_u64().unwrap() - stats["commands_timed"].as_u64().unwrap(),
            untimed,
            "{variant}"
        );
    }
}
