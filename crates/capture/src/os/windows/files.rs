//! The shim's file. A new folder takes its permissions from its parent, and the user's cache is the user's own.

use std::fs::Metadata;
pub use std::fs::create_dir_all as create_private_folder;
use std::io;
pub use std::os::windows::fs::symlink_file as link;
use std::path::Path;
use std::time::SystemTime;

use tempfile::Builder;

pub const LIBRARY: &str = "OpenCL.dll";

/// The library has only the one name.
pub fn complete_shim_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// The shim's path goes into no list.
pub fn is_listable(_: &Path) -> bool {
    true
}

pub fn is_guarded(_: &Path) -> bool {
    true
}

/// No file system forbids it.
pub fn is_loadable(_: &Path) -> bool {
    true
}

pub fn last_change(file: &Metadata) -> io::Result<SystemTime> {
    file.modified()
}

pub fn make_private<'a, 'p, 's>(folder: &'a mut Builder<'p, 's>) -> &'a mut Builder<'p, 's> {
    folder
}
