//! Changes to runs of bytes: OpenCL C, build options, SPIR-V, and encoded records.

use fastrand::Rng;

use crate::numbers::{number, pick};
use crate::text;

const SPIRV_MAGIC: &[u8] = &0x0723_0203u32.to_le_bytes();

/// With `|` between them.
const WORDS: &str = "0|-1|0x7fffffff|0xffffffffffffffffUL|1e99|'\\xff'|<<|>>|/|%|*|-|&|(|)|[|]|{|}|;|,|?|:|.|\"|/*|\\\n|\
    (long)|(uchar)|(int4)|sizeof|get_global_id(0)|get_local_size(9)|struct|const|global|goto a; a:|return;|\
    for (int j = 0; j < 1 << 30; j++)|while (1)|if (get_global_id(1) % 3)|[1L << 40]|__attribute__((aligned(0)))|\
    \n#define a a(a) ## #\n|\n#if __X / 0\n|\n#else\n|\n#endif\n|\n#include \"value.h\"\n|\n#include __FILE__\n|\
    \n#line 4294967295 \"é\"\n|\n#line 0\n|\n#pragma pack(0)\n|\n#error \x1b[2J\n|-I|-D|-include|-cl-std=CL9";

pub fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    match str::from_utf8(bytes) {
        _ if bytes.starts_with(SPIRV_MAGIC) && rng.u8(..8) > 0 => mutate_spirv(rng, bytes),
        Ok(old) if rng.u8(..4) == 0 => *bytes = text::mutate(rng, old).into(),
        Ok(old) if !old.contains('\0') => *bytes = mutate_code(rng, old).into(),
        _ => mutate_raw(rng, bytes),
    }
}

pub fn mutate_raw(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..=bytes.len());
    match (rng.u8(..8), bytes.get(at)) {
        (0, _) => bytes.truncate(at),
        (1, _) => _ = bytes.splice(at..at, [0xff; 9].into_iter().take(rng.usize(..10))),
        (2, _) => bytes.fill(pick(rng, &[0x7f, 0x80, 0xff])),
        (3, Some(_)) => _ = bytes.remove(at),
        (_, Some(&old)) => bytes[at] = number(rng, old.into()) as u8,
        (_, None) => bytes.push(rng.u8(..)),
    }
}

fn mutate_code(rng: &mut Rng, old: &str) -> String {
    let mut tokens: Vec<_> = old.as_bytes().chunk_by(|a, b| is_in_word(*a) && is_in_word(*b)).collect();
    let at = rng.usize(..=tokens.len());
    let foreign = pick(rng, &WORDS.split('|').collect::<Vec<_>>()).as_bytes();
    let new = if rng.bool() || tokens.is_empty() { foreign } else { pick(rng, &tokens) };
    let end = tokens.len().min(at + rng.usize(..2));
    tokens.splice(at..end, [b" ", new, b" "].into_iter().take(pick(rng, &[0, 3, 3, 3])));
    String::from_utf8_lossy(&tokens.concat()).into_owned()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// A word is an id, a literal, or an instruction's length and opcode.
fn mutate_spirv(rng: &mut Rng, bytes: &mut [u8]) {
    let words = bytes.as_chunks_mut().0;
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..words.len());
        let old = u32::from_le_bytes(words[at]);
        words[at] = match rng.u8(..4) {
            _ if old >> 16 != 0 => (old & !0xffff | rng.u32(..256)).to_le_bytes(),
            0 => (number(rng, old.into()) as u32).to_le_bytes(),
            1 => pick(rng, words),
            _ => old.wrapping_add_signed(rng.i32(-4..5)).to_le_bytes(),
        };
    }
}
