//! Vectors, structs and arrays as values.

use rspirv::dr;

use super::decode::Operands;
use super::function::Translator;
use super::types::{Kind, Type};
use super::{Result, invalid};
use crate::ir::{Instruction, Register, Shape};

/// The zeros of anything larger are not followed.
const MAX_ZEROED_BYTES: u64 = 128;

impl<'m> Translator<'m> {
    pub fn null(&mut self, ty: &'m Type) -> Result<Register> {
        let mut into = self.unknown(ty.shape);
        if ty.shape.bytes() <= MAX_ZEROED_BYTES {
            for index in 0..ty.length().min(MAX_ZEROED_BYTES) {
                if let (&Type { shape: Shape::Scalar(bits), .. }, offset) = ty.part(self.module, index)? {
                    let part = self.builder.constant(0, bits);
                    into = self.emit(Instruction::Insert { into, offset, part });
                }
            }
        }
        Ok(into)
    }

    pub fn construct(&mut self, instruction: &dr::Instruction, ty: &'m Type) -> Result<Register> {
        let mut parts = Vec::new();
        for id in instruction.ids(0) {
            let value = self.value(id)?;
            if let (Kind::Vector { .. }, Kind::Vector { lanes, .. }) = (&ty.kind, &value.ty.kind) {
                for index in 0..*lanes {
                    let lane = self.lane(value, index)?;
                    parts.push((lane.register, Shape::Scalar(lane.bits)));
                }
            } else {
                parts.push((value.register, value.ty.shape));
            }
        }
        self.assemble(&parts, ty)
    }

    pub fn assemble(&mut self, parts: &[(Register, Shape)], ty: &Type) -> Result<Register> {
        let mut into = self.unknown(ty.shape);
        for (index, &(part, shape)) in (0..).zip(parts) {
            let (_, offset) =
                ty.part(self.module, index).ok().filter(|(ty, _)| ty.shape == shape).ok_or_else(invalid)?;
            into = self.emit(Instruction::Insert { into, offset, part });
        }
        Ok(into)
    }

    pub fn extract(&mut self, instruction: &dr::Instruction, ty: &Type) -> Result<Register> {
        let whole = self.operand(instruction, 0)?;
        let offset = self.offset_of(ty, whole.ty, instruction, 1)?;
        Ok(self.emit(Instruction::Extract { value: whole.register, offset, shape: ty.shape }))
    }

    pub fn insert(&mut self, instruction: &dr::Instruction, ty: &'m Type) -> Result<Register> {
        let (part, whole) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        if whole.ty.shape != ty.shape {
            return Err(invalid());
        }
        let offset = self.offset_of(part.ty, ty, instruction, 2)?;
        Ok(self.emit(Instruction::Insert { into: whole.register, offset, part: part.register }))
    }

    pub fn shuffle(&mut self, instruction: &dr::Instruction, ty: &Type) -> Result<Register> {
        let (first, second) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        let shape = ty.element(self.module)?.shape;
        let mut parts = Vec::new();
        for index in 2..instruction.operands.len() {
            let choice = instruction.literal(index)?;
            let lane = match choice.checked_sub(first.ty.length()) {
                _ if choice == u32::MAX.into() => None,
                Some(choice) => Some(self.lane(second, choice)?),
                None => Some(self.lane(first, choice)?),
            };
            parts.push(
                lane.map_or_else(|| (self.unknown(shape), shape), |lane| (lane.register, Shape::Scalar(lane.bits))),
            );
        }
        self.assemble(&parts, ty)
    }

    /// Follows the literal indices from an operand on, which must lead to something like `part`.
    fn offset_of(&self, part: &Type, whole: &'m Type, instruction: &dr::Instruction, from: usize) -> Result<u64> {
        let (mut ty, mut offset) = (whole, 0);
        for index in from..instruction.operands.len() {
            let (inner, within) = ty.part(self.module, instruction.literal(index)?)?;
            (ty, offset) = (inner, offset + within);
        }
        (ty.shape == part.shape).then_some(offset).ok_or_else(invalid)
    }
}
