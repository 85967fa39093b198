//! Commands use two live `CL_MEM_USE_HOST_PTR` objects over the same host memory, and one may write.

use std::collections::BTreeMap;

use clscope_model::{Assurance, MemId, Object};

use super::*;
use crate::history::{MAX_KEPT, Side};
use crate::order::Point;
use crate::{Rule, words};

#[derive(Default)]
pub struct AliasedHostPtr {
    /// Such objects that commands have used, by where their host memory starts. Each has a use, which is a
    /// write if there was any, and the place of its latest use.
    used: BTreeMap<(ProcessId, u64, MemId), (Side, Point)>,
    longest_bytes: u64,
}

impl Detector for AliasedHostPtr {
    fn placed(&mut self, context: &mut Context<'_>, _: &mut History, Placed { command, point }: &Placed) {
        let (model, process) = (context.model, context.process_of(command));
        for &access in &command.accesses {
            let Some(root) = access.target.mem().map(|mem| model.mems[mem].root) else { continue };
            let Some(range) = model.mems[root].host_range() else { continue };
            let side = Side { command: command.clone(), access };
            self.longest_bytes = self.longest_bytes.max(range.end - range.start);
            let near =
                (process, range.start.saturating_sub(self.longest_bytes), MemId(0))..(process, range.end, MemId(0));

            let mut released = Vec::new();
            for (&key @ (_, _, twin), (other, last)) in self.used.range(near).rev().take(MAX_KEPT) {
                if !model.analyse(1) {
                    return;
                }
                // A release does not wait, so an object lives on until its last command has ended.
                let is_released = model.mems[twin].life.released.is_some_and(|release| release.id < command.call.id);
                if is_released && context.order.between(last, point).is_some() {
                    released.push(key);
                } else if twin != root
                    && model.mems[twin].host_range().is_some_and(|theirs| theirs.end > range.start)
                    && (access.mode.writes() || other.access.mode.writes())
                {
                    report(context, [(root, &side), (twin, other)]);
                }
            }
            released.iter().for_each(|key| _ = self.used.remove(key));
            let (kept, last) =
                self.used.entry((process, range.start, root)).or_insert_with(|| (side.clone(), point.clone()));
            *last = point.clone();
            if (access.mode.writes(), access.assurance) > (kept.access.mode.writes(), kept.access.assurance) {
                *kept = side;
            }
        }
    }
}

fn report(context: &mut Context<'_>, twins: [(MemId, &Side); 2]) {
    let model = context.model;
    let [(mem, side), (twin, other)] = twins;
    let Some((created, twin_created)) = model.mems[mem].life.created.zip(model.mems[twin].life.created) else { return };
    let is_written =
        twins.iter().any(|(_, side)| side.access.mode.writes() && side.access.assurance > Assurance::Maybe);
    let sighting = Sighting::at_call(Rule::AliasedHostPtr, &created).after_call(&twin_created).on(Some(mem));
    context.report(sighting.certain_if(is_written), || {
        let label = |mem| model.label(Object::Mem(mem));
        let mut notes = vec![
            "each may keep its own copy on the device, so this is undefined even for commands that are ordered"
                .to_owned(),
        ];
        notes.extend(
            [side, other]
                .into_iter()
                .filter(|side| !is_written && side.access.mode.writes())
                .find_map(|side| words::assumption(model, side, &side.access)),
        );
        Wording {
            message: format!("{} and {} stand for the same host memory, and one is written", label(twin), label(mem)),
            fix: "share one object, with sub-buffers for its parts, or finish with the first and release it before making the second"
                .to_owned(),
            notes,
            sites: vec![
                words::call(created, format!("made {}", label(mem))),
                words::call(twin_created, format!("made {}", label(twin))),
                words::side(model, side),
                words::side(model, other),
            ],
            racers: None,
        }
    });
}
