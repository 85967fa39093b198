//! The program's references to its objects.

use clscope_trace::Value;

use crate::*;

impl Model {
    #[inline]
    pub(super) fn release(&mut self, object: Object, call: CallRef) -> Action {
        // The references to an object that came from an unrecorded function, or went to a skipped one, cannot be counted.
        let Some(life) = self.lifetime_mut(object).filter(|life| life.created.is_some() && !life.is_uncounted) else {
            return Action::Release { object, last: false };
        };
        let last = life.references == 1;
        life.references = life.references.saturating_sub(1);
        if last {
            life.released = Some(call);
        }
        Action::Release { object, last }
    }

    pub(super) fn learn_from_query(&mut self, call: &Call, args: &Args<'_>) {
        let Some(result) = args.result else { return };
        for handle in result.handles() {
            if let Some(life) = self.resolve(call.process, handle).and_then(|object| self.lifetime_mut(object)) {
                life.lender = call.subject;
            }
        }
        match (result, call.subject) {
            (Value::Ints(_), Some(Object::Program(program))) => self.note_binaries(program, result.ints()),
            (Value::Ints(_), Some(Object::Mem(mem))) => result.ints().for_each(|at| self.note_device_address(mem, at)),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn lifetime_mut(&mut self, object: Object) -> Option<&mut Lifetime> {
        Some(match object {
            Object::Device(_) => return None,
            Object::Context(id) => &mut self.contexts[id],
            Object::Queue(id) => &mut self.queues[id].life,
            Object::Mem(id) => &mut self.mems[id].life,
            Object::Sampler(id) => &mut self.samplers[id],
            Object::Semaphore(id) => &mut self.semaphores[id].life,
            Object::CommandBuffer(id) => &mut self.command_buffers[id].life,
            Object::Program(id) => &mut self.programs[id].life,
            Object::Kernel(id) => &mut self.kernels[id].life,
            Object::Event(event) => return self.state.events.lifetime_mut(event),
        })
    }
}
