//! Reads types: specifiers, declarators, structs, enums and attributes.

use std::sync::Arc;

use super::parser::{MAX_NESTING, Meaning, Parsed, Parser};
use super::types::{Field, INT, MAX_BYTES, Qualified, Record, Signature, Space, Type, UINT};
use crate::analysis::terms::read_as;
use crate::ir::Sign;
use crate::preprocess::Packing;

/// Words that may stand in a declaration and that decide no address. Each may also be written with `__` around it.
const IGNORED: &[&str] =
    &["volatile", "restrict", "inline", "kernel", "register", "auto", "generic", "extension", "nosvm"];
const OTHER_STARTS: &[&str] = &[
    "typedef",
    "static",
    "extern",
    "const",
    "global",
    "local",
    "constant",
    "private",
    "read_only",
    "write_only",
    "read_write",
    "signed",
    "unsigned",
    "struct",
    "union",
    "enum",
    "attribute",
    "typeof",
];

pub struct Specifiers {
    pub base: Qualified,
    pub is_typedef: bool,
    pub is_static: bool,
    pub is_extern: bool,
}

#[derive(Default)]
struct Attributes {
    is_packed: bool,
    alignment: u64,
}

impl Attributes {
    fn apply_to(&self, ty: &mut Qualified) {
        ty.alignment = ty.alignment.max(self.alignment);
        ty.own_alignment = if self.is_packed { 1 } else { ty.own_alignment };
    }
}

/// `__global` is `global`, and `__attribute__` is `attribute`.
fn keyword(word: &str) -> &str {
    match word.strip_prefix("__") {
        Some(rest) => rest.strip_suffix("__").unwrap_or(rest),
        // These are keywords only with their underscores.
        None if matches!(word, "attribute" | "extension" | "nosvm" | "typeof") => "",
        None => word,
    }
}

impl<'a> Parser<'a> {
    fn named_type(&self, name: &str) -> Option<Qualified> {
        match self.meaning(name) {
            Some(Meaning::Type(ty)) => Some(ty.clone()),
            Some(_) => None,
            None => self.layouts().built_in(name).map(Qualified::from),
        }
    }

    pub fn is_type_ahead(&self, count: usize) -> bool {
        let word = self.ahead(count);
        let is_keyword = || IGNORED.contains(&keyword(word)) || OTHER_STARTS.contains(&keyword(word));
        self.named_type(word).is_some() || (is_keyword() && self.meaning(word).is_none())
    }

    /// Takes a qualifier or an attribute, if one is next.
    fn qualifier(&mut self, ty: &mut Qualified) -> Parsed<bool> {
        match keyword(self.peek()) {
            "attribute" => return self.attributes().map(|found| found.apply_to(ty)).map(|()| true),
            "const" | "read_only" => ty.is_const = true,
            "global" => ty.space = Space::Global,
            "constant" => ty.space = Space::Constant,
            "local" => ty.space = Space::Local,
            "private" | "write_only" | "read_write" => {}
            word if IGNORED.contains(&word) => {}
            _ => return Ok(false),
        }
        self.take();
        Ok(true)
    }

    pub fn skip_attributes(&mut self) -> Parsed<()> {
        self.attributes().map(drop)
    }

    fn attributes(&mut self) -> Parsed<Attributes> {
        let mut found = Attributes::default();
        while keyword(self.peek()) == "attribute" {
            self.take();
            self.expect("(")?;
            self.expect("(")?;
            while !self.accept(")") {
                match keyword(self.peek()) {
                    "packed" => found.is_packed = true,
                    "aligned" if self.ahead(1) == "(" => {
                        self.at += 2;
                        found.alignment = self.constant_expression()?.clamp(1, MAX_BYTES as i64) as u64;
                    }
                    "aligned" | "vector_size" | "ext_vector_type" | "mode" | "cleanup" | "alias" => {
                        return self.unexpected();
                    }
                    _ if self.kind().is_none() => return self.unexpected(),
                    _ => {}
                }
                self.skip();
            }
            self.expect(")")?;
        }
        Ok(found)
    }

    pub fn specifiers(&mut self) -> Parsed<Specifiers> {
        let mut found = Specifiers { base: Type::Void.into(), is_typedef: false, is_static: false, is_extern: false };
        let (mut ty, mut sign, mut is_pipe, mut inherited) = (None, None, false, 0);
        loop {
            match (keyword(self.peek()), &ty) {
                _ if self.qualifier(&mut found.base)? => continue,
                ("typedef", _) => found.is_typedef = true,
                ("static", _) => found.is_static = true,
                ("extern", _) => found.is_extern = true,
                ("signed", _) => sign = Some(Sign::Signed),
                ("unsigned", _) => sign = Some(Sign::Unsigned),
                ("pipe", None) if sign.is_none() && self.meaning("pipe").is_none() => is_pipe = true,
                // `long long` is reserved, and compilers that take it differ on its size.
                ("long", Some(Type::Int(64, _))) => return self.unexpected(),
                ("int", Some(Type::Int(..))) => {}
                ("char" | "short" | "int" | "long", None | Some(Type::Int(..))) => {
                    ty = self.layouts().built_in(self.peek())
                }
                ("struct" | "union" | "enum" | "typeof", None) => {
                    ty = Some(self.nested(Self::composite)?);
                    continue;
                }
                (_, None) if let Some(named) = self.named_type(self.peek()).filter(|_| sign.is_none()) => {
                    let base = &mut found.base;
                    base.space = if base.space == Space::Private { named.space } else { base.space };
                    base.is_const |= named.is_const;
                    inherited = named.own_alignment;
                    ty = Some(named.ty);
                }
                _ => break,
            }
            self.take();
        }
        if found.is_typedef || found.base.own_alignment == 0 {
            found.base.own_alignment = inherited;
        }
        found.base.ty = match (ty, sign) {
            _ if is_pipe => Type::Opaque,
            (Some(Type::Int(bits, _)), Some(sign)) => Type::Int(bits, sign),
            (None, Some(sign)) => Type::Int(32, sign),
            (Some(ty), _) => ty,
            (None, None) => return self.unexpected(),
        };
        Ok(found)
    }

    fn composite(&mut self) -> Parsed<Type> {
        let word = keyword(self.take());
        if word == "typeof" {
            self.expect("(")?;
            let ty = if self.is_type_ahead(0) { self.type_name()? } else { self.unevaluated(Self::expression)?.ty };
            return self.expect(")").map(|()| ty);
        }
        let (attributes, tag) = (self.attributes()?, self.name());
        if word == "enum" {
            return self.enumeration(tag, attributes);
        }
        let is_defined_here = self.accept("{");
        let visible = if is_defined_here { 1 } else { usize::MAX };
        let mut scopes = self.globals.scopes.iter().rev().take(visible);
        let record = tag.and_then(|tag| scopes.find_map(|scope| scope.tags.get(tag).copied())).unwrap_or_else(|| {
            let record = self.globals.layouts.records.len();
            self.globals.layouts.records.push(None);
            self.scope().tags.extend(tag.map(|tag| (tag.to_owned(), record)));
            record
        });
        if is_defined_here {
            let layout = self.members(word == "union", attributes)?;
            let slot = &mut self.globals.layouts.records[record];
            if slot.is_some() {
                return Err("a struct is defined twice".to_owned());
            }
            *slot = Some(layout);
        }
        Ok(Type::Record(record))
    }

    /// An enum is unsigned unless a constant is negative, and is as narrow as its constants allow if it is packed.
    fn enumeration(&mut self, tag: Option<&str>, before: Attributes) -> Parsed<Type> {
        let name = format!("enum {}", tag.unwrap_or_default());
        if !self.accept("{") {
            return self.named_type(&name).map(|known| known.ty).ok_or(format!("`{name:.40}` is not understood"));
        }
        let (mut next, mut lowest, mut highest) = (0, 0i64, 0i64);
        while !self.accept("}") {
            let Some(name) = self.name() else { return self.unexpected() };
            if self.accept("=") {
                next = self.constant_expression()?;
            }
            (lowest, highest) = (lowest.min(next), highest.max(next));
            let types = [(INT, i32::try_from(next).is_ok()), (UINT, u32::try_from(next).is_ok())];
            let ty = types.into_iter().find(|it| it.1).map_or(Type::Int(64, Sign::Signed), |it| it.0);
            self.declare(name, Meaning::Constant(next, ty));
            next = next.saturating_add(1);
            self.accept(",");
        }
        let narrowest = if self.attributes()?.is_packed || before.is_packed { 8 } else { 32 };
        let sign = if lowest < 0 { Sign::Signed } else { Sign::Unsigned };
        let holds = |&bits: &u8| {
            bits >= narrowest && [lowest, highest].iter().all(|&it| read_as(it.into(), bits, sign) == it.into())
        };
        let bits = [8, 16, 32].into_iter().find(holds).unwrap_or(64);
        self.declare(&name, Meaning::Type(Type::Int(bits, sign).into()));
        Ok(Type::Int(bits, sign))
    }

    fn members(&mut self, is_union: bool, before: Attributes) -> Parsed<Record> {
        let most = match self.tokens.packing_at(self.at - 1) {
            Packing::Natural => u64::MAX,
            Packing::Bytes(bytes) => bytes,
            Packing::Unknown => return Err("a `#pragma pack` is not understood".to_owned()),
        };
        let mut members = Vec::new();
        while !self.accept("}") {
            if self.accept(";") {
                continue;
            }
            let base = self.specifiers()?.base;
            loop {
                members.push(self.declarator(base.clone())?);
                if !self.accept(",") {
                    break;
                }
            }
            self.expect(";")?;
        }
        let after = self.attributes()?;
        let layouts = self.layouts();
        let alignment = before.alignment.max(after.alignment).max(1);
        let mut record = Record { fields: Vec::new(), bytes: 0, alignment, depth: 0 };
        for (name, Qualified { ty, alignment, own_alignment, .. }) in members {
            let natural = match own_alignment {
                _ if before.is_packed || after.is_packed => 1,
                0 => layouts.alignment_of(&ty)?,
                own => own,
            };
            let alignment = alignment.max(natural).clamp(1, most);
            let offset = if is_union { 0 } else { record.bytes.next_multiple_of(alignment) };
            let bytes = if matches!(ty, Type::Array(_, None)) { 0 } else { layouts.size_of(&ty)? };
            (record.bytes, record.alignment) = (record.bytes.max(offset + bytes), record.alignment.max(alignment));
            if let (Type::Record(inner), None) = (&ty, name) {
                record.depth = record.depth.max(1 + layouts.records[*inner].as_ref().map_or(0, |inner| inner.depth));
            }
            if record.depth > 8 || record.bytes > MAX_BYTES {
                return Err("a struct is too large".to_owned());
            }
            record.fields.push(Field { name: name.unwrap_or_default().to_owned(), offset, ty });
        }
        record.bytes = record.bytes.next_multiple_of(record.alignment);
        Ok(record)
    }

    pub fn type_name(&mut self) -> Parsed<Type> {
        let base = self.specifiers()?.base;
        match self.declarator(base)? {
            (None, found) => Ok(found.ty),
            (Some(name), _) => Err(format!("`{name:.40}` is not understood")),
        }
    }

    /// Gives the name, if there is one, and its type.
    pub fn declarator(&mut self, mut ty: Qualified) -> Parsed<(Option<&'a str>, Qualified)> {
        while self.accept("*") {
            ty = Type::Pointer(Arc::new(shallow(ty)?)).into();
            while self.qualifier(&mut ty)? {}
        }
        if self.peek() == "(" && self.ahead(1) != ")" && !self.is_type_ahead(1) {
            // What follows the brackets applies first.
            let inner = self.at + 1;
            self.skip();
            let ty = self.suffixes(ty)?;
            let end = std::mem::replace(&mut self.at, inner);
            let found = self.nested(|parser| parser.declarator(ty))?;
            self.expect(")")?;
            self.at = end;
            return Ok(found);
        }
        let name = if keyword(self.peek()) == "attribute" { None } else { self.name() };
        Ok((name, self.suffixes(ty)?))
    }

    fn suffixes(&mut self, mut ty: Qualified) -> Parsed<Qualified> {
        if self.accept("(") {
            let parameters = self.nested(|parser| parser.scoped(Self::parameters))?;
            ty = Type::Function(Arc::new(Signature { result: shallow(ty)?.ty, parameters })).into();
        } else if self.accept("[") {
            while self.qualifier(&mut Type::Void.into())? || self.accept("static") {}
            let count = if self.peek() == "]" { None } else { Some(self.constant_expression()? as u64) };
            self.expect("]")?;
            let element = shallow(self.nested(|parser| parser.suffixes(ty))?)?;
            ty = Qualified { ty: Type::Array(Arc::new(element.ty), count), ..element };
        }
        self.attributes()?.apply_to(&mut ty);
        Ok(ty)
    }

    fn parameters(&mut self) -> Parsed<Vec<(String, Qualified)>> {
        let mut parameters = Vec::new();
        while !self.accept(")") {
            if !self.accept("...") {
                let base = self.specifiers()?.base;
                let (name, mut ty) = self.declarator(base)?;
                if let Type::Array(element, _) = &ty.ty {
                    ty = Type::Pointer(Arc::new(Qualified { ty: Type::clone(element), ..ty })).into();
                }
                if ty.ty != Type::Void {
                    parameters.push((name.unwrap_or_default().to_owned(), shallow(ty)?));
                }
            }
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        Ok(parameters)
    }
}

/// Refuses to build on a type that is already too deep, or on a function, to which OpenCL C has no pointers.
fn shallow(ty: Qualified) -> Parsed<Qualified> {
    if ty.ty.depth() < MAX_NESTING { Ok(ty) } else { Err("a type is not understood".to_owned()) }
}
