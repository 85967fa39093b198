//! What differs between operating systems in a recording. Each has one module, which gives these names.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
mod system;

pub use system::files::{
    LIBRARY, complete_shim_folder, create_private_folder, is_listable, is_loadable, link, make_private,
};
pub use system::launch::{outcome, spawn};
pub use system::signals::Relay;
pub use system::survivors::survivors;
