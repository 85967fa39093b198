//! The code that differs between operating systems. Each system has one module, which provides the names exported here.

#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

mod library;

pub use library::Loader;
#[cfg(unix)]
pub use library::MARK;
pub use system::aside::aside;
pub use system::life::{
    are_other_threads_gone, at_exit, at_thread_end, in_forked_child, parent_pid, spawn_unnoticed, stack_bounds,
    thread_identity,
};
pub use system::loader::find_loader;
#[cfg(unix)]
pub use system::loader::{is_another_copy_first, keep_loaded};
pub use system::memory::{accessible_until, copy_if_readable, environment, heap_block, is_readable};
pub use system::sanitizer::hide_from_sanitizer;
pub use system::unwind::{Registers, Unwinder};
pub use system::{modules, stderr};

/// The most frames that are walked, including the few that belong to the shim.
const MAX_FRAMES: usize = 40;

/// A return address, and the place on the stack where it was found.
pub struct Frame {
    pub address: u64,
    /// The slot's address and its content, which on Arm may be the return address with a signature.
    pub slot: Option<(u64, u64)>,
}

/// Prints a warning to the program's stderr, if that is safe.
pub fn warn(message: std::fmt::Arguments<'_>) {
    stderr::write(&format!("clscope: {message}\n"));
}
