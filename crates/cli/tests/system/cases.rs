//! Each case reports exactly the rules in its header, at the lines that it marks, and runs as it does untraced.

use std::collections::BTreeSet;
use std::fs;

use crate::cuts::try_cuts_of;
use crate::support::*;

const SKIP: i32 = 77;
pub const BEYOND_POCL: &str = "\n// beyond-pocl: ";

/// The case has been compiled to `./app`.
pub fn check_case(bench: &Bench, name: &str, left_out: &[&str]) {
    let source = fs::read_to_string(programs().join("cases").join(name)).unwrap();
    let header = source.lines().map_while(|line| line.strip_prefix("// ")).filter_map(|line| line.split_once(": "));
    let flags = header.clone().find(|(key, _)| *key == "record-flags").map_or("", |(_, flags)| flags);
    let header = header.filter(|(key, _)| key.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
    let (env, variants): (Vec<_>, Vec<_>) = header.partition(|(key, _)| *key == "env");
    let mut env: Vec<_> = env.iter().filter_map(|(_, setting)| setting.split_once('=')).collect();
    assert!(!variants.is_empty(), "{name} has no variants");

    if source.contains(BEYOND_POCL) && std::env::var_os("OCL_ICD_VENDORS").is_none() {
        bench.compile("extension_driver.c", "driver.so", &["-shared", "-fPIC", "-w"]);
        env.push(("OCL_ICD_VENDORS", "./driver.so"));
    }
    for (variant, verdict) in variants.into_iter().filter(|(variant, _)| !left_out.contains(variant)) {
        let bare = run(bench.program(bench.path("app")).arg(variant).envs(env.clone()));
        if bare.status == SKIP {
            assert!(std::env::var_os("OCL_ICD_VENDORS").is_some(), "PoCL runs every case: {name} {}", bare.stderr);
            continue;
        }
        let traced = run(bench.clscope(&format!("record {flags} -o {TRACE} -- ./app {variant}")).envs(env.clone()));
        assert_eq!(traced.status, bare.status, "{name} {variant}: {}", traced.stderr);

        try_cuts_of(&format!("{name} {variant}"), &bench.path(TRACE), 4);
        let findings = bench.findings_and_advice();
        let words = || verdict.split(' ').filter(|word| *word != "clean");
        let required: BTreeSet<_> = words().filter(|word| !word.contains(['?', '!'])).collect();
        let optional: BTreeSet<_> = words().filter_map(|word| word.strip_suffix('?')).collect();
        let counts = |finding: &&serde_json::Value| {
            finding["severity"] != "advice" || verdict.contains(finding["rule"].as_str().unwrap())
        };
        let found: BTreeSet<_> =
            findings.iter().filter(counts).map(|finding| finding["rule"].as_str().unwrap()).collect();
        assert_eq!(&found - &optional, required, "{name} {variant}: {findings:#?}");
        if required.is_empty() {
            assert_eq!((traced.status, traced.stdout), (0, bare.stdout), "{name} {variant}");
            continue;
        }
        let sites = findings.iter().flat_map(|finding| list(&finding["sites"]));
        let named: BTreeSet<_> = sites
            .filter(|site| site["file"].as_str().unwrap().ends_with(name))
            .map(|site| site["line"].as_u64().unwrap())
            .collect();
        for (number, line) in (1..).zip(source.lines()) {
            let is_marked = line
                .split_once("// here")
                .is_some_and(|(_, rest)| rest.is_empty() || rest.split(' ').any(|word| word == variant));
            assert!(!is_marked || named.contains(&number), "{name} {variant}: no finding names line {number}");
        }
    }
}

pub fn case_names() -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(programs().join("cases"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| name.ends_with(".c"));
    names.sort();
    assert!(names.len() > 20);
    names
}

fn check_cases(half: usize) {
    case_names()
        .iter()
        .skip(half)
        .step_by(2)
        .for_each(|name| check_case(&Bench::with(&format!("cases/{name}")), name, &[]));
}

#[test]
fn one_half_of_the_cases_get_their_verdicts() {
    check_cases(0);
}

#[test]
fn the_other_half_of_the_cases_get_their_verdicts() {
    check_cases(1);
}

#[test]
fn a_storm_of_commands_is_clean_counted_and_timed() {
    let bench = Bench::with("storm.c");
    // That driver describes no kernel's parameters, and has no `work` kernel.
    bench.compile("null_driver.c", "null.so", &["-shared", "-fPIC", "-w"]);
    let loads = ["kernels 3000", "pingpong 1500", "graph 2000", "graph 2000 3", "calls 3000", "work 100"];
    let drivers = [None, Some(("OCL_ICD_VENDORS", bench.path("null.so")))];
    for (load, driver) in
        loads.iter().map(|load| (load, &drivers[0])).chain(loads[..5].iter().map(|load| (load, &drivers[1])))
    {
        let ran = run(bench.record(&format!("./app {load}")).envs(driver.clone())).ok();
        let commands: u64 =
            ran.stdout.lines().find_map(|line| line.strip_prefix("commands ")).unwrap().parse().unwrap();
        let stats = bench.stats();
        assert!(
            stats["complete"] == true && stats["commands"] == commands && stats["commands_timed"] == commands,
            "{load}: {stats}"
        );
        if *load == "graph 2000 3" && driver.is_none() {
            try_cuts_of(load, &bench.path(TRACE), 3);
        }
        // It finishes its queues now and then, and what that costs depends on the machine's load.
        assert_eq!(bench.findings().first(), None, "{load}");
    }
}
