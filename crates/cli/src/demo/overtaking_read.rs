//! A kernel, and then a blocking read of its result. On an out-of-order queue the read must name the kernel's event.
#![allow(unsafe_code)]

use std::ptr::null;

use anyhow::Result;
use opencl3::command_queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
use opencl3::memory::ClMem;
use opencl3::types::CL_BLOCKING;

use super::Setup;

const PIXELS: usize = 1 << 22;
const SHADE: u32 = 7;

pub fn run(setup: &Setup, fixed: bool) -> Result<String> {
    let queue = setup.queue(0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
    let kernel = setup.kernel(include_str!("../../../../kernels/paint.cl"), "paint")?;
    let mut pixels = vec![0u32; PIXELS];
    let output = setup.buffer(&pixels)?;
    // SAFETY: the kernel keeps to the buffer, and the read blocks.
    unsafe {
        kernel.set_arg(0, &output.get())?;
        kernel.set_arg(1, &SHADE)?;
        let painted = queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &PIXELS, null(), &[])?;
        let waits = if fixed { vec![painted.get()] } else { vec![] };
        queue.enqueue_read_buffer(&output, CL_BLOCKING, 0, &mut pixels, &waits)?;
    }
    queue.finish()?;
    Ok(format!("{} of {PIXELS} pixels came out wrong", pixels.iter().filter(|&&pixel| pixel != SHADE).count()))
}
