//! Three queues stream frames through upload, kernel and map, two frames at a time. The kernel must wait for its upload.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};

use anyhow::Result;
use opencl3::event::Event;
use opencl3::memory::{CL_MAP_READ, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};

use super::Setup;

const FRAMES: usize = 12;
const SIDE: usize = 1024;
const PIXELS: usize = SIDE * SIDE;

pub fn run(setup: &Setup, fixed: bool) -> Result<String> {
    let [upload, compute, download] = [setup.queue(0, 0)?, setup.queue(0, 0)?, setup.queue(0, 0)?];
    let kernel = setup.kernel(include_str!("../../../../kernels/blur.cl"), "blur")?;
    let frames: Vec<Vec<u32>> = (1..=FRAMES as u32).map(|shade| vec![shade; PIXELS]).collect();
    let mut inputs = [setup.buffer(&frames[0])?, setup.buffer(&frames[0])?];
    let outputs = [setup.buffer(&frames[0])?, setup.buffer(&frames[0])?];
    let (blur, size) = (kernel.get(), [SIDE, SIDE]);
    let (mut blurred, mut unmapped): ([Option<Event>; 2], [Option<Event>; 2]) = Default::default();
    // The work is sized so that a blur takes about as long as an upload.
    let radius: i32 = if setup.is_gpu() { 16 } else { 1 };
    let mut wrong = 0;

    // SAFETY: the frames outlive the queues' work, the kernel keeps to its buffers, and a view is read only while mapped.
    unsafe {
        // A runtime may compile a kernel at its first launch, which would dwarf the frames on the timeline.
        kernel.set_arg(0, &inputs[0].get())?;
        kernel.set_arg(1, &outputs[0].get())?;
        kernel.set_arg(2, &radius)?;
        compute.enqueue_nd_range_kernel(blur, 2, null(), size.as_ptr(), null(), &[])?.wait()?;

        for step in 0..=FRAMES {
            let (slot, other) = (step % 2, (step + 1) % 2);
            if let Some(frame) = frames.get(step) {
                let input = &mut inputs[slot];
                let uploaded = upload.enqueue_write_buffer(input, CL_NON_BLOCKING, 0, frame, &[])?;
                upload.flush()?;

                let mut waits = Vec::from_iter(unmapped[slot].as_ref().map(Event::get));
                if fixed {
                    waits.push(uploaded.get());
                }
                kernel.set_arg(0, &input.get())?;
                kernel.set_arg(1, &outputs[slot].get())?;
                let event = compute.enqueue_nd_range_kernel(blur, 2, null(), size.as_ptr(), null(), &waits)?;
                compute.flush()?;
                blurred[slot] = Some(event);
            }
            if let Some(done) = blurred[other].take() {
                let (output, mut view) = (&outputs[other], null_mut());
                download.enqueue_map_buffer(
                    output,
                    CL_BLOCKING,
                    CL_MAP_READ,
                    0,
                    4 * PIXELS,
                    &mut view,
                    &[done.get()],
                )?;
                wrong += usize::from(std::slice::from_raw_parts(view.cast::<u32>(), PIXELS) != frames[step - 1]);
                unmapped[other] = Some(download.enqueue_unmap_mem_object(output.get(), view, &[])?);
                download.flush()?;
            }
        }
    }
    [upload, compute, download].iter().try_for_each(|queue| queue.finish())?;
    Ok(format!("{wrong} of {FRAMES} frames came out wrong"))
}
