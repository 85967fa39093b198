//! The accesses of a kernel launch: those that its code gives, and whole objects where the code does not tell.

use std::sync::Arc;

use clscope_access::{self as access, Direction, Footprint};
use clscope_trace::cl::{CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};
use smallvec::SmallVec;

use crate::*;

/// What it costs to work out one formula of a launch.
const FORMULA_STEPS: usize = 4;

impl Model {
    /// `None` where the trace lacks the kernel's code.
    pub fn footprint(&self, function: FunctionId, range: &NdRange, arguments: &[Argument]) -> Option<Arc<Footprint>> {
        self.footprint_counting(function, range, arguments, &mut 0)
    }

    /// For a launch that is being folded, whose cost counts.
    pub(crate) fn new_footprint(
        &self,
        function: FunctionId,
        range: &NdRange,
        arguments: &[Argument],
    ) -> Option<Arc<Footprint>> {
        let mut steps = 0;
        let footprint = self.is_analysing().then(|| self.footprint_counting(function, range, arguments, &mut steps))?;
        self.analyse(FORMULA_STEPS * steps);
        footprint
    }

    #[inline]
    fn footprint_counting(
        &self,
        function: FunctionId,
        range: &NdRange,
        arguments: &[Argument],
        steps: &mut usize,
    ) -> Option<Arc<Footprint>> {
        let code = self.functions[function].code.as_ref().filter(|code| code.failure.is_none())?;
        let arguments: SmallVec<[_; 8]> = arguments.iter().map(|argument| self.given(argument)).collect();
        let &NdRange { dimensions, offset, global, local } = range;
        Some(
            code.footprint_counting(
                &access::Launch { dimensions, offset, global, local, arguments: &arguments },
                steps,
            ),
        )
    }

    fn given<'a>(&self, argument: &'a Argument) -> access::Argument<'a> {
        match (argument, argument.mem().map(|mem| &self.mems[mem])) {
            (Argument::Value(bytes), _) => access::Argument::Value(bytes),
            (Argument::Null, _) => access::Argument::Null,
            (Argument::Pointer(address, _), Some(mem)) => {
                access::Argument::Buffer { bytes: mem.size_bytes, offset: address.saturating_sub(mem.host_ptr) }
            }
            (_, Some(mem)) => {
                mem.image_argument().unwrap_or(access::Argument::Buffer { bytes: mem.size_bytes, offset: 0 })
            }
            _ => access::Argument::Other,
        }
    }

    /// What a launch does through its arguments, in their order.
    pub fn argument_accesses(
        &self,
        function: FunctionId,
        arguments: &[Argument],
        footprint: Option<&Footprint>,
        out: &mut impl Extend<Access>,
    ) {
        let function = &self.functions[function];
        let touches = footprint.map_or(&[][..], |footprint| &footprint.touches);
        for (index, id) in arguments.iter().enumerate().filter_map(|(index, argument)| Some((index, argument.mem()?))) {
            let (mem, argument) = (&self.mems[id], Some(index as u16));
            if mem.kind == MemKind::Pipe {
                continue;
            }
            let code = function.code.as_ref().filter(|code| footprint.is_some() && code.escape(index).is_none());
            let Some(code) = code else {
                out.extend(self.assumed_access(id, function.allowed_access(index), argument));
                continue;
            };
            for touch in touches.iter().filter(|touch| Some(touch.argument) == argument) {
                let (region, mode) = (touch.region.shifted(mem.offset_bytes), Mode::of(touch.reads, touch.writes));
                let mode = if touch.line.is_some() { mode } else { mode.and_then(|mode| within_flags(mem, mode)) };
                let (assurance, is_whole, line) = (touch.assurance, touch.is_whole, touch.line);
                out.extend(mode.map(|mode| Access {
                    target: Target::Mem(id),
                    region,
                    mode,
                    assurance,
                    is_whole,
                    argument,
                    line,
                }));
            }
            if self.mems[mem.root].kind == MemKind::Svm {
                let mode = Mode::of(code.is_indirect(Direction::Read), code.is_indirect(Direction::Write));
                out.extend(mode.and_then(|mode| self.assumed_access(id, mode, argument)));
            }
        }
    }

    /// Any of an object's bytes may be touched.
    pub(crate) fn assumed_access(&self, id: MemId, mode: Mode, argument: Option<u16>) -> Option<Access> {
        let mem = &self.mems[id];
        let exact = Access::exact(Target::Mem(id), mem.extent(), within_flags(mem, mode).unwrap_or(mode));
        (mem.size_bytes > 0).then_some(Access { assurance: Assurance::Maybe, is_whole: true, argument, ..exact })
    }
}

/// To break an object's flags is undefined, so a kernel is taken to keep to them until its code shows otherwise.
fn within_flags(mem: &Mem, mode: Mode) -> Option<Mode> {
    Mode::of(mode.reads() && mem.flags & CL_MEM_WRITE_ONLY == 0, mode.writes() && mem.flags & CL_MEM_READ_ONLY == 0)
}
