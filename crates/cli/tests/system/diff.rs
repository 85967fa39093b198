//! Two runs compared, and the gate for CI. Times are forged, so that no test depends on the machine's speed.

use std::fs;

use clscope_trace::{Body, Outcome};
use serde_json::{Value, json};

use crate::forgery::{self, SAMPLE, bench_with_sample};
use crate::support::*;

fn slowed(bench: &Bench, name: &str, factor: u64) {
    forgery::with_stamps(bench, SAMPLE, name, |[_, _, start, end]| *end = *start + (*end - *start) * factor);
}

fn diff(bench: &Bench, args: &str) -> Ran {
    run(&mut bench.clscope(&format!("diff {args}")))
}

fn finding_counts(bench: &Bench, args: &str) -> [usize; 3] {
    let report = bench.json(&format!("diff {args}"));
    ["new", "gone", "same"].map(|change| list(&report["findings"][change]).len())
}

#[test]
fn the_gate_fails_on_what_is_slower_by_more_than_its_percentage() {
    let bench = bench_with_sample();
    slowed(&bench, "slow", 3);
    let ran = diff(&bench, &format!("{SAMPLE} slow --fail-over 199.5"));
    assert_eq!((ran.status, ran.stderr.as_str()), (1, ""));
    insta::assert_snapshot!(ran.stdout);
    for args in ["{} slow", "{} slow --fail-over 200%", "slow {} --fail-over 0", "{} {} --fail-over 0"] {
        diff(&bench, &args.replace("{}", SAMPLE)).ok();
    }

    let report = bench.json(&format!("diff slow {SAMPLE} --fail-over 5"));
    let (kernel, total) = (&report["kernels"][0], &bench.json(&format!("stats {SAMPLE}"))["kernels"][0]["total_ns"]);
    assert_eq!(
        [&kernel["name"], &kernel["change"], &kernel["new"]["total_ns"]],
        [&json!("blur"), &json!("faster"), total]
    );
    assert_eq!(report["gate"], json!({"percent": 5.0, "passed": true, "failures": [], "obstacles": []}));
}

#[test]
fn the_gate_does_not_pass_what_it_cannot_compare() {
    let bench = bench_with_sample();
    forgery::with_stamps(&bench, SAMPLE, "untimed", |stamps| *stamps = [0; 4]);
    for (name, end) in [("cut", Body::Tick), ("killed", Body::End(Outcome::Signalled(9)))] {
        forgery::with_records(&bench, SAMPLE, name, |body| {
            if matches!(body, Body::End(_)) {
                *body = end.clone();
            }
        });
    }
    for (name, cause) in [("untimed", "has no device times"), ("cut", "is not complete"), ("killed", "was killed")] {
        for traces in [format!("{SAMPLE} {name}"), format!("{name} {SAMPLE}")] {
            assert!(diff(&bench, &traces).ok().stderr.starts_with(&format!("clscope: warning: {name}: ")));
            let ran = diff(&bench, &format!("{traces} --fail-over 10"));
            assert!(ran.status == 2 && ran.stderr.contains(cause) && !ran.stdout.contains("passed"), "{}", ran.stderr);
        }
    }
    bench.compile("own_times.c", "app", &[]);
    run(&mut bench.record("./app")).ok();
    forgery::with_records(&bench, TRACE, TRACE, |body| {
        if let Body::Device(device) = body {
            device.name = "another".to_owned();
        }
    });
    let ran = diff(&bench, &format!("{SAMPLE} {TRACE} --fail-over 10"));
    let causes = ["different devices", "no kernel or transfer has times in both"];
    assert!(ran.status == 2 && causes.iter().all(|cause| ran.stderr.contains(cause)), "{}", ran.stderr);
    let changes = |row: &Value| json!([row["name"], row["change"]]);
    let kernels: Vec<_> = list(&bench.json(&format!("diff {SAMPLE} {TRACE}"))["kernels"]).iter().map(changes).collect();
    assert_eq!(kernels, [json!(["scale", "new"]), json!(["blur", "gone"])]);

    for percent in ["-1", "NaN", "inf", "ten", "1e999"] {
        diff(&bench, &format!("{SAMPLE} {SAMPLE} --fail-over {percent}")).refused("give a number that is 0 or more");
    }
    diff(&bench, &format!("{SAMPLE} absent")).refused("cannot read absent");
    diff(&bench, "- -").refused("only once");
}

#[test]
fn findings_are_known_again_after_edits_and_only_a_new_error_fails() {
    let bench = Bench::new();
    let source = fs::read_to_string(programs().join("wrappers.c")).unwrap().replace("{ OK", "{\nOK");
    let one_race = source.replace("    known(zeroed", "    if (0) known(zeroed");
    let edits = [
        ("base", one_race.clone()),
        ("moved", format!("\n\n\n{one_race}")),
        ("renamed", one_race.replace(" up(", " upload(").replace("fresh(", "other(")),
        ("edited", one_race.replace("first", "uploads")),
        ("worse", format!("\n{source}")),
    ];
    for (name, source) in edits {
        let file = bench.path(name).join(format!("{name}.c"));
        fs::create_dir(bench.path(name)).unwrap();
        fs::write(&file, source).unwrap();
        bench.compile(file.to_str().unwrap(), "app", &["-g"]);
        run(&mut bench.record("./app")).ok();
        forgery::with_stamps(&bench, TRACE, &format!("{name}.clscope"), |[_, _, start, end]| *end = *start + 1000);
    }
    for name in ["moved", "renamed", "edited"] {
        assert_eq!(finding_counts(&bench, &format!("base.clscope {name}.clscope")), [0, 0, 1], "{name}");
    }
    assert_eq!(finding_counts(&bench, "worse.clscope base.clscope"), [0, 1, 1]);
    let report = bench.json("diff base.clscope worse.clscope");
    assert_eq!(report["findings"]["new"][0]["sites"][0]["callers"][0]["function"], "known");

    let gate = "base.clscope worse.clscope --fail-over 10";
    let ran = diff(&bench, gate);
    assert!(ran.status == 1 && ran.stdout.ends_with("failed: 1 new error\n"), "{}", ran.stdout);
    diff(&bench, "worse.clscope moved.clscope --fail-over 10").ok();
    fs::write(bench.path("known.toml"), "[[suppress]]\nfunction = 'known'").unwrap();
    diff(&bench, &format!("{gate} --suppress known.toml")).ok();
}

#[test]
fn names_cannot_drive_a_terminal() {
    let bench = bench_with_sample();
    forgery::with_names(&bench, SAMPLE, "\x1b[2Jforged", "\x1b[2J\r\x07\u{9b}");
    let ran = diff(&bench, &format!("{SAMPLE} \x1b[2Jforged --fail-over 1"));
    for said in [ran.stdout, ran.stderr] {
        assert!(said.contains("�[2J") && !said.contains(['\x1b', '\r', '\x07', '\u{9b}']), "{said}");
    }
}
