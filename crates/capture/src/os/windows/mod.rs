//! Windows, on x86-64.

pub mod files;
mod imports;
pub mod launch;
pub mod modules;
mod remote;
pub mod signals;
pub mod survivors;
