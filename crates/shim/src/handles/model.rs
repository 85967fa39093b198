//! Runs `table.rs` under loom, which tries the schedules and the stale values that weak memory allows.

use clscope_trace::Handle;
use clscope_trace::api::Kind;
use loom::sync::{self, Arc};

#[expect(clippy::duplicate_mod, dead_code, reason = "this copy has loom's atomics")]
#[path = "table.rs"]
mod table;

use table::Handles;

/// In a table of four slots, most handles compete for one.
const FIRST_TABLE_BITS: usize = 2;

/// Runs `work` on two threads, which it tells apart by their numbers, and then `check` on what they returned.
fn race<T: 'static>(work: fn(&Handles, u64) -> T, check: fn(&Handles, [T; 2])) {
    loom::model(move || {
        let handles = Arc::new(Handles::new());
        // loom cannot see through `OnceLock`, so the first table is made before the threads start.
        handles.create(0x10, Kind::Context, 100, 0);
        let shared = handles.clone();
        let other = loom::thread::spawn(move || work(&shared, 1));
        let results = [work(&handles, 0), other.join().unwrap()];
        check(&handles, results);
    });
}

#[test]
fn handles_that_compete_for_a_slot_each_get_their_own() {
    fn raw(thread: u64) -> u64 {
        // These two have the same first slot.
        [0x1000, 0x3000][thread as usize]
    }
    race(
        |handles, thread| _ = handles.create(raw(thread), Kind::Mem, 7 + thread, 0),
        |handles, _| assert_eq!([0, 1].map(|at| handles.resolve(raw(at), Kind::Mem)), [7, 8].map(Handle::Live)),
    );
}

#[test]
fn an_object_that_is_being_registered_never_looks_released() {
    race(
        |handles, thread| {
            if thread == 0 {
                handles.create(0x1000, Kind::Event, 7, 0);
            }
            handles.resolve(0x1000, Kind::Event)
        },
        |_, [_, seen]| assert!(matches!(seen, Handle::Live(7) | Handle::Unknown { .. }), "{seen:?}"),
    );
}

#[test]
fn one_of_two_threads_adopts_an_object_and_no_reference_is_lost() {
    race(
        |handles, _| {
            let has_adopted = handles.adopt(0x1000, Kind::Mem).is_some();
            handles.find(0x1000, Kind::Mem).unwrap().retain();
            has_adopted
        },
        |handles, adoptions| {
            let slot = handles.find(0x1000, Kind::Mem).unwrap();
            (0..2).for_each(|_| slot.release());
            assert!(adoptions[0] != adoptions[1] && slot.has_one_reference());
        },
    );
}
