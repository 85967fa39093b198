//! The real traces that rounds start from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clscope_trace::Body;

use crate::{Item, Trace};

/// The fixtures of every version of the format, by name.
fn fixture_paths() -> BTreeMap<String, PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let name = |path: &Path| Some(path.file_name()?.to_str()?.strip_suffix(".clscope")?.to_owned());
    let paths = list(Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/traces")).flat_map(list);
    paths.filter_map(|path| Some((name(&path)?, path))).collect()
}

pub fn fixture_names() -> Vec<String> {
    fixture_paths().into_keys().collect()
}

/// The file as it was saved.
pub fn fixture_file(name: &str) -> Vec<u8> {
    fs::read(&fixture_paths()[name]).unwrap()
}

pub fn fixture(name: &str) -> Trace {
    Trace::read(&fixture_file(name))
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
