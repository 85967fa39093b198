//! A command can run while its object is mapped, or before the unmap ends.

use clscope_model::{Access, MemKind, Object, Operation};
use clscope_trace::Api;

use super::mappings::Live;
use super::races::{Race, judge_weak};
use super::*;
use crate::history::{Hazard, Side, is_map_or_unmap};
use crate::words;

const SVM_DOUBT: &str = "this assumes that a map of SVM closes the whole allocation, as one of a buffer does";

/// A command that comes after a map.
pub fn check_use(context: &mut Context<'_>, live: &mut Live, placed: &Placed, access: &Access) {
    let (model, activity) = (context.model, context.activity);
    let extent = |mem| model.mems[mem].extent();
    if !(live.map.access.mode.writes() || access.mode.writes())
        || access.target.mem().is_none_or(|mem| extent(mem).first_shared(&extent(live.mem)).is_none())
        || is_host_side(model, &placed.command, access)
    {
        return;
    }
    let (earlier, later) = (live.last_side(), Side { command: placed.command.clone(), access: *access });
    let race = Race {
        earlier: &earlier,
        later: &later,
        shared: context.model.first_shared(&access.region, &live.map.access.region),
    };
    if let Some(witness) = live.ends_before(context.order, &placed.point) {
        return judge_weak(context, &race, witness);
    }
    // A command behind a user event is placed only when that event is set.
    live.has_earlier_racer |= placed.command.id < live.map.command.id;
    race.report(context, Rule::UseWhileMapped, doubt(model, live, &race), || {
        let mut wording = if live.unmap.is_some() {
            let mut wording =
                race.unordered(model, activity, message(model, live, &later, "before its unmap has finished"));
            wording.notes.insert(0, "an unmap never blocks, and the object stays mapped until it has run".to_owned());
            wording.sites.push(words::side(model, &live.map));
            wording
        } else {
            let purpose = if live.map.access.mode.writes() { "writing" } else { "reading" };
            Wording {
                message: message(model, live, &later, &format!("while it is mapped for {purpose}")),
                fix: format!("unmap it before {}, and map it again afterwards", words::name_at(model, &later.command)),
                ..Wording::default()
            }
        };
        wording.notes.extend(scope_note(model, live, &race));
        wording
    });
}

/// The commands that came before a new map.
pub fn check_map(context: &mut Context<'_>, history: &mut History, placed: &Placed, live: &mut Live) {
    let (model, activity) = (context.model, context.activity);
    let mem = &model.mems[live.mem];
    let whole = Access { region: mem.extent(), ..live.map.access };
    for Hazard { earlier, witness, .. } in
        history.probe(model, context.order.chains(), mem.process, Some(placed), &whole)
    {
        if is_map_or_unmap(&earlier.command) || matches!(earlier.command.operation, Operation::FreeSvm) {
            continue;
        }
        let race = Race {
            earlier: &earlier,
            later: &live.map,
            shared: context.model.first_shared(&earlier.access.region, &live.map.access.region),
        };
        if let Some(witness) = witness {
            judge_weak(context, &race, witness);
            continue;
        }
        live.has_earlier_racer = true;
        race.report(context, Rule::UseWhileMapped, doubt(model, live, &race), || {
            let mut wording =
                race.unordered(model, activity, message(model, live, &earlier, "after it has been mapped"));
            wording.notes.extend(scope_note(model, live, &race));
            wording
        });
    }
}

/// Mapped SVM is the host's, and the host may hand it to a read or a write like any memory of its own.
fn is_host_side(model: &Model, command: &Command, access: &Access) -> bool {
    access.target.mem().is_some_and(|mem| model.mems[mem].kind == MemKind::Svm)
        && matches!(command.operation, Operation::Transfer { .. })
        && !matches!(command.call.api, Api::clEnqueueSVMMemcpy | Api::clEnqueueSVMMemFill)
}

fn doubt(model: &Model, live: &Live, race: &Race<'_>) -> Option<&'static str> {
    (race.shared.is_none() && model.mems[live.mem].kind == MemKind::Svm).then_some(SVM_DOUBT)
}

fn message(model: &Model, live: &Live, user: &Side, when: &str) -> String {
    let verb = if live.map.access.mode.writes() && user.access.mode.reads() { "use" } else { "write" };
    let (name, mapped) = (words::name(model, &user.command), words::label(model, Object::Mem(live.mem)));
    if user.access.target.mem() == Some(live.mem) {
        return format!("{name} can {verb} {mapped} {when}");
    }
    format!("{name} can {verb} the storage of {mapped}, through {}, {when}", words::target(model, user.access.target))
}

fn scope_note(model: &Model, live: &Live, race: &Race<'_>) -> Option<String> {
    (race.shared.is_none() && model.mems[live.mem].kind != MemKind::Svm).then(|| {
        "a map closes the whole object, with its parent and its sub-buffers, however small the region".to_owned()
    })
}
