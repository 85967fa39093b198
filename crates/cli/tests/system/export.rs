//! Exports, as read by Perfetto's own definitions and by Python's `json` and `csv`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::forgery::{self, SAMPLE, bench_with_sample};
use crate::support::*;

const TIMELINES: [&str; 2] = ["perfetto", "chrome"];
const FORMATS: [&str; 3] = ["perfetto", "chrome", "csv"];

/// See `read_export.py`.
fn export(bench: &Bench, traces: &str, format: &str) -> Value {
    run(&mut bench.clscope(&format!("export {traces} --format {format} -o exported"))).ok();
    let packages = python_packages("perfetto");
    assert!(packages.exists(), "`cargo xtask test` installs Perfetto's definitions");
    let mut python = bench.command("python3");
    python.arg(programs().join("read_export.py")).args([format, "exported"]).env("PYTHONPATH", packages);
    serde_json::from_str(&run(&mut python).ok().stdout).unwrap()
}

fn slices<'a>(timeline: &'a Value, category: &str) -> Vec<&'a Value> {
    let mut slices: Vec<_> = list(&timeline["slices"]).iter().filter(|slice| slice["cat"] == category).collect();
    slices.sort_by_key(|slice| slice["args"]["command"].as_u64());
    slices
}

/// Each command's name, state and duration, in the order of their enqueues.
fn commands(bench: &Bench, traces: &str, format: &str) -> Vec<(String, String, u64)> {
    let (found, text) = (export(bench, traces, format), |value: &Value| value.as_str().unwrap().to_owned());
    if format == "csv" {
        let mut rows = list(&found).to_vec();
        rows.sort_by_key(|row| text(&row["command"]).parse::<u64>().unwrap());
        let duration = |row: &Value| text(&row["duration_ns"]).parse().unwrap_or(0);
        return rows.iter().map(|row| (text(&row["name"]), text(&row["state"]), duration(row))).collect();
    }
    let describe =
        |slice: &Value| (text(&slice["name"]), text(&slice["args"]["state"]), slice["dur"].as_u64().unwrap());
    slices(&found, "command").into_iter().map(describe).collect()
}

/// The commands that arrows join, where they leave a slice of this category.
fn flows(timeline: &Value, category: &str) -> BTreeSet<[u64; 2]> {
    let ends = |flow: &Value| [0, 1].map(|end| &timeline["slices"][flow[end].as_u64().unwrap() as usize]);
    let flows = list(&timeline["flows"]).iter().map(ends).filter(|[from, _]| from["cat"] == category);
    flows.map(|ends| ends.map(|slice| slice["args"]["command"].as_u64().unwrap())).collect()
}

#[test]
fn kernel_times_are_those_that_the_program_reads_from_its_own_events() {
    let bench = Bench::with("overlaps.c");
    let printed = run(&mut bench.record("./app")).ok().stdout;
    let launch = |(name, time): (&str, &str)| (name.to_owned(), "timed".to_owned(), time.parse::<u64>().unwrap());
    let own: Vec<_> = printed.lines().filter_map(|line| line.split_once(' ')).map(launch).collect();
    assert_eq!(own.len(), 40);
    FORMATS.iter().for_each(|format| assert_eq!(commands(&bench, TRACE, format), own, "{format}"));

    let stats = bench.stats();
    for name in ["brief", "lengthy"] {
        let kernel = list(&stats["kernels"]).iter().find(|kernel| kernel["name"] == name).unwrap();
        let times = || own.iter().filter(|launch| launch.0 == name).map(|launch| launch.2);
        assert_eq!((kernel["total_ns"].as_u64(), kernel["longest_ns"].as_u64()), (Some(times().sum()), times().max()));
    }
}

#[test]
fn arrows_follow_enqueues_and_wait_lists_with_times_or_without() {
    let bench = Bench::with("overlaps.c");
    let enqueues: BTreeSet<_> = (1..=40).map(|command| [command, command]).collect();
    let waits: BTreeSet<_> = (0..40).filter(|i| i % 4 != 0).map(|i| [i - i % 4 + 1, i + 1]).collect();
    for (flag, state) in [("", "timed"), ("--no-timing", "untimed")] {
        run(&mut bench.clscope(&format!("record {flag} -o {TRACE} ./app"))).ok();
        for format in TIMELINES {
            let timeline = export(&bench, TRACE, format);
            assert_eq!(
                (&flows(&timeline, "call"), &flows(&timeline, "command")),
                (&enqueues, &waits),
                "{format} {flag}"
            );
            assert!(slices(&timeline, "command").iter().all(|slice| slice["args"]["state"] == state));
        }
    }
}

#[test]
fn commands_that_overlap_touch_or_take_no_time_are_not_nested() {
    let bench = Bench::with("overlaps.c");
    run(&mut bench.record("./app")).ok();
    // No span comes twice, since a launch that repeats the times of the one before it is taken for part of a batch.
    let (mut spans, mut first) = (Vec::from_iter(0..48), None);
    fastrand::Rng::with_seed(1).shuffle(&mut spans);
    forgery::with_stamps(&bench, TRACE, "forged", |stamps| {
        let span = spans.pop().unwrap();
        let start = *first.get_or_insert(stamps[2]) + 100 * (span / 4);
        *stamps = [stamps[0], stamps[1], start, start + 100 * (span % 4)];
    });
    let dump = bench.json("dump forged");
    let mut expected = list(&dump["commands"]).to_vec();
    expected.sort_by_key(|command| command["command"].as_u64());
    let expected: Vec<_> = expected.iter().map(|it| json!([it["started_ns"], it["duration_ns"], 0])).collect();
    for format in TIMELINES {
        let timeline = export(&bench, "forged", format);
        let found = slices(&timeline, "command");
        assert_eq!(found.iter().map(|it| json!([it["ts"], it["dur"], it["depth"]])).collect::<Vec<_>>(), expected);
        let tracks: BTreeSet<_> = found.iter().map(|slice| slice["tid"].as_u64()).collect();
        assert!(tracks.len() > 2, "none overlapped");
    }
}

#[test]
fn a_timeline_has_every_call_and_command_and_its_findings() {
    let bench = bench_with_sample();
    let stats = bench.json(&format!("stats {SAMPLE}"));
    let mut outline = String::new();
    for format in TIMELINES {
        let timeline = export(&bench, SAMPLE, format);
        assert_eq!(stats["api_calls"], slices(&timeline, "call").len());
        assert_eq!(stats["commands"], slices(&timeline, "command").len());
        let mut tracks = BTreeMap::new();
        for slice in list(&timeline["slices"]) {
            let first = tracks.entry(slice["track"].as_str().unwrap()).or_insert((0, slice));
            first.0 += 1;
        }
        for (track, (count, first)) in tracks {
            outline += &format!("{format}: {track}: {count}\n    {} {}\n", first["name"], first["args"]);
        }
    }
    let table = run(&mut bench.clscope(&format!("export {SAMPLE} --format csv -o -"))).ok().stdout;
    outline.extend(table.split_inclusive('\n').take(5));
    insta::assert_snapshot!(outline);
}

#[test]
fn ranks_with_one_pid_stay_apart_and_a_cut_one_counts_as_far_as_it_is_sound() {
    let bench = Bench::with("storm.c");
    run(&mut bench.record("./app kernels 100")).ok();
    // The last of the commands are never seen to end.
    let mut calls = 0;
    forgery::with_records(&bench, TRACE, "cut", |body| {
        calls += usize::from(matches!(body, clscope_trace::Body::Return { .. }));
        if calls > 60 {
            *body = clscope_trace::Body::Tick;
        }
    });
    let traces = format!("{TRACE} cut");
    let stats = bench.json(&format!("stats {traces}"));
    for format in FORMATS {
        let ran = run(&mut bench.clscope(&format!("export {traces} --format {format} -o /dev/null"))).ok();
        assert_eq!(ran.stderr, "clscope: warning: cut: the trace is cut off\n");
        assert_eq!(stats["commands"], commands(&bench, &traces, format).len());
    }
    for format in TIMELINES {
        let timeline = export(&bench, &traces, format);
        assert_eq!(list(&timeline["slices"]).iter().map(|it| it["pid"].as_u64()).collect::<BTreeSet<_>>().len(), 2);
    }
}

#[test]
fn a_command_that_never_ran_is_marked_so() {
    let bench = Bench::new();
    let source = r#"#include "case.h"
        int main(void) {
            Setup s = setup();
            cl_event gate = clCreateUserEvent(s.context, NULL);
            OK(clEnqueueMarkerWithWaitList(in_order(s), 1, &gate, NULL));
            _exit(0);
        }"#;
    fs::write(bench.path("stuck.c"), source).unwrap();
    bench.compile(bench.path("stuck.c").to_str().unwrap(), "app", &[]);
    run(&mut bench.record("./app")).ok();
    for format in FORMATS {
        assert_eq!(commands(&bench, TRACE, format), [("MARKER".to_owned(), "unfinished".to_owned(), 0)]);
    }
}

#[test]
fn names_stay_text() {
    let bench = bench_with_sample();
    let (name, shown) = ("=a\",\"b\\\n\r\x1b[2J}],\té", "=a\",\"b\\���[2J}],\té");
    forgery::with_names(&bench, SAMPLE, "forged", name);
    for format in TIMELINES {
        let timeline = export(&bench, "forged", format);
        let launch =
            slices(&timeline, "command").into_iter().find(|it| it["args"]["type"] == "NDRANGE_KERNEL").unwrap();
        assert_eq!(launch["name"], shown);
        assert!([&launch["track"], &launch["args"]["site"]].iter().all(|it| it.as_str().unwrap().contains(shown)));
    }
    let formulas = ["+1", "-1", "@a"].map(|name| (name, format!("'{name}")));
    for (name, cell) in formulas.into_iter().chain([(name, format!("'{shown}"))]) {
        forgery::with_names(&bench, SAMPLE, "forged", name);
        let rows = export(&bench, "forged", "csv");
        let launch = list(&rows).iter().find(|row| row["type"] == "NDRANGE_KERNEL").unwrap();
        assert_eq!(["name", "device", "file", "function"].map(|column| &launch[column]), [&json!(cell); 4]);
    }
}

#[test]
fn an_export_goes_through_pipes_and_a_closed_one_is_no_failure() {
    let bench = bench_with_sample();
    for format in FORMATS {
        run(&mut bench.clscope(&format!("export {SAMPLE} --format {format} -o file"))).ok();
        let piped = || {
            let mut command = bench.clscope(&format!("export - --format {format} -o -"));
            command.stdin(fs::File::open(bench.path(SAMPLE)).unwrap()).stderr(Stdio::piped());
            command
        };
        assert_eq!(piped().output().unwrap().stdout, fs::read(bench.path("file")).unwrap());
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(finish(piped().stdout(closed).spawn().unwrap()).ok().stderr, "");
    }
}

#[test]
fn a_file_is_replaced_only_by_a_whole_export_and_a_trace_never() {
    let bench = bench_with_sample();
    let trace = fs::read(bench.path(SAMPLE)).unwrap();
    fs::write(bench.path("old"), "old").unwrap();
    fs::set_permissions(bench.path("old"), fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("old", bench.path("link")).unwrap();
    let export = |args: &str| bench.clscope(&format!("export --format chrome {args}"));

    run(&mut export("absent -o old")).refused("cannot read absent");
    run(&mut export(&format!("{SAMPLE} -o nowhere/new"))).refused("cannot write nowhere/new");
    run(&mut export(&format!("{SAMPLE} -o /dev/full"))).refused("No space left");
    run(&mut export(&format!("{SAMPLE} -o ./{SAMPLE}"))).refused("holds a trace");
    let limited = format!(r#"trap "" XFSZ; ulimit -f 1; exec "$0" export --format chrome {SAMPLE} -o old"#);
    run(bench.command("sh").args(["-c", &limited, env!("CARGO_BIN_EXE_clscope")])).refused("File too large");

    // Without the trap, the limit's signal kills it in the middle of writing.
    let killed = limited.replace(r#"trap "" XFSZ"#, "ulimit -c 0");
    let status = bench.command("sh").args(["-c", &killed, env!("CARGO_BIN_EXE_clscope")]).status().unwrap();
    assert_eq!(status.code(), None);
    assert_eq!(bench.files(), ["link", "old", SAMPLE]);
    assert_eq!(["old", SAMPLE].map(|name| fs::read(bench.path(name)).unwrap()), [b"old".to_vec(), trace]);

    run(&mut export(&format!("{SAMPLE} -o link"))).ok();
    assert!(bench.path("link").is_symlink() && fs::read(bench.path("old")).unwrap().starts_with(b"{"));
    assert_eq!(fs::metadata(bench.path("old")).unwrap().permissions().mode() & 0o777, 0o640);
}
