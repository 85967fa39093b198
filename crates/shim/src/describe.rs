//! Asks the driver about new objects, and records the answers. No query here is newer than the object's platform.
#![allow(unsafe_code)]

use clscope_trace::api::Kind;
use clscope_trace::cl::*;
use clscope_trace::{self as trace, Api, Body, Handle, spool};

use crate::driver::{Runtime, Subject};
use crate::handles::{BUILD_UNDESCRIBED, Slot};
use crate::process::Process;
use crate::thread::Thread;

/// The most that is kept of a build log.
const MAX_LOG_BYTES: usize = 1 << 20;

/// Resolves a handle, and first takes it in if it was made out of sight.
///
/// # Safety
/// The driver must have just accepted or returned `raw` as a handle of this kind. It may be null.
pub unsafe fn adopt(thread: &Thread, raw: u64, kind: Kind) -> Handle {
    let handles = &thread.process.handles;
    // An event stands for a command, and there is none for one that was enqueued out of sight.
    if raw != 0
        && kind != Kind::Event
        && let Some(slot) = handles.adopt(raw, kind)
    {
        // SAFETY: passed on to the caller.
        unsafe { object(thread, raw, slot, false) };
    }
    handles.resolve(raw, kind)
}

/// # Safety
/// `raw` must be the valid handle that `slot` is for.
pub unsafe fn object(thread: &Thread, raw: u64, slot: &'static Slot, forced_profiling: bool) {
    let id = slot.id();
    // SAFETY: passed on to the caller.
    let body = unsafe {
        if slot.is(Kind::Device) {
            Body::Device(Box::new(device(thread, raw, id)))
        } else if slot.is(Kind::Queue) {
            Body::Queue(Box::new(queue(thread, raw, slot, forced_profiling)))
        } else if slot.is(Kind::Mem) {
            Body::Memory(Box::new(memory(thread, raw, id)))
        } else if slot.is(Kind::Kernel) {
            Body::Kernel(Box::new(kernel(thread, raw, id)))
        } else {
            return;
        }
    };
    thread.write(spool::now(), &body);
}

/// The id of the object that a query has just named, or 0.
unsafe fn id_of(thread: &Thread, raw: u64, kind: Kind) -> u64 {
    // SAFETY: passed on to the caller.
    unsafe { adopt(thread, raw, kind) }.id().unwrap_or(0)
}

unsafe fn device(thread: &Thread, raw: u64, id: u64) -> trace::Device {
    // SAFETY: passed on to the caller; the other handles come from the driver.
    unsafe {
        let device = Subject::new(Api::clGetDeviceInfo, raw);
        let is_partitionable = Runtime::of(raw).version >= (1, 2);
        trace::Device {
            id,
            parent: if is_partitionable {
                id_of(thread, device.word(CL_DEVICE_PARENT_DEVICE), Kind::Device)
            } else {
                0
            },
            device_type: device.word(CL_DEVICE_TYPE),
            name: device.text(CL_DEVICE_NAME),
            vendor: device.text(CL_DEVICE_VENDOR),
            version: device.text(CL_DEVICE_VERSION),
            driver_version: device.text(CL_DRIVER_VERSION),
            opencl_c_version: device.text(CL_DEVICE_OPENCL_C_VERSION),
            extensions: device.text(CL_DEVICE_EXTENSIONS),
            platform: Subject::new(Api::clGetPlatformInfo, device.word(CL_DEVICE_PLATFORM)).text(CL_PLATFORM_NAME),
            address_bits: device.uint(CL_DEVICE_ADDRESS_BITS).unwrap_or(0),
            compute_units: device.uint(CL_DEVICE_MAX_COMPUTE_UNITS).unwrap_or(0),
            global_memory_bytes: device.word(CL_DEVICE_GLOBAL_MEM_SIZE),
        }
    }
}

unsafe fn queue(thread: &Thread, raw: u64, slot: &'static Slot, forced_profiling: bool) -> trace::Queue {
    Process::watch_for_exit();
    // SAFETY: passed on to the caller; the other handles come from the driver.
    unsafe {
        let queue = Subject::new(Api::clGetCommandQueueInfo, raw);
        let (device, properties) = (queue.word(CL_QUEUE_DEVICE), queue.word(CL_QUEUE_PROPERTIES));
        if let Some(timing) = &thread.process.timing {
            timing.add_queue(slot, properties, Runtime::of(device));
        }
        trace::Queue {
            id: slot.id(),
            context: id_of(thread, queue.word(CL_QUEUE_CONTEXT), Kind::Context),
            device: id_of(thread, device, Kind::Device),
            properties: if forced_profiling { properties & !CL_QUEUE_PROFILING_ENABLE } else { properties },
        }
    }
}

unsafe fn memory(thread: &Thread, raw: u64, id: u64) -> trace::Memory {
    // SAFETY: passed on to the caller; the parent comes from the driver.
    unsafe {
        let (mem, image) = (Subject::new(Api::clGetMemObjectInfo, raw), Subject::new(Api::clGetImageInfo, raw));
        let object_type = mem.uint(CL_MEM_TYPE).unwrap_or(CL_MEM_OBJECT_BUFFER);
        let image = (!matches!(object_type, CL_MEM_OBJECT_BUFFER | CL_MEM_OBJECT_PIPE)).then(|| trace::Image {
            element_bytes: image.word(CL_IMAGE_ELEMENT_SIZE),
            width: image.word(CL_IMAGE_WIDTH),
            height: image.word(CL_IMAGE_HEIGHT),
            depth: image.word(CL_IMAGE_DEPTH),
            array_size: match object_type {
                CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY => image.word(CL_IMAGE_ARRAY_SIZE),
                _ => 0,
            },
            row_pitch_bytes: image.word(CL_IMAGE_ROW_PITCH),
            slice_pitch_bytes: image.word(CL_IMAGE_SLICE_PITCH),
        });
        let mut parent = mem.word(CL_MEM_ASSOCIATED_MEMOBJECT);
        if parent == 0 && image.is_some() {
            parent = Subject::new(Api::clGetImageInfo, raw).word(CL_IMAGE_BUFFER);
        }
        trace::Memory {
            id,
            object_type,
            flags: mem.word(CL_MEM_FLAGS),
            size_bytes: mem.word(CL_MEM_SIZE),
            host_ptr: mem.word(CL_MEM_HOST_PTR),
            parent: id_of(thread, parent, Kind::Mem),
            offset_bytes: if image.is_some() { 0 } else { mem.word(CL_MEM_OFFSET) },
            image,
        }
    }
}

unsafe fn kernel(thread: &Thread, raw: u64, id: u64) -> trace::Kernel {
    // SAFETY: passed on to the caller; the program comes from the driver.
    unsafe {
        let kernel = Subject::new(Api::clGetKernelInfo, raw);
        let program = kernel.word(CL_KERNEL_PROGRAM);
        let has_info = program != 0 && Runtime::has_argument_info(program);
        let parameter = |index: u32| {
            let argument = Subject::pair(Api::clGetKernelArgInfo, raw, index.into());
            let address_qualifier = has_info.then(|| argument.uint(CL_KERNEL_ARG_ADDRESS_QUALIFIER)).flatten();
            address_qualifier.map(|address_qualifier| trace::KernelParameter {
                name: argument.text(CL_KERNEL_ARG_NAME),
                type_name: argument.text(CL_KERNEL_ARG_TYPE_NAME),
                address_qualifier,
                access_qualifier: argument.uint(CL_KERNEL_ARG_ACCESS_QUALIFIER).unwrap_or(0),
                type_qualifier: argument.word(CL_KERNEL_ARG_TYPE_QUALIFIER),
            })
        };
        trace::Kernel {
            id,
            program: id_of(thread, program, Kind::Program),
            name: kernel.text(CL_KERNEL_FUNCTION_NAME),
            parameters: (0..kernel.uint(CL_KERNEL_NUM_ARGS).unwrap_or(0)).map(parameter).collect(),
        }
    }
}

/// Records a program's build, unless it is still running, as one with a callback may be.
///
/// # Safety
/// `raw` must be a valid program.
pub unsafe fn build(thread: &Thread, raw: u64) {
    let Some(slot) = thread.process.handles.find(raw, Kind::Program) else { return };
    let mut devices = Vec::new();
    // SAFETY: passed on to the caller; the devices come from the driver.
    unsafe {
        for device in Subject::new(Api::clGetProgramInfo, raw).words(CL_PROGRAM_DEVICES) {
            let build = Subject::pair(Api::clGetProgramBuildInfo, raw, device);
            let Some(status) = build.uint(CL_PROGRAM_BUILD_STATUS).map(|status| status as i32) else { continue };
            if status == CL_BUILD_IN_PROGRESS {
                return slot.set(BUILD_UNDESCRIBED, true);
            }
            let mut log = build.text(CL_PROGRAM_BUILD_LOG);
            log.truncate(log.floor_char_boundary(MAX_LOG_BYTES));
            devices.push(trace::DeviceBuild { device: id_of(thread, device, Kind::Device), status, log });
        }
    }
    slot.set(BUILD_UNDESCRIBED, false);
    let working_directory = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
    thread.write(spool::now(), &Body::Build(Box::new(trace::Build { program: slot.id(), working_directory, devices })));
}
