//! Kernels, their arguments, and what a launch may touch.

use clscope_trace::cl::*;
use clscope_trace::{self as trace, Api, KernelParameter, Origin, Value};
use smallvec::SmallVec;

use crate::text::printable;
use crate::*;

/// More arguments than any device takes. It bounds what a false index can allocate.
const MAX_ARGUMENTS: u64 = 1 << 13;

impl Model {
    pub(super) fn add_kernel(&mut self, origin: Origin, kernel: &trace::Kernel) -> Object {
        let (process, thread) = (self.process(origin), self.thread(origin));
        let program = match self.state.calls.entry(thread).last().and_then(|creation| creation.subject) {
            Some(Object::Program(program)) => Some(program),
            _ => (kernel.program != 0).then(|| self.program(process, kernel.program)),
        };
        let content = program.map(|program| &self.programs[program]);
        let (fingerprint, options) =
            content.map(|program| (program.fingerprint, program.options.clone())).unwrap_or_default();
        let function =
            *self.state.function_ids.entry((kernel.name.clone(), fingerprint, options)).or_insert_with(|| {
                let clean = |parameter: &KernelParameter| KernelParameter {
                    name: printable(&parameter.name),
                    type_name: printable(&parameter.type_name),
                    ..*parameter
                };
                let source =
                    content.and_then(|program| program.source.as_ref()).filter(|_| kernel.parameters.contains(&None));
                let declared =
                    source.and_then(|source| declaration::parameters(source, &kernel.name, kernel.parameters.len()));
                let parameters = declared.as_ref().unwrap_or(&kernel.parameters).iter();
                let parameters = parameters.map(|parameter| parameter.as_ref().map(clean)).collect();
                self.functions.push(Function { name: printable(&kernel.name), program, parameters })
            });
        let arguments = vec![Argument::Unset; kernel.parameters.len().min(MAX_ARGUMENTS as usize)];
        Object::Kernel(self.kernels.push(Kernel {
            function,
            arguments,
            indirect: Vec::new(),
            samplers: Vec::new(),
            life: Lifetime::default(),
        }))
    }

    pub(super) fn set_argument(&mut self, call: &mut Call, kernel: KernelId, args: &Args<'_>) -> Option<Action> {
        let allocation = |address| self.svm_at(call.process, address).map(|(mem, _)| mem);
        if call.at.api == Api::clSetKernelExecInfo {
            if args.int(1) == u64::from(CL_KERNEL_EXEC_INFO_SVM_PTRS) {
                let addresses = args.values[3].bytes()?.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes));
                self.kernels[kernel].indirect = addresses.filter_map(allocation).collect();
            }
            return None;
        }
        let index = Some(args.int(1)).filter(|&index| index < MAX_ARGUMENTS)? as usize;
        let argument = match (call.at.api, args.int(2)) {
            (Api::clSetKernelArgSVMPointer, 0) => Argument::Null,
            (Api::clSetKernelArgSVMPointer, address) => Argument::Pointer(address, allocation(address)),
            _ => self.plain_argument(call, kernel, index, args),
        };
        let arguments = &mut self.kernels[kernel].arguments;
        if index >= arguments.len() {
            arguments.resize(index + 1, Argument::Unset);
        }
        arguments[index] = argument;
        self.kernels[kernel].samplers.retain(|&(other, _)| other != index);
        if let Some(handle @ trace::Handle::Live(_)) = args.result.map(Value::handle)
            && let Some(Object::Sampler(sampler)) = self.resolve(call.process, handle)
        {
            self.kernels[kernel].samplers.push((index, sampler));
        }
        Some(Action::SetArgument { kernel, index })
    }

    /// `clSetKernelArg` gets bytes, so a `cl_mem` looks like a `long`. The shim says which handle they equal, if any.
    fn plain_argument(&self, call: &mut Call, kernel: KernelId, index: usize, args: &Args<'_>) -> Argument {
        let takes_memory = self.functions[self.kernels[kernel].function].takes_memory(index);
        let handle = args.result.map_or(trace::Handle::Null, Value::handle);
        match (self.mem(call.process, handle), args.values[3].bytes(), takes_memory) {
            (Some(mem), _, Some(true)) => {
                self.note_stale(call, Value::Handle(handle));
                Argument::Mem(mem)
            }
            (Some(mem), _, None) if matches!(handle, trace::Handle::Live(_)) => Argument::Mem(mem),
            (_, bytes, Some(true)) if bytes.is_none_or(|bytes| bytes.iter().all(|&byte| byte == 0)) => Argument::Null,
            (_, Some(bytes), _) => Argument::Value(SmallVec::from_slice(bytes)),
            (_, None, _) => Argument::Local { bytes: args.int(2) },
        }
    }

    pub(super) fn launch(&self, kernel: KernelId, args: &Args<'_>, accesses: &mut SmallVec<[Access; 2]>) -> Launch {
        let Kernel { function, arguments, indirect, .. } = &self.kernels[kernel];
        let is_task = args.api == Api::clEnqueueTask;
        let has_list = |index: usize| !is_task && matches!(args.values[index], Value::Ints(_));
        let launch = Launch {
            kernel,
            function: *function,
            dimensions: if is_task { 1 } else { args.int(2).clamp(1, 3) as usize },
            offset: if is_task { [0; 3] } else { args.triple(3, 0) },
            global: if is_task { [1; 3] } else { args.triple(4, has_list(4).into()) },
            local: has_list(5).then(|| args.triple(5, 1)),
            arguments: arguments.clone(),
        };
        if launch.global.contains(&0) {
            return launch;
        }
        let direct = arguments.iter().enumerate().filter_map(|(index, argument)| Some((Some(index), argument.mem()?)));
        for (index, id) in direct.chain(indirect.iter().map(|&mem| (None, mem))) {
            let mem = &self.mems[id];
            // To break an object's flags is undefined, so a kernel is taken to keep to them.
            let mode = match index.map_or(Mode::ReadWrite, |index| self.functions[*function].allowed_access(index)) {
                Mode::ReadWrite if mem.flags & CL_MEM_READ_ONLY != 0 => Mode::Read,
                Mode::ReadWrite if mem.flags & CL_MEM_WRITE_ONLY != 0 => Mode::Write,
                mode => mode,
            };
            if mem.kind != MemKind::Pipe {
                let argument = index.map(|index| index as u16);
                accesses.push(Access { target: Target::Mem(id), region: mem.extent(), mode, certain: false, argument });
            }
        }
        launch
    }
}
