//! Programs that are written as records. Each call has a line of its own, so a finding names the very calls.

use clscope_trace::cl::*;
use clscope_trace::file::{Block, BlockBuilder};
use clscope_trace::*;
use fastrand::Rng;

const DEVICE: u64 = 1;
const BYTES: u64 = 64;

#[derive(Default)]
pub struct Script {
    pub now: HostNs,
    builder: BlockBuilder,
    thread: u32,
    lines: u32,
    last_id: u64,
    /// Those that the program holds, the oldest first.
    events: Vec<u64>,
    /// By command.
    enqueued: Vec<(u64, HostNs)>,
}

fn live(id: u64) -> Value<'static> {
    Value::Handle(Handle::Live(id))
}

fn handles(ids: &[u64]) -> PackedBuf {
    ids.iter().map(|&id| Handle::Live(id)).collect()
}

/// Where a buffer is mapped, and where it is read to.
fn address(buffer: u64) -> Value<'static> {
    Value::Int(buffer << 20)
}

impl Script {
    pub fn new() -> Self {
        let mut script = Self { last_id: DEVICE, thread: 1, ..Self::default() };
        script.builder.push(Origin::default(), &Body::Tick);
        script.push(&Body::Process(Box::new(Process { timing: true, ..Process::default() })));
        script.push(&Body::Device(Box::new(Device { id: DEVICE, ..Device::default() })));
        script
    }

    pub fn end(mut self) -> Vec<Block> {
        self.push(&Body::Exit { status: 0 });
        self.builder.push(Origin::default(), &Body::End(Outcome::Exited(0)));
        vec![self.builder.finish()]
    }

    fn push(&mut self, body: &Body<'_>) {
        self.now += 10;
        self.builder.push(Origin { time: self.now, process: 1, thread: self.thread }, body);
    }

    fn enter(&mut self, api: Api, given: &[(&str, Value<'_>)]) {
        self.lines += 1;
        let frame = Frame { file: Some("app.c".to_owned()), line: self.lines, ..Frame::default() };
        self.push(&Body::Frame(Box::new(frame)));
        self.push(&Body::Stack { stack: self.lines, frames: vec![self.lines - 1] });
        let value = |name| given.iter().find(|(other, _)| *other == name).map_or(Value::Int(0), |(_, value)| *value);
        let args: PackedBuf = api.signature().params.iter().map(|param| value(param.name)).collect();
        self.push(&Body::Enter { api: api as u16, stack: self.lines, args: args.packed() });
    }

    fn leave(&mut self, command: u64, result: Option<Value<'_>>) {
        let outputs: PackedBuf = result.map(|result| (RESULT_SLOT, result)).into_iter().collect();
        self.push(&Body::Return { status: CL_SUCCESS, stack: 0, command, outputs: outputs.packed() });
    }

    fn create(&mut self, api: Api, given: &[(&str, Value<'_>)], describe: impl FnOnce(u64) -> Body<'static>) -> u64 {
        self.last_id += 1;
        self.enter(api, given);
        self.push(&describe(self.last_id));
        self.leave(0, Some(live(self.last_id)));
        self.last_id
    }

    /// A call whose first argument is all that matters.
    pub fn on(&mut self, api: Api, id: u64) {
        self.enter(api, &[(api.signature().params[0].name, live(id))]);
        self.leave(0, None);
    }

    pub fn queue(&mut self, is_out_of_order: bool) -> u64 {
        let properties = if is_out_of_order { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE } else { 0 };
        let describe = |id| Body::Queue(Box::new(Queue { id, context: 0, device: DEVICE, properties }));
        self.create(Api::clCreateCommandQueue, &[], describe)
    }

    pub fn buffer(&mut self) -> u64 {
        let describe = |id| Body::Memory(Box::new(Memory { id, size_bytes: BYTES, ..Memory::default() }));
        self.create(Api::clCreateBuffer, &[("size", Value::Int(BYTES))], describe)
    }

    fn kernel(&mut self) -> u64 {
        let global = KernelParameter { address_qualifier: CL_KERNEL_ARG_ADDRESS_GLOBAL, ..KernelParameter::default() };
        let parameters = vec![Some(KernelParameter { type_name: "int*".to_owned(), ..global })];
        let describe = |id| Body::Kernel(Box::new(Kernel { id, program: 0, name: "k".to_owned(), parameters }));
        self.create(Api::clCreateKernel, &[], describe)
    }

    pub fn semaphore(&mut self) -> u64 {
        self.create(Api::clCreateSemaphoreWithPropertiesKHR, &[], |_| Body::Tick)
    }

    pub fn user_event(&mut self) -> u64 {
        let id = self.create(Api::clCreateUserEvent, &[], |_| Body::Tick);
        self.events.push(id);
        id
    }

    pub fn set(&mut self, event: u64) {
        self.on(Api::clSetUserEventStatus, event);
    }

    pub fn release_events(&mut self, but_first: usize) {
        self.events.split_off(but_first).into_iter().for_each(|event| self.on(Api::clReleaseEvent, event));
    }

    pub fn finish(&mut self, queue: u64, meanwhile: impl FnOnce(&mut Self)) {
        self.enter(Api::clFinish, &[("command_queue", live(queue))]);
        meanwhile(self);
        self.leave(0, None);
    }

    /// The command runs from now on, on a device whose clock is the host's.
    pub fn ran(&mut self, command: u64, duration_ns: u64) {
        let &(_, queued) = self.enqueued.iter().find(|(id, _)| *id == command).unwrap();
        let mut packed = PackedBuf::default();
        let stamps = [queued, queued, self.now, self.now + duration_ns];
        Times { command, stamps }.pack_after(&Times::default(), &mut packed);
        self.now += duration_ns;
        self.push(&Body::Times(packed.packed()));
    }

    fn enqueue(&mut self, api: Api, queue: u64, given: &[(&str, Value<'_>)], after: &[u64]) -> u64 {
        let list = handles(after);
        let usual = [
            ("command_queue", live(queue)),
            ("size", Value::Int(BYTES)),
            ("event_wait_list", Value::Handles(list.packed())),
            ("event", Value::Int(1)),
        ];
        self.last_id += 1;
        self.enter(api, &[given, &usual].concat());
        self.enqueued.push((self.last_id, self.now));
        let pointer = given.iter().find(|(name, _)| *name == "result").map(|(_, pointer)| *pointer);
        self.leave(self.last_id, pointer);
        self.events.push(self.last_id);
        self.last_id
    }

    pub fn fill(&mut self, queue: u64, buffer: u64, after: &[u64]) -> u64 {
        self.enqueue(Api::clEnqueueFillBuffer, queue, &[("buffer", live(buffer))], after)
    }

    pub fn read(&mut self, queue: u64, buffer: u64, blocks: bool, after: &[u64]) -> u64 {
        let to = Value::Int(1 << 40 | self.last_id << 10);
        let given = [("buffer", live(buffer)), ("blocking_read", Value::Int(blocks.into())), ("ptr", to)];
        self.enqueue(Api::clEnqueueReadBuffer, queue, &given, after)
    }

    pub fn map(&mut self, queue: u64, buffer: u64, blocks: bool, after: &[u64]) -> u64 {
        let given =
            [("buffer", live(buffer)), ("blocking_map", Value::Int(blocks.into())), ("result", address(buffer))];
        self.enqueue(Api::clEnqueueMapBuffer, queue, &given, after)
    }

    pub fn unmap(&mut self, queue: u64, buffer: u64, after: &[u64]) -> u64 {
        let given = [("memobj", live(buffer)), ("mapped_ptr", address(buffer))];
        self.enqueue(Api::clEnqueueUnmapMemObject, queue, &given, after)
    }

    /// A signal, or a wait for one.
    pub fn signal(&mut self, api: Api, queue: u64, semaphore: u64, after: &[u64]) -> u64 {
        self.enqueue(api, queue, &[("sema_objects", Value::Handles(handles(&[semaphore]).packed()))], after)
    }

    /// It breaks many rules, but waits only where nothing is held back, since such a wait might never return.
    pub fn random(rng: &mut Rng, steps: usize) -> Self {
        let mut script = Self::new();
        let queues = [false, rng.bool(), true].map(|is_out_of_order| script.queue(is_out_of_order));
        let (semaphore, kernel) = (script.semaphore(), script.kernel());
        // With the program's references to each.
        let mut buffers = [(); 3].map(|()| (script.buffer(), 1));
        let (mut gates, mut mapped, mut unmet_waits) = (Vec::new(), Vec::new(), 0);
        for _ in 0..steps {
            script.thread = if rng.u8(..8) == 0 { 2 } else { 1 };
            let (queue, (buffer, references)) = (queues[rng.usize(..3)], &mut buffers[rng.usize(..3)]);
            let recent = &script.events[script.events.len().saturating_sub(5)..];
            let after: Vec<_> = (0..rng.u8(..3)).filter_map(|_| rng.choice(recent).copied()).collect();
            let may_wait = gates.is_empty() && unmet_waits <= 0;
            match rng.u8(..26) {
                0..4 => _ = script.fill(queue, *buffer, &after),
                4..6 => _ = script.read(queue, *buffer, may_wait && rng.bool(), &after),
                6..8 => {
                    let bytes = Value::of_bytes(&[1; 8]);
                    script.enter(Api::clSetKernelArg, &[("kernel", live(kernel)), ("arg_value", bytes)]);
                    script.leave(0, Some(live(*buffer)));
                }
                8..10 => _ = script.enqueue(Api::clEnqueueTask, queue, &[("kernel", live(kernel))], &after),
                10 => _ = script.enqueue(Api::clEnqueueMarkerWithWaitList, queue, &[], &after),
                11 => _ = script.enqueue(Api::clEnqueueBarrierWithWaitList, queue, &[], &after),
                12 => gates.push(script.user_event()),
                13..15 if !gates.is_empty() => script.set(gates.swap_remove(rng.usize(..gates.len()))),
                15 => {
                    script.map(queue, *buffer, may_wait && rng.bool(), &after);
                    mapped.push(*buffer);
                }
                16..18 if mapped.contains(buffer) => {
                    mapped.swap_remove(mapped.iter().position(|other| other == buffer).unwrap());
                    script.unmap(queue, *buffer, &after);
                }
                // A wait that comes first has a queue to itself, so that its signal is never behind it.
                18 if gates.is_empty() && unmet_waits <= 0 => {
                    unmet_waits += 1;
                    let own = script.queue(false);
                    script.signal(Api::clEnqueueWaitSemaphoresKHR, own, semaphore, &after);
                    script.fill(own, *buffer, &[]);
                    script.release_events(script.events.len() - 2);
                }
                19 => {
                    unmet_waits -= 1;
                    script.signal(Api::clEnqueueSignalSemaphoresKHR, queue, semaphore, &after);
                }
                20 if may_wait => script.finish(queue, |_| {}),
                21 if may_wait && !after.is_empty() => {
                    script.enter(Api::clWaitForEvents, &[("event_list", Value::Handles(handles(&after).packed()))]);
                    script.leave(0, None);
                }
                22 => script.on(Api::clFlush, queue),
                23 if rng.bool() => {
                    *references += 1;
                    script.on(Api::clRetainMemObject, *buffer);
                }
                23 if !mapped.contains(buffer) => {
                    script.on(Api::clReleaseMemObject, *buffer);
                    *references -= 1;
                    if *references == 0 {
                        (*buffer, *references) = (script.buffer(), 1);
                    }
                }
                _ => {
                    let released: Vec<_> =
                        script.events.extract_if(.., |id| !gates.contains(id) && rng.bool()).collect();
                    released.into_iter().for_each(|event| script.on(Api::clReleaseEvent, event));
                }
            }
        }
        script
    }
}
