//! The accesses to each piece of storage that a new command could still race with.
//!
//! An access is dropped once the host has waited for it, or once a later one stands for it: whatever races with the
//! old one then races with the new one too, and mending that mends both. Of those from one site that
//! have been found to race, only the latest is kept, whatever its bytes, so that a racy loop stays linear.

use std::ops::Range;
use std::sync::Arc;

use clscope_model::{Access, Assurance, Command, DeviceId, MemId, Model, Operation, ProcessId, SiteId, Table, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::order::{Order, Placed, Point, Witness};

/// The most reads, and the most writes, that are kept for one object or for a process's host memory. It keeps a check
/// linear. Past it, the older half of the accesses of the busiest site are dropped.
pub const MAX_KEPT: usize = 512;
/// Reads never conflict, so a new one looks only this far back for one that it can stand for.
const RECENT_READS: usize = 4;

#[derive(Default)]
pub struct History {
    mems: Table<MemId, Storage>,
    hosts: Table<ProcessId, Storage>,
    /// How many accesses were dropped for lack of room.
    pub evicted: u64,
}

#[derive(Default)]
struct Storage {
    reads: Vec<Entry>,
    writes: Vec<Entry>,
}

struct Entry {
    reach: Reach,
    point: Point,
    command: Arc<Command>,
    access: usize,
}

/// Enough of an access to rule most others out quickly.
struct Reach {
    span: Range<u64>,
    /// The whole object. Between devices it is that which counts, since runtimes move whole objects.
    extent: Range<u64>,
    /// `None` where devices make no difference.
    device: Option<DeviceId>,
    is_probe: bool,
}

/// One side of a conflict.
#[derive(Clone)]
pub struct Side {
    pub command: Arc<Command>,
    pub access: Access,
}

/// An earlier access that touches what a new one does, where one writes and no synchronization point orders them.
pub struct Hazard {
    pub earlier: Side,
    /// The first bytes that both touch. Between devices there may be none.
    pub shared: Option<Range<u64>>,
    /// What orders them short of a synchronization point.
    pub witness: Option<Witness>,
}

impl Reach {
    fn of(model: &Model, command: &Command, access: &Access) -> Self {
        let mem = access.target.mem().map(|mem| &model.mems[mem]).filter(|mem| !model.mems[mem.root].is_fine_grained());
        let device = mem.map(|_| model.devices[model.queues[command.queue].device].root);
        Self {
            span: access.region.span(),
            extent: mem.map_or(access.region.span(), |mem| mem.extent().span()),
            device,
            is_probe: false,
        }
    }

    /// Whether the two conflict even if they share no byte.
    #[inline]
    fn meets_as_object(&self, other: &Self) -> bool {
        (self.is_probe || self.device.zip(other.device).is_some_and(|(a, b)| a != b))
            && meet(&self.extent, &other.extent)
    }
}

#[inline]
fn meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

pub fn is_map_or_unmap(command: &Command) -> bool {
    matches!(command.operation, Operation::Map(_) | Operation::Unmap(_))
}

impl Entry {
    fn access(&self) -> &Access {
        &self.command.accesses[self.access]
    }

    fn side(&self) -> Side {
        Side { command: self.command.clone(), access: *self.access() }
    }

    /// Whether a new access, which is ordered after this one, makes it redundant.
    fn is_replaced_by(&self, command: &Command, access: &Access, reach: &Reach) -> bool {
        let old = self.access();
        access.region.covers(&old.region)
            && (access.target, reach.device) == (old.target, self.reach.device)
            && (access.mode.writes() || !old.mode.writes())
            && (access.assurance == Assurance::Every
                || old.assurance == Assurance::Maybe
                || (access.assurance, access.region) == (old.assurance, old.region))
            && (!is_map_or_unmap(command) || is_map_or_unmap(&self.command))
    }
}

impl History {
    fn storage(&mut self, model: &Model, process: ProcessId, target: Target) -> &mut Storage {
        match target {
            Target::Host => self.hosts.entry(process),
            Target::Mem(mem) => self.mems.entry(model.mems[mem].root),
        }
    }

    /// Finds the hazards of a command's access, and then remembers the access.
    pub fn add(&mut self, model: &Model, order: &Order, placed: &Placed, index: usize) -> Vec<Hazard> {
        let Placed { command, point } = placed;
        let access = &command.accesses[index];
        let reach = Reach::of(model, command, access);
        let storage = self.storage(model, model.queues[command.queue].process, access.target);
        let mut hazards = Vec::new();
        scan(model, &mut storage.writes, order, Some(placed), access, &reach, &mut hazards);
        if access.mode.writes() {
            scan(model, &mut storage.reads, order, Some(placed), access, &reach, &mut hazards);
        } else {
            let is_redundant = |old: &Entry| {
                order.is_waited(&old.point)
                    || (old.point.leads_to(point) && old.is_replaced_by(command, access, &reach))
            };
            let recent = storage.reads.len().saturating_sub(RECENT_READS)..;
            storage.reads.extract_if(recent, |old| is_redundant(old)).for_each(drop);
        }
        let list = if access.mode.writes() { &mut storage.writes } else { &mut storage.reads };
        let evicted = make_room(list, order);
        list.push(Entry { reach, point: point.clone(), command: command.clone(), access: index });
        self.evicted += evicted;
        hazards
    }

    /// Finds the hazards of an access that is not remembered: one that `placed` implies, or else the host's own. It
    /// meets every access to an object that reaches into its region, at whatever bytes.
    pub fn probe(
        &mut self,
        model: &Model,
        order: &Order,
        process: ProcessId,
        placed: Option<&Placed>,
        access: &Access,
    ) -> Vec<Hazard> {
        let reach = Reach { span: access.region.span(), extent: access.region.span(), device: None, is_probe: true };
        let storage = self.storage(model, process, access.target);
        let mut hazards = Vec::new();
        scan(model, &mut storage.writes, order, placed, access, &reach, &mut hazards);
        if access.mode.writes() {
            scan(model, &mut storage.reads, order, placed, access, &reach, &mut hazards);
        }
        hazards
    }

    /// The remembered commands that used `mem` itself.
    pub fn users(&self, model: &Model, mem: MemId) -> impl Iterator<Item = &Point> {
        let entries = self
            .mems
            .get(model.mems[mem].root)
            .into_iter()
            .flat_map(|storage| storage.reads.iter().chain(&storage.writes));
        entries.filter(move |entry| entry.access().target == Target::Mem(mem)).map(|entry| &entry.point)
    }
}

fn scan(
    model: &Model,
    list: &mut Vec<Entry>,
    order: &Order,
    placed: Option<&Placed>,
    access: &Access,
    reach: &Reach,
    hazards: &mut Vec<Hazard>,
) {
    if list.is_empty() || !model.analyse(list.len() / 2) {
        return;
    }
    let mut sites = SmallVec::<[_; 4]>::new();
    let mut dropped = SmallVec::<[usize; 8]>::new();
    for (index, old) in list.iter().enumerate().rev() {
        if order.is_waited(&old.point) {
            dropped.push(index);
            continue;
        }
        let meets_as_object = reach.meets_as_object(&old.reach);
        if !(meets_as_object || meet(&reach.span, &old.reach.span))
            || placed.is_some_and(|new| new.command.id == old.command.id)
        {
            continue;
        }
        if let Some(new) = placed.filter(|new| old.point.leads_to(&new.point)) {
            dropped.extend((!reach.is_probe && old.is_replaced_by(&new.command, access, reach)).then_some(index));
            continue;
        }
        let shared = model.first_shared(&access.region, &old.access().region);
        if shared.is_none() && !meets_as_object {
            continue;
        }
        // Of the accesses from one site that race with this one, the latest will do, now and from now on.
        let witness = order.witness(&old.point);
        let site = (
            old.command.call.site,
            old.command.recorded_by.as_ref().map(|call| call.site),
            old.command.call.api,
            old.command.launch().map(|launch| launch.function),
            witness.is_some(),
            access.surely_meets(old.access()),
            old.access().assurance > Assurance::Maybe,
        );
        model.analyse(sites.len() / 4);
        if sites.contains(&site) {
            dropped.extend((!reach.is_probe).then_some(index));
        } else {
            sites.push(site);
            hazards.push(Hazard { earlier: old.side(), shared, witness });
        }
    }
    if !dropped.is_empty() {
        let mut indices = 0..;
        list.retain(|_| {
            let is_dropped = dropped.last() == indices.next().as_ref();
            dropped.truncate(dropped.len() - usize::from(is_dropped));
            !is_dropped
        });
    }
}

/// Gives the number of accesses that had to go although they could still matter.
fn make_room(list: &mut Vec<Entry>, order: &Order) -> u64 {
    if list.len() < MAX_KEPT {
        return 0;
    }
    list.retain(|entry| !order.is_waited(&entry.point));
    if list.len() < MAX_KEPT * 7 / 8 {
        return 0;
    }
    let mut counts = FxHashMap::<Option<SiteId>, usize>::default();
    list.iter().for_each(|entry| *counts.entry(entry.command.call.site).or_default() += 1);
    let (busiest, count) = counts.into_iter().max_by_key(|&(site, count)| (count, site)).unwrap_or_default();
    let evicted = count.div_ceil(2);
    list.extract_if(.., |entry| entry.command.call.site == busiest).take(evicted).for_each(drop);
    evicted as u64
}
