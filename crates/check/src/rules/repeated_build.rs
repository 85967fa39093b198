//! One source is built again and again, with the same options and in the same context.

use clscope_model::text::{counted, duration};
use clscope_model::{Action, ContextId, Object, ProgramId, Time};
use clscope_trace::Api;
use rustc_hash::FxHashMap;

use super::*;
use crate::words;

/// A program for several devices may well be built once for each.
const MIN_REPEATS: u64 = 10;
const MIN_TOTAL_NS: Time = 100_000_000;
/// The share of the run that the repeats must take.
const MIN_PERCENT: Time = 10;

#[derive(Default)]
pub struct RepeatedBuild {
    /// Of the programs that have been created and not yet built.
    contexts: FxHashMap<ProgramId, ContextId>,
    /// By the context, the code's fingerprint and the options.
    repeats: FxHashMap<(ContextId, u64, Arc<str>), Repeats>,
}

/// The builds after the first.
struct Repeats {
    first: CallRef,
    count: u64,
    total_ns: Time,
}

impl Detector for RepeatedBuild {
    fn row(&mut self, context: &mut Context<'_>, _: &mut History, row: &Row) {
        let Row::Returned(call) = row else { return };
        match (&call.action, call.subject) {
            (Action::Create(objects), Some(Object::Context(owner))) if let [Object::Program(program)] = objects[..] => {
                self.contexts.insert(program, owner);
            }
            (_, Some(Object::Program(id))) if call.at.api == Api::clBuildProgram && !call.failed() => {
                let program = &context.model.programs[id];
                let Some(owner) = self.contexts.remove(&id).filter(|_| program.source.is_some()) else { return };
                let took_ns = call.returned.map_or(0, |returned| returned - call.at.entered);
                self.repeats
                    .entry((owner, program.fingerprint, program.options.clone()))
                    .and_modify(|it| {
                        let first = if it.count == 0 { call.at } else { it.first };
                        *it = Repeats { first, count: it.count + 1, total_ns: it.total_ns.saturating_add(took_ns) }
                    })
                    .or_insert(Repeats { first: call.at, count: 0, total_ns: 0 });
            }
            _ => {}
        }
    }

    fn conclude(&self, context: &mut Context<'_>, _: bool) {
        let least_ns = MIN_TOTAL_NS.max(context.model.now / 100 * MIN_PERCENT);
        let mut notable: Vec<_> =
            self.repeats.values().filter(|it| it.count >= MIN_REPEATS && it.total_ns >= least_ns).collect();
        notable.sort_by_key(|it| it.first.id);
        for &Repeats { first, count, total_ns } in notable {
            context.report(Sighting::at_call(Rule::RepeatedBuild, &first).times(count).costing(total_ns), || Wording {
                message: format!(
                    "the same program is built {} after its first build, and those builds take {}",
                    counted(count, "more time"),
                    duration(total_ns)
                ),
                fix: "build it once, and keep the program or its kernels for as long as the context lives".to_owned(),
                notes: vec!["the source, the options and the context are the same each time".to_owned()],
                sites: vec![words::call(first, "builds it again")],
                ..Wording::default()
            });
        }
    }
}
