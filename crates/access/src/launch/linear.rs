//! Sums of variables with integer coefficients.

use smallvec::SmallVec;

pub type Variable = usize;

/// The variables are sorted, and no coefficient is 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Linear {
    pub constant: i128,
    pub terms: SmallVec<[(Variable, i128); 3]>,
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Self {
        Self { constant, terms: SmallVec::new() }
    }
}

impl Linear {
    pub fn variable(variable: Variable) -> Self {
        Self { constant: 0, terms: SmallVec::from_slice(&[(variable, 1)]) }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, variable: Variable) -> i128 {
        self.terms.iter().find(|term| term.0 == variable).map_or(0, |term| term.1)
    }

    /// Whether its numbers are small enough that nothing done with it overflows. Arithmetic saturates, so that a
    /// result which is too large stays so; it must be checked before it is believed.
    pub fn is_tame(&self) -> bool {
        self.constant.unsigned_abs() <= 1 << 100 && self.terms.iter().all(|term| term.1.unsigned_abs() <= 1 << 48)
    }

    pub fn plus(mut self, constant: i128) -> Self {
        self.constant = self.constant.saturating_add(constant);
        self
    }

    pub fn times(&self, factor: i128) -> Self {
        Self::default().add(factor, self)
    }

    /// Adds `factor` times `other`.
    pub fn add(mut self, factor: i128, other: &Self) -> Self {
        for &(variable, coefficient) in &other.terms {
            let part = coefficient.saturating_mul(factor);
            match self.terms.binary_search_by_key(&variable, |term| term.0) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.saturating_add(part),
                Err(at) => self.terms.insert(at, (variable, part)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.plus(other.constant.saturating_mul(factor))
    }

    pub fn substitute(&mut self, variable: Variable, value: &Self) {
        if let Some(at) = self.terms.iter().position(|term| term.0 == variable) {
            let (_, coefficient) = self.terms.remove(at);
            *self = std::mem::take(self).add(coefficient, value);
        }
    }

    pub fn at(&self, variable: Variable, value: i128) -> Self {
        let mut result = self.clone();
        result.substitute(variable, &value.into());
        result
    }
}
