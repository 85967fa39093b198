//! Trials that are slow, or need more of the machine than a test may ask. `cargo xtask trials` runs them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const PIGLIT: &str = "/usr/lib/x86_64-linux-gnu/piglit";

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(Path::new(PIGLIT).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
}

#[test]
#[ignore = "needs piglit"]
fn piglit_has_the_same_results_as_bare() {
    let (bench, tester) = (Bench::new(), Path::new(PIGLIT).join("bin/cl-program-tester"));
    let is_host_test =
        |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with("cl-") && *path != tester;
    let builds = files_in("tests/cl/program/build").chain(files_in("tests/cl/program/build/fail"));
    let builds = builds.filter(|path| path.extension().is_some_and(|extension| extension != "h"));
    let lines = files_in("bin")
        .filter(is_host_test)
        .map(|path| vec![path])
        .chain(builds.map(|path| vec![tester.clone(), path]));
    let (mut results, mut different) = (std::collections::BTreeMap::<_, u32>::new(), Vec::new());
    for line in lines {
        let [bare, traced] = [bench.command(&line[0]).args(&line[1..]), bench.record("").args(&line)].map(|command| {
            let ran = run(command);
            (ran.status, ran.stdout.lines().filter(|line| line.starts_with("PIGLIT:")).collect::<Vec<_>>().join("\n"))
        });
        assert_eq!(bench.stats()["complete"], true, "{line:?}");
        *results.entry(bare.1.lines().last().map_or(format!("status {}", bare.0), str::to_owned)).or_default() += 1;
        different.extend((bare != traced).then_some((line, bare, traced)));
    }
    println!("{results:#?}");
    assert!(different.is_empty() && results.values().sum::<u32>() > 50, "{different:#?}");
}

/// On the null driver all that valgrind sees is the shim and the loader. A real one brings callbacks and its own threads.
#[test]
#[ignore = "needs valgrind"]
fn valgrind_finds_no_fault_in_the_shim() {
    let runs = [
        ("storm.c", true, "", "graph 2000 3"),
        ("storm.c", true, "--timing sampled", "pingpong 2000 2"),
        ("ordeals.c", true, "", "small_stack"),
        ("ordeals.c", true, "", "brief_threads"),
        ("ordeals.c", true, "", "exit_midway"),
        ("by_path.c", true, "", "/usr/lib/x86_64-linux-gnu/libOpenCL.so.1 libOpenCL.so"),
        ("ordeals.c", false, "", "fork_in_callback"),
        ("queries.c", false, "", ""),
        ("cases/ordered_by_callback.c", false, "--serialize", ""),
        ("cases/pinned_staging.c", false, "--check-host", ""),
        ("cases/command_buffer_replayed.c", false, "", ""),
        ("cases/svm_freed_while_queued.c", false, "--check-host", "finish"),
    ];
    for (source, is_on_null_driver, flags, arguments) in runs {
        assert_eq!(under_valgrind(source, is_on_null_driver, flags, arguments), "", "{source} {arguments}");
    }
    // Only the shim reads this program's freed wait list, so that shows that a fault there would be seen.
    let log = under_valgrind("ordeals.c", true, "", "freed_wait_list");
    assert!(log.contains("Invalid read of size 8") && log.contains("libOpenCL.so.1"), "{log}");
}

/// Gives what valgrind said.
fn under_valgrind(source: &str, is_on_null_driver: bool, flags: &str, arguments: &str) -> String {
    let bench = Bench::with(source).with_null_driver();
    // The dynamic linker's own `strncmp` reads whole words.
    fs::write(bench.path("known"), "{\nlinker\nMemcheck:Addr8\nfun:strncmp\nfun:is_dst\n}\n").unwrap();
    let valgrind = "valgrind --quiet --fair-sched=yes --suppressions=known --log-file=log.%p";
    let mut record = bench.clscope(&format!("record {flags} -o {TRACE} -- {valgrind} ./app {arguments}"));
    if is_on_null_driver {
        record.env("OCL_ICD_VENDORS", bench.path(NULL_DRIVER));
    }
    run(&mut record).ok();
    assert!(bench.stats()["commands"].as_u64() > Some(0));
    let logs = bench.files().into_iter().filter(|name| name.starts_with("log."));
    logs.map(|name| fs::read_to_string(bench.path(&name)).unwrap()).collect()
}

/// Runs `script` with a small file system of its own in `disk`, and `$0` as clscope.
fn on_small_disk(bench: &Bench, script: &str) -> Ran {
    fs::create_dir_all(bench.path("disk")).unwrap();
    let script = format!("mount -t tmpfs -o size=4m none disk && cd disk && {script}");
    let mut shell = bench.command("unshare");
    shell.args(["--map-root-user", "--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_clscope")]);
    run(shell.env("OCL_ICD_VENDORS", bench.path(NULL_DRIVER))).ok()
}

#[test]
#[ignore = "needs user namespaces"]
fn a_recording_leaves_the_program_room_on_a_small_disk() {
    let bench = Bench::with("ordeals.c").with_null_driver();
    let script =
        format!(r#""$0" record -o t ../app results_come_last; "$0" finish t.spool-* -o ../{TRACE} || cp t ../{TRACE}"#);
    let ran = on_small_disk(&bench, &script);
    assert_eq!(ran.stdout, "saved 262144\nwrites 200010\n", "{}", ran.stderr);
    assert!(ran.stderr.contains("recording stopped early in app") && ran.stderr.contains("the disk is nearly full"));
    let stats = bench.stats();
    assert!(
        stats["complete"] == false && stats["commands"].as_u64() > Some(1000) && bench.findings().is_empty(),
        "{stats}"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_disk_that_is_full_from_the_start_the_program_runs_and_the_old_trace_stays() {
    let bench = Bench::with("ordeals.c").with_null_driver();
    let fill = "echo old > t; cat /dev/zero > filler";
    let script =
        format!(r#"{fill}; "$0" record -o t ../app crowd; echo $?; cat t; "$0" finish t.spool-* -o ../{TRACE}"#);
    let ran = on_small_disk(&bench, &script);
    assert_eq!(ran.stdout, "writes 6410\n2\nold\n", "{}", ran.stderr);
    assert!(ran.stderr.contains("cannot write t: No space left") && ran.stderr.contains("stopped early in a process"));
    assert_eq!(bench.stats()["complete"], false);
}
