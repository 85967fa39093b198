//! Objects from one site keep piling up.

use clscope_model::{Action, Lifetime, Table, text};
use clscope_trace::api::Kind;
use rustc_hash::FxHashMap;

use super::*;
use crate::sighting::CallKey;
use crate::words;

/// The fewest objects from one site that count as a pile.
const MIN_LIVE: u64 = 100;
/// Objects that were made in fewer rounds of work than this are a pool, which may well live until the end.
const MIN_ROUNDS: u64 = 50;

#[derive(Default)]
pub struct Leak {
    launches_and_waits: Table<ProcessId, u64>,
    /// By process and site: how many of its creations followed new work, and the count of work at the last.
    rounds: FxHashMap<(ProcessId, CallKey), (u64, u64)>,
}

impl Detector for Leak {
    #[inline]
    fn enqueued(&mut self, context: &mut Context<'_>, _: &mut History, command: &Arc<Command>) {
        *self.launches_and_waits.entry(context.process_of(command)) += u64::from(command.may_run_kernels());
    }

    fn row(&mut self, context: &mut Context<'_>, _: &mut History, row: &Row) {
        let Row::Returned(call) = row else { return };
        let so_far = self.launches_and_waits.entry(call.process);
        match &call.action {
            Action::Create(_) => {
                let (rounds, work) =
                    self.rounds.entry((call.process, CallKey::of(context.model, &call.at))).or_default();
                *rounds += u64::from(std::mem::replace(work, *so_far) != *so_far);
            }
            Action::Enqueue(command) if command.is_blocking_write() => {}
            _ => *so_far += u64::from(call.is_blocking()),
        }
    }

    fn conclude(&self, context: &mut Context<'_>, is_finished: bool) {
        if !is_finished {
            return;
        }
        let model = context.model;
        let mut piles = FxHashMap::default();
        let mut count = |kind, life: &Lifetime| {
            if let Some(created) = life.created.filter(|_| life.references > 0 && !life.is_uncounted) {
                let key = (model.threads[created.thread].process, CallKey::of(model, &created));
                let (_, by_stack) = piles.entry(key).or_insert_with(|| (kind, FxHashMap::default()));
                let (first, live) = by_stack.entry(created.stack).or_insert((created, 0u64));
                *first = std::cmp::min_by_key(*first, created, |call| call.id);
                *live += 1;
            }
        };
        model.leftovers.events.values().for_each(|life| count(Kind::Event, life));
        model.mems.unreleased().for_each(|mem| count(Kind::Mem, &mem.life));
        model.kernels.iter().for_each(|(_, kernel)| count(Kind::Kernel, &kernel.life));
        model.programs.iter().for_each(|(_, program)| count(Kind::Program, &program.life));
        model.queues.unreleased().for_each(|queue| count(Kind::Queue, &queue.life));
        model.samplers.iter().for_each(|(_, life)| count(Kind::Sampler, life));
        model.semaphores.iter().for_each(|(_, semaphore)| count(Kind::Semaphore, &semaphore.life));
        model.command_buffers.iter().for_each(|(_, life)| count(Kind::CommandBuffer, life));
        model.contexts.iter().for_each(|(_, life)| count(Kind::Context, life));

        for (key @ (process, _), (kind, by_stack)) in piles {
            // Of a helper's callers, the one that has left the most objects behind is at fault.
            let worst = by_stack.values().max_by_key(|&&(first, live)| (live, std::cmp::Reverse(first.id)));
            let (Some(&(first, _)), live) = (worst, by_stack.values().map(|(_, live)| live).sum()) else { continue };
            let is_pool = self.rounds.get(&key).is_some_and(|&(rounds, _)| rounds < MIN_ROUNDS);
            if live < MIN_LIVE || is_pool || !model.has_all_of(process) {
                continue;
            }
            let (noun, release) = match kind {
                Kind::Event => ("event", "clReleaseEvent, or pass NULL where no event is needed"),
                Kind::Mem if first.api.name().starts_with("clSVMAlloc") => ("SVM allocation", "clSVMFree"),
                Kind::Mem if first.api.allocates_usm() => ("USM allocation", "clMemFreeINTEL"),
                Kind::Mem => ("memory object", "clReleaseMemObject"),
                Kind::Kernel => ("kernel", "clReleaseKernel"),
                Kind::Program => ("program", "clReleaseProgram"),
                Kind::Queue => ("queue", "clReleaseCommandQueue"),
                Kind::Sampler => ("sampler", "clReleaseSampler"),
                _ => ("context", "clReleaseContext"),
            };
            context.report(Sighting::at_call(Rule::Leak, &first), || Wording {
                message: format!(
                    "{} from one call to {} are never released",
                    text::counted(live, noun),
                    first.api.name()
                ),
                fix: format!("when each has served, call {release}"),
                sites: vec![words::call(first, "makes them")],
                ..Wording::default()
            });
        }
    }
}
