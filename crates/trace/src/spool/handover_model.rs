//! Runs `handover.rs` under loom, which tries the schedules and the stale values that weak memory allows. An x86
//! processor shows few of those, and an emulator on it shows no more.

use std::collections::BTreeMap;

use loom::cell::UnsafeCell;
use loom::sync::{Arc, atomic};

#[expect(clippy::duplicate_mod, reason = "this copy has loom's atomics")]
#[path = "handover.rs"]
mod handover;

/// A chunk with room for two records.
#[derive(Default)]
struct Chunk {
    header: handover::ChunkHeader,
    records: [UnsafeCell<u64>; 2],
}

#[derive(Default)]
struct Reader {
    offsets: BTreeMap<u64, usize>,
    records: Vec<u64>,
}

#[expect(unsafe_code, reason = "loom's cells stand for the mapped bytes")]
impl Chunk {
    fn fill(&self, sequence: u64, count: usize) {
        self.header.open(sequence);
        for index in 0..count {
            // SAFETY: loom fails the test if this races with a read.
            self.records[index].with_mut(|record| unsafe { *record = 10 * sequence + index as u64 });
            self.header.publish(index + 1);
        }
        self.header.seal();
    }

    fn drain(&self, reader: &mut Reader) {
        let Some(sequence) = self.header.sequence() else { return };
        let (offset, length) = (reader.offsets.entry(sequence).or_default(), self.header.published());
        // SAFETY: loom fails the test if this races with a write.
        reader.records.extend(self.records[*offset..length].iter().map(|cell| cell.with(|record| unsafe { *record })));
        *offset = length;
        self.header.hand_back(length);
    }
}

#[test]
fn each_record_is_read_once_and_whole_while_its_chunk_is_reused() {
    static REUSES: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    loom::model(|| {
        let chunk = Arc::new(Chunk::default());
        let shared = chunk.clone();
        let reader = loom::thread::spawn(move || {
            let mut reader = Reader::default();
            (0..2).for_each(|_| shared.drain(&mut reader));
            reader
        });
        chunk.fill(1, 2);
        loom::thread::yield_now();
        let is_reused = chunk.header.is_free();
        if is_reused {
            REUSES.fetch_add(1, atomic::Ordering::Relaxed);
            chunk.fill(2, 1);
        }
        let mut reader = reader.join().unwrap();
        chunk.drain(&mut reader);
        assert_eq!(reader.records, [10, 11, 20][..2 + usize::from(is_reused)]);
    });
    assert!(REUSES.load(atomic::Ordering::Relaxed) > 0);
}
