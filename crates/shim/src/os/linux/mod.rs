//! Linux, with glibc or with Android's bionic.

pub mod aside;
pub mod life;
pub mod loader;
pub mod memory;
pub mod modules;
pub mod sanitizer;
#[cfg_attr(target_os = "android", path = "search_path_android.rs")]
mod search_path;
pub mod stderr;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "unwind_portable.rs")]
pub mod unwind;
