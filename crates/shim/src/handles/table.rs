//! A slot is never removed: a released handle must still be recognised, and drivers soon reuse its address.
//!
//! The atomics and the lock come from the parent module, so that `model.rs` can run this file under a model checker.

use std::sync::{OnceLock, PoisonError};

use clscope_trace::Handle;
use clscope_trace::api::Kind;
use crossbeam_utils::CachePadded;

use super::FIRST_TABLE_BITS;
use super::sync::Mutex;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::sync::atomic::{AtomicI32, AtomicU64};
use crate::flags::{ADOPTED, Flags};
use crate::queue::{Queue, Sampler};

/// Each table is four times as large as the previous table, and takes the handles that did not fit there.
const TABLES: usize = 12;
const PROBES: usize = 4;
const KIND_BITS: u32 = 4;

pub struct Handles {
    tables: [OnceLock<Box<[Slot]>>; TABLES],
    /// Every enqueue writes this counter, so padding keeps it off the cache lines that threads only read.
    next_id: CachePadded<AtomicU64>,
    adopting: Mutex<()>,
}

#[derive(Default)]
pub struct Slot {
    /// The handle, as [`veiled`] gives it.
    raw: AtomicU64,
    /// The id in the high bits and the kind in the low `KIND_BITS`, or 0 if the slot has no object.
    identity: AtomicU64,
    /// The references that the program holds. The shim counts them itself, since the driver's counts are for debugging
    /// only.
    references: AtomicI32,
    pub flags: Flags,
    /// The handle of the queue, if the object is a command's event or a command buffer.
    its_queue: AtomicU64,
    pub queue: OnceLock<Box<Queue>>,
    /// Picks the launches to time, if the object is a kernel.
    pub sampler: Sampler,
}

impl Handles {
    pub fn new() -> Self {
        Self { tables: Default::default(), next_id: AtomicU64::new(1).into(), adopting: Mutex::default() }
    }

    pub fn fresh_id(&self) -> u64 {
        self.next_id.fetch_add(1, Relaxed)
    }

    /// Every id given so far is below this.
    pub fn id_limit(&self) -> u64 {
        self.next_id.load(Relaxed)
    }

    #[inline]
    pub fn find(&self, raw: u64, kind: Kind) -> Option<&Slot> {
        self.find_any(raw).filter(|slot| slot.is(kind))
    }

    #[inline]
    pub fn find_any(&self, raw: u64) -> Option<&Slot> {
        for table in &self.tables {
            for slot in probes(table.get()?, raw) {
                match slot.raw.load(Acquire) {
                    0 => return None,
                    found if found == veiled(raw) => return Some(slot),
                    _ => {}
                }
            }
        }
        None
    }

    #[inline]
    pub fn resolve(&self, raw: u64, kind: Kind) -> Handle {
        match self.find(raw, kind) {
            Some(slot) => slot.handle(),
            None if raw == 0 => Handle::Null,
            None => Handle::Unknown { raw },
        }
    }

    /// Registers a new object, to which the program holds one reference.
    pub fn create(&self, raw: u64, kind: Kind, id: u64, flags: u32) -> &Slot {
        let slot = self.claim(raw);
        slot.references.store(1, Relaxed);
        slot.flags.reset(flags);
        slot.its_queue.store(0, Relaxed);
        slot.sampler.reset();
        slot.identity.store(id << KIND_BITS | kind as u64, Release);
        slot
    }

    /// Registers an object whose creation the shim did not see. If several threads race to do so, only one gets the
    /// slot.
    pub fn adopt(&self, raw: u64, kind: Kind) -> Option<&Slot> {
        let slot = self.claim(raw);
        if slot.is(kind) {
            return None;
        }
        // Without the lock, the loser could reset a count that the winner has already raised.
        let _alone = self.adopting.lock().unwrap_or_else(PoisonError::into_inner);
        (!slot.is(kind)).then(|| self.create(raw, kind, self.fresh_id(), ADOPTED))
    }

    fn claim(&self, raw: u64) -> &Slot {
        let tables = self.tables.iter().enumerate().map(|(index, table)| {
            table.get_or_init(|| (0..1usize << (FIRST_TABLE_BITS + 2 * index)).map(|_| Slot::default()).collect())
        });
        let key = veiled(raw);
        let is_mine = |slot: &&Slot| match slot.raw.load(Acquire) {
            0 => slot.raw.compare_exchange(0, key, AcqRel, Acquire).unwrap_or_else(|winner| winner ^ key) == 0,
            found => found == key,
        };
        tables.flat_map(|table| probes(table, raw)).find(is_mine).expect("memory runs out before the tables do")
    }
}

/// Turns a handle into a number that is no address, and back. A leak checker would take the address itself for a
/// reference, and so miss an object that the program has leaked.
#[inline]
fn veiled(raw: u64) -> u64 {
    raw.wrapping_neg()
}

#[inline]
fn probes(table: &[Slot], raw: u64) -> impl Iterator<Item = &Slot> {
    let first = (raw.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - table.len().ilog2())) as usize;
    (first..first + PROBES).map(|index| &table[index & (table.len() - 1)])
}

impl Slot {
    #[inline]
    pub fn id(&self) -> u64 {
        self.identity.load(Acquire) >> KIND_BITS
    }

    #[inline]
    pub fn is(&self, kind: Kind) -> bool {
        let identity = self.identity.load(Acquire);
        identity != 0 && identity & ((1 << KIND_BITS) - 1) == kind as u64
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        self.references.load(Relaxed) > 0
    }

    #[inline]
    pub fn handle(&self) -> Handle {
        if self.is_live() { Handle::Live(self.id()) } else { Handle::Released { id: self.id(), raw: self.raw() } }
    }

    pub fn raw(&self) -> u64 {
        veiled(self.raw.load(Relaxed))
    }

    pub fn its_queue(&self) -> u64 {
        veiled(self.its_queue.load(Relaxed))
    }

    pub fn set_its_queue(&self, raw: u64) {
        self.its_queue.store(veiled(raw), Relaxed);
    }

    pub fn has_one_reference(&self) -> bool {
        self.references.load(Relaxed) == 1
    }

    pub fn retain(&self) {
        self.references.fetch_add(1, Relaxed);
    }

    /// This must run before the driver's release, after which another thread's new object can have the same address.
    pub fn release(&self) {
        let before = self.references.fetch_update(Relaxed, Relaxed, |count| (count > 0).then(|| count - 1));
        if before == Ok(1) && self.flags.has(ADOPTED) {
            self.identity.store(0, Release);
        }
    }
}
