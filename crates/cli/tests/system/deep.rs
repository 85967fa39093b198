//! `check --deep`, on the kernels of `values.c`.

use std::fs;

use serde_json::Value;

use crate::replay::forge_text;
use crate::support::*;

const NO_SIMULATOR: &str = "--budget 0";
/// A busy machine must not run out of it.
const SIMULATOR: &str = "--budget 600";

fn report_of(command: &mut std::process::Command) -> Value {
    let ran = run(command);
    serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {}", ran.stderr))
}

fn check(bench: &Bench, flags: &str, kernels: &str) -> Value {
    report_of(&mut bench.clscope(&format!("check --deep {flags} --format json -- ./app {kernels}")))
}

/// `expected` is nothing, or one finding's rule and then phrases of it, between bars.
#[track_caller]
fn assert_found(report: &Value, expected: &str) {
    let found: Vec<_> = list(&report["findings"]).iter().filter(|it| it["severity"] != "advice").collect();
    let (rule, phrases) = expected.split_once('|').unwrap_or((expected, ""));
    let rules: Vec<_> = found.iter().map(|it| it["rule"].as_str().unwrap()).collect();
    assert_eq!(rules.join(" "), rule, "{report:#}");
    found.iter().for_each(|it| assert_says(&it.to_string(), &phrases.split('|').collect::<Vec<_>>()));
}

fn try_all(flags: &str, cases: &[(&str, &str)]) {
    let bench = Bench::with("values.c");
    for (kernels, expected) in cases {
        println!("{kernels}");
        assert_found(&check(&bench, flags, kernels), expected);
    }
}

#[test]
fn a_nan_is_blamed_where_it_is_born_and_only_if_it_is_a_mistake() {
    let upload = format!("\"line\":{}", line_of("values.c", "upload"));
    try_all(
        NO_SIMULATOR,
        &[
            (
                "root twice",
                "nonfinite-value|`root` makes a NaN|first of 8 numbers|`in[0]` is 1.0|kernel `twice`, and then to the host",
            ),
            ("root_odd use_odd", "nonfinite-value|`root_odd` makes a NaN|kernel `use_odd`, and then to the host"),
            ("divide", "nonfinite-value|makes an infinity|`out[8]`|`in[8]` is 2.0"),
            ("nan scale twice", &format!("nonfinite-value|the host puts a NaN|`in[9]`|{upload}")),
            ("nan copy twice", "nonfinite-value|the host puts a NaN|kernel `twice` computes"),
            ("nan odd cancel", "nonfinite-value|the host puts an infinity|`in[9]`"),
            ("nan odd scale", ""),
            ("mask_by_name", ""),
            ("nan copy", ""),
            ("root mend", ""),
            ("root_aside", ""),
            ("mask negate twice", ""),
            ("mark twice", ""),
            ("pack", ""),
        ],
    );
}

#[test]
fn fresh_memory_is_reported_where_a_result_depends_on_it() {
    try_all(
        NO_SIMULATOR,
        &[
            ("fill_half add_fresh twice", "uninitialized-read|`add_fresh`|`scratch`|`fresh[128]`|`out[4]`"),
            ("fill_half largest_fresh", "uninitialized-read|`largest_fresh`"),
            ("fill_half zero_fresh", "uninitialized-read|`zero_fresh`"),
            ("fill_half add_fresh copy", ""),
            ("fill_half copy_fresh", ""),
            ("fill_half use_half", ""),
        ],
    );
}

#[test]
fn guards_show_accesses_outside_an_argument_with_no_simulator() {
    try_all(
        NO_SIMULATOR,
        &[
            ("odd scatter", "kernel-out-of-bounds|writes `out[256]`|\"severity\":\"error\""),
            ("scatter_back", "kernel-out-of-bounds|writes `out[-1]`"),
            ("odd gather", "kernel-out-of-bounds|reads through `in`|`out[100]`"),
            ("odd view gather", "kernel-out-of-bounds|reads through `in`"),
            ("scatter gather view", ""),
        ],
    );
}

#[test]
fn guards_need_no_code() {
    let bench = Bench::with("values.c");
    run(bench.command(bench.path("app")).args(["binary", "small"])).ok();
    let report = check(&bench, SIMULATOR, "binary odd scatter");
    assert_found(&report, "kernel-out-of-bounds|outside sub-buffer `results`");
    assert_eq!(report["coverage"]["launches_with_code"], 0);
    assert_says(&report["caveats"].to_string(), &["not simulated, since their source is not known"]);
}

#[test]
fn the_simulator_finds_races_and_passes_over_harmless_ones() {
    try_all(
        SIMULATOR,
        &[
            ("count", "work-item-race|update is lost|\"severity\":\"error\""),
            ("shift", "work-item-race|`out[1]`|in the opposite one"),
            ("neighbour", "work-item-race|local memory|out[I] = shared[(L + 1) % 64]"),
            ("early_return", "work-item-race|do not all reach the same barrier"),
            ("count_atomically neighbour_waits broadcast", ""),
            ("flag", ""),
            ("add_floats", ""),
            ("append", ""),
        ],
    );
}

#[test]
fn the_simulator_finds_unset_values_and_names_the_element_out_of_bounds() {
    try_all(
        SIMULATOR,
        &[
            ("unset", "uninitialized-read|a variable that it has not set|float sum;"),
            ("unset_local", "uninitialized-read|local memory"),
            ("table", "kernel-out-of-bounds|private memory"),
            ("odd gather", "kernel-out-of-bounds|reads `in[256]`"),
            ("padded", ""),
            ("triple", ""),
        ],
    );
}

#[test]
fn a_result_may_not_depend_on_a_work_group_size_that_is_left_open() {
    try_all(
        NO_SIMULATOR,
        &[("open by_group", "unstable-result|work-group size"), ("by_group", ""), ("open scale", "")],
    );
}

#[test]
fn two_devices_may_differ_by_rounding_and_by_nothing_else() {
    let bench = Bench::with("values.c");
    fs::create_dir(bench.path("vendors")).unwrap();
    fs::copy(POCL, bench.path("vendors/pocl.icd")).unwrap();
    fs::write(bench.path("vendors/oclgrind.icd"), "/usr/lib/oclgrind/liboclgrind-rt-icd.so\n").unwrap();
    let against = |flags: &str| {
        let mut command = bench.clscope(&format!("check --deep {NO_SIMULATOR} --format json {flags} {TRACE}"));
        command.env("OCL_ICD_VENDORS", "./vendors");
        command
    };
    run(bench.record_contents("./app rounded threshold by_vendor twice").env("OCL_ICD_VENDORS", POCL)).ok();
    let report = report_of(&mut against("--against oclgrind"));
    assert_found(&report, "device-mismatch|`by_vendor`|`out[70]` is 9.75|10.75 on Oclgrind");
    assert_eq!(report["coverage"]["deep"]["compared"], 4);
    assert_says(&report["caveats"].to_string(), &["the devices differ in `threshold`"]);
    run(&mut against("--against pocl")).refused("runs on already");
    run(&mut against("--against nonesuch")).refused("no device is called");
}

#[test]
fn a_crash_or_a_hang_is_a_finding_and_what_came_before_it_is_kept() {
    let bench = Bench::with("values.c");
    for (kernel, rule, fate) in
        [("gather_far", "kernel-out-of-bounds", "crashes"), ("spin", "stuck-kernel", "does not end")]
    {
        run(&mut bench.record_contents(&format!("./app root twice {kernel}"))).ok();
        forge_text(&bench, "FAR=0", "FAR=1");
        let report = bench.json(&format!("check --deep {NO_SIMULATOR} --timeout 8 {TRACE}"));
        let finding = |rule: &str| list(&report["findings"]).iter().find(|it| it["rule"] == rule).map(Value::to_string);
        assert_says(&finding(rule).unwrap(), &[kernel, fate]);
        assert!(finding("nonfinite-value").is_some() && report["coverage"]["deep"]["replayed"] == 2, "{report:#}");
        assert_says(&report["caveats"].to_string(), &["the later values were not looked at"]);
    }
}

#[test]
fn coverage_says_what_was_left_out() {
    let bench = Bench::with("values.c");
    let whole =
        run(&mut bench.clscope(&format!("check --deep {SIMULATOR} --deny incomplete -- ./app scale twice"))).ok();
    assert_says(&whole.stdout, &["no findings\n", "2 launches searched", "2 of 2 shapes simulated, 2 with every"]);
    let without = run(bench.clscope("check --deep --deny incomplete -- ./app count").env("CLSCOPE_OCLGRIND", "absent"));
    assert_eq!(without.status, 2);
    assert_says(
        &(without.stdout + &without.stderr),
        &["0 of 1 shape simulated", "install Oclgrind", "in the part that"],
    );

    assert_says(&run(&mut bench.clscope(&format!("check -o {TRACE} -- ./app root"))).ok().stderr, &["`check --deep`"]);
    run(&mut bench.clscope(&format!("check --deep {TRACE}"))).refused("--contents");
    run(&mut bench.clscope(&format!("check --against x {TRACE}"))).refused("--deep");
}

#[test]
fn suppressions_and_sarif_work_as_for_any_finding() {
    let bench = Bench::with("values.c");
    run(&mut bench.record_contents("./app root")).ok();
    let sarif = run(&mut bench.clscope(&format!("check --deep {NO_SIMULATOR} --format sarif {TRACE}"))).ok().stdout;
    assert_eq!(serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0]["results"][0]["ruleId"], "nonfinite-value");
    fs::write(bench.path("known.toml"), "[[suppress]]\nrule = \"nonfinite-value\"\nkernel = \"root\"\n").unwrap();
    let report = bench.json(&format!("check --deep {NO_SIMULATOR} --suppress known.toml {TRACE}"));
    assert_found(&report, "");
    assert_eq!(report["suppressed"], 1);
}
