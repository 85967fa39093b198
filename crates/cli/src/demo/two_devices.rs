//! Two devices count in the even and the odd elements of one buffer. They must take turns.
#![allow(unsafe_code)]

use std::ptr::null;

use anyhow::Result;
use opencl3::memory::ClMem;
use opencl3::types::CL_BLOCKING;

use super::Setup;

const ELEMENTS: usize = 1 << 16;
const ROUNDS: i32 = 20;

pub fn run(setup: &Setup, fixed: bool) -> Result<String> {
    let queues = [setup.queue(0, 0)?, setup.queue(1, 0)?];
    let kernel = setup.kernel(include_str!("../../../../kernels/count.cl"), "count")?;
    let mut counts = vec![0i32; ELEMENTS];
    let (buffer, half) = (setup.buffer(&counts)?, ELEMENTS / 2);
    // SAFETY: the kernel keeps to the buffer, and the read blocks.
    unsafe {
        kernel.set_arg(0, &buffer.get())?;
        for _ in 0..ROUNDS {
            let mut other_lane = None;
            for (lane, queue) in (0i32..).zip(&queues) {
                kernel.set_arg(1, &lane)?;
                let waits = Vec::from_iter(other_lane.iter().filter(|_| fixed).map(opencl3::event::Event::get));
                other_lane = Some(queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &half, null(), &waits)?);
                queue.flush()?;
            }
            queues.iter().try_for_each(|queue| queue.finish())?;
        }
        queues[0].enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut counts, &[])?;
    }
    Ok(format!("{} of {ELEMENTS} counts came out wrong", counts.iter().filter(|&&count| count != ROUNDS).count()))
}
