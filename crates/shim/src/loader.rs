//! Finds the OpenCL library that the program would have loaded without the shim. Loaders list devices in different
//! orders, so no other library will do.

use std::cell::Cell;
use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use clscope_trace::Api;
use clscope_trace::spool::LOADER_VARIABLE;

use crate::os::{self, Loader};

/// The first loader that was reached, whether through the exported functions or through the layer.
static OWN: OnceLock<&'static Loader> = OnceLock::new();

/// Returns the loader for the shim's own calls. Any loader will do, since a handle leads to its own driver.
#[inline]
pub fn own() -> &'static Loader {
    OWN.get().copied().unwrap_or_else(get)
}

/// The functions below the shim in the chain of layers, once a loader has initialised the shim as a layer.
static BELOW: OnceLock<&'static Loader> = OnceLock::new();

/// Returns the function nearest to the driver, so that a call does not pass through the shim or the user's layers
/// again.
#[inline]
pub fn nearest(api: Api) -> usize {
    BELOW
        .get()
        .map(|below| below.function(api))
        .filter(|&function| function != 0)
        .unwrap_or_else(|| own().function(api))
}

/// Registers a loader that has initialised the shim as a layer.
#[cfg(unix)]
pub fn offer(loader: Loader) {
    let below = BELOW.get_or_init(|| Box::leak(Box::new(loader)));
    OWN.get_or_init(|| below);
}

/// Returns the loader that the exported functions forward to, and opens it on first use.
#[inline]
pub fn get() -> &'static Loader {
    static LOADER: OnceLock<Loader> = OnceLock::new();
    static NONE: Loader = Loader { path: PathBuf::new(), functions: Vec::new() };
    thread_local!(static IS_OPENING: Cell<bool> = const { Cell::new(false) });

    LOADER.get().unwrap_or_else(|| {
        // A constructor of the library that is being opened may call OpenCL.
        if IS_OPENING.replace(true) {
            return &NONE;
        }
        let find = || std::panic::catch_unwind(find).unwrap_or(Loader { path: PathBuf::new(), functions: Vec::new() });
        let loader = os::aside(&os::stack_bounds(), || LOADER.get_or_init(find));
        IS_OPENING.set(false);
        if !loader.path.as_os_str().is_empty() {
            let _ = OWN.set(loader);
        }
        loader
    })
}

fn find() -> Loader {
    os::find_loader(env::var_os(LOADER_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from).as_deref())
}
