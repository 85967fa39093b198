//! Compares a `printf` format with its arguments. Compilers warn of a mismatch too, but rusticl and the drivers' caches
//! drop the log of a build that succeeds.

use super::types::Type;

/// Describes the first conversion that is certain not to fit. Vectors and unusual specifiers end the comparison.
pub fn mismatch<'a>(format: &str, mut arguments: impl Iterator<Item = &'a Type>) -> Option<String> {
    for rest in format.replace("%%", "").split('%').skip(1) {
        let after_width = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || "-+ #.".contains(letter));
        let conversion = after_width.trim_start_matches(['h', 'l']);
        let is_long = after_width.starts_with('l');
        let letter = conversion.chars().next().filter(|letter| "diouxXcfFeEgGaAsp".contains(*letter))?;
        let specifier = &rest[..=rest.len() - conversion.len()];
        let takes_integer = "diouxXc".contains(letter);
        let given = match arguments.next() {
            None => "no argument",
            Some(Type::Int(64, _)) if takes_integer && !is_long => "a 64-bit integer",
            Some(Type::Int(..=32, _)) if takes_integer && is_long => "an integer of 32 bits or fewer",
            Some(Type::Int(..)) if "fFeEgGaA".contains(letter) => "an integer",
            Some(Type::Float(_)) if takes_integer => "a floating-point number",
            Some(_) => continue,
        };
        return Some(format!("`%{specifier}` {given}"));
    }
    None
}
