//! Cuts text into preprocessing tokens, a line at a time.

use std::rc::Rc;

use super::spellings::Spellings;
use super::text::Text;
use super::{Kind, Token};
use crate::code::Location;

/// A token, with what matters only until macros are expanded.
#[derive(Clone, Copy)]
pub struct Piece {
    pub token: Token,
    /// Whether white space comes before it.
    pub spaced: bool,
    /// Whether it named a macro inside that macro's own expansion, and so is never expanded (C99 6.10.3.4).
    pub painted: bool,
}

impl Piece {
    pub fn is(&self, spelling: u32) -> bool {
        self.token.spelling == spelling
    }

    pub fn name(&self) -> Option<u32> {
        matches!(self.token.kind, Kind::Identifier).then_some(self.token.spelling)
    }
}

/// A place in a text. It rests before a line's end until [`Lexer::next_line`], so no scan can leave the text.
#[derive(Clone)]
pub struct Lexer {
    text: Rc<Text>,
    file: u32,
    at: usize,
    line_start: usize,
    line_ends_passed: u32,
    splices_passed: usize,
}

impl Lexer {
    pub fn new(text: Rc<Text>, file: u32) -> Self {
        Self { text, file, at: 0, line_start: 0, line_ends_passed: 0, splices_passed: 0 }
    }

    /// The next token on this line.
    pub fn next(&mut self, spellings: &mut Spellings) -> Option<Piece> {
        let before = self.at;
        if self.skip_blanks() == b'\n' {
            return None;
        }
        let (location, start) = (self.location(), self.at);
        let (kind, length) = measure(&self.text.bytes[start..]);
        self.at += length;
        let spelling = spellings.number(match &self.text.bytes[start..self.at] {
            b"<:" => b"[",
            b":>" => b"]",
            b"<%" => b"{",
            b"%>" => b"}",
            b"%:" => b"#",
            b"%:%:" => b"##",
            other => other,
        });
        let spaced = start != before || start == self.line_start;
        Some(Piece { token: Token { kind, spelling, location }, spaced, painted: false })
    }

    /// Drops the rest of this line. False at the end of the text.
    pub fn next_line(&mut self) -> bool {
        loop {
            let rest = &self.text.bytes[self.at..];
            self.at += rest.iter().position(|byte| matches!(byte, b'\n' | b'/' | b'"' | b'\'')).unwrap_or(0);
            match self.skip_blanks() {
                b'\n' => break,
                _ => self.at += measure(&self.text.bytes[self.at..]).1,
            }
        }
        if self.at + 1 == self.text.bytes.len() {
            return false;
        }
        self.at += 1;
        self.line_start = self.at;
        self.line_ends_passed += 1;
        true
    }

    /// At the start of a line, takes the `#` that makes it a directive.
    pub fn take_hash(&mut self) -> bool {
        if self.at != self.line_start {
            return false;
        }
        self.skip_blanks();
        let length = match &self.text.bytes[self.at..] {
            [b'#', b'#', ..] | [b'%', b':', b'%', b':', ..] => 0,
            [b'#', ..] => 1,
            [b'%', b':', ..] => 2,
            _ => 0,
        };
        // The blanks count as the line's start, so that its first token is still spaced.
        self.line_start = self.at;
        self.at += length;
        length > 0
    }

    /// Takes a `<name>`, in which neither quotes nor comments mean anything.
    pub fn take_bracketed_name(&mut self) -> Option<Vec<u8>> {
        self.skip_blanks();
        let rest = self.text.bytes[self.at..].strip_prefix(b"<")?;
        let length = rest.iter().position(|byte| matches!(byte, b'>' | b'\n')).filter(|&end| rest[end] == b'>')?;
        self.at += length + 2;
        Some(rest[..length].to_vec())
    }

    /// Moves to the next token, on this line or a later one, and gives its first byte.
    pub fn skip_empty_lines(&mut self) -> Option<u8> {
        loop {
            let starts_line = self.at == self.line_start;
            match self.skip_blanks() {
                b'\n' if self.next_line() => {}
                b'\n' => return None,
                first => {
                    if starts_line {
                        self.line_start = self.at;
                    }
                    return Some(first);
                }
            }
        }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn location(&mut self) -> Location {
        while self.text.splices.get(self.splices_passed).is_some_and(|&splice| splice <= self.at) {
            self.splices_passed += 1;
        }
        Location { file: self.file, line: 1 + self.line_ends_passed + self.splices_passed as u32 }
    }

    /// Moves past blanks and comments, and gives the byte after them.
    fn skip_blanks(&mut self) -> u8 {
        let bytes = self.text.bytes.as_slice();
        loop {
            let rest = &bytes[self.at..];
            self.at += match rest {
                [b' ' | b'\t' | 0 | 0x0b | 0x0c, ..] => 1,
                [b'/', b'/', ..] => rest.iter().position(|&byte| byte == b'\n').unwrap_or(0),
                [b'/', b'*', inside @ ..] => {
                    let length = inside.windows(2).position(|pair| pair == b"*/").map_or(rest.len() - 1, |end| end + 4);
                    self.line_ends_passed += rest[..length].iter().filter(|&&byte| byte == b'\n').count() as u32;
                    length
                }
                [0x80..=0xff, ..] if wide_blank(rest) > 0 => wide_blank(rest),
                _ => return rest[0],
            };
        }
    }
}

/// The kind and the length of the token that `bytes` start with. They end with a line end.
pub fn measure(bytes: &[u8]) -> (Kind, usize) {
    let punctuator = |length| (Kind::Punctuator, length);
    match bytes {
        [b'"' | b'\'', ..] => literal(bytes, 0),
        [b'L', b'"' | b'\'', ..] => literal(bytes, 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number(bytes)),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80..=0xff, ..] => (Kind::Identifier, identifier(bytes)),
        [b'%', b':', b'%', b':', ..] => punctuator(4),
        [b'.', b'.', b'.', ..] | [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => punctuator(3),
        [b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'<' | b'>' | b'=' | b'!', b'=', ..]
        | [b'-' | b':' | b'%', b'>', ..]
        | [b'<' | b'%', b':', ..]
        | [b'<', b'%', ..] => punctuator(2),
        [first @ (b'+' | b'-' | b'&' | b'|' | b'<' | b'>' | b'#'), second, ..] if first == second => punctuator(2),
        _ => punctuator(1),
    }
}

fn identifier(bytes: &[u8]) -> usize {
    let mut length = 1;
    loop {
        match bytes[length] {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => length += 1,
            0x80.. if wide_blank(&bytes[length..]) == 0 => length += 1,
            _ => return length,
        }
    }
}

fn number(bytes: &[u8]) -> usize {
    let mut length = 1;
    loop {
        match bytes[length] {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' => length += 1,
            b'+' | b'-' if matches!(bytes[length - 1], b'e' | b'E' | b'p' | b'P') => length += 1,
            _ => return length,
        }
    }
}

/// A quote that is not closed makes one stray token of the rest of its line, as in clang.
fn literal(bytes: &[u8], prefix: usize) -> (Kind, usize) {
    let quote = bytes[prefix];
    let mut length = prefix + 1;
    loop {
        match bytes[length] {
            b'\n' => return (Kind::Punctuator, length),
            b'\\' if bytes[length + 1] != b'\n' => length += 2,
            byte if byte != quote => length += 1,
            b'"' => return (Kind::String, length + 1),
            _ => return (Kind::Character, length + 1),
        }
    }
}

/// The length of the Unicode space that `bytes` start with, or 0. Code that was pasted from a web page has them.
fn wide_blank(bytes: &[u8]) -> usize {
    match bytes {
        [0xc2, 0x85 | 0xa0, ..] => 2,
        [0xe2, 0x80, 0x80..=0x8a | 0xa8 | 0xa9 | 0xaf, ..] | [0xe2, 0x81, 0x9f, ..] | [0xe3, 0x80, 0x80, ..] => 3,
        _ => 0,
    }
}
