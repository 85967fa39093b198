//! The short run, which is the same every time.

use clscope_fuzz::{Round, Trace, fixture, read_in_every_way};

#[test]
fn seeded_rounds_pass_through_every_consumer() {
    let results: Vec<_> =
        (0..150).inspect(|seed| println!("seed {seed}")).map(|seed| read_in_every_way(&Round::new(seed))).collect();
    // Changes that only ever broke the decoding, or hid every finding, would try little.
    let (with_findings, complete) =
        (results.iter().filter(|it| it.0 > 0).count(), results.iter().filter(|it| it.1).count());
    assert!(
        with_findings > results.len() / 3 && complete > results.len() / 2 && complete < results.len(),
        "{results:?}"
    );
}

/// A seed means something else once a fixture or a kind of change is added, so the traces themselves are kept.
#[test]
fn what_long_runs_have_found_stays_mended() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/found")).unwrap();
    let files = folder.map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
    let results: Vec<_> = files.map(|forged| read_in_every_way(&Round { forged, other: None })).collect();
    assert!(!results.is_empty());
}

/// Sums and multiples of times are the likeliest to overflow.
#[test]
fn a_leap_of_centuries_after_any_record_overflows_nothing() {
    let whole = fixture("confirm");
    for at in 1..whole.0.len() {
        let mut trace = whole.clone();
        trace.0[at].0.time = u64::MAX;
        assert!(read_in_every_way(&Round { forged: trace.file(), other: None }).1, "record {at}");
    }
}

#[test]
fn a_trace_that_ends_after_any_record_is_incomplete() {
    let whole = fixture("hang");
    for end in 0..whole.0.len() {
        let forged = Trace(whole.0[..end].to_vec()).file();
        assert!(!read_in_every_way(&Round { other: Some(whole.file()), forged }).1, "{end} records");
    }
}
