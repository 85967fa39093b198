//! Two commands touch the same bytes, one writes, and nothing orders them.

use super::Context;
use super::races::Race;
use crate::{Rule, words};

pub fn report(context: &mut Context<'_>, race: &Race<'_>) {
    let model = context.model;
    race.report_unordered(context, Rule::MissingDependency, None, || words::collision(model, race.earlier, race.later));
}
