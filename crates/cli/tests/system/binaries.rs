//! Programs that load their kernels from a cache of binaries.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// The command, with a store that no other test shares.
fn clscope(bench: &Bench, args: &str) -> Command {
    let mut command = bench.clscope(args);
    command.env("XDG_CACHE_HOME", bench.path("cache"));
    command
}

/// What a check of one run knows: how many launches had code, and the rules that were broken.
fn knowledge(bench: &Bench, flags: &str) -> Value {
    run(&mut clscope(bench, &format!("record {flags} -o {TRACE} -- ./app"))).ok();
    let rules: Vec<_> = bench.findings().iter().map(|finding| finding["rule"].clone()).collect();
    json!([bench.json(&format!("check {TRACE}"))["coverage"]["launches_with_code"], rules])
}

#[test]
fn a_binary_that_an_earlier_recording_saw_has_its_code_in_the_trace() {
    let (bench, known) = (Bench::with("cached.c"), json!([1, ["kernel-out-of-bounds"]]));
    assert_eq!(knowledge(&bench, ""), known);
    let binary = fs::metadata(bench.path("shift.bin")).unwrap().modified().unwrap();
    assert_eq!([knowledge(&bench, ""), knowledge(&bench, "--rebuild")], [known.clone(), known]);
    assert_eq!(fs::metadata(bench.path("shift.bin")).unwrap().modified().unwrap(), binary, "it was built again");

    assert_eq!(fs::metadata(bench.path("cache/clscope/code")).unwrap().permissions().mode() & 0o077, 0);
    fs::remove_dir_all(bench.path("cache")).unwrap();
    assert_eq!(run(&mut clscope(&bench, &format!("check {TRACE}"))).status, 1);
}

#[test]
fn a_binary_of_an_untraced_run_is_counted_until_one_rebuild_mends_it() {
    let (bench, known) = (Bench::with("cached.c"), json!([1, ["kernel-out-of-bounds"]]));
    run(&mut bench.command("./app")).ok();
    assert_eq!(knowledge(&bench, ""), json!([0, []]));
    let ran = run(&mut bench.clscope(&format!("check --deny warnings,incomplete {TRACE}"))).ok();
    assert!(ran.stderr.contains("1 launch of `shift`") && ran.stdout.contains("--rebuild"), "{}", ran.stderr);
    assert!(ran.stdout.contains("no findings in the part that could be checked"), "{}", ran.stdout);
    assert_eq!(run(&mut bench.clscope(&format!("check --deny unchecked {TRACE}"))).status, 2);

    assert_eq!([knowledge(&bench, "--rebuild"), knowledge(&bench, "")], [known.clone(), known]);
}

#[test]
fn a_program_that_cannot_do_without_its_binary_is_told_what_to_do() {
    let bench = Bench::with("cached.c");
    run(&mut bench.command("./app")).ok();
    let ran = run(&mut clscope(&bench, "check --rebuild -- ./app trusting"));
    assert!(ran.stderr.contains("did not go on to build from source"), "{}", ran.stderr);
    assert!(!ran.stdout.contains("api-error"), "{}", ran.stdout);
}

#[test]
fn known_caches_are_off_where_a_verdict_is_the_point() {
    let bench = Bench::new();
    let switches = |args: &str, own: Option<&str>| {
        let mut command = bench.clscope(&format!("{args} -- sh -c"));
        command.arg("echo $PYOPENCL_NO_CACHE,$OPENCV_OPENCL_CACHE_ENABLE > seen");
        run(command.envs(own.map(|value| ("OPENCV_OPENCL_CACHE_ENABLE", value))));
        fs::read_to_string(bench.path("seen")).unwrap().trim().to_owned()
    };
    let commands = ["check", "record", "confirm", "check --keep-caches", "record --rebuild", "confirm --keep-caches"];
    assert_eq!(commands.map(|args| switches(args, None)), ["1,0", ",", "1,0", ",", "1,", ","]);
    assert_eq!(switches("check", Some("yes")), "1,yes");
}
