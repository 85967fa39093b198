//! Names, literals and calls, and the indices, members and lanes that follow them.

use super::formats;
use super::operands::{Form, Memory, Operand, Value};
use super::parser::{Meaning, Parsed, Parser, Storage};
use super::types::{INT, Space, Type};
use crate::ir::{Instruction, Remark, Shape, Sign, Variable};
use crate::preprocess::Kind;
use crate::{AddressSpace, Traits};

/// How the constants of the language begin. Any other unknown name may be a type, which would change the grammar.
const CONSTANT_PREFIXES: &[&str] = &[
    "CLK_",
    "CL_",
    "memory_order_",
    "memory_scope_",
    "M_",
    "FLT_",
    "DBL_",
    "HALF_",
    "FP_",
    "HUGE_VAL",
    "INFINITY",
    "NAN",
    "MAXFLOAT",
    "ATOMIC_",
];

impl Parser<'_> {
    pub fn primary(&mut self) -> Parsed<Operand> {
        let traits = self.traits_at(self.at);
        if traits != Traits::default() {
            self.code.remark(Remark::Has(traits));
        }
        match (self.kind(), self.peek()) {
            (Some(Kind::Number), text) => {
                self.number(text).ok_or(()).or_else(|()| self.unexpected()).inspect(|_| _ = self.take())
            }
            (Some(Kind::Character), _) => match *self.take().as_bytes() {
                [b'\'', plain @ ..0x80, b'\''] => Ok(self.int(plain.into()).into()),
                _ => Ok(Operand::value(self.mix(&[], &INT)?, INT)),
            },
            (Some(Kind::String), _) | (_, "__func__") => {
                while self.kind() == Some(Kind::String) || self.peek() == "__func__" {
                    self.take();
                }
                let address = self.code.emit(Instruction::Elsewhere);
                Ok(self.place(address, Type::Array(Type::Int(8, Sign::Signed).into(), None), Space::Constant))
            }
            (Some(Kind::Identifier), name) if self.ahead(1) == "(" && self.meaning(name).is_none() => self.call(name),
            (Some(Kind::Identifier), name) => self.named(name),
            _ => {
                self.expect("(")?;
                let inner = if self.peek() == "{" { self.block()? } else { Some(self.expression()?) };
                self.expect(")")?;
                Ok(inner.unwrap_or_else(|| Operand::value(self.constant(0, 8), Type::Void)))
            }
        }
    }

    fn number(&mut self, text: &str) -> Option<Operand> {
        let text = text.to_ascii_lowercase();
        let (digits, radix) = match (text.strip_prefix("0x"), text.strip_prefix("0b")) {
            (Some(digits), _) => (digits, 16),
            (_, Some(digits)) => (digits, 2),
            _ => (&text[..], if text.starts_with('0') { 8 } else { 10 }),
        };
        if digits.contains(['.', if radix == 16 { 'p' } else { 'e' }]) {
            let bits = if text.ends_with('f') {
                32
            } else if text.ends_with('h') {
                16
            } else {
                64
            };
            let value = text.trim_end_matches(['f', 'h', 'l']).parse().unwrap_or(f64::NAN);
            return Some(Operand::value(self.float(value, bits), Type::Float(bits)));
        }
        let (digits, suffix) = digits.split_at(digits.trim_end_matches(['u', 'l']).len());
        let value = u64::from_str_radix(digits, radix).ok()?;
        let candidates = [(32, Sign::Signed), (32, Sign::Unsigned), (64, Sign::Signed), (64, Sign::Unsigned)];
        let (bits, sign) = candidates.into_iter().find(|&(bits, sign)| {
            let is_allowed = match sign {
                Sign::Signed => !suffix.contains('u') && value >> (bits - 1) == 0,
                Sign::Unsigned => bits == 64 || ((suffix.contains('u') || radix != 10) && value >> bits == 0),
            };
            is_allowed && (bits == 64 || !suffix.contains('l'))
        })?;
        Some(Operand::value(self.constant(value as i64, bits), Type::Int(bits, sign)))
    }

    fn named(&mut self, name: &str) -> Parsed<Operand> {
        let meaning = match self.meaning(name).cloned() {
            None if matches!(name, "true" | "false") => Meaning::Constant((name == "true").into(), INT),
            None if CONSTANT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                Meaning::Variable(Storage::Elsewhere, Type::Unknown, Space::Constant)
            }
            None => return self.unexpected(),
            Some(meaning) => meaning,
        };
        let operand = match meaning {
            Meaning::Constant(value, ty) if let Shape::Scalar(bits) = self.layouts().shape_of(&ty)? => {
                self.take();
                Operand::value(self.constant(value, bits), ty)
            }
            Meaning::Variable(storage, ty, space) => {
                self.take();
                let address = self.code.emit(match storage {
                    Storage::Private(slot) => Instruction::Address(slot),
                    Storage::Program(declaration) => {
                        let bytes = self.globals.layouts.size_of(&ty).ok().filter(|&bytes| bytes > 0);
                        Instruction::Variable(Variable { name: name.to_owned(), declaration, bytes })
                    }
                    Storage::Elsewhere => {
                        let space = if space == Space::Local { AddressSpace::Local } else { AddressSpace::Constant };
                        let array = self.globals.layouts.array_of(name, &ty, space);
                        array.map_or(Instruction::Elsewhere, |array| Instruction::Array(array.into()))
                    }
                });
                self.place(address, ty, space)
            }
            _ => return self.unexpected(),
        };
        Ok(operand)
    }

    fn call(&mut self, name: &str) -> Parsed<Operand> {
        self.take();
        let line = self.code.location;
        let format = Some(self.ahead(1))
            .filter(|it| name == "printf" && it.starts_with('"') && matches!(self.ahead(2), "," | ")"));
        let arguments =
            self.arguments()?.into_iter().map(|argument| self.value(argument)).collect::<Parsed<Vec<_>>>()?;
        self.code.location = line;
        if let Some(words) =
            format.and_then(|format| formats::mismatch(format, arguments.iter().skip(1).map(|it| &it.ty)))
        {
            self.code.remark(Remark::Misprints(words));
        }
        let overloads = self.globals.functions.get(name).map_or(&[][..], Vec::as_slice);
        let fits = |index: &usize| {
            let parameters = &overloads[*index].signature.parameters;
            parameters.len() == arguments.len()
                && parameters.iter().zip(&arguments).all(|((_, wanted), given)| wanted.ty.takes(&given.ty))
        };
        // A declaration with no body may be that of a built-in function, and a definition may overload one.
        let is_built_in = Self::is_built_in(name, &self.globals.layouts);
        let chosen = match overloads.len() {
            1 if !is_built_in => Some(0),
            _ => {
                let mut fitting = (0..overloads.len()).filter(fits);
                fitting
                    .next()
                    .filter(|&index| fitting.next().is_none() && (overloads[index].body.is_some() || !is_built_in))
            }
        };
        let Some(index) = chosen else {
            let is_ambiguous = overloads.iter().any(|overload| overload.body.is_some() || !is_built_in);
            if is_ambiguous {
                self.code.remark(Remark::Cooperates);
            }
            return if is_ambiguous { self.unknown_call(&arguments) } else { self.built_in(name, &arguments) }
                .map(Operand::from);
        };
        let name = if overloads.len() == 1 { name.into() } else { format!("{name}#{index}").into() };
        let signature = overloads[index].signature.clone();
        let mut registers = Vec::new();
        for (position, argument) in arguments.into_iter().enumerate() {
            let ty = signature.parameters.get(position).map_or(&argument.ty, |(_, parameter)| &parameter.ty).clone();
            registers.push(self.convert(argument.into(), &ty)?);
        }
        let result = self.layouts().shape_of(&signature.result)?;
        let register = self.code.emit(Instruction::Call { name, arguments: registers, result });
        Ok(Operand::value(self.typed(register, &signature.result), signature.result.clone()))
    }

    pub fn postfixes(&mut self, mut operand: Operand) -> Parsed<Operand> {
        while matches!(self.peek(), "[" | "." | "->" | "++" | "--") {
            operand = match self.take() {
                "[" => self.indexed(operand)?,
                "." => self.member(operand)?,
                "->" => self
                    .value(operand)
                    .and_then(|pointer| self.target(pointer))
                    .and_then(|target| self.member(target))?,
                symbol => {
                    let one = self.int(1);
                    self.update(&operand, &symbol[1..], one.into())?.0
                }
            };
        }
        Ok(operand)
    }

    fn indexed(&mut self, base: Operand) -> Parsed<Operand> {
        let line = self.code.location;
        let base = match (base.ty.clone(), &base.form) {
            (Type::Vector(..), Form::Lanes(..)) => return self.unexpected(),
            (Type::Vector(element, _), _) => {
                Value { ty: Type::pointer_to(Type::clone(&element), Space::Private), ..self.address_of(base)? }
            }
            _ => self.value(base)?,
        };
        let index = self.expression().and_then(|index| self.value(index))?;
        self.expect("]")?;
        let pointer = self.operate("+", base, index)?;
        self.code.location = line;
        self.target(pointer)
    }

    fn member(&mut self, base: Operand) -> Parsed<Operand> {
        let name = self.peek();
        let (element, count) = base.ty.lanes();
        let selected = match (self.layouts().field(&base.ty, name), lanes(name, count)) {
            (Some((offset, ty)), _) => {
                let memory = if let Form::Place(_, _, memory) = base.form { memory } else { Memory::default() };
                // A member of a packed struct has no more alignment than the struct and its offset give it.
                let most = self.layouts().alignment_of(&base.ty)?.min(1 << offset.trailing_zeros().min(63));
                let is_lowered = self.layouts().alignment_of(&ty).is_ok_and(|natural| most < natural);
                let alignment = memory
                    .alignment
                    .or(is_lowered.then_some(most))
                    .map(|it| if is_lowered { it.min(most) } else { it });
                let pointer = self.address_of(base)?;
                let address = self.offset(pointer.register, offset);
                Operand { ty, form: Form::Place(address, self.code.location, Memory { alignment, ..memory }) }
            }
            _ if base.ty == Type::Unknown => base,
            (None, Some(picked)) if count > 1 => {
                let ty = Type::vector(element.clone(), picked.len());
                match base.form {
                    Form::Value(register) => {
                        let vector = Value { register, ty: base.ty };
                        let parts = picked.iter().map(|&lane| Ok(self.lane(&vector, lane.into())?.register));
                        let parts = parts.collect::<Parsed<Vec<_>>>()?;
                        Operand::value(self.compose(&parts, &ty)?, ty)
                    }
                    Form::Place(address, at, _) => Operand { ty, form: Form::Lanes(address, at, picked) },
                    Form::Lanes(address, at, outer) => {
                        // The upper half of three lanes ends with one that is undefined.
                        let picked = picked.iter().map(|&lane| outer[usize::from(lane).min(outer.len() - 1)]).collect();
                        Operand { ty, form: Form::Lanes(address, at, picked) }
                    }
                }
            }
            _ => return self.unexpected(),
        };
        self.take();
        Ok(selected)
    }
}

/// The lanes that `.xy`, `.s0F` or `.odd` picks from a vector of `count`.
fn lanes(name: &str, count: usize) -> Option<Vec<u8>> {
    let all = count.next_power_of_two() as u8;
    let picked: Vec<_> = match name {
        "lo" => (0..all / 2).collect(),
        "hi" => (all / 2..all).collect(),
        "even" => (0..all).step_by(2).collect(),
        "odd" => (1..all).step_by(2).collect(),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => digits.chars().map(|digit| Some(digit.to_digit(16)? as u8)).collect::<Option<_>>()?,
            None => name.chars().map(|letter| Some("xyzwrgba".find(letter)? as u8 % 4)).collect::<Option<_>>()?,
        },
    };
    matches!(picked.len(), 1..=4 | 8 | 16).then_some(picked)
}
