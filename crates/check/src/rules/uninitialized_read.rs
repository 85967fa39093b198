//! A transfer reads an object that nothing wrote.

use clscope_model::{Action, MemId, MemKind, Operation, Table};
use clscope_trace::cl::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR, CL_SUCCESS};
use rustc_hash::FxHashMap;

use super::*;
use crate::collector::Place;
use crate::history::Side;
use crate::sequencer::Brief;
use crate::{Rule, words};

#[derive(Default)]
pub struct UninitializedRead {
    /// By root: whether any command that may write any of it has been enqueued.
    written: Table<MemId, bool>,
    /// The first such read of each object from each site, and how many there were.
    reads: FxHashMap<(Place, MemId), (Side, u64)>,
}

impl Detector for UninitializedRead {
    fn step(&mut self, context: &mut Context<'_>, _: &mut History, step: &Step) {
        let Step::Entered(Brief { action: Action::Enqueue(command), status: CL_SUCCESS, .. }) = step else { return };
        let model = context.model;
        let mapped = command.mapping().filter(|mapping| mapping.for_writing).and_then(|mapping| mapping.mem);
        // Runtimes let a kernel write a CL_MEM_READ_ONLY object, and programs do, so only the qualifiers count here.
        let may_write = |argument: Option<u16>| {
            command
                .launch()
                .zip(argument)
                .is_some_and(|(launch, index)| model.functions[launch.function].allowed_access(index.into()).writes())
        };
        let writes = command.accesses.iter().filter(|access| access.mode.writes() || may_write(access.argument));
        for mem in writes.filter_map(|access| access.target.mem()).chain(mapped) {
            // A migration writes only by discarding the contents.
            let (root, discards) = (model.mems[mem].root, matches!(command.operation, Operation::Migrate));
            if !discards || mem == root {
                *self.written.entry(root) = !discards;
            }
        }
    }

    fn placed(&mut self, context: &mut Context<'_>, _: &mut History, placed: &Placed) {
        let (model, command) = (context.model, &placed.command);
        let (Operation::Transfer { .. }, Some(&access)) = (&command.operation, command.accesses.first()) else {
            return;
        };
        let Some(root) = access.target.mem().map(|mem| model.mems[mem].root).filter(|_| !access.mode.writes()) else {
            return;
        };
        let mem = &model.mems[root];
        // The host can write SVM with no call, and a kernel can reach it through a pointer stored in other memory.
        let may_be_filled =
            mem.flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0 || mem.external || mem.kind == MemKind::Svm;
        if !may_be_filled && !*self.written.entry(root) && model.processes[mem.process].unseen_enqueue().is_none() {
            self.reads
                .entry((Place::from(&**command), root))
                .or_insert_with(|| (Side { command: command.clone(), access }, 0))
                .1 += 1;
            context.findings.revision += 1;
        }
    }

    fn conclude(&self, context: &mut Context<'_>, _: bool) {
        // The command that was meant to write it may be the one that failed.
        let failure = context.findings.first_of(Rule::ApiError);
        let model = context.model;
        let mut reads: Vec<_> = self
            .reads
            .iter()
            .filter(|((_, root), _)| !context.findings.has_race_on(*root))
            .map(|(_, read)| read)
            .collect();
        reads.sort_by_key(|(side, _)| side.command.id);
        reads.retain(|(side, _)| failure.is_none_or(|failure| side.command.call.id < failure));
        for (side, count) in reads {
            let sighting = Sighting::at_command(Rule::UninitializedRead, &side.command).on(side.access.target.mem());
            context.report(sighting.times(*count), || Wording {
                message: format!(
                    "{} reads {}, which nothing has written",
                    words::name(model, &side.command),
                    words::target(model, side.access.target)
                ),
                fix: "write or fill it first, or create it with CL_MEM_COPY_HOST_PTR".to_owned(),
                notes: vec![
                    "a new object holds whatever its memory held before, even where that tends to be zeros".to_owned(),
                ],
                sites: vec![words::side(model, side)],
                racers: None,
            });
        }
    }
}
