//! SVM and USM allocations, which are known by their addresses.

use clscope_trace::Value;
use clscope_trace::cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;

use crate::*;

impl Model {
    pub(super) fn allocate_svm(&mut self, call: &Call, args: &Args<'_>) -> Option<Object> {
        let address = Some(args.result?.int()).filter(|&address| address != 0)?;
        let mem = self.mems.push(Mem {
            process: call.process,
            kind: MemKind::Svm,
            // USM needs no maps, and no runtime moves a whole allocation of it between devices.
            flags: args.named("flags").map_or(CL_MEM_SVM_FINE_GRAIN_BUFFER, Value::int),
            size_bytes: args.named("size")?.int(),
            host_ptr: address,
            root: MemId::from_index(self.mems.len()),
            offset_bytes: 0,
            external: false,
            life: Lifetime::default(),
        });
        self.state.svm.insert((call.process, address), mem);
        self.state.freed_svm.remove(&(call.process, address));
        Some(Object::Mem(mem))
    }

    pub(super) fn free_svm(&mut self, call: &mut Call, address: u64) -> Option<MemId> {
        let key = (call.process, address);
        let Some(mem) = self.state.svm.remove(&key) else {
            let freed = *self.state.freed_svm.get(&key)?;
            call.stale.push(StaleHandle { object: Object::Mem(freed), life: self.mems[freed].life });
            return None;
        };
        self.state.freed_svm.insert(key, mem);
        self.release(Object::Mem(mem), call.at);
        Some(mem)
    }

    /// The live allocation that holds `address`, and how far into it that is.
    pub(super) fn svm_at(&self, process: ProcessId, address: u64) -> Option<(MemId, u64)> {
        let (&(_, start), &mem) = self.state.svm.range((process, 0)..=(process, address)).next_back()?;
        (address - start < self.mems[mem].size_bytes).then_some((mem, address - start))
    }
}
