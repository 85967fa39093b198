//! Semaphores, and objects that are shared with another API.

use clscope_trace::cl::CL_SEMAPHORE_TYPE_KHR;
use clscope_trace::{Api, Body};

use crate::calls::*;
use crate::script::*;

const OPAQUE_FD: u64 = 0x2055;

fn semaphore(s: &mut Script, more: &[u64]) -> u64 {
    let properties = [&[CL_SEMAPHORE_TYPE_KHR.into(), 1], more, &[0]].concat();
    s.create(Api::clCreateSemaphoreWithPropertiesKHR, &[("sema_props", Ints(properties))], |_| Body::Tick)
}

fn signal(s: &mut Script, queue: u64, semaphore: u64) -> u64 {
    s.enqueue(Api::clEnqueueSignalSemaphoresKHR, queue, &[("sema_objects", Objects(vec![semaphore]))], &[])
}

fn wait(s: &mut Script, queue: u64, semaphore: u64) -> u64 {
    s.enqueue(Api::clEnqueueWaitSemaphoresKHR, queue, &[("sema_objects", Objects(vec![semaphore]))], &[])
}

#[test]
fn a_wait_that_is_enqueued_first_still_follows_its_signal() {
    twins("missing-dependency", |bug| {
        let (mut s, [first, second], buffer) = two_queues();
        let semaphore = semaphore(&mut s, &[]);
        wait(&mut s, second, semaphore);
        s.fill(second, buffer, ALL, &[]);
        if !bug {
            s.fill(first, buffer, ALL, &[]);
        }
        signal(&mut s, first, semaphore);
        if bug {
            s.fill(first, buffer, ALL, &[]);
        }
        s
    });
}

#[test]
fn a_signal_counts_long_after_its_event_was_released() {
    let (mut s, [first, second], buffer) = two_queues();
    let semaphore = semaphore(&mut s, &[]);
    s.fill(first, buffer, ALL, &[]);
    let event = signal(&mut s, first, semaphore);
    s.release(Api::clReleaseEvent, event);
    s.line = Some(50);
    for _ in 0..4200 {
        let marker = s.enqueue(Api::clEnqueueMarkerWithWaitList, second, &[], &[]);
        s.call(Api::clReleaseEvent, &[("event", Object(marker))], None);
    }
    wait(&mut s, second, semaphore);
    s.fill(second, buffer, ALL, &[]);
    assert_eq!(s.rules(), [""; 0]);
}

#[test]
fn on_an_out_of_order_queue_a_wait_holds_back_only_what_lists_it() {
    twins("missing-dependency", |bug| {
        let (mut s, [first, _], buffer) = two_queues();
        let (second, semaphore) = (s.queue_on(0, false), semaphore(&mut s, &[]));
        s.fill(first, buffer, ALL, &[]);
        signal(&mut s, first, semaphore);
        let waited = wait(&mut s, second, semaphore);
        s.fill(second, buffer, ALL, &[waited][..usize::from(!bug)]);
        s
    });
}

#[test]
fn a_wait_with_no_signal_is_never_ready_unless_another_api_can_signal() {
    twins("never-ready", |bug| {
        let (mut s, [queue, _], _) = two_queues();
        let semaphore = semaphore(&mut s, if bug { &[] } else { &[OPAQUE_FD, 3] });
        wait(&mut s, queue, semaphore);
        s
    });
}

#[test]
fn a_use_must_follow_the_acquire_and_precede_the_release() {
    let pairs = [
        (Api::clEnqueueAcquireGLObjects, Api::clEnqueueReleaseGLObjects),
        (Api::clEnqueueAcquireEGLObjectsKHR, Api::clEnqueueReleaseEGLObjectsKHR),
    ];
    for ((acquire, release), missing) in pairs.into_iter().zip([0, 1]) {
        twins("missing-dependency", |bug| {
            let (mut s, [first, second], buffer) = two_queues();
            let (objects, count) =
                ([("mem_objects", Objects(vec![buffer]))], |edge| usize::from(!bug || edge != missing));
            let acquired = s.enqueue(acquire, first, &objects, &[]);
            let filled = s.fill(second, buffer, ALL, &[acquired][..count(0)]);
            s.enqueue(release, first, &objects, &[filled][..count(1)]);
            s
        });
    }
}
