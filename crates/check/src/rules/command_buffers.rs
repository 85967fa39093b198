//! Races between the commands of one command buffer, which sync points, barriers and an in-order queue order.

use std::sync::Arc;

use clscope_model::{CommandBufferId, Operation, Replay};
use rustc_hash::FxHashSet;

use super::races::Race;
use super::*;
use crate::history::Side;
use crate::{Rule, words};

/// Every pair of a buffer's commands may be compared, so only so many of its first are.
pub const MAX_COMPARED: usize = 2048;

#[derive(Default)]
pub struct CommandBuffers {
    checked: FxHashSet<CommandBufferId>,
}

impl Detector for CommandBuffers {
    fn step(&mut self, context: &mut Context<'_>, _: &mut History, step: &Step) {
        if let Step::Entered(call) = step
            && let clscope_model::Action::Enqueue(command) = &call.action
            && let Operation::Replay(replay) = &command.operation
            && call.status >= 0
            && self.checked.insert(replay.buffer)
        {
            check(context, replay);
        }
    }
}

fn check(context: &mut Context<'_>, replay: &Replay) {
    let mut before: Vec<Vec<bool>> = Vec::new();
    for (index, (recorded, later)) in replay.recorded.iter().zip(&replay.parts).enumerate().take(MAX_COMPARED) {
        if !context.model.analyse(index * (1 + recorded.after.len() / 64)) {
            return;
        }
        let mut is_before = vec![false; index];
        for &earlier in &recorded.after {
            is_before[earlier] = true;
            is_before.iter_mut().zip(&before[earlier]).for_each(|(mine, theirs)| *mine |= theirs);
        }
        for (earlier, _) in replay.parts.iter().zip(&is_before).filter(|(_, is_before)| !**is_before) {
            compare(context, earlier, later);
        }
        before.push(is_before);
    }
}

fn compare(context: &mut Context<'_>, first: &Arc<Command>, second: &Arc<Command>) {
    let model = context.model;
    if !model.analyse(first.accesses.len() * second.accesses.len()) {
        return;
    }
    let root = |access: &clscope_model::Access| access.target.mem().map(|mem| model.mems[mem].root);
    for (&a, &b) in first.accesses.iter().flat_map(|a| second.accesses.iter().map(move |b| (a, b))) {
        let conflicts = root(&a) == root(&b) && (a.mode.writes() || b.mode.writes());
        let Some(shared) = conflicts.then(|| model.first_shared(&a.region, &b.region)).flatten() else { continue };
        let (earlier, later) =
            (Side { command: first.clone(), access: a }, Side { command: second.clone(), access: b });
        let name = |command: &Command| {
            words::name(model, command)
                + &command.recorded_by.as_ref().map_or(String::new(), |call| words::at(model, call))
        };
        Race { earlier: &earlier, later: &later, shared: Some(shared) }.report(context, Rule::MissingDependency, None, || Wording {
            message: words::collision(model, &earlier, &later),
            fix: format!("put the sync point of {} in the wait list of {}", name(first), name(second)),
            notes: vec!["no sync point or barrier orders them: on an out-of-order queue, or on two queues, the order of recording means nothing".to_owned()],
            ..Wording::default()
        });
    }
}
