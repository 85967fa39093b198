//! Commands as Windows has them.

use std::path::Path;

/// A backslash parts folders, and escapes nothing.
#[cfg(feature = "viewer")]
pub fn split(command_line: &str) -> Result<Vec<String>, shell_words::ParseError> {
    shell_words::split(&command_line.replace('\\', r"\\"))
}

pub fn quote(path: &Path) -> String {
    let path = path.to_string_lossy();
    let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || r"\/:._-".contains(letter));
    if is_plain { path.into_owned() } else { format!("\"{path}\"") }
}

pub fn recording_by_hand(_folder: &Path, library: &Path) -> String {
    format!(
        "With {} beside the program, record into a spool, which is a folder, and make a trace of it:

    set CLSCOPE_OUTPUT=spool
    app.exe
    clscope finish spool -o app.clscope

Delete the library afterwards. If the program has an OpenCL.dll of its own, move that away and name it in CLSCOPE_LOADER.
",
        quote(library)
    )
}
