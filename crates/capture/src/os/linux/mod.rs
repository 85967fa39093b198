//! Linux, with glibc.

pub mod files;
pub mod launch;
pub mod signals;
