//! Linux, with glibc.

pub mod files;
pub mod launch;
pub mod signals;
pub mod survivors;
