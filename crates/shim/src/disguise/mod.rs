//! The shim changes three things to learn what it needs: queues get profiling, builds keep argument information, and
//! extensions' functions are wrapped. These modules make those changes, and answer the program's queries as if they
//! had not.
#![allow(unsafe_code)]

mod builds;
mod extensions;
mod queues;

use clscope_trace::cl::*;
use clscope_trace::{Api, spool};

pub use builds::note_link;
pub use extensions::updates_take_arrays;
pub use queues::note_queue;

use crate::hook::Call;
use crate::{binaries, driver, memory};

/// # Safety
/// `passed` must be valid for the call, as far as the program's own arguments are.
#[inline(always)]
pub unsafe fn forward(api: Api, call: &Call<'_>, passed: &[u64]) -> u64 {
    use Api::*;
    // SAFETY: passed on to the caller.
    unsafe {
        let disguised = match api {
            clCreateCommandQueue | clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR => {
                attempt(call, passed, queues::create)
            }
            clSetCommandQueueProperty => attempt(call, passed, queues::set_property),
            clGetCommandQueueInfo => attempt(call, passed, queues::queue_info),
            clGetEventInfo => attempt(call, passed, queues::event_info),
            clGetEventProfilingInfo => attempt(call, passed, queues::profiling_info),
            clBuildProgram | clCompileProgram => attempt(call, passed, builds::build),
            clCreateProgramWithBinary => attempt(call, passed, binaries::create_program),
            clGetProgramBuildInfo => attempt(call, passed, builds::build_info),
            clGetKernelArgInfo => attempt(call, passed, builds::argument_info),
            clGetExtensionFunctionAddress | clGetExtensionFunctionAddressForPlatform => {
                attempt(call, passed, extensions::function_address)
            }
            _ => None,
        };
        disguised.unwrap_or_else(|| call.forward_as(api, passed))
    }
}

/// Gives the call's result, or `None` if the call is to be forwarded as it is.
type Disguise = unsafe fn(&Call<'_>, &[u64]) -> Option<u64>;

#[inline(never)]
unsafe fn attempt(call: &Call<'_>, passed: &[u64], disguise: Disguise) -> Option<u64> {
    let _held = spool::defer_cancellation();
    // SAFETY: passed on to the caller.
    call.thread.process.guard(|| unsafe { disguise(call, passed) }).flatten()
}

/// Answers a query in the driver's place, through its last three arguments.
pub unsafe fn answer(passed: &[u64], bytes: &[u8]) -> Option<u64> {
    let &[room, value, size] = passed.last_chunk()?;
    if value != 0 && room < bytes.len() as u64 {
        return Some(driver::result(CL_INVALID_VALUE));
    }
    // SAFETY: the program lends these outputs to the query.
    unsafe {
        if value != 0 {
            (value as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        memory::store(size, bytes.len());
    }
    Some(driver::result(CL_SUCCESS))
}
