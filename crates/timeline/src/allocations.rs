//! How much memory each process holds over time.

use rustc_hash::FxHashSet;

use crate::{Column, Span};
use clscope_model::*;

const BRANCHES: usize = 16;

/// Counts the objects that own their storage, from their creation to the program's last release.
#[derive(Default)]
pub struct Allocations {
    processes: Table<ProcessId, Allocated>,
    held: FxHashSet<MemId>,
}

/// One process's bytes, as steps.
#[derive(Default)]
pub struct Allocated {
    times: Column,
    /// The bytes from each step on, and then the most of every [`BRANCHES`] values of the level before.
    levels: Vec<Column>,
}

impl Allocations {
    /// `None` for a process that has allocated nothing.
    pub fn of(&self, process: ProcessId) -> Option<&Allocated> {
        self.processes.get(process).filter(|allocated| !allocated.times.is_empty())
    }

    #[inline]
    pub(crate) fn returned(&mut self, model: &Model, call: &Call) {
        match (&call.action, call.subject) {
            (Action::Create(objects), _) => {
                if let [Object::Mem(mem)] = objects[..] {
                    self.recount(model, mem);
                }
            }
            (Action::Enqueue(command), _) if matches!(command.operation, Operation::FreeSvm) => {
                command.accesses.iter().for_each(|access| {
                    if let Target::Mem(mem) = access.target {
                        self.recount(model, mem);
                    }
                });
            }
            (&Action::FreeSvm(mem) | &Action::MemDestructor(mem), _) | (_, Some(Object::Mem(mem))) => {
                self.recount(model, mem)
            }
            _ => {}
        }
    }

    fn recount(&mut self, model: &Model, id: MemId) {
        let Mem { process, root, size_bytes, life, .. } = model.mems[id];
        let is_held = root == id && life.created.is_some() && life.released.is_none();
        if if is_held { self.held.insert(id) } else { self.held.remove(&id) } {
            let bytes = size_bytes.try_into().unwrap_or(i64::MAX);
            self.processes.entry(process).change(model.now, if is_held { bytes } else { -bytes });
        }
    }
}

impl Allocated {
    /// The most bytes held at any time in `range`, its ends included.
    pub fn peak(&self, range: Span) -> u64 {
        let steps_by = |time| self.times.partition_point(|step| step <= time);
        let (mut start, mut end, mut peak) = (steps_by(range.start).saturating_sub(1), steps_by(range.end), 0);
        for level in &self.levels {
            let inner_start = start.next_multiple_of(BRANCHES).min(end);
            let inner_end = (end - end % BRANCHES).max(inner_start);
            peak = (start..inner_start).chain(inner_end..end).map(|index| level.get(index)).fold(peak, i64::max);
            (start, end) = (inner_start / BRANCHES, inner_end / BRANCHES);
        }
        peak as u64
    }

    fn change(&mut self, time: Time, by_bytes: i64) {
        self.times.push(time);
        let mut bytes = self.levels.first().and_then(Column::last).unwrap_or(0).saturating_add(by_bytes);
        for depth in 0.. {
            self.levels.resize_with(self.levels.len().max(depth + 1), Column::default);
            let level = &mut self.levels[depth];
            level.push(bytes);
            if !level.len().is_multiple_of(BRANCHES) {
                break;
            }
            bytes = (level.len() - BRANCHES..level.len()).map(|index| level.get(index)).fold(0, i64::max);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_peak_agrees_with_a_scan(changes in prop::collection::vec(-50..60i64, 0..700), start in -5..1400i64, length in 0..1400i64) {
            let (mut allocated, mut by_time) = (Allocated::default(), vec![0]);
            for (change, index) in changes.into_iter().zip(0..) {
                allocated.change(2 * index + 1, change);
                by_time.extend([by_time[by_time.len() - 1] + change; 2]);
            }
            let held = (start..=start + length).map(|time| by_time[(time.max(0) as usize).min(by_time.len() - 1)]);
            prop_assert_eq!(allocated.peak(Span::new(start, start + length)), held.fold(0, i64::max) as u64);
        }
    }
}
