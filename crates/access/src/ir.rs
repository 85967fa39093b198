//! The small language that OpenCL C and SPIR-V are both turned into.
//!
//! It keeps what decides addresses: integers, pointers and control flow. A register is assigned once. What changes
//! lives in slots, which are a function's private memory. Integers have a width and no sign, arithmetic wraps, a
//! truth value is one bit, and a pointer or an image is an integer as wide as the device's addresses.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::code::Location;
use crate::{Array, Element, Member};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    /// An integer, a pointer or a floating-point number, of 1 to 64 bits.
    Scalar(u8),
    /// A vector, a struct or an array, of so many bytes.
    Aggregate(u64),
}

impl Shape {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Scalar(bits) => bits.div_ceil(8).into(),
            Self::Aggregate(bytes) => bytes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// Both operands have one width. A comparison gives one bit, and the others give that width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// Rounds towards zero.
    Divide(Sign),
    Remainder(Sign),
    /// Shifts count modulo the width, as in OpenCL C.
    ShiftLeft,
    ShiftRight(Sign),
    And,
    Or,
    Xor,
    Equal,
    Less(Sign),
    /// False if either is not a number.
    FloatEqual,
    FloatLess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WorkItem {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    LocalSize,
    NumGroups,
    GlobalOffset,
    WorkDim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Direction {
    Read,
    Write,
}

/// A program-scope or `static` variable in global memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    /// Tells apart the variables of one name that no other unit can see. `None` for one that all units share.
    pub declaration: Option<u32>,
    /// `None` for an array whose length is given elsewhere.
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    /// A floating-point constant is its bits.
    Constant {
        value: i64,
        bits: u8,
    },
    /// Some value that is computed from these, in a way that is not followed. Any address in them may be in it.
    Mix(Vec<Register>, Shape),
    Binary(Operator, Register, Register),
    /// Extends or truncates an integer.
    Resize {
        value: Register,
        sign: Sign,
        bits: u8,
    },
    /// Converts a floating-point number to another width.
    FloatResize {
        value: Register,
        bits: u8,
    },
    Select {
        condition: Register,
        then: Register,
        otherwise: Register,
    },
    /// The difference of two pointers, in bytes.
    Distance(Register, Register),
    /// The same value, from here on a pointer. It must follow each load of a pointer and each cast to one.
    Pointer(Register),
    /// The address of a slot.
    Address(Slot),
    /// An address in memory that is no argument's and is not followed: local memory, or a constant of the program.
    Elsewhere,
    /// The same, for the start of an array whose size is known.
    Array(Box<Array>),
    /// It has no effect on any value.
    Remark(Remark),
    /// The address of a variable that all launches of the program's kernels share.
    Variable(Variable),
    WorkItem {
        what: WorkItem,
        dimension: Register,
        bits: u8,
    },
    /// An image's size in pixels or layers, along one of its coordinates. It has 32 bits.
    ImageSize {
        image: Register,
        axis: u8,
    },
    /// The bytes of a value from an offset on, as another shape.
    Extract {
        value: Register,
        offset: u64,
        shape: Shape,
    },
    /// A value with some of its bytes replaced.
    Insert {
        into: Register,
        offset: u64,
        part: Register,
    },
    Load {
        address: Register,
        shape: Shape,
    },
    Store {
        address: Register,
        value: Register,
        shape: Shape,
    },
    /// Reads or writes a pixel. The coordinates have 32 bits each, and there are none where they are not plain integers.
    Pixel {
        image: Register,
        coordinates: Vec<Register>,
        direction: Direction,
    },
    /// A function of the program, in this unit or in one that it is linked with. One that is missing may do anything.
    Call {
        name: Box<str>,
        arguments: Vec<Register>,
        result: Shape,
    },
    /// Anything may be done with these values, and with the memory that they point to.
    Escape(Vec<Register>, Shape),
}

/// Something that the code does, which decides no address.
#[derive(Clone, Debug)]
pub enum Remark {
    /// A work-item has an effect that equal ones would not repeat, or can tell itself from them without asking for an id.
    Cooperates,
    /// It tests for NaN or infinity, with these words.
    TestsFiniteness(String),
    /// A `printf` has a format that does not fit: the specifier, and what it is given.
    Misprints(String),
    Has(crate::Traits),
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Terminator {
    Jump(Label),
    Branch {
        condition: Register,
        then: Label,
        otherwise: Label,
    },
    /// The block that ends the function, or one that control never leaves.
    #[default]
    Stop,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instructions: Vec<(Register, Instruction, Location)>,
    pub terminator: Terminator,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> + use<> {
        let labels = match self.terminator {
            Terminator::Jump(label) => [Some(label), None],
            Terminator::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Terminator::Stop => [None, None],
        };
        labels.into_iter().flatten().map(|label| label.0 as usize)
    }
}

/// What a kernel's parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Takes {
    /// A pointer to global or constant memory.
    Memory,
    Image,
    /// A pointer to local memory.
    Local,
    /// A sampler, a pipe or a queue.
    Other,
    Value,
    /// A pointer to a private copy of the argument's bytes.
    Copy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// Empty if it has none.
    pub name: String,
    pub takes: Takes,
    pub shape: Shape,
    /// It is declared `const`, `constant` or `read_only`.
    pub is_const: bool,
    /// What it holds, or what it points to.
    pub element: Option<Element>,
    /// Those of the struct that it points to, where the code names them.
    pub members: Vec<Member>,
}

impl Parameter {
    /// The size that `clSetKernelArg` must be given, if it is passed by value.
    pub fn value_bytes(&self) -> Option<u64> {
        self.element.filter(|_| matches!(self.takes, Takes::Value | Takes::Copy)).map(|element| element.bytes)
    }
}

/// Its parameters are its first registers.
#[derive(Clone, Debug)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    pub blocks: Vec<Block>,
    pub registers: u32,
    pub slots: u32,
    /// The addresses through which loads and stores are atomic.
    pub atomics: FxHashSet<Register>,
    /// The type of each load and store through a pointer, by the instruction's own register.
    pub elements: FxHashMap<Register, Element>,
    /// The loads whose values go straight into a store through a pointer, with that store's address.
    pub copies: FxHashMap<Register, Register>,
    /// The slots that hold arrays or structs.
    pub arrays: Vec<(Slot, Array)>,
}

impl Function {
    pub const ENTRY: Label = Label(0);
    pub const EXIT: Label = Label(1);
    /// Holds the returned value at the exit.
    pub const RESULT: Slot = Slot(0);
}

/// The functions of one unit of compilation, each translated when it is first needed.
pub trait Unit: Send {
    /// `None` if the unit does not define the function. An error says why it cannot be followed.
    fn function(&mut self, name: &str) -> Option<Result<Function, String>>;
    /// The parameters of a kernel, which may be known even if its body is not.
    fn parameters(&self, name: &str) -> Option<Vec<Parameter>>;
    /// What [`Location::file`] indexes.
    fn files(&self) -> &[crate::code::File];
    fn address_bits(&self) -> u8;
    /// Whether it may declare a [`Variable`], which any function can then use without being given it.
    fn has_variables(&self) -> bool;
}

/// Appends instructions to a function.
pub struct Builder {
    function: Function,
    /// Where instructions go.
    pub block: Label,
    /// The line that they are given.
    pub location: Location,
}

impl Builder {
    pub fn new(parameters: Vec<Parameter>) -> Self {
        let registers = parameters.len() as u32;
        let function = Function {
            parameters,
            blocks: vec![Block::default(); 2],
            registers,
            slots: 1,
            atomics: FxHashSet::default(),
            elements: FxHashMap::default(),
            copies: FxHashMap::default(),
            arrays: Vec::new(),
        };
        Self { function, block: Function::ENTRY, location: Location::default() }
    }

    pub fn finish(self) -> Function {
        self.function
    }

    pub fn slot(&mut self) -> Slot {
        self.function.slots += 1;
        Slot(self.function.slots - 1)
    }

    pub fn label(&mut self) -> Label {
        self.function.blocks.push(Block::default());
        Label(self.function.blocks.len() as u32 - 1)
    }

    pub fn emit(&mut self, instruction: Instruction) -> Register {
        let register = Register(self.function.registers);
        self.function.registers += 1;
        self.function.blocks[self.block.0 as usize].instructions.push((register, instruction, self.location));
        register
    }

    /// Emits a load or a store of an `element`.
    pub fn access(&mut self, instruction: Instruction, element: Option<Element>) -> Register {
        if let (&Instruction::Store { address, value, .. }, Some(_)) = (&instruction, element)
            && self.function.elements.contains_key(&value)
        {
            self.function.copies.insert(value, address);
        }
        let register = self.emit(instruction);
        self.function.elements.extend(element.map(|element| (register, element)));
        register
    }

    pub fn declare_array(&mut self, slot: Slot, array: Array) {
        self.function.arrays.push((slot, array));
    }

    pub fn remark(&mut self, remark: Remark) {
        self.emit(Instruction::Remark(remark));
    }

    /// Ends the current block. What is emitted next goes to a new one that nothing leads to.
    pub fn end(&mut self, terminator: Terminator) {
        self.function.blocks[self.block.0 as usize].terminator = terminator;
        self.block = self.label();
    }

    /// Ends the current block with a jump to `label`, and goes on there.
    pub fn enter(&mut self, label: Label) {
        self.function.blocks[self.block.0 as usize].terminator = Terminator::Jump(label);
        self.block = label;
    }

    /// Ends the current block with a branch, and goes on where the condition holds. Gives the other way.
    pub fn branch(&mut self, condition: Register) -> Label {
        let (then, otherwise) = (self.label(), self.label());
        self.function.blocks[self.block.0 as usize].terminator = Terminator::Branch { condition, then, otherwise };
        self.block = then;
        otherwise
    }

    pub fn ret(&mut self, result: Option<(Register, Shape)>) {
        if let Some((value, shape)) = result {
            self.set(Function::RESULT, value, shape);
        }
        self.end(Terminator::Jump(Function::EXIT));
    }

    pub fn set(&mut self, slot: Slot, value: Register, shape: Shape) {
        let address = self.emit(Instruction::Address(slot));
        self.emit(Instruction::Store { address, value, shape });
    }

    pub fn get(&mut self, slot: Slot, shape: Shape) -> Register {
        let address = self.emit(Instruction::Address(slot));
        self.emit(Instruction::Load { address, shape })
    }

    /// The same address, for atomic loads and stores.
    pub fn atomic(&mut self, address: Register) -> Register {
        let register = self.emit(Instruction::Pointer(address));
        self.function.atomics.insert(register);
        self.remark(Remark::Cooperates);
        self.remark(Remark::Has(crate::Traits::ATOMICS));
        register
    }

    pub fn constant(&mut self, value: i64, bits: u8) -> Register {
        self.emit(Instruction::Constant { value, bits })
    }

    pub fn binary(&mut self, operator: Operator, left: Register, right: Register) -> Register {
        self.emit(Instruction::Binary(operator, left, right))
    }

    pub fn not(&mut self, truth: Register) -> Register {
        let one = self.constant(1, 1);
        self.binary(Operator::Xor, truth, one)
    }

    pub fn min(&mut self, sign: Sign, a: Register, b: Register) -> Register {
        let condition = self.binary(Operator::Less(sign), a, b);
        self.emit(Instruction::Select { condition, then: a, otherwise: b })
    }

    pub fn max(&mut self, sign: Sign, a: Register, b: Register) -> Register {
        let condition = self.binary(Operator::Less(sign), a, b);
        self.emit(Instruction::Select { condition, then: b, otherwise: a })
    }

    /// `address + index * stride`, where the address and the index have `bits`.
    pub fn element(&mut self, address: Register, index: Register, stride: u64, bits: u8) -> Register {
        let stride = self.constant(stride as i64, bits);
        let offset = self.binary(Operator::Multiply, index, stride);
        self.binary(Operator::Add, address, offset)
    }

    /// Emits a loop that runs `body` for each index below `count`, which has `bits`.
    pub fn repeat(&mut self, count: Register, bits: u8, body: impl FnOnce(&mut Self, Register)) {
        let (counter, shape, head) = (self.slot(), Shape::Scalar(bits), self.label());
        let (zero, one) = (self.constant(0, bits), self.constant(1, bits));
        self.set(counter, zero, shape);
        self.enter(head);
        let index = self.get(counter, shape);
        let goes_on = self.binary(Operator::Less(Sign::Unsigned), index, count);
        let done = self.branch(goes_on);
        body(self, index);
        let next = self.binary(Operator::Add, index, one);
        self.set(counter, next, shape);
        self.enter(head);
        self.block = done;
    }

    /// `get_global_linear_id` or `get_local_linear_id`.
    pub fn linear_id(&mut self, is_global: bool, bits: u8) -> Register {
        let mut sum = self.constant(0, bits);
        for dimension in (0..3).rev() {
            let dimension = self.constant(dimension, 32);
            let mut ask = |what| self.emit(Instruction::WorkItem { what, dimension, bits });
            let (size, id) = if is_global {
                let (size, id, offset) =
                    (ask(WorkItem::GlobalSize), ask(WorkItem::GlobalId), ask(WorkItem::GlobalOffset));
                (size, self.binary(Operator::Subtract, id, offset))
            } else {
                (ask(WorkItem::LocalSize), ask(WorkItem::LocalId))
            };
            let scaled = self.binary(Operator::Multiply, sum, size);
            sum = self.binary(Operator::Add, scaled, id);
        }
        sum
    }
}
