//! What `#pragma pack` makes the greatest alignment of a struct's members.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Packing {
    #[default]
    Natural,
    Bytes(u64),
    /// The pragma has a form that is not understood, such as one with a label or a macro.
    Unknown,
}

/// Each with the index of the first token under it.
pub type Changes = Vec<(usize, Packing)>;

#[derive(Default)]
pub struct Packings {
    current: Packing,
    pushed: Vec<Packing>,
    pub changes: Changes,
}

impl Packings {
    /// `words` are the tokens after `pack`.
    pub fn apply(&mut self, words: &[&[u8]]) {
        let bytes = |word: &[u8]| match word {
            b"1" | b"2" | b"4" | b"8" => Packing::Bytes((word[0] - b'0').into()),
            b"16" => Packing::Bytes(16),
            _ => Packing::Unknown,
        };
        if let [b"(", b"push", ..] = words {
            self.pushed.push(self.current);
        }
        self.current = match *words {
            [b"(", b")"] => Packing::Natural,
            [b"(", b"push", b")"] => self.current,
            [b"(", b"pop", b")"] => self.pushed.pop().unwrap_or(Packing::Unknown),
            [b"(", word, b")"] | [b"(", b"push", b",", word, b")"] => bytes(word),
            _ => {
                self.pushed.clear();
                Packing::Unknown
            }
        };
    }

    pub fn note_token(&mut self, index: usize) {
        if self.changes.last().map_or(Packing::Natural, |change| change.1) != self.current {
            self.changes.push((index, self.current));
        }
    }
}
