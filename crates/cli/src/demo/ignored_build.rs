//! The kernel needs a macro that the build's options lack. No status is looked at, so the result just stays as it was.
#![allow(unsafe_code)]

use std::ptr::null;

use anyhow::Result;
use opencl3::kernel::Kernel;
use opencl3::memory::ClMem;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::Setup;

pub fn run(setup: &Setup, fixed: bool) -> Result<String> {
    let queue = setup.queue(0, 0)?;
    let mut program = Program::create_from_source(&setup.context, include_str!("../../../../kernels/scale.cl"))?;
    let _ = program.build(setup.context.devices(), if fixed { "-DFACTOR=3" } else { "" });
    let mut values = [14i32];
    let buffer = setup.buffer(&values)?;
    // SAFETY: the kernel keeps to the buffer, and the read blocks.
    unsafe {
        if let Ok(kernel) = Kernel::create(&program, "scale") {
            kernel.set_arg(0, &buffer.get())?;
            queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &values.len(), null(), &[])?;
        }
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])?;
    }
    Ok(format!("3 times 14 came out as {}", values[0]))
}
