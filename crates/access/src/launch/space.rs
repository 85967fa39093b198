//! A set of work-items and iterations: the integer points of a box that satisfy linear constraints.

use super::linear::{Linear, Variable};
use crate::region::gcd;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: i128,
    pub high: i128,
}

impl Bounds {
    /// Stands for no bounds. It is far outside every integer type.
    pub const NONE: Self = Self { low: -(1 << 120), high: 1 << 120 };

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn width(self) -> i128 {
        self.high - self.low
    }
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub bounds: Bounds,
    /// It has some value within its bounds, as data has. The others, ids and counters, take each of theirs.
    pub is_vague: bool,
}

/// `dividend = divisor * quotient + remainder`. The remainder's variable follows the quotient's.
#[derive(Clone)]
pub struct Division {
    pub dividend: Linear,
    pub divisor: i128,
    pub quotient: Variable,
    /// Those of the quotient and the remainder before any constraint.
    pub natural: [Bounds; 2],
}

#[derive(Clone, Default)]
pub struct Space {
    pub axes: Vec<Axis>,
    /// Each is at least 0, and has two variables or more.
    pub constraints: Vec<Linear>,
    pub divisions: Vec<Division>,
    /// It may be empty without this being known.
    pub is_empty: bool,
}

impl Space {
    pub fn variable(&mut self, bounds: Bounds, is_vague: bool) -> Linear {
        if bounds.low == bounds.high {
            return bounds.low.into();
        }
        self.axes.push(Axis { bounds, is_vague });
        Linear::variable(self.axes.len() - 1)
    }

    pub fn is_vague(&self, form: &Linear) -> bool {
        form.terms.iter().any(|term| self.axes[term.0].is_vague)
    }

    /// Its least and greatest value in the box.
    pub fn box_bounds(&self, form: &Linear) -> Bounds {
        if !form.is_tame() {
            return Bounds::NONE;
        }
        form.terms.iter().fold(Bounds { low: form.constant, high: form.constant }, |sum, &(variable, coefficient)| {
            let Bounds { low, high } = self.axes[variable].bounds;
            let (a, b) = (coefficient * low, coefficient * high);
            Bounds { low: sum.low + a.min(b), high: sum.high + a.max(b) }
        })
    }

    /// Bounds that also use each constraint, one at a time, where a multiple of it cancels a variable.
    pub fn bounds(&self, form: &Linear) -> Bounds {
        let mut bounds = self.box_bounds(form);
        for constraint in self.constraints.iter().filter(|_| form.is_tame()) {
            let mut last = 0;
            for &(variable, coefficient) in &form.terms {
                let other = constraint.coefficient(variable);
                if other == 0 || coefficient % other != 0 || std::mem::replace(&mut last, coefficient / other) == last {
                    continue;
                }
                let rest = self.box_bounds(&form.clone().add(-last, constraint));
                if last > 0 { bounds.low = bounds.low.max(rest.low) } else { bounds.high = bounds.high.min(rest.high) }
            }
        }
        bounds
    }

    /// Keeps the points where a tame `form` is at least 0.
    pub fn constrain(&mut self, mut form: Linear) {
        let bounds = self.bounds(&form);
        self.is_empty |= bounds.high < 0;
        if self.is_empty || bounds.low >= 0 {
            return;
        }
        let divisor = form.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1));
        form.terms.iter_mut().for_each(|term| term.1 /= divisor);
        form.constant = form.constant.div_euclid(divisor);
        let slack = self.box_bounds(&form).high;
        for &(variable, coefficient) in &form.terms {
            let bounds = &mut self.axes[variable].bounds;
            if coefficient > 0 {
                bounds.low = bounds.low.max(bounds.high - slack / coefficient);
            } else {
                bounds.high = bounds.high.min(bounds.low + slack / -coefficient);
            }
        }
        if form.terms.len() > 1 {
            self.constraints.retain(|old| old.terms != form.terms);
            self.constraints.push(form);
        }
    }

    /// The quotient, rounded down, and the remainder. The dividend must lie within an integer type.
    pub fn divide(&mut self, dividend: &Linear, divisor: i128) -> (Linear, Linear) {
        // Terms that are multiples of the divisor pass straight into the quotient, and the rest may have no say in it.
        let (mut whole, mut rest) = (Linear::default(), dividend.clone());
        whole
            .terms
            .extend(rest.terms.iter().filter(|term| term.1 % divisor == 0).map(|term| (term.0, term.1 / divisor)));
        rest.terms.retain(|term| term.1 % divisor != 0);
        for (whole, rest) in [(whole, &rest), (Linear::default(), dividend)] {
            let Bounds { low, high } = self.bounds(rest);
            let quotient = low.div_euclid(divisor);
            if quotient == high.div_euclid(divisor) {
                return (whole.plus(quotient), rest.clone().plus(-quotient * divisor));
            }
        }
        let known = self.divisions.iter().find(|known| known.divisor == divisor && known.dividend == *dividend);
        let quotient = known.map(|known| known.quotient).unwrap_or_else(|| {
            let (Bounds { low, high }, is_vague) = (self.bounds(dividend), self.is_vague(dividend));
            // Bounds that cross belong to an empty space.
            let (low, high) = (low.max(-1 << 64), high.min(1 << 64));
            let quotients = Bounds { low: low.div_euclid(divisor), high: high.max(low).div_euclid(divisor) };
            let (natural, quotient) = ([quotients, Bounds { low: 0, high: divisor - 1 }], self.axes.len());
            self.axes.extend(natural.map(|bounds| Axis { bounds, is_vague }));
            self.divisions.push(Division { dividend: dividend.clone(), divisor, quotient, natural });
            quotient
        });
        (Linear::variable(quotient), Linear::variable(quotient + 1))
    }
}
