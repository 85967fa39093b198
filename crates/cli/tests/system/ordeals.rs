//! Whatever a program does, it runs to its own end with its own output, and the trace says what is missing.

use std::process::Stdio;

use crate::support::*;

/// Gives what clscope said.
#[track_caller]
fn same_as_bare(bench: &Bench, ordeal: &str, is_on_null_driver: bool) -> String {
    let mut app = bench.command(bench.path("app"));
    let [bare, traced] = [app.arg(ordeal), &mut bench.record(&format!("./app {ordeal}"))].map(|command| {
        run(if is_on_null_driver { command.env("OCL_ICD_VENDORS", bench.path(NULL_DRIVER)) } else { command }).ok()
    });
    assert_eq!(traced.stdout, bare.stdout, "{ordeal}");
    traced.stderr
}

#[track_caller]
fn assert_whole(bench: &Bench, commands: u64) {
    let stats = bench.stats();
    assert!(stats["complete"] == true && stats["commands"] == commands, "{stats}");
    assert_eq!(bench.findings().first(), None);
}

#[test]
fn sixty_four_threads_on_one_queue_and_thousands_of_brief_ones_are_all_recorded() {
    let bench = Bench::with("ordeals.c");
    for (ordeal, commands) in [("crowd", 6410), ("brief_threads", 6010)] {
        same_as_bare(&bench, ordeal, false);
        assert_whole(&bench, commands);
    }
}

#[test]
fn a_fork_among_busy_threads_leaves_the_child_no_lock_taken() {
    let bench = Bench::new().with_null_driver();
    bench.compile("ordeals.c", "app", &["-DSLOW_LINKER", "-rdynamic"]);
    same_as_bare(&bench, "forks", true);
    assert_whole(&bench, 10);
    assert_eq!(bench.stats()["processes"], 51);
}

#[test]
fn a_child_that_returns_through_its_parents_call_writes_nothing_of_it() {
    let bench = Bench::with("ordeals.c");
    same_as_bare(&bench, "fork_in_callback", false);
    assert_whole(&bench, 20);
}

#[test]
fn a_forked_child_that_has_no_use_for_opencl_is_not_waited_for() {
    let bench = Bench::with("ordeals.c");
    let mut record = bench.clscope(&format!("record --linger 0 -o {TRACE} ./app daemon_child"));
    let mut child = record.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| child.try_wait().unwrap().is_some());
    assert_whole(&bench, 10);
}

/// The null driver needs next to no stack and has no cancellation point, so whatever happens is the shim's doing.
#[test]
fn a_small_stack_and_a_pending_cancellation_do_no_harm() {
    let bench = Bench::with("ordeals.c").with_null_driver();
    for (ordeal, commands) in [("small_stack", 3010), ("cancelled", 3010)] {
        same_as_bare(&bench, ordeal, true);
        assert_whole(&bench, commands);
    }
    same_as_bare(&bench, "exit_midway", true);
    assert_eq!(bench.stats()["complete"], true);
}

#[test]
fn a_program_ignores_the_signals_that_it_would_untraced() {
    let bench = Bench::new();
    let [plain, ignoring] = ["", "trap '' PIPE HUP"].map(|traps| {
        let [bare, traced] = ["", r#""$0" record -o out.clscope"#].map(|tracer| {
            let script = format!("{traps}\nexec {tracer} grep SigIgn /proc/self/status");
            let said = run(bench.command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_clscope")])).ok().stdout;
            // The signals above these are glibc's own.
            u64::from_str_radix(said.split_whitespace().last().unwrap(), 16).unwrap() & 0x7fff_ffff
        });
        assert_eq!(traced, bare, "{traps}");
        traced
    });
    assert!(plain != ignoring && bench.stats()["complete"] == true);
}

#[test]
fn a_driver_that_cannot_build_with_the_added_option_builds_without_it() {
    let bench = Bench::with("ordeals.c");
    bench.compile("null_driver.c", NULL_DRIVER, &["-DNVIDIA", "-shared", "-fPIC"]);
    same_as_bare(&bench, "builds", true);
}

#[test]
fn with_no_descriptor_left_the_trace_says_what_is_missing() {
    let bench = Bench::with("ordeals.c");
    for (ordeal, who) in
        [("no_descriptors", "app"), ("reused_stderr", "app"), ("no_descriptors_at_first_call", "a process")]
    {
        let said = same_as_bare(&bench, ordeal, false);
        assert!(said.contains(&format!("recording stopped early in {who} (pid")), "{said}");
        assert!(said.contains("Too many open files") && !said.contains("likely cause"), "{said}");
        assert!(bench.stats()["complete"] == false && bench.findings().is_empty(), "{ordeal}");
    }
}

#[test]
fn a_warning_to_a_pipe_that_nobody_reads_does_not_end_the_program() {
    let bench = Bench::with("ordeals.c");
    let mut record = bench.record("./app no_descriptors");
    let output = record.stderr(std::io::pipe().unwrap().1).output().unwrap();
    assert!(output.status.success() && output.stdout == b"writes 20\n", "{output:?}");
}

#[test]
fn opencl_can_be_closed_and_opened_again() {
    let bench = Bench::with("by_path.c");
    for library in ["libOpenCL.so.1", "libOpenCL.so", "/usr/lib/x86_64-linux-gnu/libOpenCL.so.1"] {
        let ran = run(bench.record("./app").args([library; 20])).ok();
        assert_eq!(ran.stdout, "0\n".repeat(20), "{library}");
        let stats = bench.stats();
        assert!(stats["complete"] == true && stats["commands_timed"] == 20, "{library}: {stats}");
    }
}

#[test]
fn an_output_that_fails_leaves_the_program_alone_and_the_spool_whole() {
    let bench = Bench::with("ordeals.c");
    let mut broken_pipe = bench.clscope("record -o - ./app crowd");
    broken_pipe.stdout(std::io::pipe().unwrap().1);
    for mut record in [bench.clscope("record -o /dev/full ./app crowd"), broken_pipe] {
        let output = record.output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(2) && said.starts_with("writes 6410\nclscope: cannot write"), "{said}");
        let spool = said.split("`clscope finish ").nth(1).unwrap().split(" -o FILE").next().unwrap();
        run(bench.clscope(&format!("finish -o {TRACE}")).arg(spool)).ok();
        std::fs::remove_dir_all(spool).unwrap();
        assert_whole(&bench, 6410);
    }
}
