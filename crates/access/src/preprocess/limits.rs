//! Where preprocessing gives up, and the words for any limit.

/// Of the source, the options and the headers, each counted once.
pub const SOURCE_BYTES: usize = 32_000_000;
/// In one reading, and in one macro's expansion.
pub const TOKENS: usize = 4_000_000;
/// In all the combinations together. A step is about the time that it takes to copy a token.
pub const STEPS: usize = 20_000_000;
/// Of headers in headers, of macros in arguments, and of operators in a condition. The last two use the stack.
pub const NESTING: usize = 200;
/// `#include` and `__has_include`, in one reading.
pub const INCLUDES: usize = 10_000;
/// Places in which a header is sought.
pub const PATHS: usize = 50_000;
/// Of answers to what only the device's compiler knows, for each device.
pub const COMBINATIONS: usize = 256;
/// Different texts.
pub const READINGS: usize = 16;

/// The words by which a cause of failure is known to be a limit.
pub const PAST: &str = " more than ";

/// For instance, "its macros expand to more than 4,000,000 tokens".
pub fn over(subject: &str, limit: usize, unit: &str) -> String {
    let mut number = limit.to_string();
    for place in (1..number.len()).rev().skip(2).step_by(3) {
        number.insert(place, ',');
    }
    format!("{subject}{PAST}{number} {unit}")
}
