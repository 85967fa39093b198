//! The extended instructions: OpenCL's standard library, and debug information.

use rspirv::dr;
use rspirv::spirv::OpenclStd100Op as Std;

use super::arithmetic::Formula;
use super::decode::Operands;
use super::function::Translator;
use super::types::{Kind, Type};
use super::{Result, invalid};
use crate::ir::Sign::{Signed, Unsigned};
use crate::ir::{Instruction, Operator, Register, Shape};

/// The set and the number come before the arguments.
const FIRST: usize = 2;
const HALF_BYTES: u64 = 2;

impl<'m> Translator<'m> {
    pub fn extended(&mut self, instruction: &dr::Instruction, ty: &'m Type) -> Result<Register> {
        let set = self.module.definition(instruction.id(0)?)?.string(0)?;
        if matches!(set, "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug") || set.starts_with("NonSemantic.") {
            return Ok(self.unknown(ty.shape));
        }
        match Std::from_u32(instruction.literal(1)? as u32) {
            Some(function) if set == "OpenCL.std" => self.standard(function, instruction, ty),
            _ => self.escape(instruction, FIRST, ty),
        }
    }

    fn standard(&mut self, function: Std, instruction: &dr::Instruction, ty: &'m Type) -> Result<Register> {
        let formula = match function {
            Std::s_min => Formula::Min(Signed),
            Std::u_min => Formula::Min(Unsigned),
            Std::s_max => Formula::Max(Signed),
            Std::u_max => Formula::Max(Unsigned),
            Std::s_clamp => Formula::Clamp(Signed),
            Std::u_clamp => Formula::Clamp(Unsigned),
            Std::s_abs => Formula::Abs(Signed),
            Std::u_abs => Formula::Abs(Unsigned),
            Std::s_mul24 | Std::u_mul24 => Formula::Plain(Operator::Multiply),
            Std::s_mad24 | Std::u_mad24 => Formula::MultiplyAdd,
            Std::select => Formula::SelectLast { is_vector: matches!(ty.kind, Kind::Vector { .. }) },
            Std::printf | Std::prefetch => return Ok(self.unknown(ty.shape)),
            Std::sincos | Std::fract | Std::frexp | Std::modf | Std::remquo | Std::lgamma_r => {
                return self.second_result(instruction, ty);
            }
            Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn => {
                let (address, shape) = self.vector_place(function, instruction, FIRST, ty)?;
                let value = self.emit(Instruction::Load { address, shape });
                return Ok(self.reshape(value, shape, ty.shape));
            }
            _ if (Std::vstoren as u32..=Std::vstorea_halfn_r as u32).contains(&(function as u32)) => {
                let data = self.operand(instruction, FIRST)?;
                let (address, shape) = self.vector_place(function, instruction, FIRST + 1, data.ty)?;
                let value = self.reshape(data.register, data.ty.shape, shape);
                return Ok(self.emit(Instruction::Store { address, value, shape }));
            }
            _ => return self.mix(instruction, FIRST, ty),
        };
        self.apply(formula, instruction, FIRST, ty)
    }

    /// The last argument points to where a second result goes.
    fn second_result(&mut self, instruction: &dr::Instruction, ty: &Type) -> Result<Register> {
        let mut inputs = self.registers(instruction, FIRST)?;
        let address = inputs.pop().ok_or_else(invalid)?;
        let shape = self.operand(instruction, instruction.operands.len() - 1)?.ty.pointee(self.module)?.shape;
        let value = self.emit(Instruction::Mix(inputs.clone(), shape));
        self.emit(Instruction::Store { address, value, shape });
        Ok(self.emit(Instruction::Mix(inputs, ty.shape)))
    }

    /// The bytes that a `vload` or a `vstore` of `data` uses. The operand `at` is the index, and the pointer follows.
    fn vector_place(
        &mut self,
        function: Std,
        instruction: &dr::Instruction,
        at: usize,
        data: &Type,
    ) -> Result<(Register, Shape)> {
        let (index, pointer) = (self.index(instruction, at, Unsigned)?, self.address(instruction, at + 1)?);
        let lane_bytes = match function {
            Std::vloadn | Std::vstoren => data.element(self.module)?.shape.bytes(),
            _ => HALF_BYTES,
        };
        let lanes = if let Kind::Vector { lanes, .. } = data.kind { lanes } else { 1 };
        let is_aligned = matches!(function, Std::vloada_halfn | Std::vstorea_halfn | Std::vstorea_halfn_r);
        let stride = lane_bytes * if is_aligned { lanes.next_power_of_two() } else { lanes };
        Ok((
            self.builder.element(pointer, index, stride, self.module.address_bits),
            Shape::Aggregate(lanes * lane_bytes),
        ))
    }

    fn reshape(&mut self, value: Register, from: Shape, to: Shape) -> Register {
        if from == to { value } else { self.emit(Instruction::Mix(vec![value], to)) }
    }
}
