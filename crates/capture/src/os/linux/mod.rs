//! Linux, with glibc.

pub mod files;
mod ignored;
pub mod launch;
pub mod modules;
pub mod signals;
pub mod survivors;
