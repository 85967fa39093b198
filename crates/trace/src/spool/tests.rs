use std::ops::ControlFlow;
use std::sync::Mutex;

use super::*;
use crate::{Body, HostNs};

fn drain(reader: &mut Reader, until: HostNs, at_most: usize) -> Vec<u64> {
    let mut numbers = Vec::new();
    let visit = |_, body: &[u8]| {
        match Body::decode(body).unwrap() {
            Body::Status { command, .. } => numbers.push(command),
            Body::Lost { reason } => numbers.push(reason.len() as u64),
            other => panic!("{other:?} was never written"),
        }
        if numbers.len() < at_most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let _ = reader.read(until, visit).unwrap();
    numbers
}

fn write(writer: &mut Writer, spool: &Spool, command: u64) {
    writer.write(spool, now(), 1, &Body::Status { command, status: 0 }).unwrap();
}

#[test]
fn a_live_reader_sees_threads_in_the_order_in_which_they_took_turns() {
    const EACH: u64 = 50_000;
    let folder = tempfile::tempdir().unwrap();
    let (spool, turn) = (Spool::create(folder.path()).unwrap(), Mutex::new(0));
    let mut reader = Reader::new(folder.path(), Mode::Consume, Position::default());
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        let take_turns = || {
            let mut writer = Writer::default();
            for _ in 0..EACH {
                let mut turn = turn.lock().unwrap();
                write(&mut writer, &spool, *turn);
                *turn += 1;
            }
        };
        let threads = [(); 4].map(|()| scope.spawn(take_turns));
        while !threads.iter().all(|thread| thread.is_finished()) {
            seen.extend(drain(&mut reader, now(), 5000));
            reader.recycle();
        }
    });
    seen.extend(drain(&mut reader, now(), usize::MAX));
    assert!(seen.into_iter().eq(0..4 * EACH));
}

#[test]
fn a_drained_spool_does_not_grow() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut writer) = (Spool::create(folder.path()).unwrap(), Writer::default());
    let size = || std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().metadata().unwrap().len();
    let (mut reader, first_size) = (Reader::new(folder.path(), Mode::Consume, Position::default()), size());
    for _ in 0..40 {
        (0..5000).for_each(|number| write(&mut writer, &spool, number));
        assert_eq!(drain(&mut reader, now(), usize::MAX).len(), 5000);
        reader.recycle();
    }
    assert_eq!(size(), first_size);
}

#[test]
fn a_second_reader_goes_on_where_the_first_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut writer) = (Spool::create(folder.path()).unwrap(), Writer::default());
    (0..20_000).for_each(|number| write(&mut writer, &spool, number));
    let mut first = Reader::new(folder.path(), Mode::Consume, Position::default());
    drain(&mut first, now(), 12_345);
    let position = first.position().clone();
    first.recycle();
    (20_000..30_000).for_each(|number| write(&mut writer, &spool, number));
    let mut second = Reader::new(folder.path(), Mode::Inspect, position);
    assert!(drain(&mut second, now(), usize::MAX).into_iter().eq(12_345..30_000));
}

#[test]
fn a_record_larger_than_a_chunk_keeps_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut writer) = (Spool::create(folder.path()).unwrap(), Writer::default());
    write(&mut writer, &spool, 1);
    writer.write(&spool, now(), 1, &Body::Lost { reason: "x".repeat(300_000) }).unwrap();
    write(&mut writer, &spool, 2);
    let mut reader = Reader::new(folder.path(), Mode::Inspect, Position::default());
    assert_eq!(drain(&mut reader, now(), usize::MAX), [1, 300_000, 2]);
}
