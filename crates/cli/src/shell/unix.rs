//! Commands as a POSIX shell has them.

use std::path::Path;

#[cfg(feature = "viewer")]
pub use shell_words::split;

pub fn quote(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}

pub fn recording_by_hand(folder: &Path, library: &Path) -> String {
    let [folder, library] = [folder, library].map(quote);
    format!(
        "Record into a spool, which is a folder, and make a trace of it:

    CLSCOPE_OUTPUT=spool LD_PRELOAD={library} ./app
    clscope finish spool -o app.clscope

For a program that opens OpenCL itself, also put {folder} first in LD_LIBRARY_PATH.
"
    )
}
