//! Short ways to write the calls that tests make most.

use clscope_trace::cl::*;
use clscope_trace::{Api, Body, Kernel, KernelParameter, Outcome};

use crate::script::*;

pub const ALL: std::ops::Range<u64> = 0..BUFFER_BYTES;
pub const HOST: u64 = 0x10_0000;

/// Two in-order queues on one device, and a buffer.
pub fn two_queues() -> (Script, [u64; 2], u64) {
    let mut script = Script::default();
    let (queues, buffer) = ([(); 2].map(|()| script.queue_on(0, true)), script.buffer());
    (script, queues, buffer)
}

impl Script {
    /// The ids of the rules that a run to a normal end breaks, with `?` after those that are only possible.
    pub fn rules(self) -> Vec<String> {
        let (_, _, findings) = check(&self.end(Outcome::Exited(0)));
        let mark = |certainty| if certainty == clscope_check::Certainty::Possible { "?" } else { "" };
        findings.iter().map(|finding| format!("{}{}", finding.rule.id(), mark(finding.certainty))).collect()
    }

    pub fn fail(&mut self, api: Api, args: &[(&str, Arg)], status: i32) {
        self.enter(api, args);
        self.leave(status, 0, None);
    }

    pub fn on_queue(&mut self, api: Api, queue: u64) {
        self.call(api, &[("command_queue", Object(queue))], None);
    }

    pub fn wait(&mut self, event: u64) {
        self.call(Api::clWaitForEvents, &[("event_list", Objects(vec![event]))], None);
    }

    pub fn poll(&mut self, event: u64, status: i32) {
        let args = [("event", Object(event)), ("param_name", Int(CL_EVENT_COMMAND_EXECUTION_STATUS.into()))];
        self.call(Api::clGetEventInfo, &args, Some(Int(u64::from(status as u32))));
    }

    pub fn user_event(&mut self) -> u64 {
        self.create(Api::clCreateUserEvent, &[], |_| Body::Tick)
    }

    pub fn set_user_event(&mut self, event: u64, status: i32) {
        self.call(
            Api::clSetUserEventStatus,
            &[("event", Object(event)), ("execution_status", Int(u64::from(status as u32)))],
            None,
        );
    }

    pub fn set_callback(&mut self, event: u64) {
        self.call(Api::clSetEventCallback, &[("event", Object(event))], None);
    }

    pub fn enter_callback(&mut self, event: u64, on_status: i32) {
        self.enter(
            Api::event_callback,
            &[("event", Object(event)), ("command_exec_callback_type", Int(on_status as u64))],
        );
    }

    pub fn read(&mut self, queue: u64, buffer: u64, blocks: bool, waits: &[u64]) -> u64 {
        self.enqueue(Api::clEnqueueReadBuffer, queue, &whole(buffer, ("blocking_read", Int(blocks.into()))), waits)
    }

    pub fn write(&mut self, queue: u64, buffer: u64, blocks: bool) -> u64 {
        self.enqueue(Api::clEnqueueWriteBuffer, queue, &whole(buffer, ("blocking_write", Int(blocks.into()))), &[])
    }

    /// A blocking map.
    pub fn map(&mut self, queue: u64, buffer: u64, flags: u64, size: u64) {
        self.call(Api::clEnqueueMapBuffer, &map_args(queue, buffer, flags, size), Some(Int(HOST)));
    }

    pub fn unmap(&mut self, queue: u64, buffer: u64) -> u64 {
        self.enqueue(Api::clEnqueueUnmapMemObject, queue, &[("memobj", Object(buffer)), ("mapped_ptr", Int(HOST))], &[])
    }

    /// A kernel with one global pointer, which is set to `buffer`.
    pub fn kernel(&mut self, name: &str, type_qualifier: u64, buffer: u64) -> u64 {
        let parameter =
            KernelParameter { address_qualifier: CL_KERNEL_ARG_ADDRESS_GLOBAL, type_qualifier, ..Default::default() };
        let kernel = self.create(Api::clCreateKernel, &[], |id| {
            Body::Kernel(Box::new(Kernel { id, program: 0, name: name.to_owned(), parameters: vec![Some(parameter)] }))
        });
        self.set_argument(kernel, buffer);
        kernel
    }

    pub fn set_argument(&mut self, kernel: u64, buffer: u64) {
        let args = [("kernel", Object(kernel)), ("arg_value", Bytes(buffer.to_le_bytes().into()))];
        self.call(Api::clSetKernelArg, &args, Some(Object(buffer)));
    }

    pub fn launch(&mut self, queue: u64, kernel: u64, items: u64) -> u64 {
        self.enqueue(
            Api::clEnqueueNDRangeKernel,
            queue,
            &[("kernel", Object(kernel)), ("global_work_size", Ints(vec![items]))],
            &[],
        )
    }
}

pub fn whole(buffer: u64, blocking: (&'static str, Arg)) -> Vec<(&'static str, Arg)> {
    vec![("buffer", Object(buffer)), ("size", Int(BUFFER_BYTES)), ("ptr", Int(HOST)), blocking]
}

pub fn map_args(queue: u64, buffer: u64, flags: u64, size: u64) -> Vec<(&'static str, Arg)> {
    let mut args = vec![("command_queue", Object(queue)), ("buffer", Object(buffer)), ("blocking_map", Int(1))];
    args.extend([("map_flags", Int(flags)), ("size", Int(size))]);
    args
}

/// The program that `write` gives breaks `rule` if it is told to, and is clean if not.
#[track_caller]
pub fn twins(rule: &str, write: impl Fn(bool) -> Script) {
    assert_eq!(write(true).rules(), [rule]);
    assert_eq!(write(false).rules(), [""; 0]);
}
