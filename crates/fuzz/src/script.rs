//! Writes a trace call by call, with no time passing, so that it compresses as no real one does.

use clscope_trace::file::{self, BlockBuilder};
use clscope_trace::{self as trace, Api, Body, Handle, Origin, Outcome, RESULT_SLOT};

use crate::{Arg, Item};

pub const DEVICE: u64 = 1;
pub const QUEUE: u64 = 2;
/// It is out of order.
pub const LOOSE_QUEUE: u64 = 3;
pub const BUFFER: u64 = 4;

const BLOCK_BYTES: usize = 1 << 20;

pub type Args<'a> = &'a [(&'a str, Arg)];

pub struct Script {
    pub origin: Origin,
    pub stack: u32,
    file: Vec<u8>,
    builder: BlockBuilder,
    last_id: u64,
}

pub fn live(id: u64) -> Arg {
    Arg::Handle(Handle::Live(id))
}

pub fn all_live(ids: impl IntoIterator<Item = u64>) -> Arg {
    Arg::Handles(ids.into_iter().map(Handle::Live).collect())
}

impl Script {
    /// It starts with the objects that have constants here.
    pub fn file(write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let origin = Origin { time: 0, process: 1, thread: 1 };
        let mut script = Self { origin, stack: 0, file: Vec::new(), builder: BlockBuilder::default(), last_id: 0 };
        file::write_header(&mut script.file).unwrap();
        script.push(Body::Process(Box::new(trace::Process { timing: true, ..Default::default() })));
        script.device();
        script.queue(0);
        script.queue(trace::cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        script.buffer(0);
        write(&mut script);
        script.push(Body::End(Outcome::Exited(0)));
        script.end_block();
        script.file
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn push(&mut self, body: Body<'static>) {
        self.push_item(&Item::Other(body));
    }

    pub fn push_item(&mut self, item: &Item) {
        if self.builder.raw_bytes() >= BLOCK_BYTES {
            self.end_block();
        }
        self.builder.push_encoded(self.origin, item.encode().bytes());
    }

    fn end_block(&mut self) {
        self.file.extend(self.builder.finish().bytes());
    }

    /// The same records `blocks` times `count` times.
    pub fn repeat(&mut self, blocks: usize, count: usize, items: &[Item]) {
        self.end_block();
        let bodies: Vec<_> = items.iter().map(Item::encode).collect();
        (0..count).flat_map(|_| &bodies).for_each(|body| self.builder.push_encoded(self.origin, body.bytes()));
        self.file.extend(self.builder.finish().bytes().repeat(blocks));
    }

    /// The arguments that are not named are 0.
    pub fn entry(&self, api: Api, named: Args<'_>) -> Item {
        let mut args = vec![Arg::Int(0); api.signature().params.len()];
        named.iter().for_each(|(name, arg)| args[api.signature().position(name).expect(name)] = arg.clone());
        Item::Enter { api: api as u16, stack: self.stack, args }
    }

    pub fn success(command: u64, result: Option<Arg>) -> Item {
        let outputs = result.map(|result| (RESULT_SLOT, result)).into_iter().collect();
        Item::Return { status: 0, stack: 0, command, outputs }
    }

    pub fn call(&mut self, api: Api, args: Args<'_>) {
        self.push_item(&self.entry(api, args));
        self.push_item(&Self::success(0, None));
    }

    pub fn enqueue(&mut self, api: Api, args: Args<'_>) -> u64 {
        let id = self.new_id();
        self.push_item(&self.entry(api, args));
        self.push_item(&Self::success(id, None));
        id
    }

    pub fn create(&mut self, api: Api, args: Args<'_>) -> u64 {
        let id = self.new_id();
        self.push_item(&self.entry(api, args));
        self.push_item(&Self::success(0, Some(live(id))));
        id
    }

    pub fn device(&mut self) {
        let (id, version) = (self.new_id(), "OpenCL 1.2".to_owned());
        self.push(Body::Device(Box::new(trace::Device { id, version, address_bits: 64, ..Default::default() })));
    }

    pub fn queue(&mut self, properties: u64) -> u64 {
        let id = self.new_id();
        self.push(Body::Queue(Box::new(trace::Queue { id, context: 0, device: DEVICE, properties })));
        id
    }

    pub fn buffer(&mut self, parent: u64) -> u64 {
        let id = self.new_id();
        self.push(Body::Memory(Box::new(trace::Memory { id, parent, size_bytes: 1 << 40, ..Default::default() })));
        id
    }

    pub fn program(&mut self, source: &str) -> u64 {
        let program = self.create(Api::clCreateProgramWithSource, &[("strings", Arg::Bytes(source.into()))]);
        self.build(program, "");
        program
    }

    pub fn build(&mut self, program: u64, options: &str) {
        let devices = ("device_list", all_live([DEVICE]));
        self.call(Api::clBuildProgram, &[("program", live(program)), devices, ("options", Arg::Bytes(options.into()))]);
    }

    pub fn kernel(&mut self, program: u64, name: &str, parameters: usize) -> u64 {
        let (id, name, parameters) = (self.new_id(), name.to_owned(), vec![None; parameters]);
        self.push(Body::Kernel(Box::new(trace::Kernel { id, program, name, parameters })));
        id
    }

    pub fn set_buffer(&mut self, kernel: u64, index: u64) {
        self.push_item(&self.entry(Api::clSetKernelArg, &[("kernel", live(kernel)), ("arg_index", Arg::Int(index))]));
        self.push_item(&Self::success(0, Some(live(BUFFER))));
    }

    pub fn launch(&mut self, kernel: u64) {
        self.enqueue(Api::clEnqueueTask, &[("command_queue", live(QUEUE)), ("kernel", live(kernel))]);
    }

    /// Its event is kept.
    pub fn fill(&mut self, queue: u64, buffer: u64, after: &[u64]) -> u64 {
        let waits = ("event_wait_list", all_live(after.iter().copied()));
        let (size, event) = (("size", Arg::Int(4)), ("event", Arg::Int(1)));
        self.enqueue(
            Api::clEnqueueFillBuffer,
            &[("command_queue", live(queue)), ("buffer", live(buffer)), size, waits, event],
        )
    }
}
