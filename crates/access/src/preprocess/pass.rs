//! One pass over a unit, under one combination of choices.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::choices::{Choices, Question};
use super::directives::Frame;
use super::expand::Pending;
use super::includes::Includes;
use super::lexer::Piece;
use super::macros::{Definition, Macros};
use super::options::Options;
use super::packing::{Changes, Packings};
use super::spellings::Spellings;
use super::text::Text;
use super::{Kind, Token, limits, predefined};
use crate::code::{Device, Location, Source};

/// Why a pass did not reach the end.
pub enum Stop {
    /// It met `#error`.
    Refused(String),
    Unreadable(String),
}

impl From<String> for Stop {
    fn from(reason: String) -> Self {
        Self::Unreadable(reason)
    }
}

/// What all the passes over a unit have in common.
pub struct Shared<'a> {
    pub options: &'a Options,
    pub spellings: Spellings,
    pub includes: Includes<'a>,
    pub steps: usize,
}

impl<'a> Shared<'a> {
    pub fn new(source: &'a Source, options: &'a Options) -> Result<Self, String> {
        Ok(Self { options, spellings: Spellings::new(), includes: Includes::new(source, options)?, steps: 0 })
    }
}

pub struct Pass<'a, 's> {
    pub shared: &'a mut Shared<'s>,
    choices: &'a mut Choices,
    pub macros: Macros,
    /// The files being read, the innermost last.
    pub frames: Vec<Frame>,
    /// What comes before the rest of the innermost file, in reverse.
    pub pending: Vec<Pending>,
    /// Whether a macro that followed a space has just expanded to nothing.
    pub owes_space: bool,
    /// How many arguments are being expanded, one inside the other.
    pub nesting: usize,
    pub includes: usize,
    pub counter: u32,
    /// The files that said `#pragma once`, by their identities.
    pub included_once: FxHashSet<String>,
    /// What `#pragma push_macro` put aside.
    pub pushed: FxHashMap<u32, Vec<Definition>>,
    pub packings: Packings,
}

impl<'a, 's> Pass<'a, 's> {
    pub fn new(shared: &'a mut Shared<'s>, choices: &'a mut Choices) -> Self {
        Self {
            shared,
            choices,
            macros: Macros::default(),
            frames: Vec::new(),
            pending: Vec::new(),
            owes_space: false,
            nesting: 0,
            includes: 0,
            counter: 0,
            included_once: FxHashSet::default(),
            pushed: FxHashMap::default(),
            packings: Packings::default(),
        }
    }

    /// The unit's tokens, and where its packing changes.
    pub fn run(mut self, device: &Device) -> Result<(Vec<Token>, Changes), Stop> {
        let options = self.shared.options;
        let mut tokens = Vec::new();
        self.spend(device.extensions.len() + device.features.as_ref().map_or(0, String::len))?;
        predefined::define(device, options, &mut self.macros, &mut self.shared.spellings);

        // The language's own header comes after the options, so its definitions win.
        let mut preamble = options.directives.clone();
        preamble.push(predefined::HEADER.to_owned());
        preamble.extend(options.first_includes.iter().map(|name| format!("#include \"{name}\"")));
        for text in preamble {
            self.read(Rc::new(Text::verbatim(text.into_bytes())), &mut tokens)?;
        }
        self.read(self.shared.includes.text(0), &mut tokens)?;
        Ok((tokens, self.packings.changes))
    }

    fn read(&mut self, text: Rc<Text>, tokens: &mut Vec<Token>) -> Result<(), Stop> {
        self.enter(text, 0)?;
        while let Some(piece) = self.next_expanded()? {
            self.packings.note_token(tokens.len());
            tokens.push(piece.token);
            check_length(tokens.len())?;
        }
        Ok(())
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.shared.steps += steps;
        if self.shared.steps > limits::STEPS {
            return Err(limits::over("preprocessing it takes", limits::STEPS, "steps").into());
        }
        Ok(())
    }

    pub fn choose(&mut self, question: Question, answers: usize) -> Result<usize, Stop> {
        // Each question adds a combination at the least.
        if self.choices.questions() >= limits::COMBINATIONS {
            let subject = "macros that only its compiler knows have";
            return Err(limits::over(subject, limits::COMBINATIONS, "combinations").into());
        }
        self.spend(self.choices.questions() / 8)?;
        Ok(self.choices.answer(question, answers))
    }

    /// A new token in the place of another.
    pub fn piece(&mut self, kind: Kind, text: &[u8], place: Piece) -> Result<Piece, Stop> {
        self.spend(8 + text.len())?;
        let spelling = self.shared.spellings.number(text);
        Ok(Piece { token: Token { kind, spelling, ..place.token }, spaced: place.spaced, painted: false })
    }

    pub fn text(&self, piece: &Piece) -> &[u8] {
        self.shared.spellings.text(piece.token.spelling)
    }

    /// For instance, "line 3 of util.h has an `#else` with no `#if`".
    pub fn at(&self, location: Location, predicate: &str) -> String {
        match self.shared.includes.name(location.file) {
            "" => format!("line {} {predicate}", location.line),
            name => format!("line {} of {name} {predicate}", location.line),
        }
    }

    pub fn fail<T>(&self, location: Location, predicate: &str) -> Result<T, Stop> {
        Err(self.at(location, predicate).into())
    }
}

pub fn check_length(tokens: usize) -> Result<(), Stop> {
    if tokens > limits::TOKENS {
        return Err(limits::over("its macros expand to", limits::TOKENS, "tokens").into());
    }
    Ok(())
}
