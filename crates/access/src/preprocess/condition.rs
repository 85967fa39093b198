//! The conditions of `#if` (C99 6.10.1).

use super::choices::Question;
use super::includes::{Brackets, is_the_runtimes};
use super::lexer::Piece;
use super::macros::Definition;
use super::pass::{Pass, Stop, check_length};
use super::spellings::{CLOSE, DEFINED, HAS_INCLUDE, OPEN, byte};
use super::{Kind, limits, predefined};
use crate::code::Location;

/// Clang computes in `long long`, which OpenCL C reserves for 128 bits.
#[derive(Clone, Copy)]
struct Number {
    bits: i128,
    unsigned: bool,
}

/// `None` is known only to the device's compiler.
type Value = Option<Number>;

fn truth(holds: bool) -> Value {
    Some(Number { bits: holds.into(), unsigned: false })
}

fn holds(value: Value) -> Option<bool> {
    value.map(|number| number.bits != 0)
}

impl Pass<'_, '_> {
    pub fn condition(&mut self, line: &[Piece], location: Location) -> Result<bool, Stop> {
        let pieces = self.fenced(line, Self::expand_condition)?;
        let mut parser = Parser { pass: self, rest: &pieces, location, depth: 0 };
        let value = parser.expression(0, true)?;
        if !parser.rest.is_empty() {
            return parser.fail();
        }
        if let Some(holds) = holds(value) {
            return Ok(holds);
        }
        let question = Question::Condition(pieces.iter().map(|piece| piece.token.spelling).collect());
        Ok(self.choose(question, 2)? == 0)
    }

    pub fn is_defined(&mut self, name: u32) -> Result<bool, Stop> {
        Ok(match self.macros.get(name).clone() {
            Definition::Undefined => false,
            Definition::Unmentioned if name == HAS_INCLUDE => true,
            Definition::Unmentioned => {
                self.vendor_may_define(name)? && !self.guards_with(name)? && self.choose(Question::Macro(name), 2)? == 1
            }
            Definition::OneOf(values) if values.contains(&None) => {
                values[self.choose(Question::Macro(name), values.len())?].is_some()
            }
            _ => true,
        })
    }

    fn vendor_may_define(&mut self, name: u32) -> Result<bool, Stop> {
        self.spend(32 + self.shared.spellings.text(name).len())?;
        Ok(predefined::vendor_may_define(self.shared.spellings.text(name)))
    }

    /// Expands all but the operands of `defined`, and names in angle brackets after `__has_include`.
    fn expand_condition(&mut self) -> Result<Vec<Piece>, Stop> {
        let mut pieces: Vec<Piece> = Vec::new();
        let mut in_name = false;
        loop {
            let is_operand = match pieces.as_slice() {
                [.., operator, open] if open.is(OPEN) => operator.is(DEFINED),
                [.., operator, open, less] if less.is(byte(b'<')) => {
                    in_name |= operator.is(HAS_INCLUDE) && open.is(OPEN);
                    false
                }
                [.., last] => {
                    in_name &= !last.is(byte(b'>'));
                    last.is(DEFINED)
                }
                [] => false,
            };
            match if is_operand || in_name { self.next_unexpanded()? } else { self.next_expanded()? } {
                Some(piece) => pieces.push(piece),
                None => return Ok(pieces),
            }
            check_length(pieces.len())?;
        }
    }
}

/// Its methods take `live`, which is false in an operand that is not evaluated. Such a one raises no question.
struct Parser<'p, 'a, 's> {
    pass: &'p mut Pass<'a, 's>,
    rest: &'p [Piece],
    location: Location,
    depth: usize,
}

const CONDITIONAL: u8 = 2;
const UNARY: u8 = 13;

fn precedence(operator: &[u8]) -> Option<u8> {
    Some(match operator {
        b"," => 1,
        b"?" => CONDITIONAL,
        b"||" => 3,
        b"&&" => 4,
        b"|" => 5,
        b"^" => 6,
        b"&" => 7,
        b"==" | b"!=" => 8,
        b"<" | b">" | b"<=" | b">=" => 9,
        b"<<" | b">>" => 10,
        b"+" | b"-" => 11,
        b"*" | b"/" | b"%" => 12,
        _ => return None,
    })
}

impl<'p> Parser<'p, '_, '_> {
    /// Takes operators of at least the precedence `lowest`.
    fn expression(&mut self, lowest: u8, live: bool) -> Result<Value, Stop> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(limits::over("an `#if` is nested", limits::NESTING, "deep").into());
        }
        let mut left = self.operand(live)?;
        while let Some(operator) = self.rest.first()
            && let Some(level) = precedence(self.pass.text(operator)).filter(|&level| level >= lowest)
        {
            self.rest = &self.rest[1..];
            left = match self.pass.text(operator) {
                b"?" => self.conditional(holds(left), live)?,
                text @ (b"||" | b"&&") => {
                    let decisive = text == b"||";
                    let right = self.expression(level + 1, live && holds(left) != Some(decisive))?;
                    match [holds(left), holds(right)].contains(&Some(decisive)) {
                        true => truth(decisive),
                        false => left.and(right).and(truth(!decisive)),
                    }
                }
                _ => {
                    let right = self.expression(level + 1, live)?;
                    left.zip(right).and_then(|(left, right)| compute(self.pass.text(operator), left, right))
                }
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn conditional(&mut self, test: Option<bool>, live: bool) -> Result<Value, Stop> {
        let yes = self.expression(0, live && test != Some(false))?;
        self.expect(byte(b':'))?;
        let no = self.expression(CONDITIONAL, live && test != Some(true))?;
        let unsigned = [yes, no].iter().flatten().any(|number| number.unsigned);
        Ok(test.and_then(|test| if test { yes } else { no }).map(|number| Number { unsigned, ..number }))
    }

    fn operand(&mut self, live: bool) -> Result<Value, Stop> {
        let piece = self.take()?;
        let text = self.pass.text(&piece);
        match (piece.token.kind, text) {
            (Kind::Number, _) => integer(text).map_or_else(|| self.fail(), |number| Ok(Some(number))),
            (Kind::Character, _) => Ok(character(text)),
            (Kind::Identifier, b"true") => Ok(truth(true)),
            (Kind::Identifier, _) => self.identifier(piece.token.spelling, live),
            (_, b"(") => {
                let value = self.expression(0, live)?;
                self.expect(CLOSE).map(|()| value)
            }
            (_, &[operator @ (b'+' | b'-' | b'~' | b'!')]) => {
                Ok(self.expression(UNARY, live)?.and_then(|number| match operator {
                    b'-' => Some(Number { bits: number.bits.wrapping_neg(), ..number }),
                    b'~' => Some(Number { bits: !number.bits, ..number }),
                    b'!' => truth(number.bits == 0),
                    _ => Some(number),
                }))
            }
            _ => self.fail(),
        }
    }

    fn identifier(&mut self, name: u32, live: bool) -> Result<Value, Stop> {
        let unmentioned = matches!(self.pass.macros.get(name), Definition::Unmentioned);
        let called = self.rest.first().is_some_and(|next| next.is(OPEN));
        if name == DEFINED {
            let operand = if called { self.arguments()? } else { &[self.take()?] };
            let [operand] = operand else { return self.fail() };
            let Some(name) = operand.name() else { return self.fail() };
            Ok(truth(live && self.pass.is_defined(name)?))
        } else if name == HAS_INCLUDE && called {
            let operand = self.arguments()?;
            let (name, brackets) = self.pass.header_name(operand)?;
            let found = live && self.pass.find_header(&name, brackets, self.location)?.is_some();
            // A compiler has headers of its own.
            Ok(truth(found).filter(|_| found || !(brackets == Brackets::Angle || is_the_runtimes(&name))))
        } else if called && unmentioned && self.pass.vendor_may_define(name)? {
            self.arguments().map(|_| None)
        } else if live && unmentioned && self.pass.is_defined(name)? {
            Ok(None)
        } else {
            Ok(truth(false))
        }
    }

    /// Takes a bracket and all up to its partner, and gives what is between them.
    fn arguments(&mut self) -> Result<&'p [Piece], Stop> {
        let mut depth = 0;
        let closes = |piece: &Piece| {
            depth += i32::from(piece.is(OPEN)) - i32::from(piece.is(CLOSE));
            depth == 0
        };
        let Some(end) = self.rest.iter().position(closes) else { return self.fail() };
        let inside = &self.rest[1..end];
        self.rest = &self.rest[end + 1..];
        Ok(inside)
    }

    fn take(&mut self) -> Result<Piece, Stop> {
        self.rest.split_off_first().map_or_else(|| self.fail(), |piece| Ok(*piece))
    }

    fn expect(&mut self, spelling: u32) -> Result<(), Stop> {
        if self.take()?.is(spelling) { Ok(()) } else { self.fail() }
    }

    fn fail<T>(&self) -> Result<T, Stop> {
        self.pass.fail(self.location, "has a faulty condition")
    }
}

/// What C leaves undefined is unknown.
fn compute(operator: &[u8], left: Number, right: Number) -> Value {
    let unsigned = left.unsigned || right.unsigned;
    let (a, b) = (left.bits, right.bits);
    let order = if unsigned { (a as u128).cmp(&(b as u128)) } else { a.cmp(&b) };
    let shifted = |bits| Some(Number { bits, ..left });
    let bits = match operator {
        b"," => return Some(right),
        b"==" => return truth(order.is_eq()),
        b"!=" => return truth(order.is_ne()),
        b"<" => return truth(order.is_lt()),
        b">" => return truth(order.is_gt()),
        b"<=" => return truth(order.is_le()),
        b">=" => return truth(order.is_ge()),
        b"<<" => return shifted(a.checked_shl(b.try_into().ok()?)?),
        b">>" if left.unsigned => return shifted((a as u128).checked_shr(b.try_into().ok()?)? as i128),
        b">>" => return shifted(a.checked_shr(b.try_into().ok()?)?),
        b"|" => a | b,
        b"^" => a ^ b,
        b"&" => a & b,
        b"+" => a.wrapping_add(b),
        b"-" => a.wrapping_sub(b),
        b"*" => a.wrapping_mul(b),
        b"/" if unsigned => (a as u128).checked_div(b as u128)? as i128,
        b"/" => a.checked_div(b)?,
        _ if unsigned => (a as u128).checked_rem(b as u128)? as i128,
        _ => a.checked_rem(b)?,
    };
    Some(Number { bits, unsigned })
}

fn integer(text: &[u8]) -> Option<Number> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() < 140)?.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    let bits = u128::from_str_radix(digits, radix).ok()? as i128;
    Some(Number { bits, unsigned: bits < 0 || text.contains('u') })
}

/// A constant whose value is up to the compiler is unknown.
fn character(text: &[u8]) -> Value {
    let in_radix = |digits, radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let value = match text.strip_prefix(b"L").unwrap_or(text).strip_prefix(b"'")?.strip_suffix(b"'")? {
        [only] | [b'\\', only @ (b'\\' | b'\'' | b'"' | b'?')] => *only,
        [b'\\', b'x', digits @ ..] if digits.len() <= 8 => in_radix(digits, 16)?,
        [b'\\', digits @ ..] if matches!(digits, [b'0'..=b'7', ..]) && digits.len() <= 3 => in_radix(digits, 8)?,
        [b'\\', letter] => 7 + b"abtnvfr".iter().position(|known| known == letter)? as u8,
        _ => return None,
    };
    value.is_ascii().then_some(Number { bits: value.into(), unsigned: false })
}
