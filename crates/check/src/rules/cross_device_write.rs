//! Unordered commands on different devices use one object, and one writes.

use super::Context;
use super::races::Race;
use crate::history::Side;
use crate::{Rule, words};

pub fn report(context: &mut Context<'_>, race: &Race<'_>) {
    let (model, activity) = (context.model, context.activity);
    race.report(context, Rule::CrossDeviceWrite, None, || {
        let (writer, other) =
            if race.later.access.mode.writes() { (race.later, race.earlier) } else { (race.earlier, race.later) };
        let on_device = |side: &Side| {
            format!("{} on device {}", words::name(model, &side.command), model.queues[side.command.queue].device)
        };
        let object = words::target(model, writer.access.target);
        let mut wording = race.unordered(
            model,
            activity,
            format!("{} can write {object} while {} uses it", on_device(writer), on_device(other)),
        );
        wording.notes[0] =
            "a runtime moves whole objects between devices, so different bytes and atomics are no protection"
                .to_owned();
        wording.fix = format!("give each device a sub-buffer or an object of its own, or {}", wording.fix);
        wording
    });
}
