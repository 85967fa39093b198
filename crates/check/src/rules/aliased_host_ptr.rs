//! Commands use two live `CL_MEM_USE_HOST_PTR` objects over the same host memory, and one may write.

use std::collections::BTreeMap;

use clscope_model::{MemId, Object};

use super::*;
use crate::history::{MAX_KEPT, Side};
use crate::{Rule, words};

#[derive(Default)]
pub struct AliasedHostPtr {
    /// Such objects that commands have used, by where their host memory starts. Each has a use, and a write if any.
    used: BTreeMap<(ProcessId, u64, MemId), Side>,
    longest_bytes: u64,
}

impl Detector for AliasedHostPtr {
    fn returned(&mut self, context: &mut Context<'_>, call: &Call) {
        let model = context.model;
        let Some(command) = call.command().filter(|_| !call.failed()) else { return };
        for &access in &command.accesses {
            let Some(root) = access.target.mem().map(|mem| model.mems[mem].root) else { continue };
            let Some(range) = model.mems[root].host_range() else { continue };
            let side = Side { command: command.clone(), access };
            self.longest_bytes = self.longest_bytes.max(range.end - range.start);
            let near = (call.process, range.start.saturating_sub(self.longest_bytes), MemId(0))
                ..(call.process, range.end, MemId(0));

            let mut released = Vec::new();
            for (&key @ (_, _, twin), other) in self.used.range(near).rev().take(MAX_KEPT) {
                if model.mems[twin].life.released.is_some() {
                    released.push(key);
                } else if twin != root
                    && model.mems[twin].host_range().is_some_and(|theirs| theirs.end > range.start)
                    && (access.mode.writes() || other.access.mode.writes())
                {
                    report(context, [(root, &side), (twin, other)]);
                }
            }
            released.iter().for_each(|key| _ = self.used.remove(key));
            let kept = self.used.entry((call.process, range.start, root)).or_insert_with(|| side.clone());
            if access.mode.writes() && !kept.access.mode.writes() {
                *kept = side;
            }
        }
    }
}

fn report(context: &mut Context<'_>, twins: [(MemId, &Side); 2]) {
    let model = context.model;
    let [(mem, side), (twin, other)] = twins;
    let Some((created, twin_created)) = model.mems[mem].life.created.zip(model.mems[twin].life.created) else { return };
    let is_written = twins.iter().any(|(_, side)| side.access.mode.writes() && side.access.certain);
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
                .find_map(|side| words::assumption(model, side)),
        );
        Wording {
            message: format!("{} and {} stand for the same host memory, and one is written", label(twin), label(mem)),
            fix: "share one object, with sub-buffers for its parts, or release the first before making the second"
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
