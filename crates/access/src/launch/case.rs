//! One case of one access: the work-items and iterations for which every choice on the way falls the same.
//!
//! Where a formula is only piecewise linear, as with `min`, `||` or a wrap-around, a case picks one side. The access is
//! then worked out again for the other, until every side has had its turn.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::linear::{Linear, Variable};
use super::loops::Induction;
use super::space::{Bounds, Space};
use super::{Argument, Launch};
use crate::analysis::Summary;
use crate::analysis::terms::{Node, Symbol, Term};
use crate::ir::{Operator, Sign, WorkItem};

/// Formulas inside formulas. Past it a value is vague, so that the stack is bounded.
const MAX_DEPTH: usize = 120;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Full,
    /// Only loops are split into cases. Any other choice makes a value vague.
    Coarse,
    /// Only the first iteration of each loop.
    FirstIteration,
}

/// The sides that are taken, in the order in which they come up.
#[derive(Default)]
pub struct Choices {
    sides: SmallVec<[Side; 8]>,
    pub made: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    First,
    Second,
    /// The first, which has turned out to cover the second too.
    Only,
}

impl Choices {
    /// True for the first side.
    pub fn make(&mut self) -> bool {
        if self.made == self.sides.len() {
            self.sides.push(Side::First);
        }
        self.made += 1;
        self.sides[self.made - 1] != Side::Second
    }

    pub fn withdraw_last(&mut self) {
        self.sides[self.made - 1] = Side::Only;
    }

    /// Moves on to the next case, if there is one.
    pub fn advance(&mut self) -> bool {
        self.made = 0;
        let Some(at) = self.sides.iter().rposition(|&side| side == Side::First) else { return false };
        self.sides.truncate(at + 1);
        self.sides[at] = Side::Second;
        true
    }
}

pub struct Case<'a> {
    pub summary: &'a Summary,
    pub launch: &'a Launch<'a>,
    pub detail: Detail,
    pub choices: Choices,
    pub space: Space,
    /// Some points of the space may not be run, because they depend on data.
    pub is_doubtful: bool,
    /// Only the first work-item is looked at, whose ids are known even where the runtime chooses the local size.
    pub is_first_item: bool,
    /// The global id, counted from the offset, the local id and the group's id, for each dimension.
    pub ids: [[Linear; 3]; 3],
    /// The local size and the number of groups, for each dimension.
    pub sizes: [[Linear; 2]; 3],
    pub bases: SmallVec<[(u16, Linear); 2]>,
    /// The iteration that each enclosing loop is in.
    pub counters: SmallVec<[(Symbol, Linear); 2]>,
    pub induction: Option<Induction>,
    pub known: FxHashMap<Term, Linear>,
    /// The keys of `known`, oldest first.
    pub learned: Vec<Term>,
    pub depth: usize,
    pub steps: usize,
}

impl<'a> Case<'a> {
    pub fn new(summary: &'a Summary, launch: &'a Launch<'a>) -> Self {
        Self {
            summary,
            launch,
            detail: Detail::Full,
            choices: Choices::default(),
            space: Space::default(),
            is_doubtful: false,
            is_first_item: false,
            ids: Default::default(),
            sizes: Default::default(),
            bases: SmallVec::new(),
            counters: SmallVec::new(),
            induction: None,
            known: FxHashMap::default(),
            learned: Vec::new(),
            depth: 0,
            steps: 0,
        }
    }

    /// Starts the case afresh from all work-items, and keeps those that follow `path`. False if there are none.
    pub fn follow(&mut self, path: &[Term], uses_groups: bool) -> bool {
        (self.is_doubtful, self.space.is_empty) = (false, false);
        self.space.axes.clear();
        self.space.constraints.clear();
        self.space.divisions.clear();
        self.bases.clear();
        self.counters.clear();
        self.forget(0);
        (0..3).for_each(|dimension| self.add_ids(dimension, uses_groups));
        for &truth in path {
            match self.summary.terms.node(truth) {
                _ if self.space.is_empty => break,
                Node::Iterates(symbol) => self.iterate(symbol, path),
                _ => self.require(truth, true),
            }
        }
        !self.space.is_empty
    }

    fn add_ids(&mut self, dimension: usize, uses_groups: bool) {
        let global = i128::from(self.launch.global[dimension]);
        let given = self.launch.local.map(|local| i128::from(local[dimension]));
        let mut below = |end: i128, is_vague| {
            self.space.variable(Bounds { low: 0, high: if self.is_first_item { 0 } else { end - 1 } }, is_vague)
        };
        (self.ids[dimension], self.sizes[dimension]) = match given.filter(|&local| local > 0 && global % local == 0) {
            _ if !uses_groups => ([below(global, false), 0.into(), 0.into()], Default::default()),
            Some(local) => {
                let (item, group) = (below(local, false), below(global / local, false));
                ([item.clone().add(local, &group), item, group], [local.into(), (global / local).into()])
            }
            // The runtime chooses the size, or the last group is smaller than the others.
            None => {
                let most = given.unwrap_or(global).clamp(1, global);
                let ids = [below(global, false), below(most, true), below(global, true)];
                (ids, [most, global].map(|most| self.space.variable(Bounds { low: 1, high: most }, true)))
            }
        };
    }

    pub fn forget(&mut self, kept: usize) {
        self.learned.drain(kept..).for_each(|term| _ = self.known.remove(&term));
    }

    pub fn remember(&mut self, term: Term, form: &Linear) {
        self.known.insert(term, form.clone());
        self.learned.push(term);
    }

    pub fn work_item(&mut self, what: WorkItem, dimension: usize) -> Linear {
        let (global, offset) = match dimension < self.launch.dimensions.min(3) {
            true => (self.launch.global[dimension].into(), self.launch.offset[dimension].into()),
            false => (1, 0),
        };
        let id = |index: usize| self.ids.get(dimension).map_or(0.into(), |ids| ids[index].clone());
        let size = |index: usize| self.sizes.get(dimension).map_or(1.into(), |sizes| sizes[index].clone());
        match what {
            WorkItem::GlobalId => id(0).plus(offset),
            WorkItem::LocalId => id(1),
            WorkItem::GroupId => id(2),
            WorkItem::GlobalSize => global.into(),
            WorkItem::LocalSize => size(0),
            WorkItem::NumGroups => size(1),
            WorkItem::GlobalOffset => offset.into(),
            WorkItem::WorkDim => (self.launch.dimensions as i128).into(),
        }
    }

    /// An argument's address is vague, but far enough from both ends of memory that offsets from it do not wrap.
    pub fn base(&mut self, index: u16) -> Linear {
        if let Some((_, base)) = self.bases.iter().find(|(known, _)| *known == index) {
            return base.clone();
        }
        let quarter = 1 << (self.summary.address_bits.clamp(8, 64) - 2);
        let base = match self.launch.arguments.get(usize::from(index)) {
            Some(Argument::Null) => 0.into(),
            Some(Argument::Buffer { .. } | Argument::Image { .. }) => {
                self.space.variable(Bounds { low: quarter, high: quarter + quarter / 16 }, true)
            }
            _ => self.space.variable(Bounds { low: 0, high: 4 * quarter - 1 }, true),
        };
        self.bases.push((index, base.clone()));
        base
    }

    /// Whether a part of a sum is vague and so wide that it could hold an address, or the distance between two.
    pub fn is_data(&self, (variable, coefficient): (Variable, i128)) -> bool {
        let is_base = self.bases.iter().any(|(_, base)| base.coefficient(variable) != 0);
        let axis = self.space.axes[variable];
        axis.is_vague
            && !is_base
            && (axis.bounds.width() * coefficient.abs()) >> (self.summary.address_bits.clamp(8, 64) - 8) != 0
    }

    /// The side that this case takes, unless cases are not to be split.
    pub fn choose(&mut self) -> Option<bool> {
        (self.detail != Detail::Coarse).then(|| self.choices.make())
    }

    /// Keeps the points where `form` is at least 0.
    pub fn constrain(&mut self, form: Linear) {
        let bounds = self.space.bounds(&form);
        if bounds.low >= 0 {
            return;
        }
        self.is_doubtful |= self.space.is_vague(&form) || !form.is_tame();
        if form.is_tame() {
            self.induction.iter_mut().for_each(|induction| induction.constraints.push(form.clone()));
            self.space.constrain(form);
        }
    }

    /// Whether `form` is at least 0 in this case, which is split if need be.
    pub fn split(&mut self, form: Linear) -> Option<bool> {
        let bounds = self.space.bounds(&form);
        if bounds.low >= 0 || bounds.high < 0 {
            return Some(bounds.low >= 0);
        }
        let holds = self.choose()?;
        self.constrain(if holds { form } else { form.times(-1).plus(-1) });
        Some(holds)
    }

    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.depth, self.steps) = (self.depth + 1, self.steps + 1);
        let result = (self.depth <= MAX_DEPTH && self.steps <= super::MAX_STEPS).then(|| work(self));
        self.depth -= 1;
        result
    }

    /// `a - b`, of two numbers that are to be compared.
    pub fn difference(&mut self, a: Term, b: Term, sign: Sign) -> Linear {
        self.number(a, sign).add(-1, &self.number(b, sign))
    }

    /// Keeps the points where `truth` is as `wanted`.
    pub fn require(&mut self, truth: Term, wanted: bool) {
        let is_followed = self.nested(|case| match (case.summary.terms.node(truth), wanted) {
            (Node::Not(inner), _) => case.require(inner, !wanted),
            (Node::Binary(Operator::And, a, b), true) => [a, b].into_iter().for_each(|part| case.require(part, true)),
            (Node::Binary(Operator::Less(sign), a, b), _) => {
                let excess = case.difference(a, b, sign);
                case.constrain(if wanted { excess.times(-1).plus(-1) } else { excess });
            }
            (Node::Binary(Operator::Equal, a, b), true) => {
                let excess = case.difference(a, b, Sign::Signed);
                [excess.times(-1), excess].into_iter().for_each(|form| case.constrain(form));
            }
            _ => match case.decide(truth, false) {
                Some(found) => case.space.is_empty |= found != wanted,
                None => case.is_doubtful = true,
            },
        });
        self.is_doubtful |= is_followed.is_none();
    }

    /// Whether `truth` holds in this case. One that depends on data is split only if `is_worth_it`.
    pub fn decide(&mut self, truth: Term, is_worth_it: bool) -> Option<bool> {
        let at_least_0 = |case: &mut Self, form: Linear| {
            let bounds = case.space.bounds(&form);
            let is_open = bounds.low < 0 && bounds.high >= 0;
            (is_worth_it || !is_open || !case.space.is_vague(&form)).then(|| case.split(form))?
        };
        self.nested(|case| match case.summary.terms.node(truth) {
            Node::Not(inner) => case.decide(inner, is_worth_it).map(|holds| !holds),
            Node::Binary(Operator::And, a, b) => match case.decide(a, is_worth_it) {
                Some(false) => Some(false),
                first => case.decide(b, is_worth_it).filter(|&second| !second || first.is_some()),
            },
            Node::Binary(Operator::Less(sign), a, b) => {
                let excess = case.difference(a, b, sign);
                at_least_0(case, excess).map(|holds| !holds)
            }
            Node::Binary(Operator::Equal, a, b) => {
                let excess = case.difference(a, b, Sign::Signed);
                match at_least_0(case, excess.times(-1)) {
                    Some(false) => Some(false),
                    first => at_least_0(case, excess).filter(|&second| !second || first.is_some()),
                }
            }
            Node::Binary(Operator::FloatEqual, a, b) => Some(case.float(a)? == case.float(b)?),
            Node::Binary(Operator::FloatLess, a, b) => Some(case.float(a)? < case.float(b)?),
            Node::Select(condition, then, otherwise) => match case.decide(condition, is_worth_it) {
                Some(holds) => case.decide(if holds { then } else { otherwise }, is_worth_it),
                None => None,
            },
            _ => {
                let number = case.number(truth, Sign::Unsigned);
                at_least_0(case, number.plus(-1))
            }
        })?
    }

    /// Only constants and arguments are followed. A device may flush a subnormal number to zero, so one is not known.
    fn float(&mut self, term: Term) -> Option<f64> {
        let terms = &self.summary.terms;
        let value = match terms.node(term) {
            Node::FloatResize(inner) => self.nested(|case| case.float(inner))??,
            Node::Constant(_) | Node::Argument { .. } => {
                match (terms.bits(term), self.number(term, Sign::Unsigned).as_constant()?) {
                    (32, bits) => f32::from_bits(bits as u32).into(),
                    (64, bits) => f64::from_bits(bits as u64),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let is_plain = value == 0.0 || (value as f32).is_normal();
        match terms.bits(term) {
            32 if is_plain => Some((value as f32).into()),
            64 if is_plain => Some(value),
            _ => None,
        }
    }
}
