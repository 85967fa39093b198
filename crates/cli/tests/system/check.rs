//! `check` as CI uses it.

use std::fs;

use serde_json::Value;

use crate::support::*;

#[test]
fn a_race_reads_like_a_compilers_error() {
    let bench = Bench::with("cases/marker_is_no_barrier.c");
    let recorded = run(&mut bench.record("./app marker")).ok();
    // An imitated vendor's driver can earn a note, and PoCL itself must not.
    let is_expected_note = |line: &&str| std::env::var_os("IMITATE").is_some() && line.contains("note: the driver of");
    let said: String = recorded.stderr.split_inclusive('\n').filter(|line| !is_expected_note(line)).collect();
    assert_eq!(said, "clscope: wrote out.clscope: 3 commands, 1 error; see `clscope check out.clscope`\n");
    let ran = run(bench.clscope("check").arg(bench.path(TRACE)).current_dir(programs()));
    let (timed, rest): (Vec<_>, Vec<_>) = ran.stdout.lines().partition(|line| line.contains("in this run"));
    assert_eq!((ran.status, timed.len()), (1, 1));
    insta::assert_snapshot!(rest.join("\n"));
}

#[test]
fn the_exit_status_tells_errors_warnings_and_failed_programs() {
    let bench = Bench::with("cases/blocking_write_other_queue.c");
    let status = |args: &str| run(&mut bench.clscope(&format!("check {args}"))).status;
    assert_eq!(
        [status("-- ./app bug"), status("--deny warnings -- ./app bug"), status("--deny warnings -- ./app finish")],
        [0, 1, 0]
    );
    assert_eq!([status("-- false"), status("-- ./absent"), status("")], [1, 2, 2]);
    assert_eq!(bench.files(), ["app"]);
}

#[test]
fn a_check_of_a_part_or_of_nothing_says_so_and_can_be_denied() {
    let bench = Bench::with("lives.c");
    let check = |args: &str| run(&mut bench.clscope(&format!("check {args}")));
    check(&format!("--deny warnings,incomplete -o {TRACE} -- ./app")).ok();
    let whole = fs::read(bench.path(TRACE)).unwrap();
    fs::write(bench.path(TRACE), &whole[..whole.len() - 1]).unwrap();
    assert!(check(TRACE).ok().stdout.starts_with("no findings in the part that could be checked\n"));
    let denied = [TRACE, "-- true"].map(|what| check(&format!("--deny incomplete {what}")).status);
    assert_eq!((denied, check("-- true").status), ([2, 2], 0));
}

#[test]
fn a_loop_that_races_both_ways_gets_both_fixes() {
    let bench = Bench::with("two_ways.c");
    let fixes = |variant: &str| {
        run(&mut bench.record(&format!("./app {variant}"))).ok();
        bench.findings().iter().map(|finding| finding["fix"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let (fill, read) = ("clEnqueueFillBuffer at two_ways.c:13", "clEnqueueReadBuffer at two_ways.c:15");
    let forth = format!("put the event `filled` of {fill} in the wait list of {read}");
    let back = format!("put the event `read` of {read}, from an earlier pass, in the wait list of {fill}");
    assert_eq!(fixes("neither"), [format!("{forth}; for the other way round, {back}")]);
    assert_eq!([fixes("forth"), fixes("both")], [vec![back], vec![]]);
}

#[test]
fn a_programs_output_stays_out_of_the_report() {
    let ran = run(&mut Bench::with("lives.c").clscope("check --format json -- ./app")).ok();
    assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["complete"], true);
    assert_eq!(ran.stderr, "fills 10\n");
}

#[test]
fn suppressed_findings_are_counted_and_do_not_fail() {
    let bench = Bench::with("cases/side_by_side_tiles.c");
    run(&mut bench.record("./app overlapping")).ok();
    let check = |text: &str| {
        fs::write(bench.path("known.toml"), text).unwrap();
        run(&mut bench.clscope(&format!("check {TRACE} --suppress known.toml")))
    };
    assert_eq!(
        check("\u{feff}[[suppress]]\r\nfile = 'side_by_side_tiles.c'\r\nfunction = 'main'\r\n").ok().stdout,
        "no findings (1 suppressed)\noutcome: the program exited with status 0\n\
         coverage: 2 commands checked, and no launch among them\n"
    );
    check("[[suppress]]\nfile = ''\n").refused("known.toml: line 2: ");
    assert_eq!(check("[[suppress]]\nfile = 'case.h'\n").status, 1);
    check("[[suppress]]\n\nrule = 'race'\n").refused("known.toml: line 3: there is no rule \"race\"");
}

#[test]
fn a_hang_is_told_with_the_call_in_flight_and_what_each_command_waits_for() {
    let report = Bench::with("cases/finish_behind_closed_gate.c").clscope("check -- ./app bug").output().unwrap();
    let report = String::from_utf8(report.stdout).unwrap();
    assert!(report.contains("in flight: clFinish at finish_behind_closed_gate.c:28"), "{report}");
    assert!(
        report.contains("finish_behind_closed_gate.c:22 on queue `queue` waits for user event `gates#2`"),
        "{report}"
    );
}

#[test]
fn every_rule_has_its_page_and_its_row_in_the_manual() {
    let (bench, docs) = (Bench::new(), programs().join("../../../../docs"));
    let (rules, index) =
        (run(&mut bench.clscope("explain")).ok().stdout, fs::read_to_string(docs.join("rules.md")).unwrap());
    assert_eq!(rules.lines().count(), fs::read_dir(docs.join("rules")).unwrap().count());
    for id in rules.lines().filter_map(|line| line.split(' ').next()) {
        assert!(run(&mut bench.clscope(&format!("explain {id}"))).ok().stdout.starts_with(&format!("# {id}\n")));
        assert!(index.contains(&format!("(rules/{id}.md)")), "{id}");
    }
}

#[test]
fn bugs_that_share_their_wrappers_are_told_apart_by_their_callers() {
    let bench = Bench::with("wrappers.c");
    run(&mut bench.record("./app")).ok();
    let found = |finding: &Value| (finding["sites"][0]["callers"][0]["line"].as_u64(), finding["count"].as_u64());
    assert_eq!(bench.findings().iter().map(found).collect::<Vec<_>>(), [(Some(12), Some(1)), (Some(17), Some(2))]);

    fs::write(bench.path("known.toml"), "[[suppress]]\nfunction = 'known'\n[[suppress]]\nfunction = 'gone'\n").unwrap();
    let ran = run(&mut bench.clscope(&format!("check {TRACE} --suppress known.toml")));
    assert!(
        ran.stdout.contains("1 error (1 suppressed)")
            && ran.stdout.contains("through `down` at wrappers.c:8; called from wrappers.c:24"),
        "{}",
        ran.stdout
    );
    assert_eq!(ran.stderr, "clscope: note: known.toml: line 3: this entry matched nothing\n");
}

#[test]
fn a_program_in_the_place_of_a_trace_gets_a_hint() {
    let bench = Bench::with("wrappers.c");
    run(&mut bench.clscope("check ./app")).refused("put `--` before it");
    run(&mut bench.clscope("check sh script")).refused("put `--` before it");
    run(&mut bench.clscope("record -o app ./app")).refused("names the program itself");
    run(&mut bench.clscope("record app")).refused("write ./app");
    assert_eq!(bench.files(), ["app"]);
    run(&mut bench.record("true")).ok();
    run(&mut bench.clscope(&format!("confirm {TRACE}"))).refused("is a trace");
}

#[test]
fn a_program_with_no_lines_is_told_how_to_get_them() {
    let bench = Bench::new();
    bench.compile("wrappers.c", "app", &[]);
    assert!(
        run(&mut bench.clscope("check -- ./app")).stderr.contains("app has no debug information; build it with -g")
    );
}

#[test]
fn a_race_names_the_line_of_the_header_that_writes() {
    let bench = Bench::with("cases/access_depends_on_the_build.c");
    run(&mut bench.record("./app writes")).ok();
    std::fs::remove_file(bench.path("use.h")).unwrap();
    let finding = &bench.findings()[0];
    let line = &finding["sites"][0]["kernel_line"];
    assert!(finding["certainty"] == "certain" && line["file"].as_str().unwrap().ends_with("use.h"), "{finding}");
    assert!(line["line"] == 3 && line["text"] == "  *p += 1;", "{line}");
    assert!(run(&mut bench.clscope(&format!("check {TRACE}"))).stdout.contains("`k` reads and writes `table` here"));
}
