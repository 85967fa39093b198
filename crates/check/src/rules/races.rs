//! Finds the commands that touch the same memory in no set order, and hands each pair to the most specific rule.

use std::ops::Range;

use clscope_model::{Assurance, MemKind, Operation, Target};
use clscope_trace::cl::CL_MEM_SVM_ATOMICS;

use super::*;
use crate::history::{Hazard, Side, is_map_or_unmap};
use crate::order::Witness;
use crate::{Rule, words};

#[derive(Default)]
pub struct Races;

/// Two commands that no synchronization point orders.
pub struct Race<'a> {
    pub earlier: &'a Side,
    pub later: &'a Side,
    /// The first bytes that both touch, if they share any.
    pub shared: Option<Range<u64>>,
}

impl Detector for Races {
    fn placed(&mut self, context: &mut Context<'_>, history: &mut History, placed: &Placed) {
        for (index, &access) in placed.command.accesses.iter().enumerate() {
            for Hazard { earlier, shared, witness } in history.add(context.model, context.order, placed, index) {
                let later = Side { command: placed.command.clone(), access };
                judge(context, &Race { earlier: &earlier, later: &later, shared }, witness);
            }
        }
    }
}

fn judge(context: &mut Context<'_>, race: &Race<'_>, witness: Option<Witness>) {
    let (earlier, later) = (&*race.earlier.command, &*race.later.command);
    let model = context.model;
    let Target::Mem(mem) = race.later.access.target else { return judge_host_memory(context, race, witness) };
    let frees = |command: &Command| matches!(command.operation, Operation::FreeSvm);
    if frees(earlier) || frees(later) {
        return if witness.is_none() {
            free_while_in_use::report_enqueued(context, race)
        };
    }
    // The rules on maps look at whole objects, so they cover whatever would be found here.
    if is_map_or_unmap(earlier) || is_map_or_unmap(later) {
        return;
    }
    let root = &model.mems[model.mems[mem].root];
    if root.is_fine_grained() && root.flags & CL_MEM_SVM_ATOMICS != 0 && earlier.launch().and(later.launch()).is_some()
    {
        return;
    }
    let device = |command: &Command| model.devices[model.queues[command.queue].device].root;
    match witness {
        Some(witness) => judge_weak(context, race, witness),
        None if device(earlier) != device(later) && !root.is_fine_grained() => {
            cross_device_write::report(context, race)
        }
        None => missing_dependency::report(context, race),
    }
}

fn judge_host_memory(context: &mut Context<'_>, race: &Race<'_>, witness: Option<Witness>) {
    let (earlier, later) = (&*race.earlier.command, &*race.later.command);
    let is_others_map =
        |map: Option<&Command>| earlier.mapping().is_some() && map.is_none_or(|map| map.id != earlier.id);
    match (&later.operation, witness) {
        // Where a map's memory lies is the runtime's choice, and two maps may be given the same.
        (Operation::Map(_), _) => {}
        (Operation::Unmap(map), _) if is_others_map(map.as_deref()) => {}
        _ if matches!(earlier.operation, Operation::Unmap(_)) => {}
        // Every runtime is done with the host's memory when a blocking write returns.
        (_, Some(Witness::BlockingWrite(..))) => {}
        (_, Some(witness)) => judge_weak(context, race, witness),
        _ if earlier.mapping().is_some() || !race.later.access.mode.writes() => {
            unwaited_transfer::report_command(context, race)
        }
        _ => missing_dependency::report(context, race),
    }
}

/// For two commands that are ordered, but by less than a synchronization point.
pub fn judge_weak(context: &mut Context<'_>, race: &Race<'_>, witness: Witness) {
    match witness {
        Witness::BlockingWrite(write, queue) if race.shared.is_some() => {
            blocking_write_assumed::report(context, race, write, queue)
        }
        Witness::Poll(poll) => polled_not_waited::report(context, race, poll),
        Witness::BlockingWrite(..) | Witness::Wait => {}
    }
}

impl Race<'_> {
    /// Reports the race with what all races have: both sides, what it assumes, and how the two ran.
    pub fn report(
        &self,
        context: &mut Context<'_>,
        rule: Rule,
        doubt: Option<&str>,
        describe: impl FnOnce() -> Wording,
    ) {
        let (model, earlier, later) = (context.model, self.earlier, self.later);
        let unseen = model.processes[context.process_of(&later.command)].unseen_enqueue();
        // These rules are about whole objects, so it is enough that both are surely used.
        let is_svm = later.access.target.mem().is_some_and(|mem| model.mems[mem].kind == MemKind::Svm);
        let is_sure = match rule {
            Rule::CrossDeviceWrite | Rule::UseWhileMapped if !is_svm || self.shared.is_none() => {
                earlier.access.assurance.min(later.access.assurance) > Assurance::Maybe
            }
            _ => earlier.access.surely_meets(&later.access),
        };
        let is_known = is_sure && !later.command.waits_for_unseen;
        let sighting = Sighting::between(rule, &earlier.command, &later.command).on(later.access.target.mem());
        context.report(sighting.certain_if(is_known && unseen.is_none() && doubt.is_none()), || {
            let mut wording = describe();
            wording.sites.splice(..0, [later, earlier].map(|side| words::side(model, side)));
            wording.notes.extend(self.describe_overlap(model));
            for (side, other) in [(later, earlier), (earlier, later)].into_iter().filter(|_| !is_sure) {
                let Some(assumption) = words::assumption(model, side, &other.access) else { continue };
                if !wording.notes.contains(&assumption) {
                    wording.notes.push(assumption);
                }
            }
            wording.notes.extend(doubt.map(str::to_owned));
            wording.notes.extend(match unseen {
                Some(function) => Some(format!("this assumes that they are not ordered out of sight, by {function}")),
                None => later
                    .command
                    .waits_for_unseen
                    .then(|| "this assumes that the unknown event in its wait list does not order them".to_owned()),
            });
            // For a map, what counts is how long it stays open, and not when the map command ran.
            let is_map = is_map_or_unmap(&earlier.command) && rule != Rule::UnwaitedTransfer;
            if !is_map
                && earlier.command.id != later.command.id
                && !matches!(rule, Rule::BlockingWriteAssumed | Rule::PolledNotWaited)
            {
                wording.racers = Some([earlier.command.clone(), later.command.clone()]);
            }
            wording
        });
    }

    /// Where the two meet, unless the labels already make that plain.
    fn describe_overlap(&self, model: &Model) -> Option<String> {
        let (earlier, later) = (self.earlier.access, self.later.access);
        let Some((a, b)) = earlier.target.mem().zip(later.target.mem()).filter(|(a, b)| a != b) else {
            let shared = self
                .shared
                .as_ref()
                .filter(|shared| earlier.region.span() != **shared && later.region.span() != **shared)?;
            let verb = if earlier.assurance.min(later.assurance) == Assurance::Every { "touch" } else { "can touch" };
            return Some(format!("the first that both {verb} are {}", model.describe_range(later.target, shared)));
        };
        let root = Target::Mem(model.mems[a].root);
        let views = [a, b].into_iter().filter(|&view| Target::Mem(view) != root).map(|view| {
            format!(
                "{} is {}",
                words::target(model, Target::Mem(view)),
                model.describe_range(root, &model.mems[view].extent().span())
            )
        });
        let shared = self
            .shared
            .as_ref()
            .map_or(String::new(), |shared| format!(", and both touch its {}", model.describe_range(root, shared)));
        Some(format!("{} of {}{shared}", views.collect::<Vec<_>>().join(" and "), words::target(model, root)))
    }

    /// Reports a race that one more edge would mend.
    pub fn report_unordered(
        &self,
        context: &mut Context<'_>,
        rule: Rule,
        doubt: Option<&str>,
        message: impl FnOnce() -> String,
    ) {
        let (model, activity) = (context.model, context.activity);
        self.report(context, rule, doubt, || self.unordered(model, activity, message()));
    }

    pub fn unordered(&self, model: &Model, activity: &Activity, message: String) -> Wording {
        let (earlier, later) = (&self.earlier.command, &self.later.command);
        Wording {
            message,
            fix: words::add_dependency(model, activity, earlier, later),
            notes: vec![words::why_unordered(model, activity, earlier, later)],
            ..Wording::default()
        }
    }
}
