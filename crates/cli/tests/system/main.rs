//! The `clscope` binary, on real programs and a real OpenCL runtime.
#![cfg(target_os = "linux")]

mod binaries;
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
mod fixtures;
mod forgery;
mod generated;
mod hostile;
mod kills;
mod limits;
mod ordeals;
mod privacy;
mod processes;
mod ranks;
mod serialize;
mod shim;
mod sites;
mod skipping;
mod support;
mod time;
mod trials;
mod tutorial;
mod verdict;
mod ways_in;
mod wine;
