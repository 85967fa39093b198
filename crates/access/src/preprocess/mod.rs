//! The C preprocessor.

use crate::code::{File, Location, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Identifier,
    /// A preprocessing number, integer or floating.
    Number,
    Character,
    String,
    /// An operator, a bracket, or any other byte.
    Punctuator,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    /// Indexes [`Tokens::spellings`].
    pub spelling: u32,
    /// For a token from a macro's body, where the outermost macro was used.
    pub location: Location,
}

/// A unit's text with its directives carried out and its macros expanded.
pub struct Tokens {
    pub list: Vec<Token>,
    pub spellings: Vec<Box<str>>,
    pub files: Vec<File>,
}

/// Each text that the device's compiler may have seen, the likeliest first, or else why they cannot be known.
pub fn readings(source: &Source) -> Result<Vec<Tokens>, String> {
    Err(format!("{} bytes", source.text.len()))
}
