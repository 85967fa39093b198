//! Faults behind thousands of harmless commands and objects.

use clscope_trace::cl::*;
use clscope_trace::{Api, Memory, Outcome};

use crate::calls::*;
use crate::script::*;

const MANY: u64 = 5000;

/// Like [`twins`], but neither may have a caveat, and both may leak.
#[track_caller]
fn whole_twins(rule: &str, write: impl Fn(bool) -> Script) {
    for bug in [true, false] {
        let (model, checker, findings) = check(&write(bug).end(Outcome::Exited(0)));
        let faults = findings.iter().map(|finding| finding.rule.id()).filter(|&id| id != "leak");
        assert_eq!(Vec::from_iter(faults), [rule][..usize::from(bug)]);
        assert_eq!(checker.coverage(&model, &findings).caveats().next(), None);
        assert!(model.is_complete());
    }
}

#[test]
fn the_first_of_many_uploads_is_remembered() {
    whole_twins("missing-dependency", |bug| {
        let (mut s, [first, second], spare) = two_queues();
        for index in 0..MANY {
            s.line = Some(10);
            let mut args = whole(s.buffer(), ("blocking_write", Int(0)));
            args[2].1 = Int(HOST + (index + u64::from(!bug)) * BUFFER_BYTES);
            s.line = Some(11);
            s.enqueue(Api::clEnqueueWriteBuffer, first, &args, &[]);
        }
        s.line = Some(12);
        s.read(second, spare, true, &[]);
        s.on_queue(Api::clFinish, first);
        s
    });
}

#[test]
fn the_first_of_many_buffers_over_host_memory_is_remembered() {
    whole_twins("aliased-host-ptr", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        for index in (0..MANY).chain([if bug { 0 } else { MANY }]) {
            s.line = Some(10);
            let host_ptr = HOST + index * BUFFER_BYTES;
            let memory = Memory { flags: CL_MEM_USE_HOST_PTR, size_bytes: BUFFER_BYTES, host_ptr, ..Memory::default() };
            let buffer = s.memory(Api::clCreateBuffer, memory);
            s.line = Some(11);
            s.fill(queue, buffer, ALL, &[]);
        }
        s.on_queue(Api::clFinish, queue);
        s
    });
}
