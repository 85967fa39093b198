//! Bytes to instructions, and their operands.

use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{Decoration, MAGIC_NUMBER, Op, Word};

use super::{Result, invalid};

const HEADER_WORDS: usize = 5;

/// An `OpSpecConstantOp` comes out as the instruction that it names, and an `OpTypeInt` with its width in place of its
/// sign, which OpenCL has no use for.
pub fn instructions(bytes: &[u8]) -> Result<Vec<Instruction>> {
    let is_big_endian = bytes.starts_with(&MAGIC_NUMBER.to_be_bytes());
    let read = if is_big_endian { Word::from_be_bytes } else { Word::from_le_bytes };
    let words: Vec<Word> = bytes.as_chunks().0.iter().map(|&word| read(word)).collect();
    let bytes: Vec<u8> = screen(&words).ok_or_else(invalid)?.into_iter().flat_map(Word::to_le_bytes).collect();
    let mut list = List(Vec::new());
    rspirv::binary::parse_bytes(bytes, &mut list).map_err(|error| format!("the SPIR-V cannot be read: {error}"))?;
    Ok(list.0)
}

/// Leaves only what rspirv 0.13 can take. It panics on a string in an instruction that is cut off and on some
/// `OpSpecConstantOp`s, misreads those with a list of indices, and gives up at a constant of an odd width and at any
/// enumerant that is new to it.
fn screen(words: &[Word]) -> Option<Vec<Word>> {
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
    let mut kept = header.to_vec();
    while let Some(first) = rest.first() {
        let instruction = rest.split_off(..(first >> 16) as usize)?;
        let operands = instruction.get(1..)?;
        match Op::from_u32(first & 0xffff) {
            Some(Op::SpecConstantOp) => {
                let (&[ty, id, opcode], operands) = operands.split_first_chunk()?;
                Op::from_u32(opcode).filter(|&op| op != Op::SpecConstantOp)?;
                kept.extend([(instruction.len() as Word - 1) << 16 | opcode, ty, id]);
                kept.extend(operands);
            }
            Some(Op::TypeInt) => {
                let &[id, bits, _] = operands else { return None };
                kept.extend([*first, id, if bits > 32 { 64 } else { 32 }, bits]);
            }
            Some(op) if has_no_bearing(op, operands) => {}
            _ => kept.extend(instruction),
        }
    }
    Some(kept)
}

fn has_no_bearing(op: Op, operands: &[Word]) -> bool {
    use Decoration::{BuiltIn, CPacked, FuncParamAttr, LinkageAttributes, SaturatedConversion, SpecId};
    match op {
        Op::Decorate => !matches!(
            operands.get(1).copied().and_then(Decoration::from_u32),
            Some(BuiltIn | CPacked | FuncParamAttr | LinkageAttributes | SaturatedConversion | SpecId)
        ),
        Op::Nop | Op::Capability | Op::Extension | Op::ExecutionMode | Op::ExecutionModeId => true,
        Op::Source | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed | Op::MemberName => true,
        Op::MemberDecorate | Op::MemberDecorateString | Op::DecorateId | Op::DecorateString => true,
        Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL => true,
        _ => false,
    }
}

/// rspirv's own loader refuses debug information outside functions.
struct List(Vec<Instruction>);

impl Consumer for List {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}

/// Operands by position, not counting the result and its type.
pub trait Operands {
    fn id(&self, index: usize) -> Result<Word>;
    fn ids(&self, from: usize) -> impl Iterator<Item = Word>;
    fn literal(&self, index: usize) -> Result<u64>;
    fn string(&self, index: usize) -> Result<&str>;
}

impl Operands for Instruction {
    fn id(&self, index: usize) -> Result<Word> {
        self.operands.get(index).and_then(Operand::id_ref_any).ok_or_else(invalid)
    }

    fn ids(&self, from: usize) -> impl Iterator<Item = Word> {
        self.operands.iter().skip(from).filter_map(Operand::id_ref_any)
    }

    fn literal(&self, index: usize) -> Result<u64> {
        match self.operands.get(index) {
            Some(&(Operand::LiteralBit32(number) | Operand::LiteralExtInstInteger(number))) => Ok(number.into()),
            Some(&Operand::LiteralBit64(number)) => Ok(number),
            _ => Err(invalid()),
        }
    }

    fn string(&self, index: usize) -> Result<&str> {
        match self.operands.get(index) {
            Some(Operand::LiteralString(text)) => Ok(text),
            _ => Err(invalid()),
        }
    }
}
