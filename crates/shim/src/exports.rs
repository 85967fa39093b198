//! The exported functions, and the typed calls into the real library, both made from the table of entry points.
//!
//! Every parameter and result of OpenCL is an integer or a pointer, so between the two a call is a row of `u64`.
#![allow(unsafe_code, non_snake_case)]

use clscope_trace::Api;

/// Calls `function` with the C signature of one entry point.
pub type Forwarder = unsafe fn(function: usize, args: &[u64]) -> u64;

#[rustfmt::skip]
macro_rules! c_type {
    (Uint) => { u32 };
    (Status) => { u32 };
    (Bool) => { u32 };
    (Blocking) => { u32 };
    (Name) => { u32 };
    // A `void` function leaves the register as it likes, and nobody looks at it.
    ($word:ident) => { u64 };
}

pub(crate) use c_type;

macro_rules! export {
    (fetched $($rest:tt)*) => {};
    (Callback $($rest:tt)*) => {};
    ($role:ident $name:ident($($param:ident: $ty:ident),*) -> $returns:ident) => {
        // The ABI lets a thread's cancellation, or an exception from a callback, pass as it would without the shim.
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($param: c_type!($ty)),*) -> c_type!($returns) {
            // SAFETY: these are the arguments that the program gave to this entry point.
            unsafe { crate::hook::call(Api::$name, crate::loader::get().function(Api::$name), &[$(u64::from($param)),*]) as _ }
        }
    };
}

macro_rules! define_exports {
    ($($(#[$fetched:ident])? $role:ident $name:ident($($param:ident: $ty:ident $([$($length:ident),*])?),*) -> $returns:ident;)*) => {
        $(export!($($fetched)? $role $name($($param: $ty),*) -> $returns);)*

        /// By the number of the entry point.
        pub static FORWARDERS: &[Forwarder] = &[$(|function, args| {
            let &[$($param),*] = args else { unreachable!() };
            // SAFETY: the caller passes the address of this entry point, and arguments that are fit for it.
            unsafe {
                let function: unsafe extern "C-unwind" fn($(c_type!($ty)),*) -> c_type!($returns) =
                    std::mem::transmute(function);
                u64::from(function($($param as _),*))
            }
        }),*];
    };
}

clscope_trace::entry_points!(define_exports);
