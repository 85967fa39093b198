//! Records that pass their checksum and make no sense.

use clscope_trace::file::{BlockBuilder, Reader};
use clscope_trace::{Body, Origin, PackedBuf};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::script::check;

fn sample() -> Vec<(Origin, Vec<u8>)> {
    let mut records = Vec::new();
    for block in Reader::new(&include_bytes!("../../../../assets/sample.clscope")[..]).unwrap() {
        let keep = |record: clscope_trace::Record<'_>| {
            records.push((record.origin, PackedBuf::from_iter([record.body]).bytes().to_vec()))
        };
        block.unwrap().for_each_record(&mut Vec::new(), keep).unwrap();
    }
    records
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_scrambled_trace_is_still_checked(changes in prop::collection::vec(any::<(Index, Index, u8)>(), 1..150)) {
        let mut records = sample();
        for (record, place, byte) in changes {
            let (index, other) = (record.index(records.len()), place.index(records.len()));
            let at = place.index(records[index].1.len());
            match byte % 8 {
                0 => records[index].1 = records[other].1.clone(),
                1 => records[index].0.thread = byte.into(),
                2 => records[index].0.process = u32::from(byte) / 128,
                _ => records[index].1[at] = byte >> (byte % 3),
            }
        }
        let mut builder = BlockBuilder::default();
        records.iter().for_each(|(origin, bytes)| Body::decode(bytes).iter().for_each(|body| builder.push(*origin, body)));
        let (model, checker, findings) = check(&[builder.finish()]);
        checker.postmortem(&model);
        prop_assert!(model.damage.is_none());
        prop_assert!(findings.iter().all(|finding| finding.count > 0 && !finding.sites.is_empty() && !finding.fix.is_empty()));
    }
}
