//! The program, and then `record`, is killed at random moments. Every call that had returned can be read back.

use std::collections::HashMap;
use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use clscope_trace::{Api, Body, file};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const KILLS: u64 = 200;
const THREADS: u64 = 3;
const ROUNDS: u64 = 100;
/// In a whole run.
const CALLS: u64 = THREADS * ROUNDS * 2;
/// Most of a run is spent asleep.
const AT_ONCE: u64 = 8;

/// The program's pid, and how many of its uploads and waits have returned.
fn progress(bench: &Bench) -> [u64; 2] {
    let words = fs::read(bench.path("count")).unwrap();
    [0, 1].map(|at| u64::from_ne_bytes(words.as_chunks().0[at]))
}

/// Returns at a moment from just before the program's first call to just after its last.
fn run_for_a_while(bench: &Bench, seed: u64) -> Child {
    let mut random = fastrand::Rng::with_seed(seed);
    fs::write(bench.path("count"), [0; 16]).unwrap();
    let mut record = bench.record(&format!("./app count {ROUNDS}"));
    let child = bench
        .on_quick_driver(&mut record)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let count = random.u64(..CALLS * 12 / 10).saturating_sub(CALLS / 10).min(CALLS);
    wait_until(|| matches!(progress(bench), [pid, returned] if pid != 0 && returned >= count));
    std::thread::sleep(Duration::from_micros(random.u64(..3000)));
    child
}

/// The uploads and waits that have both their records in a trace, which must be whole.
fn returned_calls(bench: &Bench) -> u64 {
    let (mut entered, mut count, mut has_end) = (HashMap::new(), 0, false);
    for block in file::Reader::new(fs::read(bench.path(TRACE)).unwrap().as_slice()).unwrap() {
        let visit = |record: clscope_trace::Record<'_>| match record.body {
            Body::Enter { api, .. } => assert_eq!(entered.insert(record.origin.thread, api), None),
            Body::Return { .. } => {
                let api = Api::from_number(entered.remove(&record.origin.thread).unwrap());
                count += u64::from(matches!(api, Api::clEnqueueWriteBuffer | Api::clFinish));
            }
            Body::Lost { reason } => panic!("{reason}"),
            body => has_end = matches!(body, Body::End(_)),
        };
        block.unwrap().for_each_record(&mut Vec::new(), visit).unwrap();
    }
    assert!(has_end);
    count
}

/// `trial` says whether its kill came in the midst of the run, as many must.
fn repeat(trial: impl Fn(&Bench, u64) -> bool + Sync) {
    let share = |first: u64| {
        let bench = Bench::with("counted.c").with_null_driver();
        (first..KILLS).step_by(AT_ONCE as usize).filter(|&seed| trial(&bench, seed)).count()
    };
    let midway: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..AT_ONCE).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    println!("{midway} of {KILLS} kills came between the first upload and the last");
    assert!(midway > 0);
}

fn spool(bench: &Bench) -> Option<String> {
    bench.files().into_iter().find(|name| name.contains("spool"))
}

#[test]
fn a_killed_program_loses_no_call_that_had_returned() {
    repeat(|bench, seed| {
        let mut child = run_for_a_while(bench, seed);
        kill_process(Pid::from_raw(progress(bench)[0] as i32).unwrap(), Signal::KILL).unwrap();
        // Its input stays open until now, so that it cannot have ended and left its pid to another.
        drop(child.stdin.take());
        let ran = finish(child);
        let ([_, counted], recorded) = (progress(bench), returned_calls(bench));
        assert!((counted..=counted + THREADS).contains(&recorded), "{seed}: {recorded} of {counted}");
        assert!(ran.status == 137 && spool(bench).is_none(), "{}", ran.stderr);
        (1..CALLS).contains(&counted)
    });
}

#[test]
fn a_killed_record_harms_no_program_and_loses_no_call() {
    repeat(|bench, seed| {
        let mut child = run_for_a_while(bench, seed);
        if seed % 8 == 0 {
            // Now the kill can also come while the trace is being completed.
            drop(child.stdin.take());
            std::thread::sleep(Duration::from_micros(seed * 100));
        }
        child.kill().unwrap();
        let [_, counted] = progress(bench);
        assert_eq!(finish(child).stdout, format!("returned {CALLS}\n"), "{seed}");
        if let Some(spool) = spool(bench) {
            // The program closes its output a moment before it lets go of the spool.
            let files = fs::read_dir(bench.path(&spool)).unwrap();
            files.for_each(|file| fs::File::open(file.unwrap().path()).unwrap().lock_shared().unwrap());
            let ran = run(&mut bench.clscope(&format!("finish {spool} -o {TRACE}")));
            assert_eq!(ran.status, 0, "{seed}: {}", ran.stderr);
            fs::remove_dir_all(bench.path(&spool)).unwrap();
        }
        assert_eq!(returned_calls(bench), CALLS, "{seed}");
        fs::remove_file(bench.path(TRACE)).unwrap();
        (1..CALLS).contains(&counted)
    });
}
