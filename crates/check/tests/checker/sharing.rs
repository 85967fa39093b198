//! Memory that the device shares with the host or with another API.

use clscope_trace::cl::*;
use clscope_trace::{Api, Memory, Outcome};

use crate::calls::*;
use crate::script::*;

#[test]
fn an_object_of_another_api_may_be_used_only_while_it_is_acquired() {
    use Api::*;
    let apis = [
        (clCreateFromGLBuffer, clEnqueueAcquireGLObjects, clEnqueueReleaseGLObjects),
        (clCreateFromD3D11BufferKHR, clEnqueueAcquireD3D11ObjectsKHR, clEnqueueReleaseD3D11ObjectsKHR),
        (
            clCreateFromVA_APIMediaSurfaceINTEL,
            clEnqueueAcquireVA_APIMediaSurfacesINTEL,
            clEnqueueReleaseVA_APIMediaSurfacesINTEL,
        ),
    ];
    for ((create, acquire, release), misplaced) in apis.into_iter().zip([0, 2, 0]) {
        twins("use-without-acquire", |bug| {
            let (mut s, [queue, _], _) = two_queues();
            let shared = s.memory(create, Memory { size_bytes: BUFFER_BYTES, ..Memory::default() });
            let mut calls = vec![acquire, release];
            calls.insert(if bug { misplaced } else { 1 }, clEnqueueFillBuffer);
            for api in calls {
                match api {
                    clEnqueueFillBuffer => s.fill(queue, shared, ALL, &[]),
                    _ => s.enqueue(api, queue, &[("mem_objects", Objects(vec![shared]))], &[]),
                };
            }
            s
        });
    }
}

#[test]
fn a_transfer_into_the_memory_behind_a_buffer_races_with_that_buffers_commands() {
    twins("missing-dependency", |bug| {
        let (mut s, queues, source) = two_queues();
        let memory =
            Memory { flags: CL_MEM_USE_HOST_PTR, size_bytes: BUFFER_BYTES, host_ptr: HOST, ..Memory::default() };
        let lent = s.memory(Api::clCreateBuffer, memory);
        s.fill(queues[0], lent, ALL, &[]);
        s.read(queues[usize::from(bug)], source, true, &[]);
        s
    });
}

#[test]
fn a_copy_from_freed_svm_is_suspect() {
    twins("use-after-release?", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        s.call(Api::clSVMAlloc, &[("size", Int(BUFFER_BYTES))], Some(Int(HOST)));
        s.enqueue(Api::clEnqueueSVMMemFill, queue, &[("svm_ptr", Int(HOST)), ("size", Int(BUFFER_BYTES))], &[]);
        s.on_queue(Api::clFinish, queue);
        if bug {
            s.call(Api::clSVMFree, &[("svm_pointer", Int(HOST))], None);
        }
        let args = [("blocking_copy", Int(1)), ("dst_ptr", Int(2 * HOST)), ("src_ptr", Int(HOST)), ("size", Int(64))];
        s.enqueue(Api::clEnqueueSVMMemcpy, queue, &args, &[]);
        s
    });
}

#[test]
fn a_migration_that_discards_the_contents_is_named() {
    let (mut s, [queue, _], buffer) = two_queues();
    let args = [("mem_objects", Objects(vec![buffer])), ("flags", Int(CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED))];
    s.enqueue(Api::clEnqueueMigrateMemObjects, queue, &args, &[]);
    s.read(queue, buffer, true, &[]);
    let (_, _, findings) = check(&s.end(Outcome::Exited(0)));
    assert_eq!(findings[0].rule.id(), "uninitialized-read");
    assert!(findings[0].sites.iter().any(|site| site.call.api == Api::clEnqueueMigrateMemObjects));
}
