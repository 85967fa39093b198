//! A work-item's ids and sizes, which compilers ask for through built-in variables or through calls.

use rspirv::dr;
use rspirv::spirv::{BuiltIn, Op};

use super::decode::Operands;
use super::function::Translator;
use super::types::Type;
use super::{Result, invalid};
use crate::ir::{Builder, Instruction, Register, Shape, Sign, WorkItem};

/// Each built-in with its function in OpenCL C, and its name after `__spirv_BuiltIn`.
const FUNCTIONS: [(BuiltIn, &str, &str); 11] = [
    (BuiltIn::GlobalInvocationId, "get_global_id", "GlobalInvocationId"),
    (BuiltIn::LocalInvocationId, "get_local_id", "LocalInvocationId"),
    (BuiltIn::WorkgroupId, "get_group_id", "WorkgroupId"),
    (BuiltIn::GlobalSize, "get_global_size", "GlobalSize"),
    (BuiltIn::WorkgroupSize, "get_local_size", "WorkgroupSize"),
    (BuiltIn::EnqueuedWorkgroupSize, "get_enqueued_local_size", "EnqueuedWorkgroupSize"),
    (BuiltIn::NumWorkgroups, "get_num_groups", "NumWorkgroups"),
    (BuiltIn::GlobalOffset, "get_global_offset", "GlobalOffset"),
    (BuiltIn::WorkDim, "get_work_dim", "WorkDim"),
    (BuiltIn::GlobalLinearId, "get_global_linear_id", "GlobalLinearId"),
    (BuiltIn::LocalInvocationIndex, "get_local_linear_id", "LocalInvocationIndex"),
];

impl<'m> Translator<'m> {
    /// Follows pointers to built-in variables, and gives the value if this is a load through one.
    pub fn built_in(&mut self, instruction: &dr::Instruction, ty: &'m Type) -> Result<Option<Register>> {
        let (Some(result), Ok(pointer)) = (instruction.result_id, instruction.id(0)) else { return Ok(None) };
        let variable = || Some((self.module.decorations(pointer).built_in?, None));
        let Some((built_in, lane)) = self.built_ins.get(&pointer).copied().or_else(variable) else { return Ok(None) };
        let starts_at_zero = instruction.id(1).is_ok_and(|id| self.module.number(id) == Some(0));
        let is_whole = lane.is_none() && self.operand(instruction, 0)?.ty.pointee(self.module)?.length() > 0;
        let lane = match (instruction.class.opcode, instruction.operands.len()) {
            (Op::Load, _) => {
                let load = |builder: &mut Builder, axis: u8, bits| {
                    let dimension = lane.unwrap_or_else(|| builder.constant(axis.into(), 32));
                    ask(builder, built_in, dimension, bits)
                };
                return self.by_dimension(ty, load).map(Some);
            }
            (Op::CopyObject | Op::PtrCastToGeneric, _) => lane,
            (Op::AccessChain | Op::InBoundsAccessChain, 2) if is_whole => Some(self.dimension(instruction, 1)?),
            (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, 3) if is_whole && starts_at_zero => {
                Some(self.dimension(instruction, 2)?)
            }
            _ => return Ok(None),
        };
        self.built_ins.insert(result, (built_in, lane));
        Ok(None)
    }

    /// `None` if the name is not that of a work-item function, as the Itanium ABI mangles it.
    pub fn work_item_call(&mut self, name: &str, call: &dr::Instruction, ty: &Type) -> Result<Option<Register>> {
        let is_it = |(_, in_c, in_spirv): &&(_, &str, &str)| {
            demangle(name).is_some_and(|name| name == *in_c || name.strip_prefix("__spirv_BuiltIn") == Some(in_spirv))
        };
        let Some(&(built_in, ..)) = FUNCTIONS.iter().find(is_it) else { return Ok(None) };
        let dimension = if call.operands.len() > 1 { self.dimension(call, 1)? } else { self.builder.constant(0, 32) };
        Ok(Some(ask(&mut self.builder, built_in, dimension, ty.bits()?)))
    }

    /// A scalar or a vector with one integer for each dimension. `lane` is given the dimension and the width.
    pub fn by_dimension(&mut self, ty: &'m Type, lane: impl Fn(&mut Builder, u8, u8) -> Register) -> Result<Register> {
        if let Shape::Scalar(bits) = ty.shape {
            return Ok(lane(&mut self.builder, 0, bits));
        }
        let element = ty.element(self.module)?;
        let (bits, count) = (element.bits()?, u8::try_from(ty.length()).map_err(|_| invalid())?);
        let lanes: Vec<_> = (0..count).map(|axis| (lane(&mut self.builder, axis, bits), element.shape)).collect();
        self.assemble(&lanes, ty)
    }

    fn dimension(&mut self, instruction: &dr::Instruction, index: usize) -> Result<Register> {
        let value = self.operand(instruction, index)?;
        Ok(self.lane(value, 0)?.resized(&mut self.builder, Sign::Unsigned, 32))
    }
}

fn ask(builder: &mut Builder, built_in: BuiltIn, dimension: Register, bits: u8) -> Register {
    let what = match built_in {
        BuiltIn::GlobalInvocationId => WorkItem::GlobalId,
        BuiltIn::LocalInvocationId => WorkItem::LocalId,
        BuiltIn::WorkgroupId => WorkItem::GroupId,
        BuiltIn::GlobalSize => WorkItem::GlobalSize,
        BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => WorkItem::LocalSize,
        BuiltIn::NumWorkgroups => WorkItem::NumGroups,
        BuiltIn::GlobalOffset => WorkItem::GlobalOffset,
        BuiltIn::WorkDim => WorkItem::WorkDim,
        BuiltIn::GlobalLinearId => return builder.linear_id(true, bits),
        BuiltIn::LocalInvocationIndex => return builder.linear_id(false, bits),
        _ => return builder.emit(Instruction::Mix(Vec::new(), Shape::Scalar(bits))),
    };
    builder.emit(Instruction::WorkItem { what, dimension, bits })
}

fn demangle(name: &str) -> Option<&str> {
    let rest = name.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    rest.get(..length.parse().ok()?)
}
