//! C's operators, on numbers, vectors and pointers.

use super::operands::{Operand, Value};
use super::parser::{Parsed, Parser};
use super::types::{INT, Type};
use crate::ir::{Instruction, Operator, Register, Sign};

fn is_comparison(symbol: &str) -> bool {
    matches!(symbol, "==" | "!=" | "<" | ">" | "<=" | ">=")
}

impl Parser<'_> {
    pub fn int(&mut self, value: i64) -> Value {
        Value { register: self.constant(value, 32), ty: INT }
    }

    pub fn cast(&mut self, operand: impl Into<Operand>, ty: Type) -> Parsed<Value> {
        Ok(Value { register: self.convert(operand.into(), &ty)?, ty })
    }

    /// Any binary operator that evaluates both sides.
    pub fn operate(&mut self, symbol: &str, a: Value, b: Value) -> Parsed<Value> {
        if a.ty.pointee().is_some() || b.ty.pointee().is_some() {
            return self.on_pointers(symbol, a, b);
        }
        let ty = match symbol {
            "<<" | ">>" => a.ty.promoted(),
            _ => a.ty.common(&b.ty).ok_or_else(|| format!("the operands of `{symbol}` are not understood"))?,
        };
        let (a, b) = (self.cast(a, ty.clone())?, self.cast(b, ty.clone())?);
        match (&ty, is_comparison(symbol)) {
            (&Type::Int(bits, _) | &Type::Float(bits), true) => {
                let truth = self.compare(symbol, &ty, a.register, b.register, bits);
                self.cast(Value { register: truth, ty: Type::Bool }, INT)
            }
            (_, false) if Self::is_followed(&ty) => self.by_lanes(&[a, b], &ty, |parser, lanes, bits, sign| {
                let operator = match symbol {
                    "+" => Operator::Add,
                    "-" => Operator::Subtract,
                    "*" => Operator::Multiply,
                    "/" => Operator::Divide(sign),
                    "%" => Operator::Remainder(sign),
                    "<<" => Operator::ShiftLeft,
                    ">>" => Operator::ShiftRight(sign),
                    "&" => Operator::And,
                    "|" => Operator::Or,
                    _ => Operator::Xor,
                };
                parser.binary(operator, lanes[0], lanes[1], bits)
            }),
            (Type::Vector(element, lanes), true) => {
                let bits = 8 * self.layouts().size_of(element)? as u8;
                let mask = Type::vector(Type::Int(bits, Sign::Signed), (*lanes).into());
                if !Self::is_followed(&ty) {
                    return Ok(Value { register: self.mix(&[], &mask)?, ty: mask });
                }
                // In a vector, truth has all bits set.
                self.by_lanes(&[a, b], &mask, |parser, lanes, bits, _| {
                    let truth = parser.compare(symbol, element, lanes[0], lanes[1], bits);
                    parser.resize(truth, 1, Sign::Signed, bits)
                })
            }
            _ => Ok(Value { register: self.mix(&[a.register, b.register], &ty)?, ty }),
        }
    }

    /// Computes each lane of an integer or a short vector of them from the same lane of each operand.
    pub fn by_lanes(
        &mut self,
        operands: &[Value],
        ty: &Type,
        mut compute: impl FnMut(&mut Self, &[Register], u8, Sign) -> Register,
    ) -> Parsed<Value> {
        let (&Type::Int(bits, sign), lanes) = ty.lanes() else { return self.unexpected() };
        let mut parts = Vec::new();
        for lane in 0..lanes {
            let inputs =
                operands.iter().map(|operand| Ok(self.lane(operand, lane)?.register)).collect::<Parsed<Vec<_>>>()?;
            parts.push(compute(self, &inputs, bits, sign));
        }
        Ok(Value { register: self.compose(&parts, ty)?, ty: ty.clone() })
    }

    fn compare(&mut self, symbol: &str, ty: &Type, a: Register, b: Register, bits: u8) -> Register {
        let (equal, less) = match *ty {
            Type::Int(_, sign) => (Operator::Equal, Operator::Less(sign)),
            _ => (Operator::FloatEqual, Operator::FloatLess),
        };
        let (a, b) = if symbol.starts_with('>') { (b, a) } else { (a, b) };
        let opposite = match symbol {
            "==" => return self.binary(equal, a, b, bits),
            "<" | ">" => return self.binary(less, a, b, bits),
            "!=" => self.binary(equal, a, b, bits),
            _ if less != Operator::FloatLess => self.binary(less, b, a, bits),
            _ => {
                let (is_less, is_equal) = (self.code.binary(less, a, b), self.code.binary(equal, a, b));
                return self.code.binary(Operator::Or, is_less, is_equal);
            }
        };
        self.not(opposite)
    }

    fn on_pointers(&mut self, symbol: &str, a: Value, b: Value) -> Parsed<Value> {
        let (size_t, bits) = (self.layouts().size_t(), self.layouts().address_bits);
        let stride = |value: &Value| value.ty.pointee().map(|pointee| self.layouts().size_of(&pointee.ty));
        match (symbol, stride(&a), stride(&b)) {
            _ if is_comparison(symbol) => {
                let (a, b) = (self.cast(a, size_t.clone())?, self.cast(b, size_t)?);
                self.operate(symbol, a, b)
            }
            ("+", None, _) => self.on_pointers(symbol, b, a),
            ("+" | "-", Some(stride), None) => {
                let stride = if symbol == "-" { stride?.wrapping_neg() } else { stride? };
                let index = self.convert(b.into(), &size_t)?;
                Ok(Value { register: self.code.element(a.register, index, stride, bits), ty: a.ty })
            }
            ("-", Some(stride), Some(_)) => {
                let (distance, stride) = (
                    self.code.emit(Instruction::Distance(a.register, b.register)),
                    self.constant(stride? as i64, bits),
                );
                let register = self.code.binary(Operator::Divide(Sign::Signed), distance, stride);
                Ok(Value { register, ty: Type::Int(bits, Sign::Signed) })
            }
            _ => Err(format!("`{symbol}` is applied to a pointer")),
        }
    }

    /// `+`, `-`, `~` or `!`.
    pub fn operate_on_one(&mut self, symbol: &str, value: Value) -> Parsed<Value> {
        let (zero, all) = (self.int(0), self.int(-1));
        match (symbol, &value.ty) {
            ("+", _) => self.cast(value.clone(), value.ty.promoted()),
            ("-", &Type::Float(bits)) => {
                let sign = self.code.constant(1 << (bits - 1), bits);
                Ok(Value { register: self.code.binary(Operator::Xor, value.register, sign), ..value })
            }
            ("-", _) => self.operate("-", zero, value),
            ("~", _) => self.operate("^", value, all),
            _ => self.operate("==", value, zero),
        }
    }
}
