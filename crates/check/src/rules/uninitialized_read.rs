//! A transfer or a kernel reads an object that nothing wrote.

use std::ops::Range;

use clscope_model::{Access, Action, Assurance, CommandId, MemId, MemKind, Mode, Operation, Table};
use clscope_trace::cl::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR, CL_SUCCESS};
use rustc_hash::FxHashMap;

use super::*;
use crate::history::Side;
use crate::order::Point;
use crate::sequencer::Brief;
use crate::sighting::Place;
use crate::{Rule, words};

/// The writers that are told apart, for one root. Past it, all of the root counts as written.
const MAX_WRITERS: usize = 64;

/// The extent of an object that an enqueued command may write, with the command if there was only one.
type Written = (Range<u64>, Option<CommandId>);

#[derive(Default)]
pub struct UninitializedRead {
    /// By root.
    written: Table<MemId, Vec<Written>>,
    /// The first such read of each object by each kernel or from each site, and how many there were.
    reads: FxHashMap<(Place, MemId), (Side, u64, Point)>,
}

impl UninitializedRead {
    fn note_read(&mut self, context: &mut Context<'_>, Placed { command, point }: &Placed, access: Access) {
        let model = context.model;
        let Some(mem) = access.target.mem().map(|mem| &model.mems[mem]) else { return };
        let (root, extent) = (&model.mems[mem.root], mem.extent().span());
        // The host can write SVM with no call, and a kernel can reach it through a pointer stored in other memory.
        let may_be_filled = root.flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0
            || root.external
            || root.life.created.is_some_and(|call| model.is_before_window(call.id))
            || root.kind == MemKind::Svm;
        let is_written =
            self.written.entry(mem.root).iter().any(|(bytes, writer)| {
                *writer != Some(command.id) && bytes.start < extent.end && extent.start < bytes.end
            });
        let may_be_written_unseen = || !model.is_analysing() || model.processes[mem.process].may_write_unseen();
        if !may_be_filled && !is_written && !may_be_written_unseen() {
            let first = || (Side { command: command.clone(), access }, 0, point.clone());
            self.reads.entry((Place::of_work(command), mem.root)).or_insert_with(first).1 += 1;
            context.findings.revision += 1;
        }
    }
}

/// Runtimes let a kernel write a `CL_MEM_READ_ONLY` object, and programs do, so an assumed read may be a write too.
fn may_break_flags(model: &Model, command: &Command, access: &Access) -> bool {
    let may_write = |index: u16| {
        command.launch().is_none_or(|launch| model.functions[launch.function].allowed_access(index.into()).writes())
    };
    access.line.is_none() && access.argument.is_some_and(may_write)
}

impl Detector for UninitializedRead {
    fn step(&mut self, context: &mut Context<'_>, _: &mut History, step: &Step) {
        let Step::Entered(Brief { action: Action::Enqueue(command), status: CL_SUCCESS, .. }) = step else { return };
        let model = context.model;
        let mapped = command.mapping().filter(|mapping| mapping.for_writing).and_then(|mapping| mapping.mem);
        let writes =
            command.accesses.iter().filter(|access| access.mode.writes() || may_break_flags(model, command, access));
        for id in writes.filter_map(|access| access.target.mem()).chain(mapped) {
            let mem = &model.mems[id];
            let (written, extent) = (self.written.entry(mem.root), mem.extent().span());
            // A migration writes only by discarding the contents.
            if matches!(command.operation, Operation::Migrate) {
                written.retain(|_| id != mem.root);
            } else if let Some((_, writer)) =
                written.iter_mut().find(|(bytes, _)| *bytes == extent || bytes.end == u64::MAX)
            {
                writer.take_if(|writer| *writer != command.id);
            } else if written.len() < MAX_WRITERS {
                // The commands of a buffer share an id, and one may write what the next reads.
                written.push((extent, command.parts().is_none().then_some(command.id)));
            } else {
                *written = vec![(0..u64::MAX, None)];
            }
        }
    }

    fn placed(&mut self, context: &mut Context<'_>, _: &mut History, placed @ Placed { command, .. }: &Placed) {
        let model = context.model;
        let root = |access: &Access| access.target.mem().map(|mem| model.mems[mem].root);
        if let (Operation::Transfer { .. }, Some(&access)) = (&command.operation, command.accesses.first())
            && !access.mode.writes()
        {
            self.note_read(context, placed, access);
        }
        let footprint = command.launch().and_then(|launch| launch.footprint.as_ref());
        for first in footprint.iter().flat_map(|footprint| &footprint.first_reads) {
            let reads = command.accesses.iter().filter(|it| it.argument == Some(first.argument) && it.mode.reads());
            let Some(read) = reads.max_by_key(|access| (access.line == Some(first.line), access.assurance)) else {
                continue;
            };
            let is_earlier =
                |other: &Access| other.argument.is_none_or(|argument| first.written_before.contains(&argument));
            if !command.accesses.iter().any(|other| root(other) == root(read) && is_earlier(other)) {
                let assurance = if first.is_sure { read.assurance.max(Assurance::Some) } else { Assurance::Maybe };
                self.note_read(
                    context,
                    placed,
                    Access { mode: Mode::Read, line: Some(first.line), assurance, ..*read },
                );
            }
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
        reads.sort_by_key(|(side, ..)| side.command.id);
        reads.retain(|(side, ..)| failure.is_none_or(|failure| side.command.call.id < failure));
        // A write that races with the read may come after the window, unless the read had ended by then.
        reads.retain(|(side, _, point)| {
            !model.processes[context.process_of(&side.command)].outlasts_window || context.order.is_waited(point)
        });
        for (side, count, _) in reads {
            let sighting = Sighting::at_command(Rule::UninitializedRead, &side.command).on(side.access.target.mem());
            let is_sure = side.access.assurance > Assurance::Maybe;
            context.report(sighting.times(*count).certain_if(is_sure), || Wording {
                message: format!(
                    "{} {} {}, which nothing has written",
                    words::name(model, &side.command),
                    if is_sure { "reads" } else { "can read" },
                    words::target(model, side.access.target)
                ),
                fix: "write or fill it first, or create it with CL_MEM_COPY_HOST_PTR".to_owned(),
                notes: [
                    "a new object holds whatever its memory held before, even where that tends to be zeros".to_owned()
                ]
                .into_iter()
                .chain(words::assumption(model, side, &side.access).filter(|_| !is_sure))
                .collect(),
                sites: vec![words::side(model, side)],
                racers: None,
            });
        }
    }
}
