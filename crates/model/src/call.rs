//! A call of the program's into OpenCL, or of OpenCL's into the program.

use std::sync::Arc;

use clscope_trace::api::MAX_PARAMS;
use clscope_trace::{Api, Packed, RESULT_SLOT, Value};
use smallvec::SmallVec;

use crate::*;

/// Enough of a call to name it, place it and find it again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallRef {
    pub id: CallId,
    pub api: Api,
    pub thread: ThreadId,
    pub entered: Time,
    pub stack: Option<StackId>,
    pub site: Option<SiteId>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub at: CallRef,
    pub process: ProcessId,
    /// `None` while it is in flight.
    pub returned: Option<Time>,
    pub status: i32,
    /// How many calls and callbacks of its thread it is inside.
    pub depth: usize,
    /// The event callback that made it.
    pub within_event_callback: Option<CallRef>,
    /// The number of an enqueue's command, which is known before the command is.
    pub command_id: Option<CommandId>,
    /// What its first handle names.
    pub subject: Option<Object>,
    pub action: Action,
    /// The handles among its arguments that the program had already released.
    pub stale: Vec<StaleHandle>,
    pub(crate) args: Vec<u8>,
    /// What its return recorded, still packed.
    pub outputs: Vec<u8>,
}

/// What a call means, for the calls that mean more than their name says.
///
/// A call's lists are read only once the driver has accepted them, unless the call can block. So at entry a
/// non-blocking enqueue, a poll, a creation or an argument setter is still `None`. An enqueue has its command even if
/// it failed.
#[derive(Clone, Debug, Default)]
pub enum Action {
    #[default]
    None,
    Create(SmallVec<[Object; 1]>),
    Release {
        object: Object,
        last: bool,
    },
    FreeSvm(MemId),
    SetArgument {
        kernel: KernelId,
        index: usize,
    },
    Enqueue(Arc<Command>),
    Flush(QueueId),
    Finish(QueueId),
    Wait(SmallVec<[Event; 2]>),
    Poll {
        event: Event,
        status: i32,
    },
    SetUserEvent {
        event: Event,
        status: i32,
    },
    SetCallback {
        event: Event,
        on_status: i32,
    },
    EventCallback {
        event: Event,
        status: i32,
        on_status: i32,
    },
    /// The runtime has waited for the commands that used it: its destructor callback, or a blocking free.
    MemDestructor(MemId),
    /// The callback of a `clEnqueueSVMFree` begins. A trace of format 1 has 0 for the pointer.
    SvmFreeCallback {
        queue: QueueId,
        first_pointer: u64,
    },
    /// The shim has refused its binaries, so that the program builds from source.
    RefusedBinary,
    /// Its entry point is not known, so it may have done anything to the objects that it names.
    Skipped(Vec<Object>),
}

#[derive(Clone, Copy, Debug)]
pub struct StaleHandle {
    pub object: Object,
    /// As it was when the call began.
    pub life: Lifetime,
}

impl Action {
    /// Whether its call returns only once commands have finished.
    pub fn is_blocking(&self) -> bool {
        matches!(self, Self::Finish(_) | Self::Wait(_)) || matches!(self, Self::Enqueue(command) if command.blocking)
    }
}

impl Call {
    pub(crate) fn new(at: CallRef, process: ProcessId) -> Self {
        let (returned, status, depth, within_event_callback, command_id, subject, action, stale, args, outputs) =
            Default::default();
        Self {
            at,
            process,
            returned,
            status,
            depth,
            within_event_callback,
            command_id,
            subject,
            action,
            stale,
            args,
            outputs,
        }
    }

    /// One argument as the call was given it, which is cheaper than [`Self::args`].
    pub fn given(&self, index: usize) -> Value<'_> {
        Packed::new(&self.args).iter().nth(index).unwrap_or(Value::Int(0))
    }

    pub fn failed(&self) -> bool {
        self.status < 0
    }

    pub fn command(&self) -> Option<&Arc<Command>> {
        if let Action::Enqueue(command) = &self.action { Some(command) } else { None }
    }

    pub fn is_blocking(&self) -> bool {
        self.action.is_blocking()
    }

    pub fn args(&self) -> Args<'_> {
        Args::new(self.at.api, Packed::new(&self.args), Packed::new(&self.outputs))
    }
}

/// A call's arguments by parameter index, with what its return added.
pub struct Args<'a> {
    pub api: Api,
    pub values: [Value<'a>; MAX_PARAMS],
    pub result: Option<Value<'a>>,
}

impl<'a> Args<'a> {
    pub fn new(api: Api, entry: Packed<'a, Value<'a>>, outputs: Packed<'a, (u8, Value<'a>)>) -> Self {
        let mut args = Self::empty(api);
        args.read(entry, outputs);
        args
    }

    /// With [`Self::read`] it is [`Self::new`] without the copy of the result, which counts when done for every record.
    #[inline]
    pub(crate) fn empty(api: Api) -> Self {
        Self { api, values: [Value::Int(0); MAX_PARAMS], result: None }
    }

    pub(crate) fn read(&mut self, entry: Packed<'a, Value<'a>>, outputs: Packed<'a, (u8, Value<'a>)>) {
        let mut entry = entry.iter();
        for slot in &mut self.values {
            let Some(value) = entry.next() else { break };
            *slot = value;
        }
        for (slot, value) in outputs.iter() {
            if slot == RESULT_SLOT {
                self.result = Some(value);
            } else if let Some(slot) = self.values.get_mut(usize::from(slot)) {
                *slot = value;
            }
        }
    }

    pub fn named(&self, name: &str) -> Option<Value<'a>> {
        self.api.signature().position(name).map(|index| self.values[index])
    }

    pub fn int(&self, index: usize) -> u64 {
        self.values[index].int()
    }

    /// The first three numbers of a list, with `missing` for those that it lacks.
    pub fn triple(&self, index: usize, missing: u64) -> [u64; 3] {
        let mut ints = self.values[index].ints();
        [(); 3].map(|()| ints.next().unwrap_or(missing))
    }
}
