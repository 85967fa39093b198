//! OpenCL C. A unit's declarations are read at once, and a function's body when a kernel needs it.
//!
//! The code has been accepted by a compiler, so this checks nothing. What it does not understand is an error for the
//! function that holds it, and for no other.

mod built_ins;
mod declarations;
mod declarators;
mod expressions;
mod formats;
mod operands;
mod operators;
mod parser;
mod primaries;
mod statements;
mod types;

use std::sync::Arc;

use self::parser::{Declared, Globals, Meaning, Parsed, Parser, Scope, Storage};
use self::types::{Layouts, Signature, Space, Type};
use crate::code::File;
use crate::ir::{self, Builder, Function, Parameter, Register, Takes};
use crate::preprocess::Tokens;

struct Unit {
    tokens: Arc<Tokens>,
    globals: Globals,
}

pub fn unit(tokens: Arc<Tokens>, address_bits: u32) -> Box<dyn ir::Unit> {
    let layouts = Layouts { address_bits: if address_bits == 32 { 32 } else { 64 }, records: Vec::new() };
    let mut globals = Globals {
        layouts,
        scopes: vec![Scope::default()],
        functions: Default::default(),
        has_variables: false,
        traits: Default::default(),
    };
    let mut at = 0;
    while at < tokens.list.len() {
        let mut parser = Parser::new(&tokens, at, &mut globals, Builder::new(Vec::new()));
        if !parser.accept(";") && parser.declaration().is_err() {
            parser.at = at;
            skip_declaration(&mut parser);
        }
        at = parser.at;
    }
    Box::new(Unit { tokens, globals })
}

/// It ends at a semicolon, or with a function's body.
fn skip_declaration(parser: &mut Parser<'_>) {
    let mut follows_bracket = false;
    loop {
        let first = parser.peek();
        parser.skip();
        if matches!(first, ";" | "") || (first == "{" && follows_bracket) {
            return;
        }
        follows_bracket = first == "(";
    }
}

impl Unit {
    /// An overload's name has its number after a `#`.
    fn definition(&self, name: &str) -> Option<(Arc<Signature>, usize)> {
        let (name, index) = name.split_once('#').map_or((name, None), |(name, index)| (name, index.parse().ok()));
        let Declared { signature, body } = match (&self.globals.functions.get(name)?[..], index) {
            ([only], None) => only,
            (overloads, index) => overloads.get::<usize>(index?)?,
        };
        Some((signature.clone(), (*body)?))
    }

    fn describe(&self, signature: &Signature) -> Parsed<Vec<Parameter>> {
        let parameter = |(name, declared): &(String, types::Qualified)| {
            let (takes, is_const) = match &declared.ty {
                Type::Pointer(pointee) if pointee.space != Space::Local => {
                    (Takes::Memory, pointee.is_const || pointee.space == Space::Constant)
                }
                Type::Image(_) => (Takes::Image, declared.is_const),
                Type::Pointer(_) => (Takes::Local, false),
                Type::Opaque => (Takes::Other, false),
                _ => (Takes::Value, false),
            };
            let layouts = &self.globals.layouts;
            let element = layouts.element_of(declared.ty.pointee().map_or(&declared.ty, |pointee| &pointee.ty));
            let members = declared.ty.pointee().map(|pointee| layouts.members_of(&pointee.ty)).unwrap_or_default();
            Ok(Parameter {
                name: name.clone(),
                takes,
                shape: layouts.shape_of(&declared.ty)?,
                is_const,
                element,
                members,
            })
        };
        signature.parameters.iter().map(parameter).collect()
    }

    fn translate(&mut self, signature: &Signature, body: usize) -> Parsed<Function> {
        let parameters = self.describe(signature)?;
        let mut parser = Parser::new(&self.tokens, body, &mut self.globals, Builder::new(parameters.clone()));
        parser.result = signature.result.clone();
        let parsed = parser.scoped(|parser| {
            for ((index, (name, declared)), parameter) in (0..).zip(&signature.parameters).zip(&parameters) {
                let slot = parser.code.slot();
                parser.code.set(slot, Register(index), parameter.shape);
                parser.declare(name, Meaning::Variable(Storage::Private(slot), declared.ty.clone(), Space::Private));
            }
            parser.block()
        });
        let line = parser.location().line;
        parsed.map_err(|cause| format!("{cause}, on line {line}"))?;
        parser.code.ret(None);
        Ok(parser.code.finish())
    }
}

impl ir::Unit for Unit {
    fn function(&mut self, name: &str) -> Option<Result<Function, String>> {
        self.definition(name).map(|(signature, body)| self.translate(&signature, body))
    }

    fn parameters(&self, name: &str) -> Option<Vec<Parameter>> {
        self.describe(&self.definition(name)?.0).ok()
    }

    fn files(&self) -> &[File] {
        &self.tokens.files
    }

    fn address_bits(&self) -> u8 {
        self.globals.layouts.address_bits
    }

    fn has_variables(&self) -> bool {
        self.globals.has_variables
    }
}
