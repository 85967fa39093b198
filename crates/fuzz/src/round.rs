//! One round: a real trace, some changes, and new checksums.

use clscope_trace::file::{self, BlockBuilder};
use fastrand::Rng;

use crate::mutate::mutate;
use crate::numbers::pick;
use crate::seeds::SEEDS;
use crate::{Trace, bytes};

pub struct Round {
    pub forged: Vec<u8>,
    /// In some rounds, to be merged and compared with it: the trace that it was made from, part of the way there.
    pub other: Option<Vec<u8>>,
}

impl Round {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut trace = pick(rng, &SEEDS);
        let changes = pick(rng, &[1, 2, 4, 8, 16, 32]);
        (0..changes / 2).for_each(|_| mutate(rng, &mut trace));
        let other = (rng.u8(..4) == 0).then(|| trace.file());
        (changes / 2..changes).for_each(|_| mutate(rng, &mut trace));
        let forged = match rng.u8(..8) {
            0 => scramble(rng, &trace),
            _ => trace.file_in_blocks_of(pick(rng, &[500, 1 << 20])),
        };
        Self { forged, other }
    }
}

/// Changes the bytes of a few records once they are encoded, so that lengths and tags are false too.
fn scramble(rng: &mut Rng, trace: &Trace) -> Vec<u8> {
    let (mut file, mut builder) = (Vec::new(), BlockBuilder::default());
    for (origin, item) in &trace.0 {
        let mut body = item.encode().bytes().to_vec();
        if rng.usize(..trace.0.len()) < 2 {
            bytes::mutate_raw(rng, &mut body);
        }
        builder.push_encoded(*origin, &body);
    }
    file::write_header(&mut file).unwrap();
    file.extend(builder.finish().bytes());
    file
}
