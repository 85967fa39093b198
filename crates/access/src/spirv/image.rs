//! Pixels, and the sizes of images.

use rspirv::dr;
use rspirv::spirv::Op;

use super::decode::Operands;
use super::function::Translator;
use super::types::{Kind, Type};
use super::{Result, invalid};
use crate::ir::{Direction, Instruction, Register, Shape, Sign};

impl<'m> Translator<'m> {
    pub fn pixel(&mut self, instruction: &dr::Instruction, direction: Direction, ty: &Type) -> Result<Register> {
        let (image, at) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        let Kind::Image { axes, .. } = image.ty.kind else { return Err(invalid()) };
        // Further operands choose a level of detail or a sample, or add an offset.
        let is_plain = match instruction.class.opcode {
            Op::ImageRead => instruction.ids(2).next().is_none(),
            Op::ImageWrite => instruction.ids(3).next().is_none(),
            Op::ImageSampleExplicitLod => instruction.ids(2).all(|id| self.module.number(id) == Some(0)),
            _ => false,
        };
        let mut coordinates = Vec::new();
        if is_plain && matches!(at.ty.element(self.module).unwrap_or(at.ty).kind, Kind::Integer) {
            for axis in 0..axes {
                coordinates.push(self.lane(at, axis.into())?.resized(&mut self.builder, Sign::Signed, 32));
            }
        }
        if direction == Direction::Write {
            // The colour could hide an address.
            let (address, shape) = (self.emit(Instruction::Elsewhere), Shape::Scalar(64));
            let operands = self.registers(instruction, 2)?;
            let value = self.emit(Instruction::Mix(operands, shape));
            self.emit(Instruction::Store { address, value, shape });
        }
        self.emit(Instruction::Pixel { image: image.register, coordinates, direction });
        Ok(self.unknown(ty.shape))
    }

    pub fn image_size(&mut self, instruction: &dr::Instruction, ty: &'m Type) -> Result<Register> {
        let image = self.operand(instruction, 0)?.register;
        if instruction.ids(1).any(|level| self.module.number(level) != Some(0)) {
            return Ok(self.unknown(ty.shape));
        }
        self.by_dimension(ty, |builder, axis, bits| {
            let value = builder.emit(Instruction::ImageSize { image, axis });
            builder.emit(Instruction::Resize { value, sign: Sign::Unsigned, bits })
        })
    }
}
