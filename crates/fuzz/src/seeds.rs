//! The real traces that rounds start from.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clscope_trace::Body;

use crate::{Item, Trace};

pub fn fixture_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/traces/format-1")
}

pub fn fixture_names() -> Vec<String> {
    let names = fs::read_dir(fixture_folder()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: BTreeSet<_> = names.filter_map(|name| Some(name.strip_suffix(".clscope")?.to_owned())).collect();
    names.into_iter().collect()
}

pub fn fixture(name: &str) -> Trace {
    Trace::read(&fs::read(fixture_folder().join(name).with_extension("clscope")).unwrap())
}

/// Each process of each fixture by itself, since in a small trace one change meets another.
pub(crate) static SEEDS: LazyLock<Vec<Trace>> = LazyLock::new(|| {
    let mut seeds = Vec::new();
    for whole in fixture_names().iter().map(|name| fixture(name)) {
        let processes: BTreeSet<_> = whole.0.iter().map(|(origin, _)| origin.process).collect();
        for process in processes.into_iter().filter(|&process| process != 0) {
            seeds.push(only(&whole, process));
        }
    }
    seeds
});

/// Frames and headers are numbered across processes, so the frames that it uses get new numbers, and all headers stay.
fn only(whole: &Trace, process: u32) -> Trace {
    let stacks = whole.0.iter().filter_map(|(origin, item)| match item {
        Item::Other(Body::Stack { frames, .. }) if origin.process == process => Some(frames),
        _ => None,
    });
    let (used, mut numbers) = (Vec::from_iter(BTreeSet::from_iter(stacks.flatten().copied())), 0..);
    let mut records = whole.0.clone();
    records.retain(|(origin, item)| match item {
        Item::Other(Body::Frame(_)) => numbers.next().is_some_and(|number| used.contains(&number)),
        Item::Other(Body::Header(_)) => true,
        _ => [0, process].contains(&origin.process),
    });
    for (_, item) in &mut records {
        if let Item::Other(Body::Stack { frames, .. }) = item {
            frames.iter_mut().for_each(|frame| *frame = used.partition_point(|other| other < frame) as u32);
        }
    }
    Trace(records)
}
