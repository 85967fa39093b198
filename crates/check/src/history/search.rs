//! Picks, from the accesses of one group, the one that makes the strongest finding with a new access.

use std::ops::Range;

use clscope_model::{Access, Assurance, Command, DeviceId, Model, Operation, Target};

use super::tree::{Entry, Search, Summary, meet};
use super::{Hazard, Kind, Side};
use crate::order::{Chains, Witness};

/// What one node of a tree costs to look at.
const NODE_STEPS: usize = 4;

/// The new access.
pub struct Query<'a> {
    pub access: &'a Access,
    pub command: Option<&'a Command>,
    pub span: Range<u64>,
    pub extent: Range<u64>,
    /// `None` where devices make no difference.
    pub device: Option<DeviceId>,
    /// It meets every access to an object that reaches into it, at whatever bytes.
    pub is_probe: bool,
}

/// The greater makes the stronger finding. Of equally strong ones, the later is the nearer to the new command.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    disorder: Disorder,
    overlap: Overlap,
    number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Disorder {
    BlockingWrite,
    Poll,
    Unordered,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Overlap {
    /// They are accesses to one object, and share no byte.
    Object,
    Possible,
    Certain,
}

pub struct Strongest<'a> {
    model: &'a Model,
    chains: &'a Chains,
    query: &'a Query<'a>,
    kind: &'a Kind,
    /// Whether the two conflict even if they share no byte.
    by_object: bool,
    best: Option<(Rank, Hazard)>,
}

impl Disorder {
    fn of(witness: Option<Witness>) -> Self {
        match witness {
            Some(Witness::BlockingWrite(..) | Witness::Wait) => Self::BlockingWrite,
            Some(Witness::Poll(_)) => Self::Poll,
            None => Self::Unordered,
        }
    }
}

impl<'a> Strongest<'a> {
    #[inline]
    pub fn new(model: &'a Model, chains: &'a Chains, query: &'a Query<'a>, kind: &'a Kind) -> Self {
        let by_object = query.is_probe || query.device.zip(kind.device).is_some_and(|(a, b)| a != b);
        Self { model, chains, query, kind, by_object, best: None }
    }

    /// With the number of its access.
    #[inline]
    pub fn into_hazard(self) -> Option<(u64, Hazard)> {
        self.best.map(|(rank, hazard)| (rank.number, hazard))
    }

    fn beats_best(&self, rank: Rank) -> bool {
        self.best.as_ref().is_none_or(|(best, _)| rank > *best)
    }

    /// The most that can be said of the new access and any access of a subtree.
    fn best_overlap(&self, summary: &Summary) -> Option<Overlap> {
        let Query { access, span, extent, .. } = self.query;
        if !meet(span, &summary.span) {
            return (self.by_object && meet(extent, &summary.extent)).then_some(Overlap::Object);
        }
        // An access to some unknown byte surely meets only an access that covers it.
        let may_be_certain = match (access.assurance, self.kind.assurance) {
            (Assurance::Every, Assurance::Every) => true,
            (Assurance::Every, Assurance::Some) => summary.shortest <= span.end - span.start,
            (Assurance::Some, Assurance::Every) => summary.longest >= span.end - span.start,
            _ => false,
        };
        Some(if may_be_certain { Overlap::Certain } else { Overlap::Possible })
    }

    /// Where a map's memory lies is the runtime's choice, and two maps may be given the same. So an unmap has to do
    /// with its own map alone.
    fn is_anothers_map(&self, earlier: &Command) -> bool {
        let Some(Operation::Unmap(map)) = self.query.command.map(|command| &command.operation) else { return false };
        self.query.access.target == Target::Host
            && earlier.mapping().is_some()
            && map.as_ref().is_none_or(|map| map.id != earlier.id)
    }
}

impl Search for Strongest<'_> {
    fn enters(&mut self, summary: &Summary) -> bool {
        let Some(overlap) = self.best_overlap(summary) else { return false };
        let disorder = Disorder::of(summary.bound.as_ref().and_then(|bound| self.chains.witness(bound)));
        self.beats_best(Rank { disorder, overlap, number: summary.latest }) && self.model.analyse(NODE_STEPS)
    }

    fn visit(&mut self, entry: &Entry) {
        let meets_as_object = self.by_object && meet(&self.query.extent, &entry.extent);
        if !(meets_as_object || meet(&self.query.span, &entry.span)) || self.is_anothers_map(&entry.command) {
            return;
        }
        let (access, backs) = self.kind.access_of(self.model, entry);
        let shared = self.model.first_shared(&self.query.access.region, &access.region);
        let overlap = match shared {
            Some(_) if self.query.access.surely_meets(&access) => Overlap::Certain,
            Some(_) => Overlap::Possible,
            None if meets_as_object => Overlap::Object,
            None => return,
        };
        let witness = self.chains.witness(&entry.point);
        let rank = Rank { disorder: Disorder::of(witness), overlap, number: entry.number };
        if self.beats_best(rank) {
            let earlier = Side { command: entry.command.clone(), access };
            self.best = Some((rank, Hazard { earlier, shared, witness, backs }));
        }
    }
}
