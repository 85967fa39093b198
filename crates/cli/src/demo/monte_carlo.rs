//! Each block of a random walk is to be computed while the last one is saved. A lazy runtime lets neither overlap.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::ptr::null;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use opencl3::memory::ClMem;
use opencl3::types::CL_BLOCKING;

use super::Setup;

const BLOCKS: u32 = 6;
const WALKERS: usize = 128;
/// Each step of saving is made to take as long as it can on a cluster's file system, whatever this machine's disk.
const DISK_DELAY: Duration = Duration::from_millis(40);

fn append(mut file: &File, places: &[i32]) -> io::Result<()> {
    thread::sleep(DISK_DELAY);
    writeln!(file, "{places:?}")
}

fn commit(file: &File) -> io::Result<()> {
    thread::sleep(DISK_DELAY);
    file.sync_data()
}

pub fn run(setup: &Setup, fixed: bool) -> Result<String> {
    let queue = setup.queue(0, 0)?;
    let kernel = setup.kernel(include_str!("../../../../kernels/walk.cl"), "walk")?;
    let (file, mut places) = (tempfile::tempfile()?, [0; WALKERS]);
    let walkers = setup.buffer(&places)?;
    let start = Instant::now();
    for block in 0..BLOCKS {
        let (last, file) = (places, &file);
        // SAFETY: the kernel keeps to the buffer, and the read blocks.
        thread::scope(|scope| unsafe {
            let saver = fixed.then(|| scope.spawn(move || append(file, &last).and_then(|()| commit(file))));
            kernel.set_arg(0, &walkers.get())?;
            kernel.set_arg(1, &block)?;
            queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &WALKERS, null(), &[])?;
            if !fixed {
                append(file, &last)?;
                queue.flush()?;
                commit(file)?;
            }
            queue.enqueue_read_buffer(&walkers, CL_BLOCKING, 0, &mut places, &[])?;
            saver.map(|saver| saver.join().map_err(|_| anyhow!("saving failed"))).transpose()?.transpose()?;
            anyhow::Ok(())
        })?;
    }
    Ok(format!("{BLOCKS} blocks were computed and saved in {} ms", start.elapsed().as_millis()))
}
