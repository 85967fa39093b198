//! Text that would drive a terminal or a spreadsheet, and where to put it.

use clscope_trace::Body;
use fastrand::Rng;
use serde_json::Value;

use crate::numbers::pick;
use crate::records::{fields, set_field};
use crate::{Arg, Item, Trace};

/// Starts as a formula does. It has ESC, BEL, BS, CR, DEL, C1's CSI and OSC, and an override and an isolate of direction.
pub const HOSTILE: &str = "=1\x1b[2J\x1b]0;title\x07\x08\r\x7f\u{9b}2J\u{9d}\u{202e}\u{2066}";

/// The first character that could drive a terminal, with what comes before it.
pub fn first_unsafe(output: &str) -> Option<&str> {
    let is_unsafe = |c: char| {
        (c.is_control() && !"\n\t".contains(c)) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let (at, found) = output.match_indices(is_unsafe).next()?;
    Some(&output[output.floor_char_boundary(at.saturating_sub(120))..at + found.len()])
}

/// Changes every text of every record that is not a call, and every string of a call but code.
pub fn change_all(trace: &mut Trace, change: impl Fn(&str) -> String) {
    for (_, item) in &mut trace.0 {
        match item {
            Item::Other(Body::Module(module)) => module.path = change(&String::from_utf8_lossy(&module.path)).into(),
            Item::Other(body) => {
                for (pointer, value) in fields(body) {
                    value.as_str().inspect(|old| _ = set_field(body, &pointer, change(old).into()));
                }
            }
            _ => {
                for arg in item.args_mut() {
                    if let Arg::Bytes(bytes) = arg
                        && let Some(old) = str::from_utf8(bytes).ok().filter(|old| !old.contains(['{', '\0']))
                    {
                        *bytes = change(old).into();
                    }
                }
            }
        }
    }
}

pub(crate) fn mutate(rng: &mut Rng, old: &str) -> String {
    let pieces =
        [HOSTILE, "\0", "\n", "\t", " ", "é→𝕏", "e\u{301}\u{200d}", "漢字", "\"", "\\", "/", "../", "%", "<", "::"];
    let (head, tail) = old.split_at(old.floor_char_boundary(rng.usize(..=old.len())));
    match rng.u8(..8) {
        0 => String::new(),
        1 => head.to_owned(),
        2 => pick(rng, &pieces).to_owned(),
        3 => format!("{head}{}{tail}", pick(rng, &pieces).repeat(rng.usize(..300))),
        4 => format!("{}{old}", pick(rng, &pieces).repeat(rng.usize(..300))),
        _ => format!("{head}{}{tail}", pick(rng, &pieces)),
    }
}

/// Of a field of any type. It may not suit the field.
pub(crate) fn mutate_field(rng: &mut Rng, old: &Value) -> Value {
    match old {
        Value::Null => pick(rng, &[HOSTILE.into(), true.into(), Value::Array(vec![0.into()])]),
        _ if rng.u8(..12) == 0 => Value::Null,
        Value::Bool(old) => (!old).into(),
        Value::Number(old) => {
            let new = crate::numbers::number(rng, old.as_u64().unwrap_or(0));
            pick(rng, &[new.into(), new.into(), (new as u32).into(), (new as i32).into()])
        }
        Value::String(old) => mutate(rng, old).into(),
        Value::Array(old) => old.iter().cycle().take(rng.usize(..=2 * old.len())).cloned().collect(),
        Value::Object(_) => Value::Null,
    }
}
