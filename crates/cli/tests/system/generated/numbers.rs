//! Random integer expressions and conditions. Each comes with bounds, so that none overflows or leaves a buffer.

use fastrand::Rng;

/// The launches keep to these.
pub const MAX_GLOBAL: [i64; 3] = [12, 4, 3];
pub const MAX_OFFSET: i64 = 5;
/// The kernels' scalar arguments, with their bounds.
pub const SCALARS: [(&str, i64, i64); 3] = [("n", 0, 24), ("m", -6, 6), ("(int)s", 1, 4)];
/// No number is further from zero.
pub const LIMIT: i64 = 900;

/// An expression of type `int`.
#[derive(Clone)]
pub struct Number {
    pub text: String,
    pub low: i64,
    pub high: i64,
}

impl Number {
    pub fn new(text: impl Into<String>, low: i64, high: i64) -> Self {
        Self { text: text.into(), low, high }
    }

    fn constant(value: i64) -> Self {
        Self::new(format!("({value})"), value, value)
    }

    /// `apply` must be monotonic in each operand while the other stays the same.
    fn combine(&self, text: String, other: &Self, apply: fn(i64, i64) -> i64) -> Self {
        let mut corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| apply(a, b))).concat();
        corners.sort();
        Self::new(text, corners[0], corners[3])
    }

    fn plus(&self, other: &Self) -> Self {
        self.combine(format!("({self} + {other})"), other, |a, b| a + b)
    }

    fn times(&self, other: &Self) -> Self {
        self.combine(format!("({self} * {other})"), other, |a, b| a * b)
    }

    /// Moved up as far as it takes never to be negative.
    pub fn raised(self) -> Self {
        if self.low < 0 { self.plus(&Self::constant(-self.low)) } else { self }
    }

    pub fn either(&self, text: String, other: &Self) -> Self {
        Self::new(text, self.low.min(other.low), self.high.max(other.high))
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

pub struct Numbers {
    pub rng: Rng,
    /// The variables that are in scope.
    pub variables: Vec<Number>,
    /// It keeps to sums and products, as most real kernels do.
    pub is_plain: bool,
}

impl Numbers {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn number(&mut self, depth: u32) -> Number {
        self.within(LIMIT, depth)
    }

    pub fn within(&mut self, limit: i64, depth: u32) -> Number {
        loop {
            let number = match depth {
                0 => self.leaf(),
                _ if self.is_plain || self.rng.bool() => self.affine(depth - 1),
                _ => self.other(depth - 1),
            };
            if -limit <= number.low && number.high <= limit {
                return number;
            }
        }
    }

    /// A number that is the same in all work-items.
    pub fn uniform(&mut self) -> Number {
        let axis = self.pick(&[0, 0, 0, 1, 2]);
        match self.rng.u8(..8) {
            0..3 => Number::constant(self.rng.i64(-3..9)),
            3..6 => {
                let (name, low, high) = self.pick(&SCALARS);
                Number::new(name, low, high)
            }
            6 => Number::new(format!("(int)get_global_offset({axis})"), 0, MAX_OFFSET),
            _ => {
                let size = self.pick(&["global_size", "local_size", "num_groups"]);
                Number::new(format!("(int)get_{size}({axis})"), 1, MAX_GLOBAL[axis])
            }
        }
    }

    fn leaf(&mut self) -> Number {
        let axis = self.pick(&[0, 0, 0, 1, 1, 2]);
        match self.rng.u8(..10) {
            0..5 if !self.variables.is_empty() => self.variables[self.rng.usize(..self.variables.len())].clone(),
            0..7 => Number::new(format!("(int)get_global_id({axis})"), 0, MAX_GLOBAL[axis] + MAX_OFFSET - 1),
            7 => {
                let id = self.pick(&["local_id", "group_id"]);
                Number::new(format!("(int)get_{id}({axis})"), 0, MAX_GLOBAL[axis] - 1)
            }
            _ => self.uniform(),
        }
    }

    fn affine(&mut self, depth: u32) -> Number {
        let (a, b, c) = (self.number(depth), self.number(0), self.uniform());
        match self.rng.u8(..8) {
            0 => a.plus(&c),
            1 => a.combine(format!("({a} - {b})"), &b, |a, b| a - b),
            2 => a.times(&c),
            3 | 4 => a.times(&c).plus(&b),
            5 => Number { text: format!("mad24({a}, {c}, {b})"), ..a.times(&c).plus(&b) },
            6 => Number { text: format!("scaled({a}, {c})"), ..a.times(&c) },
            _ => a,
        }
    }

    fn other(&mut self, depth: u32) -> Number {
        let (a, b, k) = (self.number(depth), self.number(depth.min(1)), self.rng.i64(1..8));
        let (divisor, shift) =
            (self.pick(&[Number::constant(k), Number::new("(int)s", 1, 4)]), Number::constant(k % 4));
        match self.rng.u8(..24) {
            0 => a.combine(format!("({a} / {divisor})"), &divisor, |a, b| a / b),
            1 => Number::new(format!("({a} % {divisor})"), a.low.clamp(-7, 0), 7),
            2 => Number::new(format!("(int)((uint){a} % {k}u)"), 0, k),
            3 => a.combine(format!("min({a}, {b})"), &b, i64::min),
            4 => a.combine(format!("max({a}, {b})"), &b, i64::max),
            5 => Number::new(format!("(int)min((uint){a}, (uint)n)"), 0, 24),
            6 => Number::new(format!("clamp({a}, -{k}, n)"), -k, 24),
            7 => Number::new(format!("(int)abs({a})"), 0, a.high.max(-a.low)),
            8 => a.combine(format!("({a} >> {shift})"), &shift, |a, b| a >> b),
            9 => a.combine(format!("(int)((uint){a} << {shift})"), &shift, |a, b| a << b),
            10 => Number::new(format!("({a} & {})", k * 3), 0, k * 3),
            11 => Number::new(format!("({a} {} {k})", self.pick(&["|", "^", "& ~"])), a.low - 7, a.high + 7),
            12 => Number::new(format!("(int)(uchar)({a} + {})", self.pick(&[0, 250])), 0, 255),
            13 => Number::new(format!("(int)(char)({a} + {})", self.pick(&[0, 120])), -128, 127),
            14 => Number::new(format!("(int)(((uint){a} - {k}u) >> 28)"), 0, 15),
            15 => Number::new(format!("(int)(((uint){a} + 0x7ffffffcu) / 0x20000000u)"), 0, 7),
            16 => Number { text: format!("(int)((uint){a} + 0xfffffff0u + 16u + (uint){b})"), ..a.plus(&b) },
            17 => Number { text: format!("(int)((long){a} * 0x100000001L)"), ..a },
            18 => {
                let condition = self.condition(depth);
                a.either(format!("({condition} ? {a} : {b})"), &b)
            }
            19 => Number::new(format!("(int){}", self.condition(depth)), 0, 1),
            20 => Number::new(format!("data[{}]", a.raised()), 0, 7),
            21 => Number { text: format!("((int2)({b}, {a}) + (int2)({k}, {b})).y"), ..a.plus(&b) },
            22 => a.either(format!("select({a}, {b}, m)"), &b),
            _ => a.times(&b),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let (a, comparison) = (self.number(depth), self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]));
        let b = if self.is_plain || self.rng.bool() { self.uniform() } else { self.number(0) };
        match self.rng.u8(..if self.is_plain { 6 } else { 12 }) {
            0 if depth > 0 => format!("({} && {})", self.condition(depth - 1), self.condition(0)),
            6 if depth > 0 => format!("({} || {})", self.condition(depth - 1), self.condition(0)),
            7 if depth > 0 => format!("(!{})", self.condition(depth - 1)),
            8 => format!("((uint){a} {comparison} (uint){b})"),
            9 => format!("((size_t){a} - 3 {comparison} (size_t){b})"),
            10 => format!("((float){a} {comparison} 2.5f)"),
            _ => format!("({a} {comparison} {b})"),
        }
    }
}
