//! Each thread maps its result once, and reads it after every launch. It must map after each launch, and unmap before
//! the next.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};

use anyhow::{Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::memory::{CL_MAP_READ, ClMem};
use opencl3::types::CL_BLOCKING;

use super::Setup;

const THREADS: usize = 3;
const FRAMES: u32 = 10;
const PIXELS: usize = 1 << 18;

pub fn run(setup: &Setup, fixed: bool) -> Result<String> {
    let queue = setup.queue(0, 0)?;
    let wrong = std::thread::scope(|scope| {
        let threads = [(); THREADS].map(|()| scope.spawn(|| feed(setup, &queue, fixed)));
        threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a thread failed"))?).sum::<Result<u32>>()
    })?;
    Ok(format!("{wrong} of {} frames came out wrong", FRAMES * THREADS as u32))
}

fn feed(setup: &Setup, queue: &CommandQueue, fixed: bool) -> Result<u32> {
    let kernel = setup.kernel(include_str!("../../../../kernels/paint.cl"), "paint")?;
    let output = setup.buffer(&vec![0u32; PIXELS])?;
    let (mut view, mut wrong) = (null_mut::<std::ffi::c_void>(), 0);
    // SAFETY: the kernel keeps to the buffer, and the view is read only while it is mapped.
    unsafe {
        kernel.set_arg(0, &output.get())?;
        for shade in 1..=FRAMES {
            if fixed && !view.is_null() {
                queue.enqueue_unmap_mem_object(output.get(), std::mem::take(&mut view), &[])?;
            }
            kernel.set_arg(1, &shade)?;
            queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &PIXELS, null(), &[])?.wait()?;
            if view.is_null() {
                queue.enqueue_map_buffer(&output, CL_BLOCKING, CL_MAP_READ, 0, 4 * PIXELS, &mut view, &[])?;
            }
            wrong += u32::from(view.cast::<u32>().read_volatile() != shade);
        }
        queue.enqueue_unmap_mem_object(output.get(), view, &[])?.wait()?;
    }
    Ok(wrong)
}
