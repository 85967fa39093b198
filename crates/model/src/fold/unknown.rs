//! Envelopes, and the records and calls that a later version of clscope has added.

use clscope_trace::{Enclosed, Envelope, Handle, Origin, Value};

use crate::*;

impl Model {
    pub(super) fn open_envelope(&mut self, origin: Origin, envelope: &Envelope, observer: &mut impl Observer) {
        match envelope.open() {
            Some(Enclosed::BinaryCode(code)) => self.add_binary_code(origin, &code),
            Some(Enclosed::Refused) => {
                let thread = self.thread(origin);
                if let Some(call) = self.state.calls.entry(thread).last_mut() {
                    call.action = Action::RefusedBinary;
                }
            }
            Some(Enclosed::LeftOut(sentence)) => self.skipped.leave_out(&sentence),
            None => {
                self.skipped.records += 1;
                if envelope.is_essential {
                    observer.noted(self, &Note::Unreadable(CallId(self.state.call_count)));
                }
            }
        }
    }

    /// Values describe themselves, so the objects that an unknown call names are known. All that such a call could
    /// have changed about them is forgotten. This is done at its entry and again at its return, which has its lists.
    #[cold]
    pub(super) fn skip_call(&mut self, call: &Call, args: &Args<'_>) -> Action {
        self.skipped.calls += u64::from(call.returned.is_none());
        self.processes[call.process].has_skipped_calls = true;
        if let Some(Value::Handle(made @ Handle::Live(_))) = args.result {
            self.processes[call.process].has_skipped_objects |= self.resolve(call.process, made).is_none();
        }
        let handles = args.values.iter().chain(&args.result).flat_map(|value| value.handles());
        let mut objects: Vec<_> = handles.filter_map(|handle| self.resolve(call.process, handle)).collect();
        let allocations = args.values.iter().filter_map(|value| self.svm_at(call.process, value.int()));
        objects.extend(allocations.map(|(mem, _)| Object::Mem(mem)));
        for &object in &objects {
            if let Some(life) = self.lifetime_mut(object) {
                life.is_uncounted = true;
            }
            match object {
                Object::Kernel(kernel) if self.spend(self.kernels[kernel].arguments.len()) => {
                    let Kernel { arguments, indirect, samplers, .. } = &mut self.kernels[kernel];
                    arguments.fill(Argument::Unset);
                    indirect.clear();
                    samplers.clear();
                }
                Object::Program(program) => self.forget_code(program),
                _ => {}
            }
        }
        Action::Skipped(objects)
    }
}
