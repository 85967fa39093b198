//! Reads a command, and the bytes that it touches, from the arguments of its enqueue.

use std::sync::{Arc, OnceLock};

use clscope_trace::api::Type;
use clscope_trace::cl::*;
use clscope_trace::{Api, Packed, Value, WEIGHT_SLOT};
use smallvec::SmallVec;

use super::geometry::{image_region, linear_region};
use super::kernels::range_of;
use crate::*;

/// A target with some of its bytes.
type Place = Option<(Target, Region)>;

pub(super) struct Effect {
    pub operation: Operation,
    pub accesses: SmallVec<[Access; 2]>,
}

impl Model {
    pub(super) fn enqueue(&mut self, call: &Call, args: &Args<'_>) -> Action {
        let buffer = match args.api {
            Api::clEnqueueCommandBufferKHR => self.resolve(call.process, args.values[2].handle()),
            _ => None,
        };
        let Some(id) = call.command_id else { return Action::None };
        let (queue, Effect { operation, accesses }) = match (buffer, call.subject) {
            (Some(Object::CommandBuffer(buffer)), _) => {
                let Some(replay) = self.replay(call, args, buffer, id) else { return Action::None };
                replay
            }
            (_, Some(Object::Queue(queue))) => (queue, self.read_operation(call.process, queue, args)),
            _ => return Action::None,
        };
        let mut command = Command {
            id,
            call: call.at,
            queue,
            blocking: false,
            wait_list: SmallVec::new(),
            waits_for_unseen: false,
            operation,
            accesses,
            recorded_by: None,
            timing: OnceLock::new(),
        };
        for (param, value) in args.api.signature().params.iter().zip(&args.values) {
            match param.ty {
                Type::Blocking => command.blocking = value.int() != 0,
                Type::Events(_) => {
                    for handle in value.handles() {
                        let event = self.event(call.process, handle);
                        command.waits_for_unseen |= event.is_none();
                        command.wait_list.extend(event);
                    }
                }
                _ => {}
            }
        }
        if !call.failed() {
            self.take_turns(call, args, &mut command);
        }
        let command = Arc::new(command);
        self.count_command(&command);
        Action::Enqueue(command)
    }

    pub(super) fn read_operation(&mut self, process: ProcessId, queue: QueueId, args: &Args<'_>) -> Effect {
        let mut effect = if matches!(args.api, Api::clEnqueueNDRangeKernel | Api::clEnqueueTask)
            && let Some(Object::Kernel(kernel)) = self.resolve(process, args.values[1].handle())
        {
            self.read_code(kernel);
            let variables = self.variables_of(kernel, queue);
            self.launch(kernel, &self.kernels[kernel], range_of(args), &variables)
        } else {
            let mut reader = Reader { model: self, process, args, accesses: SmallVec::new() };
            Effect { operation: reader.operation(), accesses: reader.accesses }
        };
        if !self.analyse(4 * effect.accesses.len()) {
            effect.accesses = SmallVec::new();
        }
        effect
    }

    pub(super) fn enqueue_returned(&mut self, call: &mut Call, args: &Args<'_>, id: u64) -> Option<Action> {
        // A blocking call was read at its entry, but only now has a map its pointer.
        let action = match call.command().filter(|command| command.mapping().is_none()) {
            Some(_) => call.action.clone(),
            None => self.enqueue(call, args),
        };
        let Action::Enqueue(command) = &action else { return None };
        if call.failed() {
            return Some(action);
        }
        self.keep(allowance::COMMAND_BYTES);
        let event = args.api.signature().position_of(Type::EventOut);
        let held = event.is_some_and(|index| args.int(index) != 0);
        let Process { timing, is_sampled, .. } = self.processes[call.process];
        let weight = if is_sampled { weight_of(call) } else { Some(1) };
        let timing = weight.filter(|_| event.is_some() && timing).map(|weight| (self.now, weight));
        self.state.events.add_command((call.process, id), command, held, timing);
        self.state.kept_events.drain(..).for_each(|event| self.state.events.keep(event));

        let key = |mapping: &Mapping| (call.process, mapping.mem, mapping.pointer);
        match &command.operation {
            Operation::Map(mapping) => self.state.open_maps.entry(key(mapping)).or_default().push(command.clone()),
            Operation::Unmap(Some(map)) => {
                let key = key(map.mapping()?);
                let maps = self.state.open_maps.get_mut(&key)?;
                maps.pop();
                if maps.is_empty() {
                    self.state.open_maps.remove(&key);
                }
            }
            Operation::FreeSvm => args.values[2].ints().for_each(|address| _ = self.free_svm(call, address)),
            _ => {}
        }
        Some(action)
    }
}

/// `None` for a command that is not among the samples.
fn weight_of(call: &Call) -> Option<u32> {
    let (_, weight) = Packed::<(u8, Value<'_>)>::new(&call.outputs).iter().find(|(slot, _)| *slot == WEIGHT_SLOT)?;
    Some(weight.int() as u32)
}

struct Reader<'a> {
    model: &'a Model,
    process: ProcessId,
    args: &'a Args<'a>,
    accesses: SmallVec<[Access; 2]>,
}

impl Reader<'_> {
    /// The numbers are the parameters' indices in the table of entry points.
    fn operation(&mut self) -> Operation {
        use Api::*;
        let args = self.args;
        let int = |index| args.int(index);
        let bytes = |offset, size| Region::bytes(int(offset), int(size));
        let triple = |index| args.triple(index, 0);
        let rect = |origin, size, pitch| Region::rect(triple(origin), triple(size), int(pitch), int(pitch + 1));
        match args.api {
            clEnqueueReadBuffer => self.transfer(self.buffer(1, bytes(3, 4)), self.memory(5, 4)),
            clEnqueueWriteBuffer => self.transfer(self.memory(5, 4), self.buffer(1, bytes(3, 4))),
            clEnqueueReadBufferRect => self.transfer(self.buffer(1, rect(3, 5, 6)), self.at(int(10), rect(4, 5, 8))),
            clEnqueueWriteBufferRect => self.transfer(self.at(int(10), rect(4, 5, 8)), self.buffer(1, rect(3, 5, 6))),
            clEnqueueFillBuffer => self.transfer(None, self.buffer(1, bytes(4, 5))),
            clEnqueueCopyBuffer => self.transfer(self.buffer(1, bytes(3, 5)), self.buffer(2, bytes(4, 5))),
            clEnqueueCopyBufferRect => self.transfer(self.buffer(1, rect(3, 5, 6)), self.buffer(2, rect(4, 5, 8))),
            clEnqueueReadImage => self.transfer(self.image(1, 3, 4), self.host_pixels()),
            clEnqueueWriteImage => self.transfer(self.host_pixels(), self.image(1, 3, 4)),
            clEnqueueFillImage => self.transfer(None, self.image(1, 3, 4)),
            clEnqueueCopyImage => self.transfer(self.image(1, 3, 5), self.image(2, 4, 5)),
            clEnqueueCopyImageToBuffer => self.transfer(self.image(1, 3, 4), self.packed_pixels(2, int(5), 1, 4)),
            clEnqueueCopyBufferToImage => self.transfer(self.packed_pixels(1, int(3), 2, 5), self.image(2, 4, 5)),
            clEnqueueMemsetINTEL => self.transfer(None, self.memory(1, 3)),
            clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => self.transfer(self.memory(3, 4), self.memory(2, 4)),
            clEnqueueSVMMemFill | clEnqueueMemFillINTEL => self.transfer(None, self.memory(1, 4)),
            clEnqueueMapBuffer => self.map(self.buffer(1, bytes(4, 5)), int(3), args.result),
            clEnqueueMapImage => self.map(self.image(1, 4, 5), int(3), args.result),
            clEnqueueSVMMap => self.map(self.memory(3, 4), int(2), Some(args.values[3])),
            clEnqueueUnmapMemObject => self.unmap(self.mem(1), int(2)),
            clEnqueueSVMUnmap => self.unmap(self.model.svm_at(self.process, int(1)).map(|(mem, _)| mem), int(1)),
            // Only the launch of a kernel that is not known comes here.
            clEnqueueNDRangeKernel | clEnqueueTask => Operation::NativeKernel,
            clEnqueueNativeKernel => {
                self.whole_objects(5, Mode::ReadWrite);
                self.accesses
                    .iter_mut()
                    .for_each(|access| (access.assurance, access.is_whole) = (Assurance::Maybe, true));
                Operation::NativeKernel
            }
            clEnqueueMigrateMemObjects => {
                self.whole_objects(2, migration_mode(int(3)));
                Operation::Migrate
            }
            clEnqueueSVMMigrateMem => {
                self.allocations(args.values[3], migration_mode(int(4)));
                Operation::Migrate
            }
            clEnqueueSVMFree if int(3) != 0 => Operation::FreeByCallback { first_pointer: triple(2)[0] },
            clEnqueueSVMFree => {
                self.allocations(Value::Int(0), Mode::Write);
                Operation::FreeSvm
            }
            clEnqueueMarker | clEnqueueMarkerWithWaitList => Operation::Marker,
            clEnqueueBarrier | clEnqueueBarrierWithWaitList | clEnqueueWaitForEvents => Operation::Barrier,
            clEnqueueMigrateMemINTEL | clEnqueueMemAdviseINTEL => Operation::Migrate,
            clEnqueueWaitSemaphoresKHR | clEnqueueSignalSemaphoresKHR => Operation::Semaphores { sets: Vec::new() },
            // Either way the objects change hands, so no other use may run beside it.
            api => {
                self.whole_objects(2, Mode::Write);
                Operation::Share { is_acquire: api.name().contains("Acquire") }
            }
        }
    }

    fn touch(&mut self, place: Place, mode: Mode) {
        if let Some((target, region)) = place.filter(|(_, region)| !region.is_empty()) {
            self.accesses.push(Access::exact(target, region, mode));
        }
    }

    fn transfer(&mut self, from: Place, to: Place) -> Operation {
        self.touch(from, Mode::Read);
        self.touch(to, Mode::Write);
        Operation::Transfer { bytes: to.or(from).map_or(0, |(_, region)| region.byte_count()) }
    }

    fn map(&mut self, place: Place, flags: u64, pointer: Option<Value<'_>>) -> Operation {
        let (target, region) = place.unwrap_or((Target::Host, Region::bytes(0, 0)));
        // Drivers accept a map with no flags, and let the host do anything with it.
        let for_writing = flags != CL_MAP_READ;
        let mapping = Mapping { mem: target.mem(), region, for_writing, pointer: pointer.map_or(0, Value::int) };
        if flags & CL_MAP_WRITE_INVALIDATE_REGION == 0 && target != Target::Host {
            self.touch(place, Mode::Read);
        }
        self.touch(self.mapped_host_memory(&mapping), Mode::Write);
        Operation::Map(mapping)
    }

    fn unmap(&mut self, mem: Option<MemId>, pointer: u64) -> Operation {
        let map = self.model.state.open_maps.get(&(self.process, mem, pointer)).and_then(|maps| maps.last());
        if let Some(mapping) = map.and_then(|map| map.mapping()).filter(|mapping| mapping.for_writing) {
            self.touch(self.mapped_host_memory(mapping), Mode::Read);
            self.touch(mem.map(|mem| (Target::Mem(mem), mapping.region)), Mode::Write);
        }
        Operation::Unmap(map.cloned())
    }

    /// The host's side of a mapped buffer. SVM has no other side, and an image's has pitches that are not recorded.
    fn mapped_host_memory(&self, mapping: &Mapping) -> Place {
        let is_buffer = matches!(self.model.mems[mapping.mem?].kind, MemKind::Buffer | MemKind::SubBuffer);
        (is_buffer && mapping.pointer != 0)
            .then(|| (Target::Host, Region::bytes(mapping.pointer, mapping.region.byte_count())))
    }

    fn whole_objects(&mut self, list: usize, mode: Mode) {
        for handle in self.args.values[list].handles() {
            let mem = self.model.mem(self.process, handle);
            self.touch(mem.map(|mem| (Target::Mem(mem), self.model.mems[mem].extent())), mode);
        }
    }

    /// A size of 0, or no size, means the whole allocation.
    fn allocations(&mut self, sizes: Value<'_>, mode: Mode) {
        for (address, size) in self.args.values[2].ints().zip(sizes.ints().chain(std::iter::repeat(0))) {
            let place = self.model.svm_at(self.process, address).map(|(mem, offset)| {
                (Target::Mem(mem), if size == 0 { self.model.mems[mem].extent() } else { Region::bytes(offset, size) })
            });
            self.touch(place, mode);
        }
    }

    fn mem(&self, index: usize) -> Option<MemId> {
        self.model.mem(self.process, self.args.values[index].handle())
    }

    fn buffer(&self, index: usize, region: Region) -> Place {
        self.mem(index).map(|mem| (Target::Mem(mem), region.shifted(self.model.mems[mem].offset_bytes)))
    }

    fn image(&self, index: usize, origin: usize, size: usize) -> Place {
        let mem = self.mem(index)?;
        let region = image_region(&self.model.mems[mem], self.args.triple(origin, 0), self.args.triple(size, 0))?;
        Some((Target::Mem(mem), region))
    }

    /// The host's side of reading or writing an image.
    fn host_pixels(&self) -> Place {
        let image = &self.model.mems[self.mem(1)?];
        self.at(self.args.int(7), linear_region(image, self.args.triple(4, 0), self.args.int(5), self.args.int(6))?)
    }

    /// The buffer's side of a copy to or from an image.
    fn packed_pixels(&self, buffer: usize, offset: u64, image: usize, size: usize) -> Place {
        let region = linear_region(&self.model.mems[self.mem(image)?], self.args.triple(size, 0), 0, 0)?;
        self.buffer(buffer, region.shifted(offset))
    }

    fn memory(&self, address: usize, size: usize) -> Place {
        self.at(self.args.int(address), Region::bytes(0, self.args.int(size)))
    }

    /// Memory that is named by its address: SVM, or else the host's.
    fn at(&self, address: u64, region: Region) -> Place {
        Some(match self.model.svm_at(self.process, address) {
            Some((mem, offset)) => (Target::Mem(mem), region.shifted(offset)),
            None => (Target::Host, region.shifted(address)),
        })
    }
}

fn migration_mode(flags: u64) -> Mode {
    if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0 { Mode::Write } else { Mode::Read }
}
