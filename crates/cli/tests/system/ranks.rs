//! A trace for each rank of a job, and those traces read as one.

use std::fs;
use std::process::Stdio;

use clscope_trace::Body;
use clscope_trace::file::{self, BlockBuilder};
use serde_json::Value;

use crate::support::*;

/// Records each program at the same time, as `0.clscope` and so on.
fn record_ranks(bench: &Bench, programs: &[&str]) {
    let start = |(rank, program): (usize, &&str)| {
        let mut command = bench.clscope(&format!("record -o %q{{RANK}}.clscope {program}"));
        command.env("RANK", rank.to_string()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let ranks: Vec<_> = programs.iter().enumerate().map(start).collect();
    ranks.into_iter().for_each(|rank| _ = finish(rank).ok());
}

/// Each finding's rule and lines, with its count.
fn findings(bench: &Bench, traces: &str) -> Vec<(String, u64)> {
    let place = |site: &Value| format!(" {}:{}", site["file"], site["line"]);
    let describe = |finding: &Value| {
        let places: String = list(&finding["sites"]).iter().map(place).collect();
        (format!("{}{places}", finding["rule"]), finding["count"].as_u64().unwrap())
    };
    let report = bench.json(&format!("check {traces}"));
    let untimed = list(&report["findings"]).iter().filter(|finding| finding["stake_ns"].is_null());
    let mut findings: Vec<_> = untimed.map(describe).collect();
    findings.sort();
    findings
}

#[test]
fn the_name_of_a_trace_can_hold_the_pid_and_a_variable() {
    let bench = Bench::new();
    let child =
        bench.clscope("record -o %q{RANK}-%p-%%p true").env("RANK", "%p é").stderr(Stdio::piped()).spawn().unwrap();
    let name = format!("%p é-{}-%p", child.id());
    finish(child).ok();
    let faults = [
        ("%q{ABSENT}", "ABSENT is not set"),
        ("%x", "%x is not an escape"),
        ("a%", "% is not an escape"),
        ("%q{A", "braces"),
    ];
    for (template, cause) in faults {
        run(&mut bench.clscope(&format!("record -o {template} touch ran"))).refused(cause);
    }
    assert_eq!(bench.files(), [name]);
}

#[test]
fn ranks_add_up_and_share_their_findings() {
    let bench = Bench::with("wrappers.c");
    bench.compile("cases/side_by_side_tiles.c", "tiles", &["-g"]);
    record_ranks(&bench, &["./app", "./tiles overlapping", "./app"]);
    let all = "0.clscope 1.clscope 2.clscope";

    let twice = findings(&bench, "0.clscope").into_iter().map(|(finding, count)| (finding, 2 * count));
    let mut expected: Vec<_> = twice.chain(findings(&bench, "1.clscope")).collect();
    expected.sort();
    assert!(expected.len() == 3 && findings(&bench, all) == expected, "{expected:?}");
    let (whole, parts) = (bench.json(&format!("stats {all}")), all.split(' '));
    let parts: Vec<_> = parts.map(|trace| bench.json(&format!("stats {trace}"))).collect();
    for total in ["processes", "queues", "api_calls", "commands", "commands_timed"] {
        assert_eq!(whole[total], parts.iter().map(|part| part[total].as_u64().unwrap()).sum::<u64>(), "{total}");
    }
    assert_eq!(whole["complete"], true);

    fs::write(bench.path("0.clscope"), &fs::read(bench.path("0.clscope")).unwrap()[..file::HEADER_BYTES + 5]).unwrap();
    let ran = run(&mut bench.clscope(&format!("check {all}")));
    assert!(ran.status == 1 && ran.stderr == "clscope: warning: 0.clscope: the trace is cut off\n", "{}", ran.stderr);
    assert_eq!(findings(&bench, all), findings(&bench, "2.clscope 1.clscope"));
    let stats = bench.json(&format!("stats {all}"));
    assert!(stats["complete"] == false && stats["processes"] == 2, "{stats}");
    run(&mut bench.clscope("check 1.clscope absent")).refused("cannot read absent");
    run(&mut bench.clscope("stats - -")).refused("only once");
}

#[test]
fn traces_from_machines_that_booted_at_different_times_line_up() {
    let bench = Bench::with("lives.c");
    record_ranks(&bench, &["./app"]);
    // The same run, as it would be on a machine that has been up for a day longer, and 7 ns later in the day.
    let (mut copy, mut builder) = (Vec::new(), BlockBuilder::default());
    file::write_header(&mut copy).unwrap();
    for block in file::Reader::new(fs::File::open(bench.path("0.clscope")).unwrap()).unwrap() {
        let shift = |mut record: clscope_trace::Record<'_>| {
            record.origin.time += 86_400_000_000_000;
            if let Body::Clock { unix_time_ns } = &mut record.body {
                *unix_time_ns += 7;
            }
            builder.push(record.origin, &record.body);
        };
        block.unwrap().for_each_record(&mut Vec::new(), shift).unwrap();
    }
    fs::write(bench.path("1.clscope"), [&copy, builder.finish().bytes()].concat()).unwrap();

    let times = |traces: &str| -> Vec<_> {
        let dump = bench.json(&format!("dump {traces}"));
        list(&dump["calls"]).iter().map(|call| call["returned_ns"].as_u64().unwrap()).collect()
    };
    let expected: Vec<_> = times("0.clscope").into_iter().flat_map(|time| [time, time + 7]).collect();
    assert_eq!(times("1.clscope 0.clscope"), expected);
}
