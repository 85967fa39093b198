//! What is known of a trace so far, and how others hear of it.

use clscope_trace::Outcome;

use crate::fold::State;
use crate::*;

/// Hears of calls and commands as their records are folded. The model already includes what it is told.
pub trait Observer {
    fn entered(&mut self, _model: &Model, _call: &Call) {}
    fn returned(&mut self, _model: &Model, _call: &Call) {}
    /// The shim, not the program, saw a command move on.
    fn progressed(&mut self, _model: &Model, _command: &Command, _progress: Progress) {}
    /// No later record can name this event.
    fn forgotten(&mut self, _event: Event) {}
    /// Time passed with no call.
    fn ticked(&mut self, _model: &Model) {}
    fn noted(&mut self, _model: &Model, _note: &Note) {}
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// `CL_SUBMITTED`, `CL_RUNNING`, `CL_COMPLETE` for a command that has no times, or an error code.
    Status(i32),
    Completed(Timing),
}

impl Observer for () {}

impl<A: Observer, B: Observer> Observer for (&mut A, &mut B) {
    fn entered(&mut self, model: &Model, call: &Call) {
        self.0.entered(model, call);
        self.1.entered(model, call);
    }

    fn returned(&mut self, model: &Model, call: &Call) {
        self.0.returned(model, call);
        self.1.returned(model, call);
    }

    fn progressed(&mut self, model: &Model, command: &Command, progress: Progress) {
        self.0.progressed(model, command, progress);
        self.1.progressed(model, command, progress);
    }

    fn forgotten(&mut self, event: Event) {
        self.0.forgotten(event);
        self.1.forgotten(event);
    }

    fn ticked(&mut self, model: &Model) {
        self.0.ticked(model);
        self.1.ticked(model);
    }

    fn noted(&mut self, model: &Model, note: &Note) {
        self.0.noted(model, note);
        self.1.noted(model, note);
    }
}

/// All text in it has been through [`text::printable`], except programs' source.
#[derive(Default)]
pub struct Model {
    /// Empty where clscope did not start the program.
    pub command_line: Vec<String>,
    /// The time of the latest record.
    pub now: Time,
    /// `None` until the trace's last record.
    pub outcome: Option<Outcome>,
    /// Why the rest of the trace could not be read.
    pub damage: Option<String>,
    /// Where several traces are read as one: the names of those that end early, with the reasons.
    pub short_parts: Vec<(String, String)>,
    /// The names of all those traces.
    pub parts: Vec<String>,
    pub skipped: Skipped,
    /// `None` for a whole run.
    pub window: Option<Window>,
    pub processes: Table<ProcessId, Process>,
    pub threads: Table<ThreadId, Thread>,
    pub devices: Table<DeviceId, Device>,
    pub contexts: Table<ContextId, Lifetime>,
    pub queues: Table<QueueId, Queue>,
    pub mems: Table<MemId, Mem>,
    pub samplers: Table<SamplerId, Lifetime>,
    pub semaphores: Table<SemaphoreId, Semaphore>,
    pub command_buffers: Table<CommandBufferId, CommandBuffer>,
    pub programs: Table<ProgramId, Program>,
    pub functions: Table<FunctionId, Function>,
    pub kernels: Table<KernelId, Kernel>,
    pub sites: Sites,
    pub(crate) state: State,
}

impl Model {
    /// Why the trace is not the whole story, once no more of it will come. Empty if it is.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::from_iter(self.damage.clone());
        gaps.extend(self.limits_reached().into_iter().filter(|limit| Some(limit) != self.damage.as_ref()));
        if self.damage.is_none() && self.is_within_limits() && self.outcome.is_none() {
            gaps.push("the trace is cut off".to_owned());
        }
        gaps.extend(self.short_parts.iter().map(|(name, reason)| format!("{name}: {reason}")));
        gaps.extend(self.skipped.unknown_parts());
        for (_, process) in self.processes.iter() {
            if let Some(reason) = &process.lost {
                gaps.push(format!("recording stopped early in {} (pid {}): {reason}", process.name(), process.pid));
            }
        }
        gaps
    }

    /// Says so if the trace was made in a mode that changes the program's times.
    pub fn altered_times(&self) -> Option<String> {
        let mode = self.processes.iter().find_map(|(_, process)| match process {
            Process { is_serialized: true, .. } => Some("--serialize"),
            _ => process.checks_host.then_some("--check-host"),
        })?;
        Some(format!("the times are not the program's own: with {mode}, clscope waits for commands itself"))
    }

    pub fn is_sampled(&self) -> bool {
        self.processes.iter().any(|(_, process)| process.is_sampled)
    }

    /// What a reader of the trace should be told.
    pub fn caveats(&self) -> Vec<String> {
        self.gaps().into_iter().chain(self.altered_times()).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.gaps().is_empty()
    }

    /// Whether the trace follows the process to its end, so that what is still undone there was never done.
    pub fn has_all_of(&self, process: ProcessId) -> bool {
        let Process { lost, part, outlasts_window, .. } = &self.processes[process];
        self.outcome.is_some()
            && !outlasts_window
            && lost.is_none()
            && self.spend(self.short_parts.len())
            && self.short_parts.iter().all(|(name, _)| Some(name) != part.as_ref())
    }

    /// The calls that have not returned, outermost first for each thread.
    pub fn calls_in_flight(&self) -> impl Iterator<Item = &Call> {
        self.state.calls.iter().flat_map(|(_, calls)| calls).map(Box::as_ref)
    }

    /// `None` for a device, and for an event that has been forgotten.
    pub fn lifetime(&self, object: Object) -> Option<&Lifetime> {
        Some(match object {
            Object::Device(_) => return None,
            Object::Context(id) => &self.contexts[id],
            Object::Queue(id) => &self.queues[id].life,
            Object::Mem(id) => &self.mems[id].life,
            Object::Sampler(id) => &self.samplers[id],
            Object::Semaphore(id) => &self.semaphores[id].life,
            Object::CommandBuffer(id) => &self.command_buffers[id].life,
            Object::Program(id) => &self.programs[id].life,
            Object::Kernel(id) => &self.kernels[id].life,
            Object::Event(event) => return self.state.events.lifetime(event),
        })
    }

    /// The command of an event that the program can still name.
    pub fn command_of(&self, event: Event) -> Option<&std::sync::Arc<Command>> {
        self.state.events.command(event)
    }

    /// For an event that stands for a signal which was awaited before it was enqueued.
    pub fn semaphore_of(&self, event: Event) -> Option<SemaphoreId> {
        self.state.events.semaphore(event)
    }

    /// The commands whose end the shim is still watching for, in no order.
    pub fn untimed_commands(&self) -> impl Iterator<Item = &std::sync::Arc<Command>> {
        self.state.events.untimed()
    }

    /// Whether the command is one of [`Self::untimed_commands`].
    pub fn awaits_times(&self, command: CommandId) -> bool {
        self.state.events.awaits_times(Event::Command(command))
    }

    /// The events that the program holds a reference to.
    pub fn held_events(&self) -> impl Iterator<Item = (Event, &Lifetime)> {
        self.state.events.held()
    }

    /// "queue 2", "buffer #3", "kernel `blur`".
    pub fn label(&self, object: Object) -> String {
        match object {
            Object::Device(id) => format!("device {id}"),
            Object::Context(id) => format!("context {id}"),
            Object::Queue(id) => format!("queue {id}"),
            Object::Mem(id) if let Some(name) = &self.mems[id].name => format!("{} `{name}`", self.mems[id].noun()),
            Object::Mem(id) => format!("{} #{id}", self.mems[id].noun()),
            Object::Sampler(id) => format!("sampler {id}"),
            Object::Semaphore(id) => format!("semaphore {id}"),
            Object::CommandBuffer(id) => format!("command buffer {id}"),
            Object::Program(id) => format!("program {id}"),
            Object::Kernel(id) => format!("kernel `{}`", self.functions[self.kernels[id].function].name),
            Object::Event(Event::Command(id)) => format!("event {id}"),
            Object::Event(event) if let Some(id) = self.semaphore_of(event) => format!("a signal of semaphore {id}"),
            Object::Event(Event::User(id)) => format!("user event {id}"),
        }
    }
}
