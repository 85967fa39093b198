//! What follows from a kernel's code.

use clscope_trace::cl::*;
use clscope_trace::{Api, Body, Build, DeviceBuild, Kernel, Memory};

use crate::calls::*;
use crate::script::*;

/// The buffer has 256 of these.
const ITEMS: u64 = BUFFER_BYTES / 4;

/// A kernel whose `a` is `buffer`, and whose `data` is a buffer of its own. The runtime describes neither.
pub fn kernel(s: &mut Script, body: &str, buffer: u64) -> u64 {
    let source = format!("kernel void k(global int *a, global int *data) {{ int i = get_global_id(0); {body} }}");
    let program = s.create(Api::clCreateProgramWithSource, &[("strings", Bytes(source.into()))], |_| Body::Tick);
    s.enter(Api::clBuildProgram, &[("program", Object(program))]);
    let devices = vec![DeviceBuild { device: 1, ..DeviceBuild::default() }];
    s.push(&Body::Build(Box::new(Build { program, devices, ..Build::default() })));
    s.leave(CL_SUCCESS, 0, None);
    let kernel = s.create(Api::clCreateKernel, &[("program", Object(program))], |id| {
        Body::Kernel(Box::new(Kernel { id, program, name: "k".to_owned(), parameters: vec![None, None] }))
    });
    s.set_argument(kernel, buffer);
    let data = s.buffer();
    let args = [("kernel", Object(kernel)), ("arg_index", Int(1)), ("arg_value", Bytes(data.to_le_bytes().into()))];
    s.call(Api::clSetKernelArg, &args, Some(Object(data)));
    kernel
}

fn launch(s: &mut Script, queue: u64, body: &str, buffer: u64) {
    let kernel = kernel(s, body, buffer);
    s.launch(queue, kernel, ITEMS / 2);
}

fn with_flags(s: &mut Script, flags: u64) -> u64 {
    s.memory(Api::clCreateBuffer, Memory { flags, size_bytes: BUFFER_BYTES, ..Memory::default() })
}

#[test]
fn two_kernels_race_certainly_only_where_both_must_touch() {
    let rows = [
        ("a[i] = 0;", "a[i + 127] = 0;", "missing-dependency"),
        ("a[i] = 0;", "a[i + 128] = 0;", ""),
        ("a[2 * i] = 0;", "a[2 * i + 1] += 1;", ""),
        ("data[i] = a[i];", "data[i] = a[i];", ""),
        ("a[i] = 0;", "data[i] = 0;", ""),
        ("a[i] = 0;", "if (data[i]) a[i] = 0;", "missing-dependency?"),
        ("a[i] = 0;", "if (data[i]) a[i + 128] = 0;", ""),
        ("a[i] = 0;", "a[data[i]] = 0;", "missing-dependency?"),
        ("a[i] = 0;", "a[data[i] & 15] = 0;", "missing-dependency"),
        ("a[data[i]] = 0;", "a[data[i]] = 0;", "missing-dependency?"),
        ("data[i] = a[i];", "vendor_function((const global int *)a);", "missing-dependency?"),
        ("if (data[i]) a[i] = 0; a[200] = 0;", "a[i] = a[200];", "missing-dependency"),
    ];
    for (earlier, later, expected) in rows {
        let (mut s, [first, second], buffer) = two_queues();
        launch(&mut s, first, earlier, buffer);
        launch(&mut s, second, later, buffer);
        assert_eq!(s.rules().concat(), expected, "{earlier} then {later}");
    }
}

#[test]
fn a_map_is_broken_by_any_byte_that_is_surely_written() {
    for (body, expected) in
        [("a[data[i]] = 0;", "use-while-mapped"), ("if (*data) *a = 0;", "use-while-mapped?"), ("*data = *a;", "")]
    {
        let (mut s, [queue, _], buffer) = two_queues();
        s.map(queue, buffer, CL_MAP_READ, 4);
        launch(&mut s, queue, body, buffer);
        assert_eq!(s.rules().concat(), expected, "{body}");
    }
}

#[test]
fn a_sub_buffer_has_its_own_start_and_end() {
    for (body, expected) in
        [("a[i] = 0;", ""), ("a[i + 1] = 0;", "kernel-out-of-bounds"), ("*data = a[i - 1];", "kernel-out-of-bounds")]
    {
        let (mut s, [first, second], parent) = two_queues();
        let part = s
            .memory(Api::clCreateSubBuffer, Memory { parent, offset_bytes: 256, size_bytes: 512, ..Memory::default() });
        s.fill(first, parent, 0..256, &[]);
        launch(&mut s, second, body, part);
        assert_eq!(s.rules().concat(), expected, "{body}");
    }
}

#[test]
fn flags_bind_only_what_the_code_is_seen_to_do() {
    let rows = [
        (CL_MEM_READ_ONLY, "a[i] = 0;", "access-flags"),
        (CL_MEM_READ_ONLY, "if (data[i]) a[i] = 0;", "access-flags?"),
        (CL_MEM_READ_ONLY, "if (i > 500) a[i] = 0;", ""),
        (CL_MEM_READ_ONLY, "vendor_function(a);", ""),
        (CL_MEM_READ_ONLY, "global int *both[] = {a, data}; for (int k = 1; k < 9; k *= 2) *both[k & 1 | 1] = 0;", ""),
        (CL_MEM_WRITE_ONLY, "a[i] += 1;", "access-flags"),
        (CL_MEM_WRITE_ONLY, "a[i] = 1;", ""),
    ];
    for (flags, body, expected) in rows {
        let (mut s, [queue, _], _) = two_queues();
        let buffer = with_flags(&mut s, flags | CL_MEM_COPY_HOST_PTR);
        launch(&mut s, queue, body, buffer);
        assert_eq!(s.rules().concat(), expected, "{body}");
    }
}

#[test]
fn a_kernel_initializes_only_what_it_can_write() {
    twins("uninitialized-read", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        let buffer = with_flags(&mut s, 0);
        launch(&mut s, queue, if bug { "if (i > 500) a[i] = 0;" } else { "if (data[i]) a[i] = 0;" }, buffer);
        launch(&mut s, queue, "a[i]++;", buffer);
        s
    });
}

#[test]
fn a_read_that_depends_on_data_is_possible_and_one_in_place_is_certain() {
    for (body, expected) in [
        ("if (i > 500) *data = 0; if (data[i]) atomic_inc(a);", "uninitialized-read?"),
        ("data[i] = 0; a[i] += 1;", "uninitialized-read"),
    ] {
        let (mut s, [queue, _], _) = two_queues();
        let buffer = with_flags(&mut s, 0);
        launch(&mut s, queue, body, buffer);
        assert_eq!(s.rules().concat(), expected, "{body}");
    }
    twins("uninitialized-read", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        let buffer = with_flags(&mut s, 0);
        let kernel = kernel(&mut s, if bug { "data[i] = a[i];" } else { "data[i] = 0; data[i] = a[i];" }, buffer);
        let args =
            [("kernel", Object(kernel)), ("arg_index", Int(1)), ("arg_value", Bytes(buffer.to_le_bytes().into()))];
        s.call(Api::clSetKernelArg, &args, Some(Object(buffer)));
        s.launch(queue, kernel, 8);
        s
    });
}

#[test]
fn writing_a_sub_buffer_does_not_initialize_its_sibling() {
    twins("uninitialized-read", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        let parent = with_flags(&mut s, 0);
        let [low, high] = [0, 512].map(|offset_bytes| {
            s.memory(Api::clCreateSubBuffer, Memory { parent, offset_bytes, size_bytes: 512, ..Memory::default() })
        });
        s.fill(queue, if bug { low } else { parent }, if bug { 0..4 } else { 512..516 }, &[]);
        launch(&mut s, queue, "data[i] = a[i];", high);
        s
    });
}
