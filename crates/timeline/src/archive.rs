//! Finds a call's arguments again in the block that brought them.

use std::collections::VecDeque;

use clscope_trace::file::Block;
use clscope_trace::{Api, Body, Packed};
use rustc_hash::FxHashMap;

use crate::Timeline;
use clscope_model::*;

const CACHED_BLOCKS: usize = 4;

/// Somewhere outside memory for blocks.
pub trait BlockStore: Send {
    /// Gives the block's place, or `None` if it has to stay in memory.
    fn put(&mut self, block: &Block) -> Option<u64>;
    fn get(&self, place: u64) -> Option<Block>;
}

enum Kept {
    InMemory(Block),
    Stored(u64),
}

#[derive(Default)]
pub(crate) struct Archive {
    /// Each with the number of its first call.
    blocks: Vec<(usize, Kept)>,
    store: Option<Box<dyn BlockStore>>,
    /// The outputs of calls that returned in a later block than they began in.
    late_outputs: FxHashMap<CallId, Vec<u8>>,
}

/// The blocks that were decoded last.
#[derive(Default)]
pub struct ArgumentCache(VecDeque<(usize, Vec<RecordedArguments>)>);

#[derive(Clone)]
pub struct RecordedArguments {
    api: Api,
    entry: Vec<u8>,
    outputs: Vec<u8>,
}

impl RecordedArguments {
    pub fn args(&self) -> Args<'_> {
        Args::new(self.api, Packed::new(&self.entry), Packed::new(&self.outputs))
    }
}

impl Archive {
    pub fn returned(&mut self, call: &Call) {
        if self.blocks.last().is_some_and(|(first, _)| call.at.id.index() < *first) {
            self.late_outputs.insert(call.at.id, call.outputs.clone());
        }
    }

    fn fetch(&self, kept: &Kept) -> Option<Block> {
        match kept {
            Kept::InMemory(block) => Some(block.clone()),
            Kept::Stored(place) => self.store.as_ref()?.get(*place),
        }
    }
}

impl Timeline {
    pub fn with_store(store: impl BlockStore + 'static) -> Self {
        Self { archive: Archive { store: Some(Box::new(store)), ..Archive::default() }, ..Self::default() }
    }

    /// Call it just before the block is folded.
    pub fn keep_block(&mut self, block: &Block) {
        let Archive { blocks, store, .. } = &mut self.archive;
        let first = self.calls.len();
        // An idle program sends ticks for ever, so a block is stored only once it is known to have brought calls.
        if blocks.pop_if(|(previous, _)| *previous == first).is_none()
            && let Some((_, kept)) = blocks.last_mut()
            && let Kept::InMemory(previous) = kept
            && let Some(place) = store.as_mut().and_then(|store| store.put(previous))
        {
            *kept = Kept::Stored(place);
        }
        blocks.push((first, Kept::InMemory(block.clone())));
    }

    pub fn arguments(&self, call: CallId, cache: &mut ArgumentCache) -> Option<RecordedArguments> {
        let blocks = &self.archive.blocks;
        let (first, kept) = &blocks[blocks.partition_point(|(first, _)| *first <= call.index()).checked_sub(1)?];
        let place = cache.0.iter().position(|(cached, calls)| cached == first && call.index() - first < calls.len());
        let place = place.or_else(|| {
            let calls = decode(&self.archive.fetch(kept)?);
            cache.0.truncate(CACHED_BLOCKS - 1);
            cache.0.push_front((*first, calls));
            Some(0)
        })?;
        let mut arguments = cache.0[place].1.get(call.index() - first)?.clone();
        if let Some(outputs) = self.archive.late_outputs.get(&call) {
            arguments.outputs.clone_from(outputs);
        }
        Some(arguments)
    }
}

fn decode(block: &Block) -> Vec<RecordedArguments> {
    let mut calls = Vec::new();
    let mut in_flight = FxHashMap::<_, Vec<usize>>::default();
    // Damage was reported when the block was folded, and the calls before it are sound.
    _ = block.for_each_record(&mut Vec::new(), |record| {
        let in_flight = in_flight.entry((record.origin.process, record.origin.thread)).or_default();
        match record.body {
            Body::Enter { api, args, .. } => {
                in_flight.push(calls.len());
                let api = Api::from_number(api);
                calls.push(RecordedArguments { api, entry: args.bytes().to_vec(), outputs: Vec::new() });
            }
            Body::Return { outputs, .. } => {
                if let Some(call) = in_flight.pop() {
                    calls[call].outputs = outputs.bytes().to_vec();
                }
            }
            _ => {}
        }
    });
    calls
}

#[cfg(test)]
mod tests {
    use clscope_trace::file::BlockBuilder;
    use clscope_trace::{Origin, PackedBuf, Value};

    use super::*;

    /// It is full after five blocks.
    struct Small(Vec<Block>);

    impl BlockStore for Small {
        fn put(&mut self, block: &Block) -> Option<u64> {
            (self.0.len() < 5).then(|| self.0.push(block.clone())).map(|()| self.0.len() as u64 - 1)
        }

        fn get(&self, place: u64) -> Option<Block> {
            self.0.get(place as usize).cloned()
        }
    }

    #[test]
    fn arguments_are_found_in_the_store_and_in_what_it_had_no_room_for() {
        let (mut model, mut timeline) = (Model::default(), Timeline::with_store(Small(Vec::new())));
        let (mut builder, mut expected) = (BlockBuilder::default(), Vec::new());
        let origin = Origin { time: 1, process: 1, thread: 1 };
        for calls in [0, 3, 0, 0, 1, 2, 0, 4, 1, 1, 0, 2, 5] {
            builder.push(origin, &Body::Tick);
            for _ in 0..calls {
                let args: PackedBuf = [Value::Int(expected.len() as u64)].iter().collect();
                builder.push(origin, &Body::Enter { api: Api::clGetPlatformIDs as u16, stack: 0, args: args.packed() });
                builder.push(origin, &Body::Return { status: 0, stack: 0, command: 0, outputs: Packed::new(&[]) });
                expected.push(args.bytes().to_vec());
            }
            let block = builder.finish();
            timeline.keep_block(&block);
            model.fold_block(&block, &mut timeline);
        }
        let mut cache = ArgumentCache::default();
        let found =
            (0..expected.len()).map(|call| timeline.arguments(CallId::from_index(call), &mut cache).unwrap().entry);
        assert_eq!(found.collect::<Vec<_>>(), expected);
        assert_eq!(timeline.archive.blocks.iter().filter(|(_, kept)| matches!(kept, Kept::Stored(_))).count(), 5);
    }
}
