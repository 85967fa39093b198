//! Windows, on x86-64.

pub mod life;
pub mod loader;
pub mod memory;
pub mod modules;
pub mod unwind;
