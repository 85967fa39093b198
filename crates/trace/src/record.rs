//! The records of a trace. The order of variants and fields is the file format, so change nothing. A new kind of record
//! is a variant of [`crate::Enclosed`].

use serde::{Deserialize, Serialize};

use crate::unpack::Unpack;
use crate::{Api, Envelope, Note, Packed, PackedBuf, Value};

/// Nanoseconds on the host's monotonic clock.
pub type HostNs = u64;

/// The slot of [`Body::Return::outputs`] that holds what the function returned or made.
pub const RESULT_SLOT: u8 = 255;
/// Where times are sampled, a command that is to be timed has this slot too. It holds how many commands it stands for.
pub const WEIGHT_SLOT: u8 = 254;

#[derive(Clone, Debug, PartialEq)]
pub struct Record<'a> {
    pub origin: Origin,
    pub body: Body<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Origin {
    pub time: HostNs,
    /// Counts from 1. 0 is clscope itself.
    pub process: u32,
    /// Counts from 1 in each process. 0 is the shim itself.
    pub thread: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body<'a> {
    /// A call, or one of the program's callbacks, began. There is one value for each parameter. Stack 0 is none.
    Enter {
        api: u16,
        stack: u32,
        #[serde(borrow)]
        args: Packed<'a, Value<'a>>,
    },
    /// The thread's innermost call ended.
    Return {
        status: i32,
        /// Set for a failed call whose entry had no stack.
        stack: u32,
        /// The id of the command that was enqueued, or 0.
        command: u64,
        /// Values that replace those of the entry, by parameter index.
        #[serde(borrow)]
        outputs: Packed<'a, (u8, Value<'a>)>,
    },
    /// Commands have completed. See [`Times`].
    Times(#[serde(borrow)] Packed<'a, [i64; 5]>),
    /// The shim saw a command in a new state. It is not something that the program learned.
    Status {
        command: u64,
        status: i32,
    },
    /// Time passed.
    Tick,
    Start(Box<Start>),
    End(Outcome),
    Process(Box<Process>),
    Thread(Box<Thread>),
    /// The process called `exit` or returned from `main`. Calls from its exit handlers may follow.
    Exit {
        status: i32,
    },
    /// Recording stopped early in this process.
    Lost {
        reason: String,
    },
    Module(Box<Module>),
    /// A stack as return addresses, innermost first. Capture replaces it with [`Body::Stack`].
    Addresses {
        stack: u32,
        #[serde(deserialize_with = "crate::bounded::list")]
        addresses: Vec<u64>,
    },
    /// Frames are numbered from 0 in the order of their records, across all processes.
    Frame(Box<Frame>),
    Stack {
        stack: u32,
        frames: Vec<u32>,
    },
    Device(Box<Device>),
    Queue(Box<Queue>),
    Memory(Box<Memory>),
    Kernel(Box<Kernel>),
    Build(Box<Build>),
    Language(Box<Language>),
    /// Capture replaces it with [`Body::Inputs`].
    Compiling(Box<Compiling>),
    /// Headers are numbered from 0 in the order of their records, across all processes.
    Header(Box<Header>),
    Inputs(Box<Inputs>),
    /// The program calls a function whose calls are not recorded, or may do so from here on.
    Unwrapped {
        function: String,
    },
    /// The time of day at this record's time, by which traces are laid side by side.
    Clock {
        unix_time_ns: u64,
    },
    /// Where several traces are read as one: the one that this process comes from. Process 0 names each of them.
    Part {
        name: String,
    },
    /// One of those traces ends before its program did.
    PartEnded {
        name: String,
        reason: String,
    },
    /// Capture replaces it with [`Body::Stack`].
    Script(Box<Script>),
    Note(Box<Note>),
    Window(Edge),
    Envelope(Box<Envelope>),
}

/// What makes a trace a window on a longer run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edge {
    /// The records from here until the window opens are those from before it that still matter. They all have its time.
    Prologue,
    /// In a prologue: the program holds this many references to an object besides the first.
    Retained { id: u64, count: u64 },
    /// The prologue ends, this long after the run began.
    Opened { after_ns: u64 },
    /// The prologue ends, and so did the run, before the window was to open.
    Missed { after_ns: u64 },
    /// What this process did from here on was not asked for. The last of these has process 0.
    Closed,
}

impl<'a> Body<'a> {
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    /// The entry point of an encoded [`Body::Enter`].
    #[inline]
    pub fn entry_point_of(encoded: &[u8]) -> Option<Api> {
        let number = u32::take(&mut encoded.strip_prefix(&[0])?)?;
        Some(Api::from_number(number.try_into().ok()?))
    }

    /// Whether an encoded body is one of the four kinds that make up nearly all of a trace and that capture only copies.
    #[inline]
    pub fn is_call_or_progress(encoded: &[u8]) -> bool {
        matches!(encoded.first(), Some(0..=3))
    }
}

/// A command's profiling stamps as its device gave them: QUEUED, SUBMIT, START and END.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Times {
    pub command: u64,
    pub stamps: [u64; 4],
}

impl Times {
    /// Appends this entry as differences, which are small and compress well. The first entry follows the default.
    #[inline]
    pub fn pack_after(&self, previous: &Self, out: &mut PackedBuf) {
        let mut deltas = [self.command.wrapping_sub(previous.command) as i64; 5];
        let mut base = previous.stamps[0];
        for (delta, stamp) in deltas[1..].iter_mut().zip(self.stamps) {
            *delta = stamp.wrapping_sub(base) as i64;
            base = stamp;
        }
        deltas.into_iter().for_each(|delta| out.push_int(crate::encode::zigzag(delta)));
    }

    pub fn unpack(packed: Packed<'_, [i64; 5]>) -> impl Iterator<Item = Self> {
        packed.iter().scan(Self::default(), |times, deltas| {
            times.command = times.command.wrapping_add_signed(deltas[0]);
            let mut base = times.stamps[0];
            for (stamp, delta) in times.stamps.iter_mut().zip(&deltas[1..]) {
                base = base.wrapping_add_signed(*delta);
                *stamp = base;
            }
            Some(*times)
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub clscope_version: String,
    pub unix_time_s: u64,
    /// Empty where clscope did not start the program.
    #[serde(deserialize_with = "crate::bounded::list")]
    pub command_line: Vec<String>,
}

/// How the program that clscope started came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Unknown,
    Exited(i32),
    Signalled(i32),
    /// By an exception on Windows, such as `0xC0000005`.
    Crashed(u32),
}

/// The status in [`Body::Exit`] on Windows, which does not tell a library what it is.
pub const UNKNOWN_STATUS: i32 = i32::MIN;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub executable: String,
    /// The OpenCL library that calls were forwarded to. Empty if there was none.
    pub loader: String,
    pub timing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub os_id: u64,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub path: Vec<u8>,
    pub build_id: Vec<u8>,
    /// What is added to an address in the file to get the address in the process.
    pub bias: u64,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub module: String,
    pub offset: u64,
    pub function: Option<String>,
    pub file: Option<String>,
    /// Counts from 1. 0 is unknown, as for `column`.
    pub line: u32,
    pub column: u32,
    /// The number of the first line of `excerpt`.
    pub excerpt_line: u32,
    #[serde(deserialize_with = "crate::bounded::list")]
    pub excerpt: Vec<String>,
}

/// A stack that passes through an interpreter, innermost first: the native frames within it, and then the script's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub stack: u32,
    #[serde(deserialize_with = "crate::bounded::list")]
    pub addresses: Vec<u64>,
    /// With no excerpts. A script's frame has its file as its module.
    #[serde(deserialize_with = "crate::bounded::list")]
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub id: u64,
    /// The device that a sub-device is part of, or 0.
    pub parent: u64,
    pub device_type: u64,
    pub name: String,
    pub vendor: String,
    pub version: String,
    pub driver_version: String,
    pub opencl_c_version: String,
    pub extensions: String,
    pub platform: String,
    pub address_bits: u32,
    pub compute_units: u32,
    pub global_memory_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub id: u64,
    pub context: u64,
    pub device: u64,
    /// As the program asked for them.
    pub properties: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: u64,
    pub object_type: u32,
    pub flags: u64,
    pub size_bytes: u64,
    pub host_ptr: u64,
    /// The object whose storage this one shares, or 0.
    pub parent: u64,
    pub offset_bytes: u64,
    pub image: Option<Image>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub element_bytes: u64,
    pub width: u64,
    pub height: u64,
    pub depth: u64,
    pub array_size: u64,
    pub row_pitch_bytes: u64,
    pub slice_pitch_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub id: u64,
    pub program: u64,
    pub name: String,
    /// One for each argument. `None` where the driver keeps no information.
    #[serde(deserialize_with = "crate::bounded::list")]
    pub parameters: Vec<Option<KernelParameter>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelParameter {
    pub name: String,
    pub type_name: String,
    pub address_qualifier: u32,
    pub access_qualifier: u32,
    pub type_qualifier: u64,
}

/// The result of building, compiling or linking a program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub program: u64,
    pub working_directory: String,
    #[serde(deserialize_with = "crate::bounded::list")]
    pub devices: Vec<DeviceBuild>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceBuild {
    pub device: u64,
    pub status: i32,
    pub log: String,
}

/// What decides a device's predefined macros, besides its [`Device`], which comes first. `None` was not answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Language {
    pub device: u64,
    pub little_endian: Option<bool>,
    pub image_support: Option<bool>,
    pub embedded_profile: Option<bool>,
    /// The optional features of OpenCL C 3.0, with spaces between them.
    pub features: Option<String>,
}

/// All that it takes to find the headers of a build from source, which is about to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compiling {
    pub inputs: Inputs,
    pub unix_time_ns: u64,
    pub options: String,
    pub source: Vec<u8>,
    /// The headers that were passed to `clCompileProgram`, by their include names.
    #[serde(deserialize_with = "crate::bounded::list")]
    pub embedded: Vec<(String, Vec<u8>)>,
}

/// A file that a build included, as it was then.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub path: String,
    pub text: Vec<u8>,
}

/// What a build from source depends on besides its call's arguments. It follows the call's entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub program: u64,
    pub working_directory: String,
    /// All of the program's, whichever the call names.
    #[serde(deserialize_with = "crate::bounded::list")]
    pub devices: Vec<u64>,
    /// By their numbers. `None` if one could not be read as the compiler saw it.
    pub headers: Option<Vec<u32>>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn times_survive_packing_in_any_order(entries: Vec<(u64, [u64; 4])>) {
            let entries: Vec<_> = entries.into_iter().map(|(command, stamps)| Times { command, stamps }).collect();
            let (mut out, mut previous) = (PackedBuf::default(), Times::default());
            for entry in &entries {
                entry.pack_after(&previous, &mut out);
                previous = *entry;
            }
            prop_assert_eq!(Times::unpack(out.packed()).collect::<Vec<_>>(), entries);
        }
    }
}
