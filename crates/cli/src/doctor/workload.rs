//! The self-test's program: a correct one that uses two queues, events, callbacks and a map, and notes what it is told.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::event::CL_COMPLETE;
use opencl3::kernel::ExecuteKernel;
use opencl3::memory::{CL_MAP_READ, ClMem};
use opencl3::program::{CL_PROGRAM_BUILD_OPTIONS, get_program_build_info};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use serde::{Deserialize, Serialize};

use crate::demo::Setup;

const ROUNDS: u32 = 8;
const WALKERS: usize = 4096;
/// A callback may run some time after its command has been waited for.
const CALLBACK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct Observations {
    /// What must be the same in a traced run and in a bare one, by a phrase for the question.
    pub answers: BTreeMap<String, String>,
    /// The sum of the launches' durations, as the program's own events give them.
    pub kernels_ns: u64,
}

static CALLBACKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn completed(_: *mut c_void, _: i32, _: *mut c_void) {
    CALLBACKS.fetch_add(1, Ordering::Relaxed);
}

pub fn run(setup: &Setup) -> Result<Observations> {
    let kernel = setup.kernel(include_str!("../../../../kernels/walk.cl"), "walk").context("the build fails")?;
    let (plain, profiled) = (setup.queue(0, 0)?, setup.queue(0, CL_QUEUE_PROFILING_ENABLE)?);
    let mut places = vec![0i32; WALKERS];
    let mut buffer = setup.buffer(&places)?;
    let (mut answers, mut kernels_ns) = (BTreeMap::new(), 0);
    let mut note =
        |question: &str, answer: &dyn std::fmt::Debug| answers.insert(question.to_owned(), format!("{answer:?}"));
    // SAFETY: the arguments are the kernel's, each transfer has ended before `places` is used again, and the mapped
    // bytes are read only while they are mapped.
    unsafe {
        for round in 0..ROUNDS {
            let upload = plain.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, 0, &places, &[])?;
            plain.flush()?;
            let mut launch = ExecuteKernel::new(&kernel);
            launch.set_arg(&buffer).set_arg(&round).set_global_work_size(WALKERS).set_wait_event(&upload);
            let walk = launch.enqueue_nd_range(&profiled)?;
            walk.set_callback(CL_COMPLETE, completed, ptr::null_mut())?;
            profiled.flush()?;
            plain.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut places, &[walk.get()])?;
            profiled.finish()?;
            kernels_ns += walk.profiling_command_end()?.saturating_sub(walk.profiling_command_start()?);
            note("a profiling query on a queue without profiling", &upload.profiling_command_end().err());
        }
        let mut mapped = ptr::null_mut();
        plain.enqueue_map_buffer(&buffer, CL_BLOCKING, CL_MAP_READ, 0, size_of_val(&*places), &mut mapped, &[])?;
        note(
            "whether a map shows what a read gave",
            &(std::slice::from_raw_parts(mapped.cast::<i32>(), WALKERS) == places),
        );
        plain.enqueue_unmap_mem_object(buffer.get(), mapped, &[])?;
        plain.finish()?;
    }
    let since = Instant::now();
    while CALLBACKS.load(Ordering::Relaxed) < ROUNDS && since.elapsed() < CALLBACK_PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    let options = get_program_build_info(kernel.program()?, setup.context.default_device(), CL_PROGRAM_BUILD_OPTIONS);
    note("the sum of the results", &places.iter().map(|&place| i64::from(place).pow(2)).sum::<i64>());
    note("the number of callbacks", &CALLBACKS.load(Ordering::Relaxed));
    note("the queues' properties", &[plain.properties(), profiled.properties()]);
    note("the build options", &options.map(|options| String::from(options).trim().to_owned()));
    note("the name of an argument", &kernel.get_arg_name(0));
    Ok(Observations { answers, kernels_ns })
}
