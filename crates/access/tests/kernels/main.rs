//! Kernels as text, with what is said of them.

mod bounds;
mod ranges;
mod robustness;
mod support;
mod usage;
