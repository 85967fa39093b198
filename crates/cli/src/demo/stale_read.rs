//! A blocking write on one queue, and then a read on another. An older runtime returns from the write too early for that.
#![allow(unsafe_code)]

use anyhow::Result;
use opencl3::types::CL_BLOCKING;

use super::Setup;

pub fn run(setup: &Setup, fixed: bool) -> Result<String> {
    let [writer, reader] = [setup.queue(0, 0)?, setup.queue(0, 0)?];
    let (mut buffer, mut received) = (setup.buffer(&[0])?, [0]);
    // SAFETY: both transfers block, so the host's memory outlives them.
    unsafe {
        let written = writer.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &[42], &[])?;
        let waits = if fixed { vec![written.get()] } else { vec![] };
        reader.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut received, &waits)?;
    }
    writer.finish()?;
    Ok(format!("wrote 42 and read {}", received[0]))
}
