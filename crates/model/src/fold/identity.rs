//! From the numbers in a trace to the model's processes, threads and objects.

use clscope_trace::{Body, Handle, Origin};

use crate::*;

impl Model {
    pub(super) fn process(&mut self, origin: Origin) -> ProcessId {
        if let Some(&process) = self.state.process_ids.get(&origin.process) {
            return process;
        }
        self.keep(allowance::PROCESS_BYTES);
        let process = self.processes.push(Process::default());
        self.state.process_ids.insert(origin.process, process);
        process
    }

    #[inline]
    pub(super) fn thread(&mut self, origin: Origin) -> ThreadId {
        let key = (origin.process, origin.thread);
        match self.state.last_thread {
            Some((last, thread)) if last == key => thread,
            _ => {
                let thread = self.find_thread(origin);
                self.state.last_thread = Some((key, thread));
                thread
            }
        }
    }

    fn find_thread(&mut self, origin: Origin) -> ThreadId {
        if let Some(&thread) = self.state.thread_ids.get(&(origin.process, origin.thread)) {
            return thread;
        }
        let process = self.process(origin);
        self.keep(allowance::OBJECT_BYTES);
        let thread = self.threads.push(Thread { process, os_id: 0, name: String::new() });
        self.state.thread_ids.insert((origin.process, origin.thread), thread);
        thread
    }

    /// The object that a recorded handle names. An event is found only while the program can still name it.
    #[inline(always)]
    pub fn resolve(&self, process: ProcessId, handle: Handle) -> Option<Object> {
        let id = handle.id()?;
        let object = self.state.objects.get(&(process, id)).copied();
        object.or_else(|| self.state.events.resolve(process, id).map(Object::Event))
    }

    #[inline]
    pub(super) fn mem(&self, process: ProcessId, handle: Handle) -> Option<MemId> {
        if let Object::Mem(mem) = self.resolve(process, handle)? { Some(mem) } else { None }
    }

    pub(super) fn queue(&self, process: ProcessId, handle: Handle) -> Option<QueueId> {
        if let Object::Queue(queue) = self.resolve(process, handle)? { Some(queue) } else { None }
    }

    #[inline]
    pub(super) fn event(&self, process: ProcessId, handle: Handle) -> Option<Event> {
        self.state.events.resolve(process, handle.id()?)
    }

    pub(super) fn amend(&mut self, origin: Origin, process: ProcessId, body: &Body<'_>) {
        match body {
            Body::Process(described) => {
                let process = &mut self.processes[process];
                (process.pid, process.timing) = (described.pid, described.timing);
                (process.executable, process.loader) =
                    (text::name(&described.executable), text::name(&described.loader));
            }
            Body::Thread(described) => {
                let thread = self.thread(origin);
                self.threads[thread] = Thread { process, os_id: described.os_id, name: text::name(&described.name) };
            }
            Body::Unwrapped { function } => self.processes[process].note_unseen(&text::name(function)),
            Body::Exit { status } => self.processes[process].exit_status = Some(*status),
            Body::Part { name } => self.processes[process].part = Some(text::name(name)),
            Body::Lost { reason } => self.processes[process].lost = Some(text::name(reason)),
            _ => self.describe_build(process, body),
        }
    }
}
