//! Small files that ask for much, read by the real binary under caps on its address space and its CPU time.

use std::fs;
use std::process::Stdio;

use clscope_fuzz::bombs::{BOMBS, Bomb};

use crate::support::*;

/// Far more than any of them takes, and far less than they would with no limits.
const CAPS: [&str; 2] = ["--as=3000000000", "--cpu=120"];

fn try_bomb(bomb: &Bomb, commands: &[&str]) {
    let bench = Bench::new();
    fs::write(bench.path(TRACE), bomb.file()).unwrap();
    for command in commands {
        let mut capped = bench.command("prlimit");
        capped.args(CAPS).arg(env!("CARGO_BIN_EXE_clscope")).args(command.split(' ')).arg(TRACE);
        let Ran { status, stderr, .. } = finish(capped.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let is_as_said =
            *command != "check" || bomb.warning.map_or(!stderr.contains("limit"), |it| stderr.contains(it));
        assert!(status < 2 && is_as_said, "{command} on {}: status {status}: {stderr}", bomb.name);
    }
}

#[test]
fn a_small_file_costs_little() {
    BOMBS.iter().filter(|bomb| bomb.is_quick).for_each(|bomb| try_bomb(bomb, &["check", "stats"]));
}

#[test]
fn a_trace_that_is_trusted_is_read_past_the_limits() {
    let bench = Bench::new();
    fs::write(bench.path(TRACE), BOMBS.iter().find(|bomb| bomb.name == "many_processes").unwrap().file()).unwrap();
    let [limited, whole] =
        ["", "--no-limits"].map(|flag| run(&mut bench.clscope(&format!("check {TRACE} {flag}"))).stderr);
    assert!(limited.contains("--no-limits lifts it") && !whole.contains("limit"), "{limited}{whole}");
    assert_eq!(run(&mut bench.clscope(&format!("record -o {TRACE} echo --no-limits"))).ok().stdout, "--no-limits\n");
}

#[test]
#[ignore = "it takes minutes even when optimised; `cargo xtask fuzz --limits` runs it"]
fn no_command_can_be_made_to_cost_much() {
    let exports = ["perfetto", "chrome", "csv"].map(|format| format!("export -o - --format {format}"));
    let others = [format!("check --format sarif {TRACE}"), format!("diff {TRACE}")];
    let commands = ["check", "stats", "dump"].into_iter().chain(exports.iter().chain(&others).map(String::as_str));
    let commands: Vec<_> = commands.collect();
    BOMBS.iter().for_each(|bomb| try_bomb(bomb, &commands));
}
