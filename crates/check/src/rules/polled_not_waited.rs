//! Only a poll that saw `CL_COMPLETE` orders two conflicting commands.

use clscope_model::CallRef;

use super::Context;
use super::races::Race;
use crate::collector::Wording;
use crate::{Rule, words};

pub fn report(context: &mut Context<'_>, race: &Race<'_>, poll: CallRef) {
    let model = context.model;
    race.report(context, Rule::PolledNotWaited, None, || Wording {
        message: format!(
            "only a status query orders {} after {} on {}",
            words::name(model, &race.later.command),
            words::name(model, &race.earlier.command),
            words::target(model, race.later.access.target),
        ),
        fix: format!(
            "call clWaitForEvents once the query{} has given CL_COMPLETE; it returns at once",
            words::at(model, &poll)
        ),
        notes: vec![
            "a status query is no synchronization point: the command has ended, but its writes need not be visible"
                .to_owned(),
        ],
        sites: vec![words::call(poll, "saw CL_COMPLETE")],
        ..Wording::default()
    });
}
