//! How often a loop runs, so that what it counts is still known after it.

use super::Summary;
use super::terms::{Node, Symbol, Term};
use crate::ir::{Operator, Sign};

/// With a start, an end and a step below this, a counter of 32 bits or more cannot wrap, whatever its sign.
const SAFE: i64 = 1 << 29;

impl Summary {
    /// The number of whole iterations of a loop whose one test is `counter < end` or `counter <= end`.
    pub fn trips(&mut self, of_loop: Symbol) -> Option<Term> {
        let (terms, &[test]) = (&mut self.terms, &self.loops.get(&of_loop)?[..]) else { return None };
        let (tested, end, is_inclusive) = match terms.node(test) {
            Node::Binary(Operator::Less(_), tested, end) => (tested, end, false),
            Node::Not(inner) if let Node::Binary(Operator::Less(_), end, tested) = terms.node(inner) => {
                (tested, end, true)
            }
            _ => return None,
        };
        let bits = terms.bits(end);
        let narrow = match terms.node(tested) {
            Node::Resize(_, inner) if terms.bits(inner) < bits => inner,
            _ => tested,
        };
        let variable =
            if let Node::Binary(Operator::Add, variable, _) = terms.node(narrow) { variable } else { narrow };
        let Node::Carried(symbol) = terms.node(variable) else { return None };
        let carried = self.carried.get(&symbol).filter(|it| it.of_loop == of_loop)?;
        if !terms.precedes(end, of_loop) || terms.bits(variable) < 32 {
            return None;
        }
        let lead = terms.step(variable, narrow, of_loop)?;
        let (start, one) = (terms.binary(Operator::Add, carried.first, lead), terms.constant(1, bits));
        let [start, step] = [start, carried.step?].map(|term| terms.resize(term, Sign::Unsigned, bits));
        let (spare, limit) = (terms.binary(Operator::Subtract, step, one), terms.constant(SAFE, bits));
        let is_safe = [start, end, spare].map(|term| terms.binary(Operator::Less(Sign::Unsigned), term, limit));

        let end = if is_inclusive { terms.binary(Operator::Add, end, one) } else { end };
        let distance = terms.binary(Operator::Subtract, end, start);
        let rounded = terms.binary(Operator::Add, distance, spare);
        let (count, none) = (terms.binary(Operator::Divide(Sign::Unsigned), rounded, step), terms.constant(0, bits));
        let (runs, is_safe) = (terms.binary(Operator::Less(Sign::Unsigned), start, end), terms.all(&is_safe));
        let count = terms.select(runs, count, none);
        let unknown = terms.make(Node::Unfollowed(count, of_loop), bits);
        Some(terms.select(is_safe, count, unknown))
    }

    /// What `term` is once the loop has ended, if it is one of the loop's counters, or a fixed distance from one.
    pub fn after_loop(&mut self, variable: Term, term: Term, trips: Term) -> Option<Term> {
        let Node::Carried(symbol) = self.terms.node(variable) else { return None };
        let (carried, terms) = (self.carried.get(&symbol)?, &mut self.terms);
        let lead = terms.step(variable, term, carried.of_loop).filter(|_| terms.bits(term) == terms.bits(variable))?;
        let gain = terms.binary(Operator::Multiply, carried.step?, trips);
        let moved = terms.binary(Operator::Add, carried.first, gain);
        Some(terms.binary(Operator::Add, moved, lead))
    }
}
