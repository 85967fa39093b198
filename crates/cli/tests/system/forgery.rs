//! Copies of a trace with some records changed, for what no real run gives on demand.

use std::fs;

use clscope_trace::file::{self, BlockBuilder};
use clscope_trace::{Body, PackedBuf, Times};

use crate::support::*;

/// Has 49 commands, 13 of them launches of `blur`, and one race.
pub const SAMPLE: &str = "sample.clscope";

pub fn bench_with_sample() -> Bench {
    let bench = Bench::new();
    fs::copy(programs().join("../traces/format-1/sample.clscope"), bench.path(SAMPLE)).unwrap();
    bench
}

fn forge(
    bench: &Bench,
    from: &str,
    to: &str,
    mut change: impl FnMut(&mut Body<'_>),
    mut retime: impl FnMut(&mut Times),
) {
    let (mut copy, mut builder) = (Vec::new(), BlockBuilder::default());
    file::write_header(&mut copy).unwrap();
    for block in file::Reader::new(fs::File::open(bench.path(from)).unwrap()).unwrap() {
        let visit = |mut record: clscope_trace::Record<'_>| {
            let Body::Times(packed) = record.body else {
                change(&mut record.body);
                return builder.push(record.origin, &record.body);
            };
            let (mut all, mut previous) = (PackedBuf::default(), Times::default());
            for mut times in Times::unpack(packed) {
                retime(&mut times);
                times.pack_after(&std::mem::replace(&mut previous, times), &mut all);
            }
            builder.push(record.origin, &Body::Times(all.packed()));
        };
        block.unwrap().for_each_record(&mut Vec::new(), visit).unwrap();
        copy.extend(builder.finish().bytes());
    }
    fs::write(bench.path(to), copy).unwrap();
}

pub fn with_records(bench: &Bench, from: &str, to: &str, change: impl FnMut(&mut Body<'_>)) {
    forge(bench, from, to, change, |_| {});
}

/// `change` is given QUEUED, SUBMIT, START and END.
pub fn with_stamps(bench: &Bench, from: &str, to: &str, mut change: impl FnMut(&mut [u64; 4])) {
    forge(bench, from, to, |_| {}, |times| change(&mut times.stamps));
}

/// Every kernel, device, thread, program, file and function is given this name.
pub fn with_names(bench: &Bench, from: &str, to: &str, name: &str) {
    with_records(bench, from, to, |body| match body {
        Body::Kernel(kernel) => kernel.name = name.into(),
        Body::Device(device) => device.name = name.into(),
        Body::Thread(thread) => thread.name = name.into(),
        Body::Process(process) => process.executable = name.into(),
        Body::Frame(frame) => (frame.file, frame.function) = (Some(name.into()), Some(name.into())),
        _ => {}
    });
}
