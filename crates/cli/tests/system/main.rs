//! The `clscope` binary, on real programs and a real OpenCL runtime.
#![cfg(target_os = "linux")]

mod builds;
mod capture_windows;
mod cases;
mod check;
mod confirm;
mod cuts;
mod demos;
mod diff;
mod doctor;
mod export;
mod files;
mod forgery;
mod generated;
mod kills;
mod ordeals;
mod privacy;
mod processes;
mod ranks;
mod serialize;
mod shim;
mod sites;
mod support;
mod time;
mod trials;
mod ways_in;
mod wine;
