//! Handles, kernel arguments and failures.

use clscope_trace::cl::*;
use clscope_trace::{Api, Body, Memory, Outcome, Process};

use crate::calls::*;
use crate::script::*;

#[test]
fn a_released_handle_may_be_used_if_a_query_handed_it_out() {
    twins("use-after-release", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let filled = s.fill(queue, buffer, ALL, &[]);
        s.release(Api::clReleaseCommandQueue, queue);
        if !bug {
            s.call(Api::clGetEventInfo, &[("event", Object(filled))], Some(Objects(vec![queue])));
        }
        s.on_queue(Api::clFinish, queue);
        s
    });
}

#[test]
fn a_released_event_may_be_used_in_its_callback_only() {
    twins("use-after-release", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let filled = s.fill(queue, buffer, ALL, &[]);
        s.on_queue(Api::clFlush, queue);
        s.set_callback(filled);
        s.release(Api::clReleaseEvent, filled);
        s.enter_callback(filled, CL_COMPLETE);
        s.poll(filled, CL_COMPLETE);
        s.leave(0, 0, None);
        if bug {
            s.wait(filled);
        }
        s
    });
}

#[test]
fn each_retain_allows_one_more_release() {
    twins("use-after-release", |bug| {
        let (mut s, _, buffer) = two_queues();
        if !bug {
            s.call(Api::clRetainMemObject, &[("memobj", Object(buffer))], None);
            s.call(Api::clReleaseMemObject, &[("memobj", Object(buffer))], None);
        }
        (0..=u8::from(bug)).for_each(|_| s.release(Api::clReleaseMemObject, buffer));
        s
    });
}

#[test]
fn a_stale_argument_that_is_replaced_is_harmless() {
    twins("use-after-release", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let (kernel, other) = (s.kernel("k", 0, buffer), s.buffer());
        s.release(Api::clReleaseMemObject, buffer);
        if !bug {
            s.set_argument(kernel, other);
        }
        s.launch(queue, kernel, 8);
        s
    });
}

#[test]
fn threads_may_not_set_one_kernels_arguments_at_once() {
    twins("shared-kernel-args", |bug| {
        let (mut s, _, buffer) = two_queues();
        let kernels = [s.kernel("k", 0, buffer), s.kernel("k", 0, buffer)];
        s.enter(Api::clSetKernelArg, &[("kernel", Object(kernels[0]))]);
        s.thread = 2;
        s.set_argument(kernels[usize::from(!bug)], buffer);
        s
    });
}

#[test]
fn a_kernel_may_be_set_up_by_one_thread_and_launched_by_another() {
    let (mut s, [queue, _], buffer) = two_queues();
    let kernel = s.kernel("k", 0, buffer);
    s.thread = 2;
    s.launch(queue, kernel, 8);
    assert_eq!(s.rules(), [""; 0]);
}

#[test]
fn an_allocation_that_is_tried_again_is_no_error() {
    twins("api-error", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        s.fail(Api::clCreateBuffer, &[("size", Int(1 << 40))], CL_INVALID_BUFFER_SIZE);
        if bug {
            s.fill(queue, buffer, ALL, &[]);
        }
        s.buffer();
        s
    });
}

#[test]
fn the_next_buffer_does_not_make_a_wrong_call_good() {
    let (mut s, ..) = two_queues();
    s.fail(Api::clCreateBuffer, &[("size", Int(64))], CL_INVALID_HOST_PTR);
    s.buffer();
    assert_eq!(s.rules(), ["api-error"]);
}

#[test]
fn what_fails_for_want_of_an_object_is_told_with_its_cause() {
    let (mut s, [queue, _], _) = two_queues();
    s.fail(Api::clCreateBuffer, &[], CL_MEM_OBJECT_ALLOCATION_FAILURE);
    s.buffer();
    s.fail(Api::clEnqueueFillBuffer, &[("command_queue", Object(queue)), ("buffer", Object(0))], CL_INVALID_MEM_OBJECT);
    s.fail(Api::clReleaseMemObject, &[("memobj", Object(0))], CL_INVALID_MEM_OBJECT);
    let (_, _, findings) = check(&s.end(Outcome::Exited(0)));
    let sites: Vec<Vec<_>> =
        findings.iter().map(|finding| finding.sites.iter().map(|site| site.call.api).collect()).collect();
    assert_eq!(sites, [[Api::clCreateBuffer, Api::clEnqueueFillBuffer, Api::clReleaseMemObject]]);
}

#[test]
fn probes_are_no_errors() {
    let mut s = Script::default();
    s.fail(Api::clGetDeviceIDs, &[], CL_DEVICE_NOT_FOUND);
    s.fail(Api::clGetDeviceInfo, &[], CL_INVALID_VALUE);
    s.fail(Api::clCreateContextFromType, &[], CL_DEVICE_NOT_FOUND);
    assert_eq!(s.rules(), [""; 0]);
}

#[test]
fn a_command_that_fails_on_the_device_is_the_cause_of_the_failed_wait() {
    let (mut s, [first, second], buffer) = two_queues();
    s.push(&Body::Process(Box::new(Process { timing: true, ..Process::default() })));
    let failed = s.fill(first, buffer, ALL, &[]);
    s.on_queue(Api::clFlush, first);
    // The shim looks at the command only once the wait has returned.
    s.fail(
        Api::clWaitForEvents,
        &[("event_list", Objects(vec![failed]))],
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    );
    s.push(&Body::Status { command: failed, status: CL_OUT_OF_RESOURCES });
    s.fill(first, buffer, ALL, &[]);
    s.fill(second, buffer, ALL, &[failed]);
    let (_, _, findings) = check(&s.end(Outcome::Exited(0)));
    let messages: Vec<_> = findings.iter().map(|finding| (finding.message.as_str(), finding.sites.len())).collect();
    assert_eq!(messages, [("clEnqueueFillBuffer failed on the device with CL_OUT_OF_RESOURCES", 2)]);
}

#[test]
fn a_pool_is_no_leak_and_a_buffer_for_each_round_is() {
    twins("leak", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        s.line = Some(10);
        for _ in 0..200 {
            s.buffer();
            if bug {
                s.on_queue(Api::clFinish, queue);
            }
        }
        s
    });
}

#[test]
fn small_piles_in_many_processes_are_no_leak() {
    let (mut s, [queue, _], _) = two_queues();
    s.line = Some(10);
    for _ in 0..60 {
        s.buffer();
        s.on_queue(Api::clFinish, queue);
    }
    let (blocks, mut builder) =
        (s.end(clscope_trace::Outcome::Exited(0)), clscope_trace::file::BlockBuilder::default());
    for process in [1, 2] {
        let mut copy =
            |it: clscope_trace::Record<'_>| builder.push(clscope_trace::Origin { process, ..it.origin }, &it.body);
        blocks.iter().for_each(|block| block.for_each_record(&mut Vec::new(), &mut copy).unwrap());
    }
    let (model, _, findings) = check(&[builder.finish()]);
    assert!(model.mems.len() >= 120 && findings.is_empty());
}

#[test]
fn host_memory_may_be_wrapped_again_once_the_first_buffer_is_released() {
    twins("aliased-host-ptr", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        for offset in [0, 512] {
            let memory = Memory {
                flags: CL_MEM_USE_HOST_PTR,
                host_ptr: HOST + offset,
                size_bytes: BUFFER_BYTES,
                ..Memory::default()
            };
            let buffer = s.memory(Api::clCreateBuffer, memory);
            s.fill(queue, buffer, ALL, &[]);
            s.on_queue(Api::clFinish, queue);
            if !bug {
                s.release(Api::clReleaseMemObject, buffer);
            }
        }
        s
    });
}

#[test]
fn the_next_chunk_of_an_upload_is_no_retry() {
    twins("api-error", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let args =
            [("command_queue", Object(queue)), ("buffer", Object(buffer)), ("offset", Int(512)), ("size", Int(513))];
        s.fail(Api::clEnqueueFillBuffer, &args, CL_INVALID_VALUE);
        s.fill(queue, buffer, if bug { 0..512 } else { 512..1024 }, &[]);
        s
    });
}

#[test]
fn the_next_pass_of_a_kernel_is_no_retry_and_a_rounded_size_is() {
    twins("api-error", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let kernel = s.kernel("k", 0, buffer);
        let args = |items| {
            [
                ("command_queue", Object(queue)),
                ("kernel", Object(kernel)),
                ("global_work_size", Ints(vec![items])),
                ("local_work_size", Ints(vec![64])),
            ]
        };
        s.fail(Api::clEnqueueNDRangeKernel, &args(100), CL_INVALID_WORK_GROUP_SIZE);
        s.call(Api::clEnqueueNDRangeKernel, &args(if bug { 256 } else { 128 }), None);
        s
    });
}

#[test]
fn svm_is_freed_once_for_each_allocation() {
    twins("use-after-release", |bug| {
        let mut s = Script::default();
        for allocates in [true, !bug] {
            if allocates {
                s.call(Api::clSVMAlloc, &[("size", Int(64))], Some(Int(HOST)));
            }
            s.call(Api::clSVMFree, &[("svm_pointer", Int(HOST))], None);
        }
        s
    });
}

#[test]
fn a_handle_from_a_query_is_good_while_the_queried_object_lives() {
    twins("use-after-release?", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let filled = s.fill(queue, buffer, ALL, &[]);
        s.call(Api::clGetEventInfo, &[("event", Object(filled))], Some(Objects(vec![queue])));
        s.release(Api::clReleaseCommandQueue, queue);
        if bug {
            s.release(Api::clReleaseEvent, filled);
        }
        s.on_queue(Api::clFlush, queue);
        s
    });
}

#[test]
fn a_kernel_does_not_keep_its_sampler_alive() {
    twins("use-after-release", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let (kernel, sampler) = (s.kernel("k", 0, buffer), s.create(Api::clCreateSampler, &[], |_| Body::Tick));
        s.set_argument(kernel, sampler);
        s.release(Api::clReleaseSampler, sampler);
        if !bug {
            s.set_argument(kernel, buffer);
        }
        s.launch(queue, kernel, 8);
        s
    });
}

#[test]
fn an_argument_that_another_thread_puts_back_is_not_replaced() {
    twins("shared-kernel-args", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let (kernel, other) = (s.kernel("k", 0, buffer), s.buffer());
        s.thread = 2;
        s.set_argument(kernel, other);
        s.set_argument(kernel, if bug { other } else { buffer });
        s.thread = 1;
        s.launch(queue, kernel, 8);
        s
    });
}

#[test]
fn a_released_buffer_holds_its_host_memory_until_its_commands_end() {
    twins("aliased-host-ptr", |bug| {
        let (mut s, queues, _) = two_queues();
        for queue in [queues[0], queues[usize::from(bug)]] {
            let memory =
                Memory { flags: CL_MEM_USE_HOST_PTR, host_ptr: HOST, size_bytes: BUFFER_BYTES, ..Memory::default() };
            let buffer = s.memory(Api::clCreateBuffer, memory);
            s.fill(queue, buffer, ALL, &[]);
            s.release(Api::clReleaseMemObject, buffer);
        }
        s
    });
}

#[test]
fn a_failed_build_is_made_good_only_by_a_build_of_the_same_code() {
    twins("api-error?", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let [failed, built] = ["kernel void a() {}", if bug { "kernel void b() {}" } else { "kernel void a() {}" }]
            .map(|text| s.create(Api::clCreateProgramWithSource, &[("strings", Bytes(text.into()))], |_| Body::Tick));
        s.fail(Api::clBuildProgram, &[("program", Object(failed))], CL_BUILD_PROGRAM_FAILURE);
        s.call(Api::clBuildProgram, &[("program", Object(built))], None);
        s.read(queue, buffer, true, &[]);
        s
    });
}
