//! A launch runs for long enough to be killed by a watchdog, or has not ended when the trace does.

use clscope_model::text::duration;
use clscope_model::{FunctionId, NOTABLE_LAUNCH_NS, Note, Time};
use rustc_hash::FxHashMap;

use super::*;
use crate::postmortem::Postmortem;
use crate::words;

/// Windows resets a GPU that has been busy with one launch for this long.
const WATCHDOG_NS: Time = 2_000_000_000;
/// A launch is stuck once it has run for that long, and for this many times as long as any other of its kernel.
const STUCK_FACTOR: Time = 10;

#[derive(Default)]
pub struct LongLaunches {
    /// By the first function of each name, where that is at least [`NOTABLE_LAUNCH_NS`].
    longest_ns: FxHashMap<FunctionId, Time>,
}

const _: () = assert!(STUCK_FACTOR * NOTABLE_LAUNCH_NS <= WATCHDOG_NS);

fn namesake(model: &Model, command: &Command) -> Option<FunctionId> {
    Some(model.functions[command.launch()?.function].namesake)
}

impl Detector for LongLaunches {
    fn row(&mut self, context: &mut Context<'_>, _: &mut History, row: &Row) {
        let (model, Row::Noted(note)) = (context.model, row) else { return };
        let Note::LongLaunch(ref command, ran_ns) = **note else { return };
        let Some(function) = namesake(model, command) else { return };
        self.longest_ns.entry(function).and_modify(|longest| *longest = ran_ns.max(*longest)).or_insert(ran_ns);
        if ran_ns >= WATCHDOG_NS {
            context.report(Sighting::at_command(Rule::LongKernel, command), || Wording {
                message: format!("one launch of {} ran for {}", words::name(model, command), duration(ran_ns)),
                fix: "split the work into launches of well under a second, by a global offset or by its loop's bounds"
                    .to_owned(),
                notes: vec![
                    "on a GPU that drives a display, a watchdog kills a launch after about 2 s; a later call then \
                     fails with CL_OUT_OF_RESOURCES"
                        .to_owned(),
                ],
                sites: vec![words::command(command, "launches it")],
                racers: None,
            });
        }
    }

    fn conclude(&self, context: &mut Context<'_>, is_finished: bool) {
        let model = context.model;
        for (command, wait) in
            Postmortem::running(model, context.order, context.activity).into_iter().filter(|_| is_finished)
        {
            let Some(function) = namesake(model, &command) else { continue };
            let ran_ns = model.now - context.activity.free_since(&command).max(wait.entered);
            let longest_ns = self.longest_ns.get(&function).copied();
            if ran_ns < longest_ns.unwrap_or(0).saturating_mul(STUCK_FACTOR).max(WATCHDOG_NS) {
                continue;
            }
            context.report(Sighting::at_command(Rule::StuckKernel, &command).certain_if(false), || {
                let usual = longest_ns.map_or(format!("under {}", duration(NOTABLE_LAUNCH_NS)), |it| format!("at most {}", duration(it)));
                Wording {
                    message: format!("{} had run for {} when the trace ended", words::name(model, &command), duration(ran_ns)),
                    fix: "look for a loop that some input keeps from ending, as by an overflow or a NaN, or for a barrier \
                          that only some work-items reach"
                        .to_owned(),
                    notes: vec![format!("this assumes that it was not about to end; earlier launches of it, if there were any, took {usual}")],
                    sites: vec![
                        words::command(&command, "launches it"),
                        words::call(wait, format!("had been waiting for {}", duration(model.now - wait.entered))),
                    ],
                    racers: None,
                }
            });
        }
    }
}
