//! Finds a call's arguments again in the block that brought them.

use std::collections::VecDeque;

use clscope_trace::file::Block;
use clscope_trace::{Api, Body, Packed};
use rustc_hash::FxHashMap;

use super::Timeline;
use crate::*;

const CACHED_BLOCKS: usize = 4;

#[derive(Default)]
pub(super) struct Archive {
    /// Each with the number of its first call.
    blocks: Vec<(usize, Block)>,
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
}

impl Timeline {
    /// Call it just before the block is folded.
    pub fn keep_block(&mut self, block: &Block) {
        let blocks = &mut self.archive.blocks;
        let first = self.calls.len();
        // An idle program sends ticks for ever.
        if blocks.last().is_some_and(|(previous, _)| *previous == first) {
            blocks.pop();
        }
        blocks.push((first, block.clone()));
    }

    pub fn arguments(&self, call: CallId, cache: &mut ArgumentCache) -> Option<RecordedArguments> {
        let blocks = &self.archive.blocks;
        let (first, block) = &blocks[blocks.partition_point(|(first, _)| *first <= call.index()).checked_sub(1)?];
        let place = cache.0.iter().position(|(cached, calls)| cached == first && call.index() - first < calls.len());
        let place = place.unwrap_or_else(|| {
            cache.0.truncate(CACHED_BLOCKS - 1);
            cache.0.push_front((*first, decode(block)));
            0
        });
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
                if let Some(api) = Api::from_number(api) {
                    in_flight.push(calls.len());
                    calls.push(RecordedArguments { api, entry: args.bytes().to_vec(), outputs: Vec::new() });
                }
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
