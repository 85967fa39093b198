//! `check --baseline` and `--write-suppressions`, on a program that is edited between runs.

use std::fs;

use serde_json::Value;

use crate::support::*;

pub fn old_races() -> String {
    fs::read_to_string(programs().join("old_races.c")).unwrap()
}

pub fn build(bench: &Bench, source: &str) {
    fs::write(bench.path("a [b].c"), source).unwrap();
    bench.compile(bench.path("a [b].c").to_str().unwrap(), "app", &["-g"]);
}

fn moved(source: &str) -> String {
    source.replace(";\n", ";\n\n").replace(", ", ",  ")
}

fn with_third_race() -> String {
    moved(&old_races().replace("if (0) third", "third"))
}

/// The function of each error that `check` reports with these flags.
fn errors(bench: &Bench, flags: &str) -> Vec<String> {
    let ran = run(&mut bench.clscope(&format!("check --format json {flags} -- ./app")));
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    let errors = list(&report["findings"]).iter().filter(|finding| finding["severity"] == "error");
    let functions: Vec<_> =
        errors.map(|finding| finding["sites"][0]["function"].as_str().unwrap().to_owned()).collect();
    assert_eq!(ran.status, i32::from(!functions.is_empty()));
    functions
}

#[test]
fn only_what_is_new_is_reported_whatever_form_the_baseline_has() {
    let bench = Bench::new();
    build(&bench, &old_races());
    let json = run(&mut bench.clscope(&format!("check --format json -o {TRACE} -- ./app"))).stdout;
    let mut older: Value = serde_json::from_str(&json).unwrap();
    older["findings"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|it| _ = it.as_object_mut().unwrap().remove("fingerprints"));
    let of_powershell =
        format!("\u{feff}{}", json.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files =
        [("a.json", json.into_bytes()), ("older.json", older.to_string().into_bytes()), ("wide.json", of_powershell)];
    files.iter().for_each(|(name, bytes)| fs::write(bench.path(name), bytes).unwrap());

    for (source, new) in [(moved(&old_races()), &[][..]), (with_third_race(), &["third"])] {
        build(&bench, &source);
        for baseline in files.iter().map(|(name, _)| *name).chain([TRACE]) {
            assert_eq!(errors(&bench, &format!("--baseline {baseline}")), new, "{baseline}");
        }
    }
    build(&bench, &old_races().replace("first", "renamed").replace("second();", "if (0) second();"));
    let ran = run(&mut bench.clscope("check --baseline a.json -- ./app")).ok();
    assert_says(&(ran.stdout + &ran.stderr), &[" in the baseline)", "this run lacks 1 finding of the baseline"]);
}

#[test]
fn a_finding_that_has_become_more_severe_is_new() {
    let bench = Bench::new();
    build(&bench, &old_races());
    let json = run(&mut bench.clscope("check --format json -- ./app")).stdout;
    fs::write(bench.path("a.json"), json.replacen(r#""severity": "error""#, r#""severity": "warning""#, 1)).unwrap();
    assert_eq!(errors(&bench, "--baseline a.json"), ["first"]);
}

#[test]
fn written_suppressions_hide_the_old_findings_and_no_new_one() {
    let bench = Bench::new();
    build(&bench, &old_races());
    let own = "# Ours.\r\n[[suppress]]\r\nfunction = 'second'";
    fs::write(bench.path("known.toml"), own).unwrap();
    assert_eq!(errors(&bench, "--write-suppressions known.toml"), ["first", "second"]);
    let written = fs::read_to_string(bench.path("known.toml")).unwrap();
    assert!(written.starts_with(own) && written.matches("missing-dependency").count() == 1, "{written}");

    let elsewhere = Bench::new();
    fs::write(elsewhere.path("known.toml"), written).unwrap();
    build(&elsewhere, &with_third_race());
    assert_eq!(errors(&elsewhere, "--suppress known.toml --write-suppressions known.toml"), ["third"]);
    assert_eq!(errors(&elsewhere, "--suppress known.toml"), [""; 0]);
}

#[test]
fn the_suppressions_of_many_programs_leave_nothing() {
    let bench = Bench::new();
    fs::copy(programs().join("../traces/format-1/cases.clscope"), bench.path(TRACE)).unwrap();
    assert_eq!(run(&mut bench.clscope(&format!("check --write-suppressions known.toml {TRACE}"))).status, 1);
    let report = bench.json(&format!("check --suppress known.toml {TRACE}"));
    assert!(list(&report["findings"]).is_empty() && report["suppressed"].as_u64() > Some(10), "{report}");
}

#[test]
fn a_wrong_file_is_refused_before_the_program_runs_and_is_left_alone() {
    let bench = Bench::new();
    fs::write(bench.path("main.c"), "int main;").unwrap();
    fs::write(bench.path("stats.json"), "{}").unwrap();
    for (flags, words) in [
        ("--baseline absent", "cannot read absent"),
        ("--baseline main.c", "neither a trace nor"),
        ("--baseline stats.json", "missing field `findings`"),
        ("--write-suppressions main.c", "adds only to a file of suppressions"),
    ] {
        run(&mut bench.clscope(&format!("check {flags} -- touch ran"))).refused(words);
    }
    assert!(bench.files() == ["main.c", "stats.json"] && fs::read(bench.path("main.c")).unwrap() == b"int main;");
}
