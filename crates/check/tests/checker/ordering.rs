//! What orders commands, where the random programs do not go.

use clscope_trace::cl::*;
use clscope_trace::{Api, Body, Outcome};

use crate::calls::*;
use crate::script::*;

#[test]
fn the_old_barrier_holds_later_commands_back_and_the_old_marker_does_not() {
    twins("missing-dependency", |bug| {
        let (mut s, _, buffer) = two_queues();
        let queue = s.queue_on(0, false);
        s.fill(queue, buffer, ALL, &[]);
        s.on_queue(if bug { Api::clEnqueueMarker } else { Api::clEnqueueBarrier }, queue);
        s.fill(queue, buffer, ALL, &[]);
        s
    });
}

#[test]
fn the_old_wait_for_events_waits_for_its_list_only() {
    twins("missing-dependency", |bug| {
        let (mut s, _, buffer) = two_queues();
        let queue = s.queue_on(0, false);
        let events = [s.fill(queue, buffer, 0..4, &[]), s.fill(queue, buffer, 4..8, &[])];
        let list = Objects(events[usize::from(bug)..].to_vec());
        s.call(Api::clEnqueueWaitForEvents, &[("command_queue", Object(queue)), ("event_list", list)], None);
        s.fill(queue, buffer, ALL, &[]);
        s
    });
}

#[test]
fn enqueues_that_overlap_on_an_in_order_queue_are_taken_to_be_in_either_order() {
    for first_has_the_wait_list in [false, true] {
        twins("missing-dependency", |bug| {
            let (mut s, [shared, other], buffer) = two_queues();
            let (unrelated, filled) = (s.buffer(), s.fill(other, buffer, ALL, &[]));
            s.on_queue(Api::clFlush, other);
            let waits = if bug { vec![] } else { vec![filled] };
            let mut enqueues = [(buffer, vec![]), (unrelated, waits)];
            enqueues.rotate_left(first_has_the_wait_list.into());
            for (thread, (target, waits)) in (1..).zip(enqueues) {
                s.thread = thread;
                let args = [
                    ("command_queue", Object(shared)),
                    ("buffer", Object(target)),
                    ("size", Int(4)),
                    ("event_wait_list", Objects(waits)),
                ];
                s.enter(Api::clEnqueueFillBuffer, &args);
            }
            for thread in [1, 2] {
                let command = s.fresh_id();
                s.thread = thread;
                s.leave(0, command, None);
            }
            s
        });
    }
}

#[test]
fn a_blocking_call_covers_what_another_thread_enqueued_while_it_blocked() {
    twins("missing-dependency", |bug| {
        let (mut s, [shared, other], buffer) = two_queues();
        let (unrelated, read) = (s.buffer(), s.fresh_id());
        s.enter(
            Api::clEnqueueReadBuffer,
            &[whole(unrelated, ("blocking_read", Int(1))), vec![("command_queue", Object(shared))]].concat(),
        );
        for thread in if bug { [1, 2] } else { [2, 1] } {
            s.thread = thread;
            if thread == 1 { s.leave(0, read, None) } else { _ = s.fill(shared, buffer, ALL, &[]) }
        }
        s.fill(other, buffer, ALL, &[]);
        s
    });
}

#[test]
fn a_call_that_blocks_for_long_is_still_checked_as_of_its_entry() {
    let (mut s, [first, second], buffer) = two_queues();
    s.fill(first, buffer, ALL, &[]);
    s.enter(
        Api::clEnqueueReadBuffer,
        &[whole(buffer, ("blocking_read", Int(1))), vec![("command_queue", Object(second))]].concat(),
    );
    (s.thread, s.time) = (2, s.time + 5_000_000_000);
    s.on_queue(Api::clFinish, first);
    let (_, checker, findings) = check(&s.end(Outcome::Signalled(9)));
    assert_eq!(findings.iter().map(|finding| finding.rule.id()).collect::<Vec<_>>(), ["missing-dependency"]);
    assert!(checker.revision() > 0);
}

#[test]
fn a_destructor_callback_follows_the_commands_that_used_the_object() {
    twins("missing-dependency", |bug| {
        let (mut s, [first, second], buffer) = two_queues();
        let temporary = s.buffer();
        s.fill(first, buffer, ALL, &[]);
        s.fill(first, temporary, ALL, &[]);
        s.release(Api::clReleaseMemObject, temporary);
        if !bug {
            s.call(Api::mem_destructor_callback, &[("memobj", Object(temporary))], None);
        }
        s.fill(second, buffer, ALL, &[]);
        s
    });
}

#[test]
fn a_blocking_write_orders_its_whole_history_weakly() {
    twins("blocking-write-assumed", |bug| {
        let (mut s, [first, second], buffer) = two_queues();
        let unrelated = s.buffer();
        s.fill(first, buffer, ALL, &[]);
        s.write(first, unrelated, true);
        s.read(if bug { second } else { first }, buffer, true, &[]);
        s
    });
}

#[test]
fn a_blocking_write_is_trusted_on_its_own_queue_and_for_its_source() {
    let (mut s, [other, _], buffer) = two_queues();
    let (queue, unrelated) = (s.queue_on(0, false), s.buffer());
    s.write(queue, buffer, true);
    s.read(other, unrelated, true, &[]);
    s.read(queue, buffer, true, &[]);
    assert_eq!(s.rules(), [""; 0]);
}

#[test]
fn nothing_is_reported_behind_a_cancelled_user_event() {
    twins("missing-dependency", |bug| {
        let (mut s, [first, second], buffer) = two_queues();
        let gate = s.user_event();
        s.fill(first, buffer, ALL, &[]);
        s.fill(second, buffer, ALL, &[gate]);
        s.set_user_event(gate, if bug { CL_COMPLETE } else { -1 });
        s
    });
}

#[test]
fn an_unrecorded_enqueue_function_lowers_a_race() {
    let (mut s, [first, second], buffer) = two_queues();
    s.push(&clscope_trace::Body::Unwrapped { function: "clEnqueueVendorFenceXYZ".to_owned() });
    s.fill(first, buffer, ALL, &[]);
    s.fill(second, buffer, ALL, &[]);
    assert_eq!(s.rules(), ["missing-dependency?"]);
}

#[test]
fn repeats_from_the_same_two_lines_are_one_finding() {
    let (mut s, queues, buffer) = two_queues();
    for round in 0..100 {
        s.line = Some(10 + round % 2);
        s.fill(queues[round as usize % 2], buffer, ALL, &[]);
    }
    let (_, _, findings) = check(&s.end(Outcome::Exited(0)));
    assert_eq!(findings.iter().map(|finding| finding.count).collect::<Vec<_>>(), [99]);
}

#[test]
fn a_long_queue_behind_one_user_event_is_placed_when_it_is_set() {
    let (mut s, [first, second], buffer) = two_queues();
    let gate = s.user_event();
    s.line = Some(10);
    (0..20_000).for_each(|_| _ = s.fill(first, buffer, ALL, &[gate]));
    s.fill(second, buffer, ALL, &[]);
    s.set_user_event(gate, CL_COMPLETE);
    assert_eq!(s.rules(), ["missing-dependency", "leak"]);
}

#[test]
fn a_user_event_that_is_never_set_matters_only_if_something_waits() {
    twins("never-ready", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let gate = s.user_event();
        s.fill(queue, buffer, ALL, &[gate][..bug.into()]);
        s
    });
}

#[test]
fn a_hang_behind_a_callback_that_was_never_flushed_is_a_missing_flush() {
    for (flushes, rule) in [(false, "missing-flush"), (true, "never-ready")] {
        let (mut s, [queue, _], buffer) = two_queues();
        let (gate, filled) = (s.user_event(), s.fill(queue, buffer, ALL, &[]));
        s.set_callback(filled);
        if flushes {
            s.on_queue(Api::clFlush, queue);
        }
        s.enter(Api::clWaitForEvents, &[("event_list", Objects(vec![gate]))]);
        let (_, _, findings) = check(&s.end(Outcome::Signalled(14)));
        assert_eq!(findings.iter().map(|finding| finding.rule.id()).collect::<Vec<_>>(), [rule]);
    }
}

#[test]
fn waiting_for_a_user_event_that_a_callback_sets_needs_a_flush() {
    twins("missing-flush", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let (gate, filled) = (s.user_event(), s.fill(queue, buffer, ALL, &[]));
        s.set_callback(filled);
        s.thread = 2;
        s.enter_callback(filled, CL_COMPLETE);
        s.set_user_event(gate, CL_COMPLETE);
        s.leave(0, 0, None);
        s.thread = 1;
        if !bug {
            s.on_queue(Api::clFlush, queue);
        }
        s.wait(gate);
        s.on_queue(Api::clFinish, queue);
        s
    });
}

#[test]
fn a_thread_that_sleeps_until_its_callback_needs_a_flush() {
    twins("missing-flush?", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let filled = s.fill(queue, buffer, ALL, &[]);
        s.set_callback(filled);
        (s.thread, s.time) = (2, s.time + 40_000_000);
        s.enter_callback(filled, CL_COMPLETE);
        s.leave(0, 0, None);
        (s.thread, s.time) = (1, s.time + if bug { 50_000 } else { 100_000_000 });
        s.on_queue(Api::clFinish, queue);
        s
    });
}

#[test]
fn a_thread_that_is_busy_with_other_calls_is_not_waiting_for_its_callback() {
    let (mut s, [queue, _], buffer) = two_queues();
    let filled = s.fill(queue, buffer, ALL, &[]);
    s.set_callback(filled);
    s.enter(Api::clBuildProgram, &[]);
    (s.thread, s.time) = (2, s.time + 40_000_000);
    s.enter_callback(filled, CL_COMPLETE);
    s.leave(0, 0, None);
    s.thread = 1;
    s.leave(0, 0, None);
    s.on_queue(Api::clFinish, queue);
    assert_eq!(s.rules(), [""; 0]);
}

#[test]
fn a_flush_is_needed_through_a_chain_of_queues() {
    twins("missing-flush", |bug| {
        let (mut s, [first, second], buffer) = two_queues();
        let third = s.queue_on(0, true);
        let one = s.fill(first, buffer, ALL, &[]);
        let two = s.fill(second, buffer, ALL, &[one]);
        s.on_queue(Api::clFlush, second);
        if !bug {
            s.on_queue(Api::clFlush, first);
        }
        s.read(third, buffer, true, &[two]);
        s
    });
}

#[test]
fn two_looks_at_a_status_are_not_polling() {
    twins("missing-flush", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let filled = s.fill(queue, buffer, ALL, &[]);
        (0..2 + u8::from(bug)).for_each(|_| s.poll(filled, CL_QUEUED));
        s.wait(filled);
        s
    });
}

#[test]
fn a_callback_may_enqueue_but_not_block() {
    twins("blocking-in-callback", |bug| {
        let (mut s, [queue, _], buffer) = two_queues();
        let filled = s.fill(queue, buffer, ALL, &[]);
        s.enter_callback(filled, CL_COMPLETE);
        s.read(queue, buffer, bug, &[]);
        s.leave(0, 0, None);
        s.on_queue(Api::clFinish, queue);
        s
    });
}

#[test]
fn what_never_happened_is_not_reported_of_a_trace_that_lost_records() {
    twins("unwaited-transfer", |is_whole| {
        let (mut s, [queue, _], buffer) = two_queues();
        s.read(queue, buffer, false, &[]);
        if !is_whole {
            s.push(&Body::Lost { reason: "No space left on device".to_owned() });
        }
        s
    });
}
