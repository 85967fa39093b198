//! The checker, on programs that are written as records.

mod calls;
mod closure;
mod damage;
mod extensions;
mod kernels;
mod lifetimes;
mod machine;
mod memory;
mod ordering;
mod random_programs;
mod script;
mod suppressions;
mod time;
