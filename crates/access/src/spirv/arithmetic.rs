//! Arithmetic, comparisons and conversions, a lane at a time.

use rspirv::dr;
use rspirv::spirv::Op;

use super::Result;
use super::decode::Operands;
use super::function::{Translator, Value};
use super::types::{Kind, Type};
use crate::ir::Operator::*;
use crate::ir::Sign::{Signed, Unsigned};
use crate::ir::{Builder, Instruction, Operator, Register, Shape, Sign};

/// Coordinates come in vectors of up to four. Wider ones hold data.
const MAX_LANES: u64 = 4;

#[derive(Clone, Copy)]
pub struct Lane {
    pub register: Register,
    pub bits: u8,
}

/// What is done to one lane of each operand.
#[derive(Clone, Copy)]
pub enum Formula {
    Plain(Operator),
    /// Holds for these ways in which the operands may compare: less, equal, greater, unordered.
    Float([bool; 4]),
    Compare {
        operator: Operator,
        is_swapped: bool,
        is_negated: bool,
    },
    Negate,
    Invert,
    Resize(Sign),
    FloatResize,
    Select,
    /// OpenCL C's `select`, where a vector's lanes choose by their sign.
    SelectLast {
        is_vector: bool,
    },
    Min(Sign),
    Max(Sign),
    Clamp(Sign),
    Abs(Sign),
    MultiplyAdd,
}

impl<'m> Translator<'m> {
    /// `None` if the instruction is of another kind.
    pub fn arithmetic(&mut self, instruction: &dr::Instruction, ty: &'m Type) -> Result<Option<Register>> {
        let Some(formula) = Formula::of(instruction.class.opcode) else { return Ok(None) };
        if instruction.result_id.is_some_and(|id| self.module.decorations(id).saturates) {
            return self.mix(instruction, 0, ty).map(Some);
        }
        self.apply(formula, instruction, 0, ty).map(Some)
    }

    /// Applies a formula to the operands from one on.
    pub fn apply(
        &mut self,
        formula: Formula,
        instruction: &dr::Instruction,
        from: usize,
        ty: &'m Type,
    ) -> Result<Register> {
        let operands: Vec<_> = instruction.ids(from).map(|id| self.value(id)).collect::<Result<_>>()?;
        let result = match (formula, &operands[..], &ty.kind) {
            (Formula::Select, [condition, then, otherwise], _) if condition.ty.shape == Shape::Scalar(1) => {
                let select = Instruction::Select {
                    condition: condition.register,
                    then: then.register,
                    otherwise: otherwise.register,
                };
                (then.ty.shape == ty.shape && otherwise.ty.shape == ty.shape).then(|| self.emit(select))
            }
            (_, _, Kind::Vector { .. }) => self.apply_to_lanes(formula, &operands, ty)?,
            _ => {
                let lanes: Vec<_> = operands.iter().map(|&operand| self.lane(operand, 0)).collect::<Result<_>>()?;
                formula.emit(&mut self.builder, &lanes, ty.bits()?)
            }
        };
        let registers = || operands.iter().map(|operand| operand.register).collect();
        Ok(result.unwrap_or_else(|| self.emit(Instruction::Mix(registers(), ty.shape))))
    }

    fn apply_to_lanes(&mut self, formula: Formula, operands: &[Value<'m>], ty: &'m Type) -> Result<Option<Register>> {
        let element = ty.element(self.module)?;
        if ty.length() > MAX_LANES || !matches!(element.kind, Kind::Integer) {
            return Ok(None);
        }
        let mut into = self.unknown(ty.shape);
        for index in 0..ty.length() {
            let lanes: Vec<_> = operands.iter().map(|&operand| self.lane(operand, index)).collect::<Result<_>>()?;
            let Some(part) = formula.emit(&mut self.builder, &lanes, element.bits()?) else { return Ok(None) };
            into = self.emit(Instruction::Insert { into, offset: index * element.shape.bytes(), part });
        }
        Ok(Some(into))
    }

    /// A scalar is the same in every lane.
    pub fn lane(&mut self, value: Value<'m>, index: u64) -> Result<Lane> {
        if let Shape::Scalar(bits) = value.ty.shape {
            return Ok(Lane { register: value.register, bits });
        }
        let (ty, offset) = value.ty.part(self.module, index)?;
        let register = self.emit(Instruction::Extract { value: value.register, offset, shape: ty.shape });
        Ok(Lane { register, bits: ty.bits()? })
    }
}

impl Lane {
    pub fn resized(self, builder: &mut Builder, sign: Sign, bits: u8) -> Register {
        if bits == self.bits {
            self.register
        } else {
            builder.emit(Instruction::Resize { value: self.register, sign, bits })
        }
    }
}

impl Formula {
    fn of(op: Op) -> Option<Self> {
        let compare = |operator, is_swapped, is_negated| Self::Compare { operator, is_swapped, is_negated };
        Some(match op {
            Op::IAdd => Self::Plain(Add),
            Op::ISub => Self::Plain(Subtract),
            Op::IMul => Self::Plain(Multiply),
            Op::UDiv => Self::Plain(Divide(Unsigned)),
            Op::SDiv => Self::Plain(Divide(Signed)),
            Op::UMod => Self::Plain(Remainder(Unsigned)),
            Op::SRem => Self::Plain(Remainder(Signed)),
            Op::ShiftLeftLogical => Self::Plain(ShiftLeft),
            Op::ShiftRightLogical => Self::Plain(ShiftRight(Unsigned)),
            Op::ShiftRightArithmetic => Self::Plain(ShiftRight(Signed)),
            Op::BitwiseAnd | Op::LogicalAnd => Self::Plain(And),
            Op::BitwiseOr | Op::LogicalOr => Self::Plain(Or),
            Op::BitwiseXor | Op::LogicalNotEqual => Self::Plain(Xor),
            Op::IEqual | Op::PtrEqual | Op::LogicalEqual => compare(Equal, false, false),
            Op::INotEqual | Op::PtrNotEqual => compare(Equal, false, true),
            Op::ULessThan => compare(Less(Unsigned), false, false),
            Op::SLessThan => compare(Less(Signed), false, false),
            Op::UGreaterThan => compare(Less(Unsigned), true, false),
            Op::SGreaterThan => compare(Less(Signed), true, false),
            Op::ULessThanEqual => compare(Less(Unsigned), true, true),
            Op::SLessThanEqual => compare(Less(Signed), true, true),
            Op::UGreaterThanEqual => compare(Less(Unsigned), false, true),
            Op::SGreaterThanEqual => compare(Less(Signed), false, true),
            Op::FOrdEqual => Self::Float([false, true, false, false]),
            Op::FUnordEqual => Self::Float([false, true, false, true]),
            Op::FOrdNotEqual => Self::Float([true, false, true, false]),
            Op::FUnordNotEqual => Self::Float([true, false, true, true]),
            Op::FOrdLessThan => Self::Float([true, false, false, false]),
            Op::FUnordLessThan => Self::Float([true, false, false, true]),
            Op::FOrdGreaterThan => Self::Float([false, false, true, false]),
            Op::FUnordGreaterThan => Self::Float([false, false, true, true]),
            Op::FOrdLessThanEqual => Self::Float([true, true, false, false]),
            Op::FUnordLessThanEqual => Self::Float([true, true, false, true]),
            Op::FOrdGreaterThanEqual => Self::Float([false, true, true, false]),
            Op::FUnordGreaterThanEqual => Self::Float([false, true, true, true]),
            Op::SNegate => Self::Negate,
            Op::Not | Op::LogicalNot => Self::Invert,
            Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => Self::Resize(Unsigned),
            Op::SConvert => Self::Resize(Signed),
            Op::FConvert => Self::FloatResize,
            Op::Select => Self::Select,
            _ => return None,
        })
    }

    /// `None` if the operands do not suit the formula.
    fn emit(self, builder: &mut Builder, lanes: &[Lane], bits: u8) -> Option<Register> {
        let is_uniform = lanes.iter().all(|lane| lane.bits == bits);
        Some(match (self, lanes) {
            (Self::Plain(operator @ (ShiftLeft | ShiftRight(_))), [a, count]) if a.bits == bits => {
                let count = count.resized(builder, Unsigned, bits);
                builder.binary(operator, a.register, count)
            }
            (Self::Compare { operator, is_swapped, is_negated }, [a, b]) if a.bits == b.bits && bits == 1 => {
                let (a, b) = if is_swapped { (b, a) } else { (a, b) };
                let holds = builder.binary(operator, a.register, b.register);
                if is_negated { builder.not(holds) } else { holds }
            }
            (Self::Float([less, equal, greater, unordered]), [a, b]) if a.bits == b.bits && bits == 1 => {
                // Each test is false for unordered operands, so what holds for those is the opposite of the rest.
                let tests = [(less, FloatLess, a, b), (equal, FloatEqual, a, b), (greater, FloatLess, b, a)];
                let mut any = builder.constant(0, 1);
                for (_, operator, a, b) in tests.into_iter().filter(|test| test.0 != unordered) {
                    let holds = builder.binary(operator, a.register, b.register);
                    any = builder.binary(Or, any, holds);
                }
                if unordered { builder.not(any) } else { any }
            }
            (Self::Resize(sign), [a]) => a.resized(builder, sign, bits),
            (Self::FloatResize, [a]) => builder.emit(Instruction::FloatResize { value: a.register, bits }),
            (Self::Select, [choice, a, b]) if (choice.bits, a.bits, b.bits) == (1, bits, bits) => builder
                .emit(Instruction::Select { condition: choice.register, then: a.register, otherwise: b.register }),
            _ if !is_uniform => return None,
            (Self::Plain(operator), [a, b]) => builder.binary(operator, a.register, b.register),
            (Self::Negate, [a]) => negate(builder, *a),
            (Self::Invert, [a]) => {
                let ones = builder.constant(if bits == 1 { 1 } else { -1 }, bits);
                builder.binary(Xor, a.register, ones)
            }
            (Self::SelectLast { is_vector }, [a, b, choice]) => {
                let zero = builder.constant(0, bits);
                let (operator, then, otherwise) = if is_vector { (Less(Signed), b, a) } else { (Equal, a, b) };
                let condition = builder.binary(operator, choice.register, zero);
                builder.emit(Instruction::Select { condition, then: then.register, otherwise: otherwise.register })
            }
            (Self::Min(sign), [a, b]) => builder.min(sign, a.register, b.register),
            (Self::Max(sign), [a, b]) => builder.max(sign, a.register, b.register),
            (Self::Clamp(sign), [a, low, high]) => {
                let raised = builder.max(sign, a.register, low.register);
                builder.min(sign, raised, high.register)
            }
            (Self::Abs(Unsigned), [a]) => a.register,
            (Self::Abs(Signed), [a]) => {
                let opposite = negate(builder, *a);
                builder.max(Signed, a.register, opposite)
            }
            (Self::MultiplyAdd, [a, b, c]) => {
                let product = builder.binary(Multiply, a.register, b.register);
                builder.binary(Add, product, c.register)
            }
            _ => return None,
        })
    }
}

fn negate(builder: &mut Builder, lane: Lane) -> Register {
    let zero = builder.constant(0, lane.bits);
    builder.binary(Subtract, zero, lane.register)
}
