//! Turns profiling on for every queue, and hides both the profiling and the shim's references to events.
#![allow(unsafe_code)]

use clscope_trace::Api;
use clscope_trace::api::Kind;
use clscope_trace::cl::*;

use super::answer;
use crate::call::Call;
use crate::driver::{self, Maker, Runtime, Subject};
use crate::flags::{HELD, PROFILING_FORCED};
use crate::handles::Slot;
use crate::lock;
use crate::memory::{self, Peek};
use crate::process::Process;

/// Returns the property list that the program passed for a new queue. The list is empty if the pointer was null, or for
/// `clCreateCommandQueue`.
unsafe fn given_list(call: &Call<'_>) -> Option<Vec<u64>> {
    if call.api == Api::clCreateCommandQueue || call.args[2] == 0 {
        return Some(Vec::new());
    }
    // SAFETY: with a live context and device, the driver is certain to read the list too.
    unsafe { Peek::trusting() }.properties(call.args[2])
}

pub unsafe fn create(process: &Process, call: &Call<'_>, passed: &[u64]) -> Option<u64> {
    process.timing.as_ref().filter(|_| !process.recorder.is_stopped())?;
    call.subject.filter(|context| context.is_live())?;
    process.handles.find(call.args[1], Kind::Device)?;
    let mut passed = passed.to_vec();
    // SAFETY: the device is known, and the new list outlives the call.
    unsafe {
        let mut list = given_list(call)?;
        let flags = if call.api == Api::clCreateCommandQueue {
            &mut passed[2]
        } else {
            list.pop();
            let at = list.chunks(2).position(|pair| pair[0] == u64::from(CL_QUEUE_PROPERTIES)).unwrap_or_else(|| {
                list.extend([u64::from(CL_QUEUE_PROPERTIES), 0]);
                list.len() / 2 - 1
            });
            list.push(0);
            passed[2] = list.as_ptr() as u64;
            &mut list[2 * at + 1]
        };
        if *flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_RECORDABLE_QCOM) != 0
            || Runtime::of(call.args[1]).maker == Maker::Oclgrind
        {
            return None;
        }
        *flags |= CL_QUEUE_PROFILING_ENABLE;
        // If this fails, the call is made again as the program asked.
        let queue = driver::call_at(call.api, call.function, &passed);
        call.forced_profiling.set(queue != 0);
        (queue != 0).then_some(queue)
    }
}

/// Remembers what the program asked for, for a queue that `create` has changed.
///
/// # Safety
/// `call` must be the call that has just created the queue.
pub unsafe fn note_queue(call: &Call<'_>, slot: &Slot) {
    slot.flags.set(PROFILING_FORCED, true);
    if let Some(queue) = slot.queue.get() {
        // SAFETY: passed on to the caller.
        *lock(&queue.given_properties) = unsafe { given_list(call) }.unwrap_or_default();
    }
}

pub unsafe fn set_property(call: &Call<'_>, passed: &[u64]) -> Option<u64> {
    let slot = call.subject.filter(|slot| slot.flags.has(PROFILING_FORCED))?;
    // SAFETY: the arguments are the program's, and the driver has written the output.
    unsafe {
        let result = call.forward(passed);
        if result as i32 == CL_SUCCESS {
            hide_profiling(passed[3]);
            slot.flags.set(PROFILING_FORCED, passed[1] & CL_QUEUE_PROFILING_ENABLE == 0);
        }
        Some(result)
    }
}

unsafe fn hide_profiling(flags: u64) {
    if flags != 0 {
        // SAFETY: passed on to the caller.
        unsafe { memory::store(flags, memory::load::<u64>(flags) & !CL_QUEUE_PROFILING_ENABLE) };
    }
}

pub unsafe fn queue_info(call: &Call<'_>, passed: &[u64]) -> Option<u64> {
    call.subject.filter(|slot| slot.flags.has(PROFILING_FORCED))?;
    // SAFETY: the arguments are the program's, and the driver has written the output.
    unsafe {
        match passed[1] as u32 {
            CL_QUEUE_PROPERTIES => {
                let result = call.forward(passed);
                if result as i32 == CL_SUCCESS {
                    hide_profiling(passed[3]);
                }
                Some(result)
            }
            CL_QUEUE_PROPERTIES_ARRAY => {
                // Before OpenCL 3.0 the query fails, and must go on failing.
                Subject::new(call.api, passed[0]).ask(CL_QUEUE_PROPERTIES_ARRAY, &mut []).ok()?;
                let list = lock(&call.queue()?.given_properties).clone();
                let bytes = || list.iter().flat_map(|word| word.to_ne_bytes()).collect();
                answer(passed, &echo(passed[0], &list).unwrap_or_else(bytes))
            }
            _ => None,
        }
    }
}

/// Returns the properties that the driver reports for a temporary twin of `queue` that is created with `list`. The twin
/// is needed because NVIDIA omits properties that it does not know.
unsafe fn echo(queue: u64, list: &[u64]) -> Option<Vec<u8>> {
    list.first()?;
    // SAFETY: the queue is valid and of OpenCL 3.0, and the twin is used only if it was made.
    unsafe {
        let queue = Subject::new(Api::clGetCommandQueueInfo, queue);
        let args = [queue.word(CL_QUEUE_CONTEXT), queue.word(CL_QUEUE_DEVICE), list.as_ptr() as u64, 0];
        let twin = Some(driver::call(Api::clCreateCommandQueueWithProperties, &args)).filter(|&twin| twin != 0)?;
        let echoed = Subject::new(Api::clGetCommandQueueInfo, twin).bytes(CL_QUEUE_PROPERTIES_ARRAY);
        driver::call(Api::clReleaseCommandQueue, &[twin]);
        echoed.ok()
    }
}

pub unsafe fn event_info(call: &Call<'_>, passed: &[u64]) -> Option<u64> {
    let slot = call.subject.filter(|_| passed[1] as u32 == CL_EVENT_REFERENCE_COUNT && passed[3] != 0)?;
    // SAFETY: the arguments are the program's, and the driver has written the output.
    unsafe {
        let result = call.forward(passed);
        if result as i32 == CL_SUCCESS && slot.flags.has(HELD) {
            memory::store(passed[3], memory::load::<u32>(passed[3]).saturating_sub(1));
        }
        Some(result)
    }
}

pub unsafe fn profiling_info(call: &Call<'_>, _: &[u64]) -> Option<u64> {
    let event = call.subject.filter(|slot| slot.flags.has(PROFILING_FORCED))?;
    let queue = call.handles.find_any(event.its_queue()).and_then(|slot| slot.queue.get());
    queue.is_none_or(|queue| queue.maker() != Maker::Rusticl).then(|| driver::result(CL_PROFILING_INFO_NOT_AVAILABLE))
}
