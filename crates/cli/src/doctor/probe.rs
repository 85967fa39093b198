//! The side of `doctor` that calls OpenCL, in a process that may never come back.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::{fs, io, ptr};

use anyhow::{Context as _, Result, anyhow, ensure};
use clscope_model::flags;
use clscope_trace::cl::{CL_PLATFORM_NOT_FOUND_KHR, DEVICE_TYPES};
use opencl3::context::Context;
use opencl3::device::{self, CL_DEVICE_TYPE_ALL};
use opencl3::kernel::ExecuteKernel;
use opencl3::types::CL_BLOCKING;
use serde::{Deserialize, Serialize};

use super::workload;
use crate::args::{ProbeArgs, Question};
use crate::demo::Setup;

#[derive(Serialize, Deserialize)]
pub struct Platform {
    pub name: String,
    pub version: String,
    pub devices: Vec<Device>,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// The driver's version, and the version of OpenCL that it gives the device.
    pub driver: String,
}

/// The answer goes to a file, since drivers print what they like.
pub fn probe(args: &ProbeArgs) -> Result<()> {
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        // SAFETY: this only ends the process. Exit handlers could wait for the locks of a driver that hangs.
        unsafe { libc::_exit(crate::console::FAILURE) }
    });
    let answer = match args.question {
        Question::Driver { ref library } => encode(count_platforms(library)),
        Question::Platforms => encode(platforms()),
        Question::Kernel { platform, device } => encode(open(platform, device).and_then(|setup| run_kernel(&setup))),
        Question::Workload { platform, device } => {
            encode(open(platform, device).and_then(|setup| workload::run(&setup)))
        }
    };
    Ok(fs::write(&args.answer, answer?)?)
}

fn encode(answer: Result<impl Serialize>) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&answer.map_err(|error| format!("{error:#}")))
}

/// Opens a driver as a loader would (cl_khr_icd), but keeps the reason for a failure.
fn count_platforms(library: &str) -> Result<u32> {
    type Find = unsafe extern "system" fn(*const c_char) -> Option<List>;
    type List = unsafe extern "system" fn(u32, *mut c_void, *mut u32) -> i32;
    let mut count = 0;
    // SAFETY: every OpenCL program here would open this library, and the extension gives these types. It stays open.
    unsafe {
        let driver = libloading::Library::new(library)
            .map_err(|error| anyhow!(std::error::Error::source(&error).unwrap_or(&error).to_string()))?;
        let driver = std::mem::ManuallyDrop::new(driver);
        let find = driver.get::<Find>(c"clGetExtensionFunctionAddress").ok();
        let list = find.and_then(|find| find(c"clIcdGetPlatformIDsKHR".as_ptr()));
        let list = list.or_else(|| driver.get::<List>(c"clIcdGetPlatformIDsKHR").ok().map(|list| *list));
        list.context("it is not an OpenCL driver")?(0, ptr::null_mut(), &mut count);
    }
    Ok(count)
}

fn platforms() -> Result<Vec<Platform>> {
    let platforms = match opencl3::platform::get_platforms() {
        Err(error) if error.0 == CL_PLATFORM_NOT_FOUND_KHR => Vec::new(),
        platforms => platforms.context("they cannot be listed")?,
    };
    let device = |id| {
        let device = device::Device::new(id);
        let kind = flags(DEVICE_TYPES, device.dev_type().unwrap_or(0)).replace("CL_DEVICE_TYPE_", "");
        let [name, driver, version] =
            [device.name(), device.driver_version(), device.version()].map(Result::unwrap_or_default);
        Device {
            name: format!("{} ({kind})", name.trim()),
            driver: format!("{}, with {}", driver.trim(), version.trim()),
        }
    };
    let describe = |platform: &opencl3::platform::Platform| Platform {
        name: platform.name().unwrap_or_default(),
        version: platform.version().unwrap_or_default().trim().to_owned(),
        devices: platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().into_iter().map(device).collect(),
    };
    Ok(platforms.iter().map(describe).collect())
}

fn open(platform: usize, device: usize) -> Result<Setup> {
    let platforms = opencl3::platform::get_platforms()?;
    let devices = platforms.get(platform).context("the platform is gone")?.get_devices(CL_DEVICE_TYPE_ALL)?;
    let device = device::Device::new(*devices.get(device).context("the device is gone")?);
    Ok(Setup { context: Context::from_device(&device).context("no context can be made")? })
}

fn run_kernel(setup: &Setup) -> Result<()> {
    let kernel = setup.kernel(include_str!("../../../../kernels/count.cl"), "count").context("the build fails")?;
    let (queue, buffer, mut counts) = (setup.queue(0, 0)?, setup.buffer(&[0; 2])?, [0; 2]);
    // SAFETY: the arguments are the kernel's, its one work-item stays in the buffer, and the read blocks.
    unsafe {
        let mut launch = ExecuteKernel::new(&kernel);
        launch
            .set_arg(&buffer)
            .set_arg(&1)
            .set_global_work_size(1)
            .enqueue_nd_range(&queue)
            .context("the launch fails")?;
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut counts, &[])?;
    }
    ensure!(counts == [0, 1], "the result is wrong");
    Ok(())
}
