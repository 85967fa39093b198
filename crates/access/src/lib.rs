//! Which bytes a kernel launch may read and write. This crate knows no traces and no rules, and opens no file.

#![allow(dead_code)]

mod code;
mod ir;
mod preprocess;
mod region;

pub use code::{Code, Device, Files, Il, Source};
pub use region::Region;
