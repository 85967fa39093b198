//! Every command on traces that were damaged, or made to do harm.

use std::fs;

use clscope_fuzz::spy::Spy;
use clscope_fuzz::{Arg, Item, Trace, fixture, fixture_names, text, without_colours};
use clscope_trace::Body;
use clscope_trace::file::HEADER_BYTES;

use crate::support::*;

/// A trace's name goes at the end of each. Those that have one already read two.
const COMMANDS: [&str; 13] = [
    "check",
    "check --format json",
    "check --format sarif",
    "check out.clscope",
    "stats",
    "stats --format json",
    "dump",
    "dump --format json",
    "diff out.clscope",
    "diff --format json out.clscope",
    "export -o - --format csv",
    "export -o - --format chrome",
    "export -o out.pftrace --format perfetto",
];

fn in_every_way<'a>(bench: &'a Bench, trace: &Trace) -> impl Iterator<Item = (&'static str, Ran)> + use<'a> {
    fs::write(bench.path(TRACE), trace.file()).unwrap();
    COMMANDS.into_iter().map(|command| {
        let ran = run(bench.clscope(command).arg(TRACE).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1"));
        assert!(ran.status < 2, "{command}: {}", ran.stderr);
        (command, ran)
    })
}

/// Into its comments and strings, a file's name and a parameter's, so that the kernel is still understood.
fn poison_code(trace: &mut Trace) {
    let line = text::HOSTILE.replace('\r', "");
    for arg in trace.0.iter_mut().flat_map(|(_, item)| item.args_mut()) {
        if let Arg::Bytes(code) = arg
            && let Some(old) = str::from_utf8(code).ok().filter(|old| old.contains('{'))
        {
            *code = format!("#line 1 \"{line}\"\n{}", old.replace(';', &format!("; /*{line}*/"))).into();
        }
    }
}

#[test]
fn no_text_of_any_record_can_drive_a_terminal_or_a_spreadsheet() {
    let bench = Bench::new();
    let mut shown = 0;
    for name in fixture_names() {
        let (whole, mut trace) = (fixture(&name), fixture(&name));
        text::change_all(&mut trace, |old| format!("{0}{old}{0}", text::HOSTILE));
        poison_code(&mut trace);
        // A kernel's code is found by its name, so every other one keeps that.
        let kernels = trace.0.iter_mut().zip(whole.0).filter(|(_, old)| matches!(old.1, Item::Other(Body::Kernel(_))));
        kernels.skip(1).step_by(2).for_each(|(new, old)| *new = old);
        let (name_of_part, reason) = (text::HOSTILE.to_owned(), text::HOSTILE.to_owned());
        let parts = [Body::Part { name: name_of_part.clone() }, Body::PartEnded { name: name_of_part, reason }];
        trace.0.extend(parts.map(|body| (clscope_trace::Origin { time: 0, process: 1, thread: 0 }, Item::Other(body))));

        for (command, Ran { stdout, stderr, .. }) in in_every_way(&bench, &trace) {
            let output = without_colours(&stdout) + &stderr;
            assert_eq!(text::first_unsafe(&output), None, "{command} on {name}");
            assert!(!command.ends_with("csv") || !stdout.contains(",=") && !stdout.contains(",\"="), "{stdout}");
            shown += usize::from(stdout.contains("\u{fffd}[2J"));
        }
    }
    assert!(shown > 5 * fixture_names().len(), "{shown}");
}

#[test]
fn no_command_opens_a_path_that_a_trace_names() {
    let (bench, spy) = (Bench::new(), Spy::start());
    for name in ["headers", "builds", "python", "sample"] {
        let runs = in_every_way(&bench, &spy.lure(name)).inspect(|(command, _)| spy.assert_nothing_was_opened(command));
        assert!(runs.filter(|(_, ran)| ran.stdout.contains("value.h")).count() > 0, "{name}");
    }
}

#[test]
fn a_trace_and_an_export_may_have_any_name() {
    let bench = Bench::new();
    for name in ["a b: c", "C:след 轨迹 أثر", "%p #?*[1]"] {
        let (trace, export) = (format!("{name}.clscope"), format!("{name}.csv"));
        fs::write(bench.path(&trace), fixture("python").file()).unwrap();
        assert!(run(bench.clscope("check").args([&trace, &trace])).stdout.contains("1 error"));
        assert!(run(bench.clscope("diff").args([&trace, &trace])).ok().stdout.contains("1 as before"));
        run(bench.clscope("export --format csv -o").args([&export, &trace])).ok();
        assert_eq!(fs::read_to_string(bench.path(&export)).unwrap().lines().count(), 3);
    }
}

/// Tries every byte of the header, and then one in `stride`.
fn cut_and_flip(stride: usize) {
    let (bench, whole) = (Bench::new(), fixture("hang").file_in_blocks_of(2000));
    for at in (0..HEADER_BYTES).chain((HEADER_BYTES..whole.len()).step_by(stride)) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0xff;
        for bytes in [&whole[..at], &flipped] {
            fs::write(bench.path(TRACE), bytes).unwrap();
            for command in ["check", "stats", "dump", "export -o - --format chrome"] {
                let Ran { status, stderr, .. } = run(bench.clscope(command).arg(TRACE));
                let is_right = match at < HEADER_BYTES {
                    true => status == 2 && stderr.starts_with("clscope: cannot read"),
                    false => status < 2 && stderr.starts_with("clscope: warning: the trace is"),
                };
                assert!(is_right, "{command} at byte {at} of {}: status {status}: {stderr}", bytes.len());
            }
        }
    }
}

#[test]
fn a_cut_or_a_flipped_byte_gives_a_warning_or_a_refusal() {
    cut_and_flip(199);
}

#[test]
#[ignore = "it takes minutes; `cargo xtask fuzz --limits` runs it"]
fn so_does_every_cut_and_every_flipped_byte() {
    cut_and_flip(1);
}
