//! Reads a command, and the bytes that it touches, from the arguments of its enqueue.

use std::num::NonZeroU32;
use std::sync::Arc;

use clscope_trace::cl::*;
use clscope_trace::{Api, Value, WEIGHT_SLOT};

use super::geometry::{image_region, linear_region};
use super::launches::range_of;
use crate::command::Lists;
use crate::*;

/// A target with some of its bytes.
type Bytes = Option<(Target, Region)>;

/// What a shape is made from.
pub(super) struct Effect {
    pub operation: Operation,
    pub accesses: Vec<Access>,
}

impl Resolver {
    pub(super) fn enqueue(&mut self, call: &Call, args: &Args<'_>) -> Action {
        let (Some(id), signature) = (call.command_id, args.api.signature()) else { return Action::None };
        let (mut lists, mut waits_for_unseen) = (Lists::default(), false);
        if let Some(Value::Handles(handles)) = signature.wait_list.map(|index| args.values[index]) {
            for handle in handles.iter() {
                match self.event(call.process, handle) {
                    Some(event) => lists.wait_list.push(event),
                    None => waits_for_unseen = true,
                }
            }
        }
        let Some((queue, shape)) = self.read_shape(call, args, &mut lists) else { return Action::None };
        let command = Arc::new(Command {
            blocking: signature.blocking.is_some_and(|index| args.int(index) != 0),
            waits_for_unseen,
            lists: (!lists.wait_list.is_empty() || !lists.values.is_empty()).then(|| Box::new(lists)),
            ..Command::new(id, call.at, queue, shape)
        });
        self.heavy.add(&self.model, &command);
        if self.heavy.needs_counting() {
            self.output.hurry();
        }
        Action::Enqueue(command)
    }

    #[inline]
    fn read_shape(&mut self, call: &Call, args: &Args<'_>, lists: &mut Lists) -> Option<(QueueId, Arc<Shape>)> {
        if args.api == Api::clEnqueueCommandBufferKHR
            && let Some(Object::CommandBuffer(buffer)) = self.resolve(call.process, args.values[2].handle())
        {
            return self.replay(call, args, buffer);
        }
        let Some(Object::Queue(queue)) = call.subject else { return None };
        // A launch on such a queue is only stored. It runs in `clEnqueueRecordingQCOM`, which is not recorded.
        if self.model.queues[queue].properties & CL_QUEUE_RECORDABLE_QCOM != 0 {
            self.note_unseen(call.process, "clEnqueueRecordingQCOM");
            return Some((queue, self.shape(Effect { operation: Operation::Marker, accesses: Vec::new() }, None)));
        }
        if let Some(kernel) = self.launched_kernel(call.process, args) {
            for argument in if self.detail > Detail::Rows { &self.arguments[kernel].values[..] } else { &[] } {
                if let Argument::Value(bytes) = argument {
                    lists.values.extend_from_slice(bytes);
                }
            }
            return Some((queue, self.launch_shape(kernel, queue, args)));
        }
        let mut effect = self.read_effect(call.process, queue, args);
        if let (Operation::Semaphores { sets }, false) = (&mut effect.operation, call.failed()) {
            self.take_turns(call, args, sets, lists);
        }
        Some((queue, self.shape(effect, None)))
    }

    #[inline]
    fn launched_kernel(&self, process: ProcessId, args: &Args<'_>) -> Option<KernelId> {
        let is_launch = matches!(args.api, Api::clEnqueueNDRangeKernel | Api::clEnqueueTask);
        let object = self.resolve(process, is_launch.then(|| args.values[1].handle())?);
        if let Object::Kernel(kernel) = object? { Some(kernel) } else { None }
    }

    pub(super) fn read_effect(&mut self, process: ProcessId, queue: QueueId, args: &Args<'_>) -> Effect {
        if let Some(kernel) = self.launched_kernel(process, args) {
            self.read_code(kernel);
            return self.launch(kernel, None, queue, range_of(args));
        }
        let mut reader = Reader { resolver: self, model: &self.model, process, args, accesses: Vec::with_capacity(2) };
        Effect { operation: reader.operation(), accesses: reader.accesses }
    }

    pub(super) fn shape(&mut self, Effect { operation, accesses }: Effect, recorded_by: Option<CallRef>) -> Arc<Shape> {
        let accesses = if self.model.analyse(4 * accesses.len()) { accesses.into() } else { Box::default() };
        let is_shared = |access: &Access| {
            access.target.mem().is_some_and(|mem| self.model.mems[self.model.mems[mem].root].is_shared())
        };
        let (touches_shared_memory, recorded_by) = (<[_]>::iter(&accesses).any(is_shared), recorded_by.map(Box::new));
        self.shape_count += 1;
        Arc::new(Shape { number: self.shape_count, operation, accesses, touches_shared_memory, recorded_by })
    }

    #[inline]
    pub(super) fn enqueue_returned(&mut self, call: &mut Call, args: &Args<'_>, handle: u64) {
        // A blocking call was read at its entry, but only now has a map its pointer.
        if call.command().is_none_or(|command| command.mapping().is_some()) {
            call.action = self.enqueue(call, args);
        }
        let Action::Enqueue(command) = &call.action else { return };
        if let Some(launch) = command.launch() {
            self.note_launch_thread(command, launch.kernel);
        }
        if call.failed() {
            return;
        }
        self.model.count_memory(allowance::COMMAND_BYTES);
        let event = args.api.signature().event_out;
        let Process { timing, is_sampled, .. } = *self.model.processes[call.process];
        let weight = if is_sampled { weight_of(args) } else { Some(NonZeroU32::MIN) };
        let weight = weight.filter(|_| event.is_some() && timing);
        call.awaits_times = weight.is_some();
        self.add_command(call, handle, event.is_some_and(|index| args.int(index) != 0), weight);
        if command.launch().is_none() {
            self.follow_command(call, command.clone(), args);
        }
    }

    /// Takes note of what a command opens or closes.
    fn follow_command(&mut self, call: &mut Call, command: Arc<Command>, args: &Args<'_>) {
        self.pinned_events.drain(..).for_each(|event| self.events.pin(event));
        let key = |mapping: &Mapping| (call.process, mapping.mem, mapping.pointer);
        match &command.operation {
            Operation::Map(mapping) => self.open_maps.entry(key(mapping)).or_default().push(command.clone()),
            Operation::Unmap(Some(map)) => {
                if let Some(key) = map.mapping().map(key)
                    && let Some(maps) = self.open_maps.get_mut(&key)
                    && (maps.pop().is_none() || maps.is_empty())
                {
                    self.open_maps.remove(&key);
                }
            }
            Operation::Transfer { .. } if args.api == Api::clEnqueueFillBuffer => {
                let pattern_bytes = args.int(3).max(1);
                if !args.int(4).is_multiple_of(pattern_bytes) || !args.int(5).is_multiple_of(pattern_bytes) {
                    self.push_row(Row::Noted(Box::new(Note::RaggedFill { call: call.at, pattern_bytes })));
                }
            }
            Operation::FreeSvm => args.values[2].ints().for_each(|address| _ = self.free_svm(call, address)),
            _ => {}
        }
    }
}

/// `None` for a command that is not among the samples.
fn weight_of(args: &Args<'_>) -> Option<NonZeroU32> {
    let (_, weight) = args.outputs.iter().find(|(slot, _)| *slot == WEIGHT_SLOT)?;
    NonZeroU32::new((weight.int() as u32).max(1))
}

struct Reader<'a> {
    resolver: &'a Resolver,
    model: &'a Model,
    process: ProcessId,
    args: &'a Args<'a>,
    accesses: Vec<Access>,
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
            clEnqueueSVMUnmap => self.unmap(self.resolver.svm_at(self.process, int(1)).map(|(mem, _)| mem), int(1)),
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

    fn touch(&mut self, bytes: Bytes, mode: Mode) {
        if let Some((target, region)) = bytes.filter(|(_, region)| !region.is_empty()) {
            self.accesses.push(Access::exact(target, region, mode));
        }
    }

    fn transfer(&mut self, from: Bytes, to: Bytes) -> Operation {
        self.touch(from, Mode::Read);
        self.touch(to, Mode::Write);
        Operation::Transfer { bytes: to.or(from).map_or(0, |(_, region)| region.byte_count()) }
    }

    fn map(&mut self, bytes: Bytes, flags: u64, pointer: Option<Value<'_>>) -> Operation {
        let (target, region) = bytes.unwrap_or((Target::Host, Region::bytes(0, 0)));
        // Drivers accept a map with no flags, and let the host do anything with it.
        let (for_reading, for_writing) = (flags == 0 || flags & CL_MAP_READ != 0, flags != CL_MAP_READ);
        let pointer = pointer.map_or(0, Value::int);
        let mapping = Mapping { mem: target.mem(), region, for_reading, for_writing, pointer };
        if flags & CL_MAP_WRITE_INVALIDATE_REGION == 0 && target != Target::Host {
            self.touch(bytes, Mode::Read);
        }
        self.touch(self.mapped_host_memory(&mapping), Mode::Write);
        Operation::Map(Box::new(mapping))
    }

    fn unmap(&mut self, mem: Option<MemId>, pointer: u64) -> Operation {
        let map = self.resolver.open_maps.get(&(self.process, mem, pointer)).and_then(|maps| maps.last());
        if let Some(mapping) = map.and_then(|map| map.mapping()).filter(|mapping| mapping.for_writing) {
            self.touch(self.mapped_host_memory(mapping), Mode::Read);
            self.touch(mem.map(|mem| (Target::Mem(mem), mapping.region)), Mode::Write);
        }
        Operation::Unmap(map.cloned())
    }

    /// The host's side of a mapped buffer. SVM has no other side, and an image's has pitches that are not recorded.
    fn mapped_host_memory(&self, mapping: &Mapping) -> Bytes {
        let is_buffer = matches!(self.model.mems[mapping.mem?].kind, MemKind::Buffer | MemKind::SubBuffer);
        (is_buffer && mapping.pointer != 0)
            .then(|| (Target::Host, Region::bytes(mapping.pointer, mapping.region.byte_count())))
    }

    fn whole_objects(&mut self, list: usize, mode: Mode) {
        for handle in self.args.values[list].handles() {
            let mem = self.resolver.mem(self.process, handle);
            self.touch(mem.map(|mem| (Target::Mem(mem), self.model.mems[mem].extent())), mode);
        }
    }

    /// A size of 0, or no size, means the whole allocation.
    fn allocations(&mut self, sizes: Value<'_>, mode: Mode) {
        for (address, size) in self.args.values[2].ints().zip(sizes.ints().chain(std::iter::repeat(0))) {
            let bytes = self.resolver.svm_at(self.process, address).map(|(mem, offset)| {
                (Target::Mem(mem), if size == 0 { self.model.mems[mem].extent() } else { Region::bytes(offset, size) })
            });
            self.touch(bytes, mode);
        }
    }

    fn mem(&self, index: usize) -> Option<MemId> {
        self.resolver.mem(self.process, self.args.values[index].handle())
    }

    fn buffer(&self, index: usize, region: Region) -> Bytes {
        self.mem(index).map(|mem| (Target::Mem(mem), region.shifted(self.model.mems[mem].offset_bytes)))
    }

    fn image(&self, index: usize, origin: usize, size: usize) -> Bytes {
        let mem = self.mem(index)?;
        let mut origin = self.args.values[origin].ints();
        let origin = std::array::from_fn(|_| origin.next().unwrap_or(0));
        let region = image_region(&self.model.mems[mem], origin, self.args.triple(size, 0))?;
        Some((Target::Mem(mem), region))
    }

    /// The host's side of reading or writing an image.
    fn host_pixels(&self) -> Bytes {
        let image = &self.model.mems[self.mem(1)?];
        self.at(self.args.int(7), linear_region(image, self.args.triple(4, 0), self.args.int(5), self.args.int(6))?)
    }

    /// The buffer's side of a copy to or from an image.
    fn packed_pixels(&self, buffer: usize, offset: u64, image: usize, size: usize) -> Bytes {
        let region = linear_region(&self.model.mems[self.mem(image)?], self.args.triple(size, 0), 0, 0)?;
        self.buffer(buffer, region.shifted(offset))
    }

    fn memory(&self, address: usize, size: usize) -> Bytes {
        self.at(self.args.int(address), Region::bytes(0, self.args.int(size)))
    }

    /// Memory that is named by its address: SVM, or else the host's.
    fn at(&self, address: u64, region: Region) -> Bytes {
        Some(match self.resolver.svm_at(self.process, address) {
            Some((mem, offset)) => (Target::Mem(mem), region.shifted(offset)),
            None => (Target::Host, region.shifted(address)),
        })
    }
}

fn migration_mode(flags: u64) -> Mode {
    if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0 { Mode::Write } else { Mode::Read }
}
