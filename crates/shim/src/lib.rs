//! The library that takes OpenCL's place in a traced program: it forwards each call, records it, and collects device
//! times. It knows no symbols, no kernel text and no analysis.
//!
//! Three rules hold throughout. The program sees what it would see without the shim. No thread waits for a lock that is
//! held across a call into the driver, since callbacks can arrive on any thread. And no panic reaches the program.
//!
//! # Layers
//!
//! A module imports only modules that are listed before it. The test in `import_order.rs` reads this list.
//!
//! 1. The operating system and the real OpenCL library: `os`, `memory`, `loader`, `driver`.
//! 2. Writing records and call stacks: `recorder`, `ranges`, `stack`.
//! 3. The program's objects, and a call on them: `flags`, `queue`, `handles`, `params`, `call`.
//! 4. Optional features, which are given their state as parameters: `timing`, `intervene`, `binaries`.
//! 5. The owners of all that state, from start to exit: `process`, `thread`, `exit`.
//! 6. The steps of handling a call: `describe`, `callbacks`, `trampolines`, `unknown`, `disguise`, `hook`.
//! 7. The entry points that programs and loaders call: `exports`, `layer`, `annotations`.
#![cfg(any(
    all(any(target_os = "linux", target_os = "android"), target_pointer_width = "64"),
    all(windows, target_arch = "x86_64")
))]
// On Android `thread_local!` expands to code that clippy takes for a lazy initializer, even where it is `const`.
#![cfg_attr(target_os = "android", allow(clippy::missing_const_for_thread_local))]

#[cfg(unix)]
mod annotations;
mod binaries;
mod call;
mod callbacks;
mod describe;
mod disguise;
mod driver;
mod exit;
mod exports;
mod flags;
mod handles;
mod hook;
#[cfg(test)]
mod import_order;
mod intervene;
#[cfg(unix)]
mod layer;
mod loader;
mod memory;
mod os;
mod params;
mod process;
mod queue;
#[cfg(unix)]
mod ranges;
mod recorder;
mod stack;
mod thread;
mod timing;
mod trampolines;
mod unknown;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Forwarding goes on after a panic, so a poisoned lock must still open.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
