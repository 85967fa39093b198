//! The maps that are open, or whose unmap the host has not waited for. The rules on maps work from them.

use clscope_model::{Access, Action, CommandId, MemId, Mode, Note, Object, Operation, Owner, Table, Target};
use clscope_trace::cl::{CL_INVALID_OPERATION, CL_MAP_FAILURE};
use rustc_hash::FxHashSet;

use super::*;
use crate::history::Side;
use crate::order::{Point, Witness};

#[derive(Default)]
pub struct Mappings {
    /// By root.
    live: Table<MemId, Vec<Live>>,
    /// Maps behind a user event whose unmap did not wait for them.
    unmapped_early: FxHashSet<CommandId>,
}

pub struct Live {
    /// Its access is the mapped region, as a write if the host may write it.
    pub map: Side,
    pub mem: MemId,
    pub unmap: Option<Placed>,
    /// A command that was enqueued before the map races with it. `--check-host` does not wait for such a command, so a
    /// change to the mapped bytes need not be the host's.
    pub has_earlier_racer: bool,
}

impl Live {
    /// `None` for maps that oblige nobody to keep off: those of fine-grained or system SVM.
    fn new(model: &Model, command: &Arc<Command>) -> Option<Self> {
        let mapping = command.mapping()?;
        let mem = mapping.mem.filter(|&mem| !model.mems[mem].is_fine_grained())?;
        let mode = if mapping.for_writing { Mode::ReadWrite } else { Mode::Read };
        let access = Access::exact(Target::Mem(mem), mapping.region, mode);
        Some(Self { map: Side { command: command.clone(), access }, mem, unmap: None, has_earlier_racer: false })
    }

    /// What puts its unmap before a command that has just been placed.
    pub fn ends_before(&self, order: &Order, later: &Point) -> Option<Witness> {
        order.between(&self.unmap.as_ref()?.point, later)
    }

    /// The command that must end before others may use the object: the unmap, or the map while there is none.
    pub fn last_side(&self) -> Side {
        Side {
            command: self.unmap.as_ref().map_or(&self.map.command, |unmap| &unmap.command).clone(),
            access: self.map.access,
        }
    }
}

impl Mappings {
    fn of(&mut self, context: &Context<'_>, mem: MemId) -> &mut Vec<Live> {
        let list = self.live.entry(context.model.mems[mem].root);
        context.model.analyse(list.len());
        list.retain(|live| live.unmap.as_ref().is_none_or(|unmap| !context.order.is_waited(&unmap.point)));
        list
    }

    fn map(&mut self, context: &mut Context<'_>, history: &mut History, placed: &Placed) {
        let Some(mut new) = Live::new(context.model, &placed.command).filter(|_| context.model.is_analysing()) else {
            return;
        };
        if self.unmapped_early.remove(&placed.command.id) {
            return;
        }
        use_while_mapped::check_map(context, history, placed, &mut new);
        let is_for_own_stack = history.may_be_suppressed(context.model, &placed.command);
        let list = self.of(context, new.mem);
        list.iter().for_each(|old| overlapping_maps::check(context, old, &new, Some(&placed.point)));
        // Whatever would meet an earlier map of the same bytes that has ended meets this one too.
        list.retain(|old| {
            let is_covered = old.mem == new.mem && new.map.access.region.covers(&old.map.access.region);
            let is_as_strict = (new.map.access.mode.writes() || !old.map.access.mode.writes())
                && (!is_for_own_stack || old.map.command.call.stack == placed.command.call.stack);
            !(is_covered && is_as_strict && old.unmap.as_ref().is_some_and(|unmap| unmap.point.leads_to(&placed.point)))
        });
        list.push(new);
    }

    fn unmap(&mut self, context: &Context<'_>, placed: &Placed, map: &Arc<Command>) {
        let Some(mem) = Live::new(context.model, map).map(|live| live.mem) else { return };
        match self.of(context, mem).iter_mut().rfind(|live| live.map.command.id == map.id) {
            Some(live) => live.unmap = Some(placed.clone()),
            None => _ = self.unmapped_early.insert(map.id),
        }
    }
}

impl Detector for Mappings {
    fn row(&mut self, context: &mut Context<'_>, _: &mut History, row: &Row) {
        if let Row::Returned(call) = row
            && let (Action::Enqueue(command), CL_INVALID_OPERATION | CL_MAP_FAILURE) = (&call.action, call.status)
            && let Some(refused) = Live::new(context.model, command)
        {
            self.of(context, refused.mem).iter().for_each(|old| overlapping_maps::check(context, old, &refused, None));
        }
        if let Row::Noted(note) = row
            && let Note::Changed(change) = &**note
            && let Owner::ReadMap(map) = &change.owner
        {
            let lives = map.mapping().and_then(|mapping| mapping.mem).map(|mem| self.of(context, mem));
            if !lives.into_iter().flatten().any(|live| live.map.command.id == map.id && live.has_earlier_racer) {
                host_changes::read_map(context, change, map);
            }
        }
        // A skipped call may have been an unmap.
        if let Row::Entered(call) = row
            && let Action::Skipped(objects) = &call.action
        {
            for object in objects {
                if let &Object::Mem(mem) = object {
                    self.of(context, mem).clear();
                }
            }
        }
    }

    fn placed(&mut self, context: &mut Context<'_>, history: &mut History, placed: &Placed) {
        match &placed.command.operation {
            Operation::Map(_) => self.map(context, history, placed),
            Operation::Unmap(Some(map)) => self.unmap(context, placed, map),
            Operation::Unmap(None) | Operation::FreeSvm => {}
            _ if self.live.is_empty() || !context.model.is_analysing() => {}
            _ => {
                for (access, mem) in
                    placed.command.accesses.iter().filter_map(|access| Some((access, access.target.mem()?)))
                {
                    self.of(context, mem)
                        .iter_mut()
                        .for_each(|live| use_while_mapped::check_use(context, live, placed, access));
                }
            }
        }
    }
}
