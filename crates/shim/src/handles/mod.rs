//! The handle table, which finds the shim's data for a handle by address, without a lock.

#[cfg(test)]
mod model;
mod table;

use std::sync;

pub use table::{Handles, Slot};

const FIRST_TABLE_BITS: usize = 10;

#[cfg(test)]
mod tests {
    use clscope_trace::Handle;
    use clscope_trace::api::Kind;

    use super::*;

    #[test]
    fn an_address_names_its_latest_object() {
        let handles = Handles::new();
        handles.create(0x1000, Kind::Mem, 7, 0).release();
        assert_eq!(handles.resolve(0x1000, Kind::Mem), Handle::Released { id: 7, raw: 0x1000 });
        handles.create(0x1000, Kind::Event, 8, 0);
        assert_eq!(handles.resolve(0x1000, Kind::Event), Handle::Live(8));
        assert_eq!(handles.resolve(0x1000, Kind::Mem), Handle::Unknown { raw: 0x1000 });
    }

    #[test]
    fn threads_fill_several_tables_and_lose_nothing() {
        let handles = &Handles::new();
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    (1..20_000).map(|n| 4 * n + thread).for_each(|id| _ = handles.create(id * 16, Kind::Mem, id, 0))
                });
            }
        });
        assert!((4..80_000).all(|id| handles.resolve(id * 16, Kind::Mem) == Handle::Live(id)));
    }
}
