//! Numbers that are nearly right, and numbers at the edges of their types.

use clscope_trace::Handle;
use fastrand::Rng;

pub fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

pub fn number(rng: &mut Rng, old: u64) -> u64 {
    let step = rng.u64(..5).wrapping_sub(2);
    match rng.u8(..10) {
        0 => 0,
        1 => rng.u64(..24),
        2 => old.wrapping_add(step),
        3 => old ^ 1 << rng.u32(..64),
        4 => old.wrapping_mul(rng.u64(2..9)),
        5 => rng.u64(..) >> rng.u32(..64),
        6 => u64::MAX - old % 4096,
        7 => u64::MAX - rng.u64(..3),
        _ => (1u64 << pick(rng, &[8, 16, 31, 32, 53, 61, 62, 63])).wrapping_add(step),
    }
}

pub fn status(rng: &mut Rng) -> i32 {
    if rng.u8(..8) == 0 { pick(rng, &[i32::MIN, i32::MAX, -9999]) } else { rng.i32(-72..4) }
}

/// Ids are small, so most of these name some other object, often of another kind.
pub fn handle(rng: &mut Rng, old: Handle) -> Handle {
    let old = old.id().unwrap_or(8);
    let id = pick(rng, &[old, old.wrapping_add(1), old.wrapping_sub(1), rng.clone().u64(..24)]);
    match rng.u8(..10) {
        0 => Handle::Null,
        1 => Handle::Unknown { raw: number(rng, id) },
        2 | 3 => Handle::Released { id, raw: id },
        4 => Handle::Live(number(rng, id)),
        _ => Handle::Live(id),
    }
}
