//! What each name is defined as.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::lexer::Piece;
use super::spellings::{CLOSE, COMMA, ELLIPSIS, HASH, OPEN, PASTE, VA_ARGS};

#[derive(Clone, Default)]
pub enum Definition {
    /// Nothing has been said of the name, so a vendor may have defined it.
    #[default]
    Unmentioned,
    Undefined,
    Macro(Rc<Macro>),
    /// One of these numbers, the likeliest first. `None` is undefined.
    OneOf(Rc<[Option<u32>]>),
    Line,
    File,
    Counter,
    Pragma,
}

pub struct Macro {
    /// How many it has, if it is like a function. The variable arguments count as one.
    pub parameters: Option<usize>,
    pub variadic: bool,
    pub body: Vec<Part>,
}

/// A token of a macro's body.
pub struct Part {
    pub piece: Piece,
    pub role: Role,
    /// Whether `##` comes before it.
    pub pasted: bool,
}

#[derive(Clone, Copy)]
pub enum Role {
    Itself,
    Parameter(usize),
    Stringified(usize),
}

impl Macro {
    /// From what follows the name in `#define`. `None` if a compiler would refuse it.
    pub fn parse(mut line: &[Piece]) -> Option<Self> {
        let mut parsed = Self { parameters: None, variadic: false, body: Vec::with_capacity(line.len()) };
        let mut names = FxHashMap::default();
        if line.first().is_some_and(|first| first.is(OPEN) && !first.spaced) {
            let end = line.iter().position(|piece| piece.is(CLOSE))?;
            for parameter in line[1..end].split(|piece| piece.is(COMMA)).filter(|_| end > 1) {
                let (name, variadic) = match parameter {
                    [dots] if dots.is(ELLIPSIS) => (VA_ARGS, true),
                    [name, dots] if dots.is(ELLIPSIS) => (name.name()?, true),
                    [name] => (name.name()?, false),
                    _ => return None,
                };
                if parsed.variadic || names.insert(name, names.len()).is_some() {
                    return None;
                }
                parsed.variadic = variadic;
            }
            parsed.parameters = Some(names.len());
            line = &line[end + 1..];
        }

        let mut pieces = line.iter();
        let mut pasted = false;
        while let Some(&piece) = pieces.next() {
            if piece.is(PASTE) {
                parsed.body.last()?;
                pasted = true;
                continue;
            }
            let role = if piece.is(HASH) && parsed.parameters.is_some() {
                Role::Stringified(*names.get(&pieces.next()?.token.spelling)?)
            } else {
                names.get(&piece.token.spelling).map_or(Role::Itself, |&index| Role::Parameter(index))
            };
            parsed.body.push(Part { piece, role, pasted: std::mem::take(&mut pasted) });
        }
        (!pasted).then_some(parsed)
    }
}

#[derive(Clone, Default)]
struct Entry {
    definition: Definition,
    expanding: bool,
}

/// By spelling.
#[derive(Default)]
pub struct Macros(Vec<Entry>);

impl Macros {
    pub fn get(&self, name: u32) -> &Definition {
        self.0.get(name as usize).map_or(&Definition::Unmentioned, |entry| &entry.definition)
    }

    pub fn set(&mut self, name: u32, definition: Definition) {
        self.entry(name).definition = definition;
    }

    pub fn is_expanding(&self, name: u32) -> bool {
        self.0.get(name as usize).is_some_and(|entry| entry.expanding)
    }

    pub fn set_expanding(&mut self, name: u32, expanding: bool) {
        self.entry(name).expanding = expanding;
    }

    fn entry(&mut self, name: u32) -> &mut Entry {
        if self.0.len() <= name as usize {
            self.0.resize_with(name as usize + 1, Entry::default);
        }
        &mut self.0[name as usize]
    }
}
