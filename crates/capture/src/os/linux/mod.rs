//! Linux, with glibc.

pub mod files;
pub mod launch;
pub mod modules;
pub mod signals;
pub mod survivors;
