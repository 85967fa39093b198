//! A number for each spelling, so that tokens are compared and looked up without their text.

use std::rc::Rc;

use rustc_hash::FxHashMap;

/// A spelling of one byte has that byte for its number.
pub const fn byte(byte: u8) -> u32 {
    byte as u32
}

pub const OPEN: u32 = byte(b'(');
pub const CLOSE: u32 = byte(b')');
pub const COMMA: u32 = byte(b',');
pub const HASH: u32 = byte(b'#');

const WELL_KNOWN: [&str; 6] = ["##", "...", "defined", "__has_include", "__VA_ARGS__", "__VA_OPT__"];
pub const PASTE: u32 = 256;
pub const ELLIPSIS: u32 = 257;
pub const DEFINED: u32 = 258;
pub const HAS_INCLUDE: u32 = 259;
pub const VA_ARGS: u32 = 260;
pub const VA_OPT: u32 = 261;

pub struct Spellings {
    texts: Vec<Rc<[u8]>>,
    numbers: FxHashMap<Rc<[u8]>, u32>,
}

impl Spellings {
    pub fn new() -> Self {
        let texts = (0..=u8::MAX).map(|byte| Rc::from([byte])).collect();
        let mut spellings = Self { texts, numbers: FxHashMap::default() };
        for text in WELL_KNOWN {
            spellings.number(text.as_bytes());
        }
        spellings
    }

    pub fn number(&mut self, text: &[u8]) -> u32 {
        if let [only] = text {
            return byte(*only);
        }
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        let (number, text) = (self.texts.len() as u32, Rc::<[u8]>::from(text));
        self.texts.push(text.clone());
        self.numbers.insert(text, number);
        number
    }

    pub fn text(&self, number: u32) -> &[u8] {
        &self.texts[number as usize]
    }

    /// What is not UTF-8 is taken for Latin-1, which keeps different spellings different.
    pub fn into_strings(self) -> Vec<Box<str>> {
        let latin_1 = |text: &[u8]| text.iter().copied().map(char::from).collect::<Box<str>>();
        self.texts.iter().map(|text| str::from_utf8(text).map_or_else(|_| latin_1(text), Box::from)).collect()
    }
}
