//! Lists where Android's vendors keep their OpenCL library. The dynamic linker has no cache there, and does not tell
//! its search path.

use std::env;
use std::path::PathBuf;

use super::modules::Module;

const FOLDERS: [&str; 3] = ["/vendor/lib64", "/system/vendor/lib64", "/system/lib64"];
/// On some phones with a Mali or a PowerVR GPU, only these have OpenCL's functions.
const DRIVERS: [&str; 2] = ["/vendor/lib64/egl/libGLES_mali.so", "/vendor/lib64/libPVROCL.so"];

pub fn candidates(_: &[Module]) -> Vec<PathBuf> {
    let chosen = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = env::split_paths(&chosen).chain(FOLDERS.map(PathBuf::from));
    folders.map(|folder| folder.join("libOpenCL.so")).chain(DRIVERS.map(PathBuf::from)).collect()
}
