//! The first two phases of translation (C99 5.1.1.2): line ends, trigraphs and spliced lines.

/// Text in which every line ends with one `\n`.
pub struct Text {
    pub bytes: Vec<u8>,
    /// Where in `bytes` a line was joined to the one before.
    pub splices: Vec<usize>,
}

impl Text {
    pub fn new(raw: &[u8]) -> Self {
        let mut rest = raw.strip_prefix(b"\xef\xbb\xbf").unwrap_or(raw);
        let mut text = Self { bytes: Vec::with_capacity(rest.len() + 1), splices: Vec::new() };
        while let Some(plain) = rest.iter().position(|byte| matches!(byte, b'\\' | b'\r' | b'?')) {
            text.bytes.extend_from_slice(&rest[..plain]);
            let (byte, width) = character(&rest[plain..]);
            rest = &rest[plain + width..];
            match splice(rest).filter(|_| byte == b'\\') {
                Some(width) => {
                    text.splices.push(text.bytes.len());
                    rest = &rest[width..];
                }
                None => text.bytes.push(byte),
            }
        }
        text.bytes.extend_from_slice(rest);
        text.bytes.push(b'\n');
        text
    }

    /// Text that is past these phases already.
    pub fn verbatim(mut bytes: Vec<u8>) -> Self {
        bytes.push(b'\n');
        Self { bytes, splices: Vec::new() }
    }
}

/// The character that `bytes` start with, and how many of them it takes.
fn character(bytes: &[u8]) -> (u8, usize) {
    match bytes {
        [b'\r', b'\n', ..] => (b'\n', 2),
        [b'\r', ..] => (b'\n', 1),
        [b'?', b'?', third, ..] => match b"=/'()!<>-".iter().position(|byte| byte == third) {
            Some(index) => (b"#\\^[]|{}~"[index], 3),
            None => (b'?', 1),
        },
        _ => (bytes[0], 1),
    }
}

/// The length of the line end that follows a backslash. Compilers allow blanks between the two.
fn splice(bytes: &[u8]) -> Option<usize> {
    let blanks = bytes.iter().position(|byte| !matches!(byte, b' ' | b'\t' | 0x0b | 0x0c))?;
    let (byte, width) = character(&bytes[blanks..]);
    (byte == b'\n').then_some(blanks + width)
}
