//! `clscope.exe` on Windows programs, under Wine. `cargo xtask windows` sets that up, and runs these.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::cases::{BEYOND_POCL, case_names, check_case};
use crate::support::*;

const GCC: &[&str] = &["x86_64-w64-mingw32-gcc", "-g", "-static", "-pthread"];
const CLANG_WITH_PDB: &[&str] =
    &["clang-15", "--target=x86_64-w64-windows-gnu", "-g", "-gcodeview", "-O1", "--ld-path=ld.lld-15", "-Wl,--pdb="];

/// Wine's `opencl.dll` has only the functions of OpenCL 1.2, and neither callbacks nor extensions' functions.
const NOT_FOR_WINE: &[&str] = &[
    "coarse_svm_store_without_map.c",
    "command_buffer_replayed.c",
    "host_allocations.c",
    "lent_memory.c",
    "ordered_by_callback.c",
    "overlap_with_file_output.c",
    "stopped_while_ahead.c",
    "svm_atomics_on_one_device.c",
    "svm_freed_by_callback.c",
    "svm_freed_while_queued.c",
    "tracer_is_invisible.c",
    "tracer_knows_unnamed_kernels.c",
    "upload_from_dead_stack_frame.c",
    "warm_binary_cache.c",
];
/// Nor does it compile and link apart, and it accepts user data with no callback.
const VARIANTS_NOT_FOR_WINE: &[&str] = &["linked_reads", "linked_writes", "bad_build"];

fn wines_opencl() -> PathBuf {
    PathBuf::from(std::env::var_os("WINEPREFIX").unwrap()).join("drive_c/windows/system32/opencl.dll")
}

fn compile(bench: &Bench, compiler: &[&str], source: &str, output: &str) {
    // The rest of the system's headers are not for Windows.
    let _ = symlink("/usr/include/CL", bench.path("CL"));
    let mut command = bench.command(compiler[0]);
    command.args(&compiler[1..]).args(["-I.", "-o", output, "-I"]).arg(programs()).arg(programs().join(source));
    // Clang does not find Debian's libgcc by itself.
    let libgcc = run(bench.command(GCC[0]).arg("-print-libgcc-file-name")).ok().stdout;
    command.arg("-L").arg(Path::new(libgcc.trim()).parent().unwrap());
    run(command.arg(wines_opencl())).ok();
}

fn bench_with(compiler: &[&str], source: &str) -> Bench {
    let bench = Bench::on(System::Wine);
    compile(&bench, compiler, source, "app.exe");
    bench
}

fn check_cases(half: usize) {
    let source = |name: &str| fs::read_to_string(programs().join("cases").join(name)).unwrap();
    let is_for_wine = |name: &&String| !NOT_FOR_WINE.contains(&name.as_str()) && !source(name).contains(BEYOND_POCL);
    for name in case_names().iter().filter(is_for_wine).skip(half).step_by(2) {
        check_case(&bench_with(GCC, &format!("cases/{name}")), name, VARIANTS_NOT_FOR_WINE);
        println!("{name}");
    }
}

fn first_site(bench: &Bench) -> Value {
    bench.findings()[0]["sites"][0].clone()
}

#[test]
#[ignore = "needs Wine"]
fn one_half_of_the_cases_get_their_verdicts() {
    check_cases(0);
}

#[test]
#[ignore = "needs Wine"]
fn the_other_half_of_the_cases_get_their_verdicts() {
    check_cases(1);
}

#[test]
#[ignore = "needs Wine"]
fn sites_come_from_a_pdb_file_but_not_from_that_of_another_build() {
    let bench = bench_with(CLANG_WITH_PDB, "cases/array_sum.c");
    check_case(&bench, "array_sum.c", VARIANTS_NOT_FOR_WINE);
    run(&mut bench.record("./app out_of_order"));
    let site = first_site(&bench);
    assert!(site["function"] == "main" && list(&site["callers"]).is_empty(), "{site}");

    compile(&bench, CLANG_WITH_PDB, "cases/marker_is_no_barrier.c", "other.exe");
    fs::rename(bench.path("other.pdb"), bench.path("app.pdb")).unwrap();
    run(&mut bench.record("./app out_of_order"));
    let site = first_site(&bench);
    assert!(site["file"].is_null() && site["module"].as_str().unwrap().ends_with("app.exe"), "{site}");
}

#[test]
#[ignore = "needs Wine"]
fn a_programs_own_loader_stays_in_use() {
    let bench = bench_with(GCC, "windows.c");
    compile(&bench, &[GCC, &["-shared", "-DLOADER"]].concat(), "windows.c", "OpenCL.dll");
    let bare = run(bench.program("app.exe").arg("count")).ok();
    assert_eq!(bare.stdout.trim(), "platforms 42");
    assert_eq!(run(&mut bench.record("app count")).ok().stdout, bare.stdout);
    assert_eq!(bench.stats()["api_calls"], 1);
}

#[test]
#[ignore = "needs Wine"]
fn threads_are_recorded_and_timed_and_the_trace_opens_on_linux() {
    let bench = bench_with(GCC, "windows.c");
    run(&mut bench.record("app threads")).ok();
    let stats = bench.stats();
    assert!(stats["complete"] == true && stats["commands"] == 20_010 && stats["commands_timed"] == 20_010, "{stats}");
    let on_linux = Bench::new();
    fs::copy(bench.path(TRACE), on_linux.path(TRACE)).unwrap();
    assert_eq!(on_linux.stats(), stats);
    assert_eq!(on_linux.json(&format!("dump {TRACE}")), bench.json(&format!("dump {TRACE}")));
}

#[test]
#[ignore = "needs Wine"]
fn a_crash_is_named_with_the_commands_that_it_cut_short() {
    let bench = bench_with(GCC, "windows.c");
    let ran = run(&mut bench.clscope("check -- app crash"));
    assert!(ran.status == 1 && ran.stdout.contains("exception 0xC0000005"), "{}{}", ran.stdout, ran.stderr);
    assert!(ran.stdout.contains("waits for user event"), "{}", ran.stdout);
}

#[test]
#[ignore = "needs Wine"]
fn a_read_that_is_never_waited_for_counts_only_if_the_program_succeeds() {
    let bench = bench_with(GCC, "windows.c");
    for (way, status, count) in [("exit", 0, 1), ("exit", 7, 0), ("ExitProcess", 0, 1)] {
        assert_eq!(run(&mut bench.record(&format!("app {way} {status}"))).status, status);
        let findings = bench.findings();
        let unwaited = findings.iter().filter(|finding| finding["rule"] == "unwaited-transfer");
        assert_eq!(unwaited.count(), count, "{way} {status}: {findings:#?}");
    }
}

#[test]
#[ignore = "needs Wine"]
fn an_interrupt_is_the_programs_and_the_trace_is_completed() {
    let bench = bench_with(GCC, "windows.c");
    let mut recording = start(&mut bench.record("app paused"));
    // Wine turns the signal into Ctrl+C.
    signal("INT", recording.id());
    drop(recording.stdin.take());
    finish(recording).ok();
    let stats = bench.stats();
    assert!(stats["complete"] == true && stats["commands"] == 10_010, "{stats}");
}

#[test]
#[ignore = "needs Wine"]
fn a_killed_recorder_leaves_a_spool_to_finish_and_no_library() {
    let bench = bench_with(GCC, "windows.c");
    let mut recording = start(&mut bench.record("app paused"));
    recording.kill().unwrap();
    assert!(finish(recording).stdout.contains("done"));
    let spool = bench.files().into_iter().find(|name| name.contains(".spool-")).unwrap();
    assert_eq!(bench.files(), ["CL", "app.exe", TRACE, &spool]);
    run(&mut bench.clscope(&format!("finish {spool} -o {TRACE}"))).ok();
    assert_eq!(bench.stats()["commands"], 10_010);
}

#[test]
#[ignore = "needs Wine"]
fn a_child_that_outlives_the_program_is_noticed() {
    let bench = bench_with(GCC, "windows.c");
    let mut command = bench.clscope(&format!("record --linger 0 -o {TRACE} -- app outlived"));
    let mut recording = start(&mut command);
    // The child goes on until its input is closed.
    let input = recording.stdin.take();
    recording.wait().unwrap();
    drop(input);
    let ran = finish(recording).ok();
    assert!(ran.stderr.contains("leaves process"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs Wine"]
fn the_library_records_by_hand_from_beside_the_program() {
    let bench = bench_with(GCC, "windows.c");
    run(&mut bench.clscope("shim .")).ok();
    run(bench.program("app.exe").env("CLSCOPE_OUTPUT", "spool")).ok();
    run(&mut bench.clscope(&format!("finish spool -o {TRACE}"))).ok();
    assert_eq!(bench.stats()["commands_timed"], 10);
}

#[test]
#[ignore = "needs Wine"]
fn contents_are_stored_and_replayed() {
    let bench = bench_with(GCC, "bulk.c");
    run(&mut bench.record_contents("app 3 1 new")).ok();
    let values = bench.json(&format!("values {TRACE} --command 3 --type ulong"));
    assert_eq!(values["members"][0]["positive"], 1 << 17, "{values}");
    run(&mut bench.clscope(&format!("replay {TRACE}"))).ok();
}
