//! SVM or USM is freed while a command that uses it may be pending.

use clscope_model::{Access, Action, MemId, Mode, Object, Operation, Target};
use clscope_trace::Api;

use super::races::Race;
use super::*;
use crate::history::Side;
use crate::words;

#[derive(Default)]
pub struct FreeWhileInUse;

/// One of the two commands is a `clEnqueueSVMFree`.
pub fn report_enqueued(context: &mut Context<'_>, race: &Race<'_>) {
    let model = context.model;
    let user = if matches!(race.later.command.operation, Operation::FreeSvm) { race.earlier } else { race.later };
    race.report_unordered(context, Rule::FreeWhileInUse, None, || message(model, user));
}

fn message(model: &Model, user: &Side) -> String {
    format!(
        "{} can be freed before {} has finished with it",
        words::target(model, user.access.target),
        words::name(model, &user.command)
    )
}

fn report(context: &mut Context<'_>, free: CallRef, mem: MemId, user: &Side) {
    let model = context.model;
    let sighting = Sighting::at_call(Rule::FreeWhileInUse, &free).after(&user.command).on(Some(mem));
    context.report(sighting.certain_if(model.processes[model.mems[mem].process].unseen_enqueue().is_none()), || {
        Wording {
            message: message(model, user),
            fix: format!(
                "wait for {} first, or free it with {}",
                words::name_at(model, &user.command),
                match free.api {
                    Api::clMemFreeINTEL => Api::clMemBlockingFreeINTEL.name().to_owned(),
                    _ => format!("clEnqueueSVMFree on queue {}", words::queue(user.command.queue)),
                }
            ),
            notes: vec![format!(
                "unlike clReleaseMemObject, {} does not wait for the commands that use the memory",
                free.api.name()
            )],
            sites: vec![
                words::call(free, format!("frees {}", words::label(model, Object::Mem(mem)))),
                words::side(model, user),
            ],
            ..Wording::default()
        }
    });
}

impl Detector for FreeWhileInUse {
    fn row(&mut self, context: &mut Context<'_>, history: &mut History, row: &Row) {
        let Row::Entered(call) = row else { return };
        let Call { at, action: Action::FreeSvm(mem), .. } = **call else { return };
        let (model, order) = (context.model, context.order);
        let region = model.mems[mem].extent();
        let whole = Access::exact(Target::Mem(mem), region, Mode::Write);
        for hazard in history.probe(model, order.chains(), model.mems[mem].process, None, &whole) {
            if hazard.witness.is_none() {
                report(context, at, mem, &hazard.earlier);
            }
        }
        let uses = |access: &&Access| access.target.mem().is_some_and(|used| model.mems[used].root == mem);
        let held =
            order.held_commands().filter_map(|(command, _)| Some((command, command.accesses.iter().find(uses)?)));
        if let Some((command, &access)) = held.min_by_key(|(command, _)| command.id) {
            report(context, at, mem, &Side { command: command.clone(), access });
        }
    }
}
