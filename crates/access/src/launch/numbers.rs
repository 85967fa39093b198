//! Turns a formula into a sum of the ids and counters of a case.
//!
//! Sums are kept modulo the width of their type. Only where the number itself counts, in a comparison, a division or
//! a widening, is one brought into the type's range, so `i - 1 + 1` is `i` even where `i - 1` wraps.

use super::Argument;
use super::case::Case;
use super::linear::Linear;
use super::space::Bounds;
use crate::analysis::terms::{Node, Term, fold, read_as};
use crate::ir::{Operator, Sign};

pub fn range_of(bits: u8, sign: Sign) -> Bounds {
    let low = if sign == Sign::Signed { -1 << (bits - 1) } else { 0 };
    Bounds { low, high: low + (1 << bits) - 1 }
}

impl Case<'_> {
    fn vague(&mut self, bounds: Bounds) -> Linear {
        self.space.variable(bounds, true)
    }

    /// The number that `term` stands for.
    pub fn number(&mut self, term: Term, sign: Sign) -> Linear {
        let (form, range) = (self.sum(term, sign), range_of(self.summary.terms.bits(term), sign));
        self.wrap(form, range).unwrap_or_else(|| {
            let form = self.vague(range);
            self.remember(term, &form);
            form
        })
    }

    /// Shifts a sum into a type's range. `None` where it spreads over too many rounds.
    pub fn wrap(&mut self, form: Linear, range: Bounds) -> Option<Linear> {
        if let Some(counter) = self.induction.as_ref().map(|it| it.counter).filter(|&it| form.coefficient(it) != 0) {
            let step = form.coefficient(counter);
            let form = self.wrap(form.at(counter, 0), range)?.add(step, &Linear::variable(counter));
            self.induction.as_mut()?.unwrapped.push((form.clone(), range));
            return Some(form);
        }
        let (bounds, period) = (self.space.bounds(&form), range.width() + 1);
        let [first, last] = [bounds.low, bounds.high].map(|value| (value - range.low).div_euclid(period));
        let round = match last - first {
            _ if !form.is_tame() => return None,
            ..=0 => first,
            1 if bounds.width() < period / 2 || !self.space.is_vague(&form) => {
                if self.split(form.clone().plus(-range.low - last * period))? { last } else { first }
            }
            _ => return None,
        };
        Some(form.plus(-round * period))
    }

    /// A sum that equals `term` modulo its width. `sign` is how it is likely to be read.
    pub fn sum(&mut self, term: Term, sign: Sign) -> Linear {
        if let Node::Constant(value) = self.summary.terms.node(term) {
            return i128::from(value).into();
        }
        if let Some(form) = self.known.get(&term) {
            return form.clone();
        }
        let bits = self.summary.terms.bits(term);
        let form = match self.nested(|case| case.compute(term, bits, sign)).flatten() {
            Some(form) if form.terms.is_empty() => read_as(form.constant, bits, Sign::Signed).into(),
            Some(form) if form.is_tame() => form,
            _ => self.vague(range_of(bits, sign)),
        };
        self.remember(term, &form);
        form
    }

    fn compute(&mut self, term: Term, bits: u8, sign: Sign) -> Option<Linear> {
        let argument = |index: u16| self.launch.arguments.get(usize::from(index));
        let terms = &self.summary.terms;
        Some(match terms.node(term) {
            Node::Argument { index, offset } => {
                let Argument::Value(bytes) = argument(index)? else { return None };
                let bytes = bytes.get(usize::try_from(offset).ok()?..)?.get(..bits.div_ceil(8).into())?;
                bytes.iter().rfold(0, |value, &byte| value << 8 | i128::from(byte)).into()
            }
            node @ (Node::ImageSize { index, axis } | Node::ImagePitch { index, axis }) => {
                let Argument::Image { size, pitches, .. } = argument(index)? else { return None };
                i128::from(*if matches!(node, Node::ImageSize { .. }) { size } else { pitches }.get(usize::from(axis))?)
                    .into()
            }
            Node::Base(index) => self.base(index),
            Node::WorkItem(what, dimension) => {
                let dimension = self.number(dimension, Sign::Unsigned).as_constant()?;
                self.work_item(what, dimension.min(3) as usize)
            }
            Node::Carried(symbol) => {
                let carried = self.summary.carried[&symbol];
                let counter = self.counters.iter().find(|(of_loop, _)| *of_loop == carried.of_loop)?.1.clone();
                if let (Some((operator, factor)), Some(count @ 1..)) = (carried.scale, counter.as_constant()) {
                    let first = self.sum(carried.first, sign).as_constant()?;
                    return (0..count)
                        .try_fold(first, |value, _| fold(operator, value, factor.into(), bits).map(i128::from))
                        .map(Linear::from);
                }
                let step =
                    if counter.as_constant() == Some(0) { 0.into() } else { self.sum(carried.step?, Sign::Signed) };
                let gain = self.product(&step, &counter)?;
                self.sum(carried.first, sign).add(1, &gain)
            }
            Node::Resize(sign, inner) if terms.bits(inner) < bits => self.number(inner, sign),
            Node::Resize(_, inner) => self.sum(inner, sign),
            Node::Select(condition, then, otherwise) => match self.decide(condition, true) {
                Some(holds) => self.sum(if holds { then } else { otherwise }, sign),
                None => self.either(condition, then, otherwise, sign),
            },
            Node::Not(_)
            | Node::Binary(Operator::Equal | Operator::Less(_) | Operator::FloatEqual | Operator::FloatLess, ..) => {
                i128::from(self.decide(term, false)?).into()
            }
            Node::Binary(Operator::And, ..) if bits == 1 => i128::from(self.decide(term, false)?).into(),
            Node::Binary(operator, a, b) => self.arithmetic(operator, a, b, bits, sign)?,
            _ => return None,
        })
    }

    fn either(&mut self, condition: Term, then: Term, otherwise: Term, mut sign: Sign) -> Linear {
        let (mut is_min, mut is_max) = (false, false);
        if let Node::Binary(Operator::Less(compared), a, b) = self.summary.terms.node(condition) {
            (is_min, is_max) = ((a, b) == (then, otherwise), (b, a) == (then, otherwise));
            sign = if is_min || is_max { compared } else { sign };
        }
        let [a, b] = [then, otherwise].map(|term| self.number(term, sign));
        let (first, second) = (self.space.bounds(&a), self.space.bounds(&b));
        let low = if is_max { first.low.max(second.low) } else { first.low.min(second.low) };
        let high = if is_min { first.high.min(second.high) } else { first.high.max(second.high) };
        if a == b { a } else { self.vague(Bounds { low, high }) }
    }

    fn arithmetic(&mut self, operator: Operator, a: Term, b: Term, bits: u8, sign: Sign) -> Option<Linear> {
        let sign = match operator {
            Operator::Divide(sign) | Operator::Remainder(sign) | Operator::ShiftRight(sign) => sign,
            _ => sign,
        };
        let (left, right) = (self.sum(a, sign), self.sum(b, sign));
        if let (Some(left), Some(right)) = (left.as_constant(), right.as_constant()) {
            return Some(i128::from(fold(operator, left, right, bits)?).into());
        }
        let power = right.as_constant().map(|count| 1 << count.rem_euclid(bits.into()));
        Some(match operator {
            Operator::Add => left.add(1, &right),
            Operator::Subtract => left.add(-1, &right),
            Operator::Multiply => self.product(&left, &right)?,
            Operator::ShiftLeft => left.times(power?),
            Operator::ShiftRight(_) => {
                let dividend = self.number(a, sign);
                self.divide(&dividend, power?)?.0
            }
            Operator::Divide(_) => self.truncated(a, b, sign)?.0,
            Operator::Remainder(_) => self.truncated(a, b, sign)?.1,
            Operator::Xor if right.as_constant() == Some(-1) => left.times(-1).plus(-1),
            Operator::And if left.terms.is_empty() => self.masked(b, left.constant, sign)?,
            Operator::And if right.terms.is_empty() => self.masked(a, right.constant, sign)?,
            _ => {
                let (left, right) = (self.number(a, Sign::Unsigned), self.number(b, Sign::Unsigned));
                self.bitwise(operator, left, right)
            }
        })
    }

    fn product(&mut self, a: &Linear, b: &Linear) -> Option<Linear> {
        if let Some((factor, form)) = a.as_constant().map(|it| (it, b)).or(b.as_constant().map(|it| (it, a))) {
            return Some(form.times(factor));
        }
        // Whatever local size the runtime chooses, the ids and sizes still add up.
        for (a, b, dimension) in (0..3).flat_map(|dimension| [(a, b, dimension), (b, a, dimension)]) {
            let ([global, local, group], [size, groups]) = (&self.ids[dimension], &self.sizes[dimension]);
            match self.launch.local.is_none() && b == size {
                true if a == group => return Some(global.clone().add(-1, local)),
                true if a == groups => return Some(i128::from(self.launch.global[dimension]).into()),
                _ => {}
            }
        }
        let (a, b) = (self.space.bounds(a), self.space.bounds(b));
        let corners =
            [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)].map(|(a, b)| a.saturating_mul(b));
        let bounds = Bounds { low: *corners.iter().min()?, high: *corners.iter().max()? };
        range_of(64, Sign::Signed).contains(bounds).then(|| self.vague(bounds))
    }

    /// A counter's quotient does not only grow or only shrink a sum, so it cannot show how long a loop runs.
    fn divide(&mut self, dividend: &Linear, divisor: i128) -> Option<(Linear, Linear)> {
        let counts = self.induction.as_ref().is_some_and(|induction| dividend.coefficient(induction.counter) != 0);
        (!counts && dividend.is_tame()).then(|| self.space.divide(dividend, divisor))
    }

    /// The quotient and the remainder as C has them, rounded towards zero.
    fn truncated(&mut self, a: Term, b: Term, sign: Sign) -> Option<(Linear, Linear)> {
        let (dividend, divisor) = (self.number(a, sign), self.number(b, sign));
        let Some(divisor) = divisor.as_constant().filter(|&divisor| divisor != 0) else {
            let (top, bottom) = (self.space.bounds(&dividend), self.space.bounds(&divisor));
            let mut up_to = |high| self.vague(Bounds { low: 0, high });
            return (top.low >= 0 && bottom.low > 0).then(|| (up_to(top.high / bottom.low), up_to(bottom.high - 1)));
        };
        let direction = if self.split(dividend.clone())? { 1 } else { -1 };
        let (quotient, remainder) = self.divide(&dividend.times(direction), divisor.abs())?;
        Some((quotient.times(direction * divisor.signum()), remainder.times(direction)))
    }

    fn masked(&mut self, term: Term, mask: i128, sign: Sign) -> Option<Linear> {
        let kept = if mask < 0 { !mask } else { mask };
        let below = 1 << kept.trailing_zeros().min(64);
        if kept == 0 || (kept + below) & kept != 0 {
            return match mask {
                -1 => Some(self.sum(term, sign)),
                _ => (mask >= 0).then(|| self.vague(Bounds { low: 0, high: mask })),
            };
        }
        // The bits are one run, which is the difference of two remainders.
        let number = self.number(term, sign);
        let run = self.divide(&number, kept + below)?.1.add(-1, &self.divide(&number, below)?.1);
        Some(if mask < 0 { number.add(-1, &run) } else { run })
    }

    fn bitwise(&mut self, operator: Operator, a: Linear, b: Linear) -> Linear {
        let highs = [&a, &b].map(|form| self.space.bounds(form).high.clamp(0, u64::MAX.into()));
        let zeros = |form: &Linear| form.terms.iter().fold(form.constant, |all, term| all | term.1).trailing_zeros();
        let are_apart = highs[0] >> zeros(&b).min(64) == 0 || highs[1] >> zeros(&a).min(64) == 0;
        match operator {
            Operator::And if are_apart => 0.into(),
            Operator::And => self.vague(Bounds { low: 0, high: highs[0].min(highs[1]) }),
            _ if are_apart => a.add(1, &b),
            _ => {
                self.vague(Bounds { low: 0, high: ((highs[0] | highs[1]) as u128 + 1).next_power_of_two() as i128 - 1 })
            }
        }
    }
}
