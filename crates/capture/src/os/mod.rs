//! What differs between operating systems in a recording. Each has one module, which gives these names.

// Other Unix systems have no shim, so they take Linux's module and never get as far as recording.
#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use system::files::{
    LIBRARY, complete_shim_folder, create_private_folder, is_guarded, is_listable, is_loadable, last_change, link,
    make_private,
};
pub use system::launch::{outcome, spawn};
pub use system::modules::{Database, build_id};
pub use system::signals::{Relay, STRONGER_INTERRUPT, share_interrupt};
pub use system::survivors::survivors;
