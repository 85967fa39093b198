//! Trace files, and what is wrong with them.

use std::fs;

use crate::support::*;

fn sample() -> Vec<u8> {
    fs::read(programs().join("../../../../assets/sample.clscope")).unwrap()
}

#[test]
fn what_is_no_trace_is_refused_by_its_cause() {
    let bench = Bench::new();
    let mut newer = sample();
    newer[12] = 9;
    fs::create_dir(bench.path("folder")).unwrap();
    let files: [(&str, &[u8]); 4] =
        [("empty", b""), ("text", b"int main(void) { return 0; }"), ("stub", &newer[..14]), ("newer", &newer)];
    files.iter().for_each(|(name, bytes)| fs::write(bench.path(name), bytes).unwrap());
    let causes = [
        ("empty", "it is empty"),
        ("text", "not a clscope trace"),
        ("stub", "cut off"),
        ("newer", "trace format 9"),
        ("folder", "no traced program"),
        ("absent", "No such file"),
    ];
    for command in
        ["check", "stats", "dump", "view"].into_iter().filter(|command| *command != "view" || cfg!(feature = "viewer"))
    {
        causes.iter().for_each(|(name, cause)| run(&mut bench.clscope(&format!("{command} {name}"))).refused(cause));
    }
}

#[test]
fn a_trace_that_is_cut_or_damaged_is_read_as_far_as_it_is_sound() {
    let bench = Bench::with("storm.c");
    run(&mut bench.record("./app kernels 20000")).ok();
    let whole = fs::read(bench.path(TRACE)).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() * 3 / 4] ^= 1;
    for bytes in [&whole[..whole.len() * 3 / 4], &flipped] {
        fs::write(bench.path(TRACE), bytes).unwrap();
        let ran = run(&mut bench.clscope(&format!("check {TRACE}"))).ok();
        assert!(ran.stderr.starts_with("clscope: warning: the trace is"), "{}", ran.stderr);
        let stats = bench.stats();
        assert!(stats["complete"] == false && (1000..20_000).contains(&stats["commands"].as_u64().unwrap()), "{stats}");
    }
}

#[test]
fn an_old_file_is_set_aside_but_only_by_a_program_that_starts() {
    let bench = Bench::new();
    fs::write(bench.path(TRACE), "old").unwrap();
    run(&mut bench.record("./absent")).refused("cannot run ./absent");
    assert_eq!(bench.files(), [TRACE]);
    let ran = run(&mut bench.record("true")).ok();
    assert!(ran.stderr.contains("made no OpenCL call"), "{}", ran.stderr);
    assert_eq!(fs::read(bench.path("out.clscope.old")).unwrap(), b"old");
}

#[test]
fn an_output_that_cannot_be_written_stops_the_run_before_it_starts() {
    let bench = Bench::new();
    run(&mut bench.clscope("record -o nowhere/out.clscope touch ran")).refused("cannot write nowhere/out.clscope");
    run(&mut bench.clscope("record -o . touch ran")).refused("Is a directory");
    assert!(bench.files().is_empty());
}

#[test]
fn the_default_name_comes_from_the_program() {
    let bench = Bench::new();
    run(&mut bench.clscope("record -- true")).ok();
    assert!(matches!(&bench.files()[..], [name] if name.starts_with("true-2") && name.ends_with(".clscope")));
}

#[test]
fn a_trace_goes_through_a_pipe_and_a_dump_into_head() {
    let bench = Bench::with("storm.c");
    let shell = |line: &str| {
        run(bench.command("bash").args(["-o", "pipefail", "-c", line]).env("CLSCOPE", env!("CARGO_BIN_EXE_clscope")))
            .ok()
    };
    let ran = shell(r#""$CLSCOPE" record -o - ./app kernels 2000 | tee piped | "$CLSCOPE" stats -"#);
    assert!(
        ran.stdout.contains("2201 (2201 with device times)") && ran.stderr.contains("commands 2201"),
        "{}",
        ran.stdout
    );
    let ran = shell(r#""$CLSCOPE" dump piped | head -1"#);
    assert!(
        ran.stdout.contains("clGetPlatformIDs(num_entries=32") && ran.stderr.is_empty(),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
}

#[test]
fn a_trace_needs_no_sources_and_their_text_cannot_drive_a_terminal() {
    let bench = Bench::new();
    let source = fs::read_to_string(programs().join("cases/side_by_side_tiles.c")).unwrap();
    fs::write(bench.path("tiles.c"), source.replace("// here", "//\x1b[2J\x07").replace('\n', "\r\n")).unwrap();
    bench.compile(bench.path("tiles.c").to_str().unwrap(), "app", &["-g"]);
    run(&mut bench.record("./app overlapping")).ok();
    ["tiles.c", "app"].into_iter().for_each(|name| fs::remove_file(bench.path(name)).unwrap());
    let report = run(bench.clscope(&format!("check {TRACE}")).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1")).stdout;
    assert!(
        report.contains("//\u{fffd}[2J") && !report.contains("\x1b[2J") && !report.contains(['\x07', '\r']),
        "{report}"
    );
}

#[test]
fn a_trace_of_format_1_opens_whole() {
    let bench = Bench::new();
    fs::copy(programs().join("../traces/format-1/sample.clscope"), bench.path(TRACE)).unwrap();
    let (stats, findings) = (bench.stats(), bench.findings());
    assert!(stats["complete"] == true && stats["commands_timed"] == 49, "{stats}");
    assert!(
        findings.len() == 1 && findings[0]["rule"] == "missing-dependency" && findings[0]["count"] == 12,
        "{findings:?}"
    );
}
