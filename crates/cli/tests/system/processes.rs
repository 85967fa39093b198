//! Threads, children, signals and other ends.

use std::os::unix::process::{CommandExt, ExitStatusExt};

use crate::support::*;

#[track_caller]
fn assert_whole(bench: &Bench, processes: u64, commands: u64) {
    let stats = bench.stats();
    assert!(stats["complete"] == true && stats["processes"] == processes, "{stats}");
    assert!(stats["commands"] == commands && stats["commands_timed"] == commands, "{stats}");
    assert_eq!(bench.findings().first(), None);
}

#[test]
fn every_way_of_living_leaves_a_whole_trace() {
    let bench = Bench::with("lives.c");
    let ways = [
        ("plain", 0, 1, 10),
        ("fails", 7, 1, 10),
        ("threads", 0, 1, 3610),
        ("fork", 0, 2, 20),
        ("exec", 0, 2, 20),
        ("closed_files", 0, 1, 20_010),
        ("killed", 137, 1, 1010),
    ];
    for (way, status, processes, commands) in ways {
        let ran = run(&mut bench.record(&format!("./app {way}")));
        assert_eq!(ran.status, status, "{way}: {}", ran.stderr);
        assert_whole(&bench, processes, commands);
        assert!(!bench.files().iter().any(|name| name.contains("spool")), "{way}");
    }
}

#[test]
fn the_children_of_a_script_land_in_one_trace() {
    let bench = Bench::with("lives.c");
    run(bench.record("sh -c").arg("./app & ./app; wait")).ok();
    assert_whole(&bench, 2, 20);
}

#[test]
fn a_child_that_outlives_the_program_is_waited_for() {
    let bench = Bench::with("lives.c");
    run(bench.record("sh -c").arg("mkfifo pipe; ./app outlived $$ > pipe & read line < pipe")).ok();
    assert_whole(&bench, 1, 20);
}

#[test]
fn a_daemon_that_starts_opencl_after_the_program_has_ended_is_recorded() {
    let bench = Bench::with("lives.c");
    let script = "setsid -f sh -c 'while kill -0 $0; do sleep 0.1; done; sleep 0.2; ./app' $$ > log 2>&1";
    run(bench.clscope(&format!("record -o {TRACE} --linger 600 sh -c")).arg(script)).ok();
    assert_whole(&bench, 1, 10);
}

#[test]
fn an_idle_daemon_is_named_and_left_unharmed() {
    let bench = Bench::with("lives.c");
    let script = "mkfifo gate; (read line < gate; ./app; touch ended) > log 2>&1 &";
    let mut record = bench.clscope(&format!("record -o {TRACE} --linger 0 sh -c"));
    // With no cache folder, the library is in a temporary one.
    let temporary = tempfile::tempdir().unwrap();
    let ran = run(record
        .arg(script)
        .env("XDG_CACHE_HOME", "/dev/null")
        .env("TMPDIR", temporary.path())
        .env("POCL_CACHE_DIR", temporary.path()));
    std::fs::write(bench.path("gate"), "\n").unwrap();
    assert!(ran.status == 0 && ran.stderr.contains("leaves sh (pid"), "{}", ran.stderr);

    wait_until(|| bench.path("ended").exists());
    assert_eq!(std::fs::read_to_string(bench.path("log")).unwrap(), "fills 10\n");
    let spool = bench.files().into_iter().find(|name| name.contains("spool")).unwrap();
    assert!(ran.stderr.contains(&spool) && bench.json(&format!("stats {spool}"))["commands"] == 10);
}

#[test]
fn an_interrupt_reaches_the_program_once_however_it_is_sent() {
    let bench = Bench::with("lives.c");
    for group in ["-", ""] {
        let child = start(bench.record("./app interrupted").process_group(0));
        // The trace appears once clscope is ready for signals.
        wait_until(|| bench.path(TRACE).exists());
        signal("INT", format_args!("{group}{}", child.id()));
        assert_eq!(finish(child).ok().stdout, "interrupts 1\nfills 20\n");
        assert_whole(&bench, 1, 20);
        std::fs::remove_file(bench.path(TRACE)).unwrap();
    }
}

#[test]
fn a_program_that_an_interrupt_kills_leaves_a_whole_trace_and_record_dies_of_it_too() {
    let bench = Bench::with("lives.c");
    let mut child = start(bench.record("./app paused").process_group(0));
    wait_until(|| bench.path(TRACE).exists());
    signal("INT", format_args!("-{}", child.id()));
    let _input = child.stdin.take();
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert_eq!(finish(child).status, 130);
    assert_whole(&bench, 1, 5010);
}

#[test]
fn when_record_is_killed_the_program_goes_on_and_finish_has_it_all() {
    let bench = Bench::with("lives.c");
    let mut child = start(&mut bench.record("./app paused"));
    wait_until(|| {
        bench.path(TRACE).metadata().is_ok_and(|trace| trace.len() > 100) && bench.stats()["commands"] == 5010
    });
    let spool = bench.files().into_iter().find(|name| name.contains("spool")).unwrap();
    run(&mut bench.clscope(&format!("stats {spool}"))).refused("still running");

    child.kill().unwrap();
    assert_eq!(finish(child).stdout, "fills 10010\n");
    assert_eq!(bench.stats()["complete"], false);
    // The program closes its output a moment before it lets go of the spool.
    wait_until(|| bench.json(&format!("stats {spool}"))["complete"] == true);
    run(&mut bench.clscope(&format!("finish {spool} -o {TRACE}"))).ok();
    assert_whole(&bench, 1, 10_010);
    let dump = bench.json(&format!("dump {TRACE}"));
    assert_eq!(list(&dump["calls"]).last().unwrap()["function"], "fill");
}

#[test]
fn when_the_spool_cannot_grow_the_program_goes_on_and_the_trace_says_so() {
    let bench = Bench::with("lives.c");
    let mut child = start(&mut bench.record("./app file_limit"));
    signal("STOP", child.id());
    drop(child.stdin.take());
    let mut said = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::with_capacity(1, child.stderr.as_mut().unwrap()), &mut said)
        .unwrap();
    signal("CONT", child.id());
    assert!(said.starts_with("clscope: recording has stopped: File too large"), "{said}");

    let ran = finish(child).ok();
    assert!(ran.stdout == "fills 20010\n" && ran.stderr.contains("recording stopped early in app"), "{}", ran.stderr);
    assert!(bench.stats()["complete"] == false && bench.findings().is_empty());
}

#[test]
fn a_process_that_has_ended_gives_its_spool_back() {
    let bench = Bench::with("lives.c");
    let recorder = start(bench.record("sh -c").arg("for i in 1 2 3 4 5; do ./app > log; done; echo ready; cat"));
    let spool = bench.path(&bench.files().into_iter().find(|name| name.contains(".spool-")).unwrap());
    let extension =
        |entry: std::io::Result<std::fs::DirEntry>| entry.unwrap().path().extension().map(ToOwned::to_owned);
    wait_until(|| spool.read_dir().unwrap().filter_map(extension).all(|extension| extension != "spool"));
    finish(recorder).ok();
    assert_whole(&bench, 5, 50);
}

#[test]
fn a_program_that_ignores_interrupts_gets_a_hint_that_works() {
    let bench = Bench::new();
    let log = || std::fs::read_to_string(bench.path("log")).unwrap();
    let mut command = bench.record("sh -c");
    command.arg("trap '' INT; ulimit -c 0; touch ready; exec sleep 600").process_group(0);
    let child = command.stderr(std::fs::File::create(bench.path("log")).unwrap()).spawn().unwrap();
    wait_until(|| bench.path(TRACE).exists() && bench.path("ready").exists());
    wait_until(|| {
        signal("INT", format_args!("-{}", child.id()));
        log().contains("still running; Ctrl+\\ ends it")
    });
    signal("QUIT", format_args!("-{}", child.id()));
    assert_eq!(finish(child).status, 131);
    assert_eq!(log().matches("still running").count(), 1);
}
