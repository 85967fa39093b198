//! The iterations of a loop that a work-item runs.
//!
//! Iteration 0 is run, and iteration `k + 1` is if the loop goes on after `k`. That bounds the counter, given that the
//! sums which the loop tests do not wrap. They are assumed not to at `k`, and must then be shown not to at `k + 1`.

use super::case::{Case, Detail};
use super::linear::{Linear, Variable};
use super::space::{Bounds, Space};
use crate::analysis::terms::{Node, Symbol, Term};
use crate::ir::{Operator, Sign};

/// No work-item lives to run more.
const MAX_ITERATIONS: i128 = 1 << 44;

pub struct Induction {
    pub counter: Variable,
    /// The sums that were assumed to stay within a range.
    pub unwrapped: Vec<(Linear, Bounds)>,
    pub constraints: Vec<Linear>,
}

impl Case<'_> {
    /// `path` is that of the access, which lies in the loop.
    pub fn iterate(&mut self, symbol: Symbol, path: &[Term]) {
        let is_first = self.detail == Detail::FirstIteration || !self.choices.make();
        let counter = match self.detail == Detail::Full && self.summary.doubling.contains(&symbol) {
            _ if is_first => 0.into(),
            true => self.one_iteration(symbol, path),
            false => self.later_iterations(symbol, path),
        };
        self.counters.push((symbol, counter));
    }

    /// A loop that halves or doubles its counter is short, so each iteration is a case of its own.
    fn one_iteration(&mut self, symbol: Symbol, path: &[Term]) -> Linear {
        let (before, learned, was_doubtful) =
            (self.space.clone(), self.learned.len(), std::mem::take(&mut self.is_doubtful));
        for count in 0..=64 {
            self.counters.push((symbol, count.into()));
            self.summary.loops.get(&symbol).into_iter().flatten().for_each(|&truth| self.require(truth, true));
            self.counters.pop();
            self.forget(learned);
            if self.is_doubtful || count == 64 {
                break;
            }
            if self.space.is_empty || self.choices.make() {
                self.is_doubtful = was_doubtful;
                return (count + 1).into();
            }
        }
        self.restore(before);
        self.is_doubtful = was_doubtful;
        self.later_iterations(symbol, path)
    }

    fn later_iterations(&mut self, symbol: Symbol, path: &[Term]) -> Linear {
        let previous = self.space.variable(Bounds { low: 0, high: MAX_ITERATIONS }, false);
        let counter = previous.terms[0].0;
        let (before, learned, choices) = (self.space.clone(), self.learned.len(), self.choices.made);
        let was_doubtful = std::mem::take(&mut self.is_doubtful);
        self.counters.push((symbol, previous.clone()));
        self.induction = Some(Induction { counter, unwrapped: Vec::new(), constraints: Vec::new() });
        // A test that the access must pass too, in its own iteration, says more than it does in the one before.
        let mut needed = Vec::new();
        for &truth in self.summary.loops.get(&symbol).into_iter().flatten() {
            let is_repeated = self.go_on(truth, counter) && path.contains(&truth);
            let added = self.induction.as_mut().map(|it| std::mem::take(&mut it.constraints)).unwrap_or_default();
            // One that gets truer with time may have failed earlier, and ended the loop.
            self.is_doubtful |= added.iter().any(|form| form.coefficient(counter) > 0);
            needed.extend(added.into_iter().filter(|_| !is_repeated));
        }
        let mut unwrapped = self.induction.take().map(|induction| induction.unwrapped).unwrap_or_default();
        unwrapped.iter_mut().for_each(|(form, _)| form.constant += form.coefficient(counter));
        self.counters.pop();
        self.forget(learned);

        let stays = |(form, range): &(Linear, Bounds)| range.contains(self.space.bounds(form));
        if !self.space.is_empty && !unwrapped.iter().all(stays) {
            self.restore(before);
            self.is_doubtful = true;
        } else if !(self.space.is_empty || self.is_doubtful)
            && (self.choices.made, self.space.axes.len()) == (choices, before.axes.len())
            && needed.iter().all(|form| before.bounds(&form.at(counter, -1)).low >= 0)
        {
            // The first iteration fits the same constraints, so it needs no case of its own.
            self.choices.withdraw_last();
            self.restore(before);
            self.space.axes[counter].bounds.low = -1;
            needed.into_iter().for_each(|form| self.space.constrain(form));
            for (form, range) in unwrapped {
                self.space.constrain(form.times(-1).plus(range.high));
                self.space.constrain(form.plus(-range.low));
            }
        }
        self.is_doubtful |= was_doubtful;
        previous.plus(1)
    }

    fn restore(&mut self, space: Space) {
        self.space = space;
        self.bases.retain(|(_, base)| base.terms.iter().all(|term| term.0 < self.space.axes.len()));
    }

    /// False for a test that, once it has failed, can pass again.
    fn go_on(&mut self, truth: Term, counter: Variable) -> bool {
        let terms = &self.summary.terms;
        let negated = if let Node::Not(inner) = terms.node(truth) { Some(terms.node(inner)) } else { None };
        let Some(Node::Binary(Operator::Equal, a, b)) = negated else {
            self.require(truth, true);
            return true;
        };
        // `i != n` is `i < n` for a counter that starts below `n` and cannot step over it.
        let excess = self.difference(a, b, Sign::Signed);
        let step = excess.coefficient(counter);
        let lack = excess.times(-step.signum());
        let hits =
            step != 0 && lack.terms.iter().map(|term| term.1).chain([lack.constant]).all(|part| part % step == 0);
        if hits && self.split(lack.at(counter, 0)) == Some(true) {
            self.constrain(lack.plus(-1));
        } else {
            self.require(truth, true);
        }
        false
    }
}
