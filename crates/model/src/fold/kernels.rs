//! Kernels, their code, and what a launch may touch.

use std::sync::Arc;

use clscope_trace::{self as trace, Api, Body, KernelParameter, Origin, Record, Value};
use smallvec::SmallVec;

use super::arguments::MAX_ARGUMENTS;
use super::commands::Effect;
use crate::function::MAX_PARAMETER_NAME_BYTES;
use crate::*;

/// SYCL's kernels have mangled types as their names, and the code is found by the name.
const MAX_NAME_BYTES: usize = 16 << 10;
/// The programs that are kept parsed, for their other kernels. One can take tens of megabytes.
const MAX_PARSED_PROGRAMS: usize = 8;

impl Model {
    pub(super) fn add_kernel(&mut self, origin: Origin, kernel: &trace::Kernel) -> Object {
        let (process, thread) = (self.process(origin), self.thread(origin));
        let program = match self.state.calls.entry(thread).last().and_then(|creation| creation.subject) {
            Some(Object::Program(program)) => Some(program),
            _ => (kernel.program != 0).then(|| self.program(process, kernel.program)),
        };
        let fingerprint = program.map_or(0, |program| self.programs[program].fingerprint);
        let described = &kernel.parameters[..kernel.parameters.len().min(MAX_ARGUMENTS as usize)];
        let mut kept_bytes = described.len() * size_of::<Argument>();
        let function = *self.state.function_ids.entry((kernel.name.clone(), fingerprint)).or_insert_with(|| {
            kept_bytes += size_of_val(described) + 2 * kernel.name.len();
            let clean = |parameter: &KernelParameter| KernelParameter {
                name: text::clipped(&parameter.name, MAX_PARAMETER_NAME_BYTES),
                type_name: text::clipped(&parameter.type_name, MAX_PARAMETER_NAME_BYTES),
                ..*parameter
            };
            let parameters = described.iter().map(|parameter| parameter.as_ref().map(clean)).collect();
            self.functions.push(Function {
                name: text::clipped(&kernel.name, MAX_NAME_BYTES),
                program,
                parameters,
                code: None,
            })
        });
        self.keep(kept_bytes);
        let arguments = vec![Argument::Unset; described.len()];
        Object::Kernel(self.kernels.push(Kernel {
            function,
            program,
            arguments,
            indirect: Vec::new(),
            samplers: Vec::new(),
            life: Lifetime::default(),
        }))
    }

    /// The analysis that folding a record is about to need. It can take a moment, and needs no model, so a viewer can
    /// do it while its window goes on drawing.
    #[inline]
    pub fn slow_part(&mut self, record: &Record<'_>) -> Option<impl FnOnce() + use<>> {
        let Body::Enter { api, args, .. } = record.body else { return None };
        if api != Api::clEnqueueNDRangeKernel as u16 {
            return None;
        }
        let process = self.process(record.origin);
        let Object::Kernel(kernel) = self.resolve(process, args.iter().nth(1)?.handle())? else { return None };
        let program = self.unread_program(kernel)?;
        let name = self.functions[self.kernels[kernel].function].name.clone();
        Some(move || program.prepare(&name))
    }

    /// Analyses a kernel's code, unless that has been done.
    pub(super) fn read_code(&mut self, kernel: KernelId) {
        if let Some(program) = self.unread_program(kernel) {
            let function = self.kernels[kernel].function;
            let code = program.kernel(&self.functions[function].name);
            self.analyse(code.steps);
            self.keep(code.heap_bytes());
            self.functions[function].set_code(code);
        }
    }

    fn unread_program(&mut self, kernel: KernelId) -> Option<Arc<clscope_access::Program>> {
        let Kernel { function, program, .. } = self.kernels[kernel];
        let program = &self.programs[program.filter(|_| self.functions[function].code.is_none())?];
        if program.code.is_empty() || !self.is_analysing() {
            return None;
        }
        let parsed = &mut self.state.parsed_programs;
        let known = parsed.iter().position(|(fingerprint, _)| *fingerprint == program.fingerprint);
        let entry = known.and_then(|at| parsed.remove(at));
        parsed.push_front(
            entry.unwrap_or_else(|| (program.fingerprint, clscope_access::Program::new(program.code.clone()).into())),
        );
        let mut steps = 0;
        let fits = |(_, program): &&(_, Arc<clscope_access::Program>)| {
            steps += program.link_steps();
            steps <= clscope_access::MAX_LINK_STEPS
        };
        parsed.truncate(parsed.iter().take(MAX_PARSED_PROGRAMS).take_while(fits).count().max(1));
        parsed.front().map(|(_, program)| program.clone())
    }

    /// `kernel` is the object itself, or a command buffer's copy of it. `variables` are from [`Self::variables_of`].
    pub(super) fn launch(&self, id: KernelId, kernel: &Kernel, range: NdRange, variables: &[MemId]) -> Effect {
        let &Kernel { function, ref arguments, ref indirect, .. } = kernel;
        let (footprint, mut accesses) = (self.new_footprint(function, &range, arguments), SmallVec::new());
        let touch_count = footprint.as_ref().map_or(0, |it| it.touches.len());
        if !range.global.contains(&0) && self.analyse((arguments.len() + variables.len()) * touch_count / 8) {
            self.argument_accesses(function, arguments, footprint.as_deref(), &mut accesses);
            if let Some(footprint) = footprint.as_ref().filter(|_| !variables.is_empty()) {
                self.variable_accesses(function, variables, footprint, &mut accesses);
            }
            if let Some(mode) = indirect.first().and_then(|_| self.indirect_mode(function)) {
                accesses.extend(indirect.iter().filter_map(|&(_, mem)| self.assumed_access(mem, mode, None)));
            }
        }
        let launch = Launch { kernel: id, function, range, arguments: arguments.clone(), footprint };
        Effect { operation: Operation::Launch(launch), accesses }
    }

    /// What a kernel may do with the allocations that it is not given as arguments.
    fn indirect_mode(&self, function: FunctionId) -> Option<Mode> {
        let code = self.functions[function].code.as_ref().filter(|code| code.failure.is_none());
        let may = |direction| code.is_none_or(|code| code.is_indirect(direction) || code.has_escapes());
        Mode::of(may(Direction::Read), may(Direction::Write))
    }
}

/// From the arguments of `clEnqueueNDRangeKernel` or `clEnqueueTask`.
pub(super) fn range_of(args: &Args<'_>) -> NdRange {
    if args.api == Api::clEnqueueTask {
        return NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
    }
    let has_list = |index: usize| matches!(args.values[index], Value::Ints(_));
    NdRange {
        dimensions: args.int(2).clamp(1, 3) as usize,
        offset: args.triple(3, 0),
        global: args.triple(4, has_list(4).into()),
        local: has_list(5).then(|| args.triple(5, 1)),
    }
}
