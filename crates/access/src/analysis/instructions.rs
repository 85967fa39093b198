//! What each instruction does to formulas.

use std::rc::Rc;

use super::influence::Influence;
use super::memory::At;
use super::state::State;
use super::terms::Node;
use super::values::{Contents, Root, Roots, Scalar, Value};
use super::{Frame, Run};
use crate::code::Location;
use crate::ir::{Function, Instruction, Operator, Register, Remark, Shape, Sign};

impl Run<'_> {
    fn value(&mut self, frame: &Frame<'_>, register: Register) -> Value {
        let value = frame.registers.get(register.0 as usize).cloned().flatten();
        value.unwrap_or_else(|| Value::unknown(&mut self.summary.terms, Roots::default(), Shape::Scalar(64)))
    }

    pub(super) fn scalar(&mut self, frame: &Frame<'_>, register: Register) -> Scalar {
        match self.value(frame, register) {
            Value::Scalar(scalar) => scalar,
            other => Scalar { term: self.summary.terms.unknown(64), roots: other.roots() },
        }
    }

    fn roots(&mut self, frame: &Frame<'_>, registers: &[Register]) -> Roots {
        registers.iter().fold(Roots::default(), |roots, &register| roots.with(&self.value(frame, register).roots()))
    }

    /// Gives its result, or `None` if it is a call that never returns.
    pub(super) fn instruction(
        &mut self,
        frame: &Frame<'_>,
        state: &mut State,
        own: Register,
        instruction: &Instruction,
        location: Location,
    ) -> Result<Option<Value>, String> {
        let at = At { unit: frame.unit, location, is_atomic: false, element: None };
        let Function { atomics, elements, copies, .. } = frame.function;
        let through =
            |address| At { is_atomic: atomics.contains(&address), element: elements.get(&own).copied(), ..at };
        Ok(Some(match *instruction {
            Instruction::Load { address, shape } => {
                let (at, address) = (through(address), self.scalar(frame, address));
                let (first_site, value) = (self.summary.sites.len(), self.load(state, &address, shape, at));
                let target = copies.get(&own).and_then(|target| frame.registers.get(target.0 as usize)?.as_ref());
                let is_copied = target.is_some_and(|target| matches!(target.roots().list(), [Root::Argument(_)]));
                self.summary.sites[first_site..].iter_mut().for_each(|site| site.is_copied = is_copied);
                value
            }
            Instruction::Store { address, value, shape } => {
                let at = through(address);
                let (address, mut value) = (self.scalar(frame, address), self.value(frame, value));
                let terms = &mut self.summary.terms;
                if value.shape(terms) != shape {
                    value = value.contents(terms).read(terms, 0, shape);
                }
                self.store(state, &address, &value, at);
                value
            }
            Instruction::Pixel { image, ref coordinates, direction } => {
                let image = self.scalar(frame, image);
                let coordinates: Vec<_> =
                    coordinates.iter().map(|&register| self.scalar(frame, register).term).collect();
                self.pixel(state, &image, &coordinates, direction, at);
                Value::Scalar(image)
            }
            Instruction::Array(ref array) => self.array(array),
            Instruction::Remark(ref remark) => {
                match remark {
                    Remark::Cooperates => self.summary.cooperates = true,
                    Remark::Has(traits) => self.summary.traits |= *traits,
                    Remark::Misprints(words) => {
                        self.summary.misprint.get_or_insert_with(|| (words.clone(), frame.unit, location));
                    }
                    Remark::TestsFiniteness(words) => {
                        self.summary.finiteness_test.get_or_insert_with(|| (words.clone(), frame.unit, location));
                    }
                }
                Value::scalar(self.summary.terms.constant(0, 1), Roots::default())
            }
            Instruction::Variable(ref variable) => self.variable(frame.unit, variable)?,
            Instruction::Call { ref name, ref arguments, result } => {
                let arguments = arguments.iter().map(|&register| self.value(frame, register)).collect();
                return self.call(frame.unit, state, name, arguments, result);
            }
            Instruction::Escape(ref operands, shape) => {
                let roots = self.roots(frame, operands);
                let reach = self.reach(state, roots);
                let line = if location.line > 0 { format!(", on line {}", location.line) } else { String::new() };
                self.give_away(
                    state,
                    &reach,
                    shape,
                    &format!("it is passed to a built-in function or to assembly that is not known{line}"),
                )
            }
            _ => self.compute(frame, instruction),
        }))
    }

    /// The instructions that touch no memory.
    fn compute(&mut self, frame: &Frame<'_>, instruction: &Instruction) -> Value {
        let plain = |term| Value::scalar(term, Roots::default());
        match *instruction {
            Instruction::Constant { value, bits } => plain(self.summary.terms.constant(value, bits)),
            Instruction::Mix(ref operands, shape) => {
                // A truth holds no address, whatever it was made from.
                let roots = if shape == Shape::Scalar(1) { Roots::default() } else { self.roots(frame, operands) };
                let influences = operands.iter().map(|&it| self.value(frame, it).influence(&self.summary.terms));
                let influence = influences.reduce(|all, one| all | one).unwrap_or(Influence::UNTRACED);
                Value::derived(&mut self.summary.terms, influence, roots, shape)
            }
            Instruction::Binary(operator, a, b) => {
                let (a, b) = (self.scalar(frame, a), self.scalar(frame, b));
                let term = self.summary.terms.binary(operator, a.term, b.term);
                if self.summary.terms.bits(term) == 1 {
                    plain(term)
                } else {
                    Value::scalar(term, a.roots.with(&b.roots))
                }
            }
            Instruction::Distance(a, b) => {
                let (a, b) = (self.scalar(frame, a), self.scalar(frame, b));
                let term = self.summary.terms.binary(Operator::Subtract, a.term, b.term);
                let cancels = a.roots == b.roots && a.roots.list().len() == 1;
                if cancels { plain(term) } else { Value::scalar(term, a.roots.with(&b.roots)) }
            }
            Instruction::Resize { value, sign, bits } => {
                let Scalar { term, roots } = self.scalar(frame, value);
                Value::scalar(self.summary.terms.resize(term, sign, bits), roots)
            }
            Instruction::FloatResize { value, bits } => {
                let Scalar { term, roots } = self.scalar(frame, value);
                Value::scalar(self.summary.terms.make(Node::FloatResize(term), bits), roots)
            }
            Instruction::Select { condition, then, otherwise } => {
                let condition = self.scalar(frame, condition).term;
                let (then, otherwise) = (self.value(frame, then), self.value(frame, otherwise));
                let terms = &mut self.summary.terms;
                let (condition, shape) = (terms.resize(condition, Sign::Unsigned, 1), then.shape(terms));
                let (then, otherwise) = (then.contents(terms), otherwise.contents(terms));
                Contents::select(terms, condition, &then, &otherwise).read(terms, 0, shape)
            }
            Instruction::Pointer(value) => {
                let Scalar { term, roots } = self.scalar(frame, value);
                let is_foreign = roots.is_empty() && self.summary.terms.as_constant(term) != Some(0);
                Value::scalar(term, if is_foreign { Roots::of(Root::Foreign) } else { roots })
            }
            Instruction::Address(slot) => self.address_of(frame.base + slot.0 as usize),
            Instruction::WorkItem { what, dimension, bits } => {
                let dimension = self.scalar(frame, dimension).term;
                let known = self.summary.terms.as_constant(dimension);
                for (is_asked, index) in self.summary.asks.iter_mut().zip(0..) {
                    *is_asked |= known.is_none_or(|known| known == index);
                }
                plain(self.summary.terms.make(Node::WorkItem(what, dimension), bits))
            }
            Instruction::ImageSize { image, axis } => plain(match self.scalar(frame, image).roots.list() {
                &[Root::Argument(index)] => self.summary.terms.make(Node::ImageSize { index, axis }, 32),
                _ => self.summary.terms.unknown(32),
            }),
            Instruction::Extract { value, offset, shape } => {
                self.value(frame, value).contents(&self.summary.terms).read(&mut self.summary.terms, offset, shape)
            }
            Instruction::Insert { into, offset, part } => {
                let (into, part) = (self.value(frame, into), self.value(frame, part));
                let terms = &mut self.summary.terms;
                let (mut contents, shape) = (into.contents(terms), into.shape(terms));
                Rc::make_mut(&mut contents).write(terms, offset, &part);
                contents.read(terms, 0, shape)
            }
            _ => Value::unknown(
                &mut self.summary.terms,
                Roots::of(Root::Elsewhere),
                Shape::Scalar(self.summary.address_bits),
            ),
        }
    }
}
