//! What a kernel is given: its arguments, and the allocations that it may reach without one.

use clscope_trace::cl::*;
use clscope_trace::{Api, DispatchUpdate, Handle, MAX_VALUE_BYTES, UpdatedArgument, Value};
use smallvec::SmallVec;

use crate::*;

/// More arguments than any device takes. It bounds what a false index can allocate.
pub(super) const MAX_ARGUMENTS: u64 = 1 << 13;

const LONG_LIST: &str = "a list of pointers for clSetKernelExecInfo is longer than the 512 that are recorded, so races \
                         through the rest were not checked";

impl Model {
    pub(super) fn set_argument(&mut self, call: &mut Call, kernel: KernelId, args: &Args<'_>) -> Option<Action> {
        let function = self.kernels[kernel].function;
        if self.functions[function].takes_memory(args.int(1) as usize).is_none() {
            self.read_code(kernel);
        }
        let bytes = args.values[3].bytes().map(|bytes| &bytes[..bytes.len().min(MAX_VALUE_BYTES)]);
        if call.at.api == Api::clSetKernelExecInfo {
            let (name, mut indirect) = (args.int(1) as u32, std::mem::take(&mut self.kernels[kernel].indirect));
            if self.set_indirect(call.process, &mut indirect, name, bytes.unwrap_or_default())
                && args.int(2) > MAX_VALUE_BYTES as u64
            {
                self.skipped.leave_out(LONG_LIST);
            }
            self.kernels[kernel].indirect = indirect;
            return None;
        }
        let index = Some(args.int(1)).filter(|&index| index < MAX_ARGUMENTS)? as usize;
        let handle = args.result.map_or(Handle::Null, Value::handle);
        let argument = match call.at.api {
            Api::clSetKernelArg => self.plain_argument(call.process, function, index, (args.int(2), bytes), handle),
            api => self.pointer_argument(call.process, args.int(2), api == Api::clSetKernelArgDevicePointerEXT),
        };
        if matches!(argument, Argument::Mem(_)) {
            self.note_stale(call, Value::Handle(handle));
        }
        if let Some(missing) = index.checked_sub(self.kernels[kernel].arguments.len()) {
            self.keep((missing + 1) * size_of::<Argument>());
            self.kernels[kernel].arguments.resize(index + 1, Argument::Unset);
        }
        self.kernels[kernel].arguments[index] = argument;
        self.spend(self.kernels[kernel].samplers.len() / 8);
        self.kernels[kernel].samplers.retain(|&(other, _)| other != index);
        if matches!(handle, Handle::Live(_))
            && let Some(Object::Sampler(sampler)) = self.resolve(call.process, handle)
        {
            self.kernels[kernel].samplers.push((index, sampler));
        }
        Some(Action::SetArgument { kernel, index })
    }

    /// Changes the copy of a kernel that a command buffer keeps for one launch.
    pub(super) fn update_arguments(&self, process: ProcessId, kernel: &mut Kernel, update: &DispatchUpdate) {
        let function = kernel.function;
        let plain = update.arguments.iter().map(|&UpdatedArgument { index, size, ref bytes, handle }| {
            (index, self.plain_argument(process, function, index as usize, (size, bytes.as_deref()), handle))
        });
        let pointers = update.pointers.iter().map(|&(index, at)| (index, self.pointer_argument(process, at, false)));
        for (index, argument) in plain.chain(pointers) {
            if let Some(slot) = kernel.arguments.get_mut(index as usize) {
                *slot = argument;
            }
        }
        for (name, bytes) in &update.exec_infos {
            self.set_indirect(process, &mut kernel.indirect, *name, &bytes[..bytes.len().min(MAX_VALUE_BYTES)]);
        }
    }

    /// Replaces one list of allocations and leaves the others. Gives whether `name` is that of such a list.
    fn set_indirect(&self, process: ProcessId, indirect: &mut Vec<(u32, MemId)>, name: u32, bytes: &[u8]) -> bool {
        let is_device = name == CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT;
        let is_list = is_device || matches!(name, CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL);
        if is_list && self.spend(indirect.len() / 4) {
            indirect.retain(|&(list, _)| list != name);
            let addresses = bytes.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes));
            indirect
                .extend(addresses.filter_map(|at| Some((name, self.pointer_argument(process, at, is_device).mem()?))));
        }
        is_list
    }

    fn pointer_argument(&self, process: ProcessId, address: u64, is_device_address: bool) -> Argument {
        let holder = if is_device_address { self.buffer_at(process, address) } else { self.svm_at(process, address) };
        if address == 0 { Argument::Null } else { Argument::Pointer(address, holder.map(|(mem, _)| mem)) }
    }

    /// `clSetKernelArg` gets bytes, so a `cl_mem` looks like a `long`. The shim says which handle they equal, if any.
    #[inline]
    fn plain_argument(
        &self,
        process: ProcessId,
        function: FunctionId,
        index: usize,
        (size, bytes): (u64, Option<&[u8]>),
        handle: Handle,
    ) -> Argument {
        match (self.mem(process, handle), bytes, self.functions[function].takes_memory(index)) {
            (Some(mem), _, Some(true)) => Argument::Mem(mem),
            (Some(mem), _, None) if matches!(handle, Handle::Live(_)) => Argument::Mem(mem),
            (_, bytes, Some(true)) if bytes.is_none_or(|bytes| bytes.iter().all(|&byte| byte == 0)) => Argument::Null,
            (_, Some(bytes), _) => Argument::Value(SmallVec::from_slice(bytes)),
            (_, None, _) => Argument::Local { bytes: size },
        }
    }
}
