//! What only `cargo xtask arm` can test: the stack walk on aarch64, and traces that go from there to x86-64.

use std::fs;

use crate::support::*;

/// The same folder, with this machine's own clscope.
fn natively(bench: &Bench, args: &str) -> Ran {
    run(bench.command(env!("CARGO_BIN_EXE_clscope")).args(args.split(' ')))
}

#[test]
#[ignore = "needs QEMU"]
fn stacks_are_walked_with_and_without_tables_frame_pointers_and_signatures() {
    let bench = Bench::new();
    let mut seen = Vec::new();
    for flags in [
        "-mbranch-protection=none",
        "-O0",
        "-O1",
        "-O1 -fomit-frame-pointer",
        "-fno-asynchronous-unwind-tables -fno-unwind-tables",
    ] {
        bench.compile("wrappers.c", "app", &Vec::from_iter(flags.split(' ').chain(["-g", "-fno-inline"])));
        run(&mut bench.record("./app")).ok();
        let site = &bench.findings()[0]["sites"][0];
        seen.push((site["line"].clone(), site["callers"].clone()));
    }
    assert!(list(&seen[0].1).iter().any(|caller| caller["function"] == "main"), "{seen:#?}");
    assert!(seen.iter().all(|walk| *walk == seen[0]), "{seen:#?}");
}

#[test]
#[ignore = "needs QEMU"]
fn a_trace_opens_and_replays_on_both_architectures() {
    let bench = Bench::with("cases/array_sum.c");
    run(&mut bench.record_contents("./app in_order")).ok();
    let dump = format!("dump {TRACE} --format json");
    assert_eq!(natively(&bench, &dump).ok().stdout, run(&mut bench.clscope(&dump)).ok().stdout);
    let replay = format!("replay {TRACE}");
    assert_says(&run(&mut bench.clscope(&replay)).ok().stdout, &["none differs"]);
    assert_says(&natively(&bench, &replay).ok().stdout, &["none differs"]);
}

#[test]
#[ignore = "needs QEMU"]
fn a_spool_is_finished_on_the_other_architecture() {
    let bench = Bench::with("cases/marker_is_no_barrier.c");
    run(&mut bench.clscope("shim lib")).ok();
    let ran =
        run(bench.program(bench.path("app")).envs([("CLSCOPE_OUTPUT", "spool"), ("LD_PRELOAD", "lib/libOpenCL.so.1")]));
    assert!(!ran.stderr.contains("version information"), "{}", ran.stderr);
    fs::create_dir(bench.path("copies")).unwrap();
    fs::rename(bench.path("app"), bench.path("copies/app")).unwrap();
    natively(&bench, &format!("finish spool -o {TRACE} --modules copies")).ok();
    assert_says(&natively(&bench, &format!("dump {TRACE}")).ok().stdout, &["marker_is_no_barrier.c:"]);
}

#[test]
#[ignore = "needs QEMU"]
fn the_self_test_passes() {
    run(&mut Bench::new().clscope("doctor --self-test --timeout 600")).ok();
}
