//! Processes, threads and OpenCL objects.

use std::ops::Range;
use std::sync::Arc;

use clscope_trace::cl::*;
use clscope_trace::{DeviceBuild, Image};
use serde::{Deserialize, Serialize};

use crate::*;

/// More extension functions than any runtime has.
const MAX_UNSEEN: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub executable: String,
    /// The OpenCL library that it used. Empty if it found none.
    pub loader: String,
    /// Whether device times were collected.
    pub timing: bool,
    /// Only some of its commands have them.
    pub is_sampled: bool,
    pub checks_host: bool,
    pub is_serialized: bool,
    pub has_contents: bool,
    /// In one of those modes, the shim has waited for a command.
    pub was_made_to_wait: bool,
    /// The status that it passed to `exit`, if it got that far.
    pub exit_status: Option<i32>,
    /// Why its recording stopped early.
    pub lost: Option<String>,
    /// The trace is a window that closed, so what it did later is not known.
    pub outlasts_window: bool,
    /// The name of its trace, where several are read as one.
    pub part: Option<String>,
    /// Extension functions through which it can make objects or commands that are not recorded.
    pub unseen_functions: Vec<String>,
    /// It has called entry points that this version of clscope does not know.
    pub has_skipped_calls: bool,
    /// One of those has made an object that the model lacks.
    pub has_skipped_objects: bool,
}

impl Process {
    pub fn has_all_times(&self) -> bool {
        self.timing && !self.is_sampled
    }

    /// An unrecorded function through which it can order commands.
    pub fn unseen_enqueue(&self) -> Option<&str> {
        self.unseen_function("clEnqueue")
    }

    /// An unrecorded function through which it can change a kernel's arguments.
    pub fn unseen_setter(&self) -> Option<&str> {
        self.unseen_function("clSetKernel")
    }

    fn unseen_function(&self, prefix: &str) -> Option<&str> {
        self.unseen_functions.iter().map(String::as_str).find(|name| name.starts_with(prefix))
    }

    /// Whether an unrecorded function can have made an object of this sort, perhaps at a released one's address.
    pub fn may_make_unseen(&self, object: Object) -> bool {
        self.unseen_functions.iter().any(|name| match object {
            _ if name.starts_with("clCreateProgram") => matches!(object, Object::Program(_)),
            _ if name.starts_with("clEnqueue") => matches!(object, Object::Event(_)),
            _ if name.starts_with("clImport") || name.starts_with("clSVM") => matches!(object, Object::Mem(_)),
            _ => name.starts_with("clCreate"),
        })
    }

    pub fn may_write_unseen(&self) -> bool {
        let only_makes =
            |name: &String| ["clCreate", "clImport", "clSVM"].iter().any(|prefix| name.starts_with(prefix));
        self.has_skipped_calls || !self.unseen_functions.iter().all(only_makes)
    }

    pub(crate) fn is_new_unseen(&self, function: &str) -> bool {
        self.unseen_functions.len() < MAX_UNSEEN && !self.unseen_functions.iter().any(|known| known == function)
    }

    pub fn name(&self) -> &str {
        frames::file_name(&self.executable)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thread {
    pub process: ProcessId,
    pub os_id: u64,
    pub name: Arc<str>,
}

/// An object's life as the program sees it. The runtime may keep the object for longer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lifetime {
    /// `None` for an object that came from a function that is not recorded.
    pub created: Option<CallRef>,
    /// The program's last release, unless it has retained the object again since.
    pub released: Option<CallRef>,
    pub references: u32,
    /// The last object whose query handed it out. While that lives, so does this, and the program needs no reference.
    pub lender: Option<Object>,
    /// A skipped call has named it, and may have retained or released it.
    pub is_uncounted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub process: ProcessId,
    /// The device itself, or the whole device that a sub-device is part of.
    pub root: DeviceId,
    pub name: String,
    pub platform: String,
    pub version: String,
    pub driver_version: String,
    pub compute_units: u32,
    /// When the program first came across it.
    pub found_at: Time,
    pub device_type: u64,
    /// It has given a command times that cannot be that command's own, which were set aside.
    pub has_false_times: bool,
    /// It has stamped a command's start and end by another clock than its enqueue.
    pub has_two_clocks: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Queue {
    pub process: ProcessId,
    pub device: DeviceId,
    /// The [`Device::root`] of that.
    pub root_device: DeviceId,
    pub context: Option<ContextId>,
    pub properties: u64,
    /// The name that the program gave it.
    pub name: Option<NameId>,
    pub life: Lifetime,
}

impl Queue {
    pub fn is_in_order(&self) -> bool {
        self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    /// Whether an enqueue runs its command before it returns, as with cl_intel_exec_by_local_thread.
    pub fn is_synchronous(&self) -> bool {
        self.properties & CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MemKind {
    Buffer,
    SubBuffer,
    Image {
        object_type: u32,
        shape: Image,
    },
    Pipe,
    /// Intel's USM too.
    Svm,
    /// A program-scope or `static` variable, of one program on one device.
    Variable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mem {
    pub process: ProcessId,
    /// `None` where the call that made it does not tell.
    pub context: Option<ContextId>,
    pub kind: MemKind,
    /// The name that the program gave it, or that of a program-scope variable.
    pub name: Option<NameId>,
    /// A kernel parameter that it has served, unless a variable names it well.
    pub(crate) parameter: Option<names::Spelling>,
    pub flags: u64,
    pub size_bytes: u64,
    /// The host memory that it was made from, or an SVM allocation's address, or 0.
    pub host_ptr: u64,
    /// Where a buffer lies on its device, if the program has asked, or 0.
    pub device_address: u64,
    /// For an image: the row pitch and the slice pitch of that host memory. 0 is packed.
    pub host_pitches: [u64; 2],
    /// The object that owns the storage: itself, or what it is a view of. Regions count from the root's first byte.
    pub root: MemId,
    pub offset_bytes: u64,
    /// Another API, such as OpenGL, writes it too.
    pub external: bool,
    /// Commands may use it only between an acquire and a release.
    pub needs_acquire: bool,
    pub life: Lifetime,
}

impl Mem {
    /// Its bytes within its root.
    pub fn extent(&self) -> Region {
        Region::bytes(self.offset_bytes, self.size_bytes)
    }

    /// The host memory that a `CL_MEM_USE_HOST_PTR` object stands for.
    pub fn host_range(&self) -> Option<Range<u64>> {
        (self.flags & CL_MEM_USE_HOST_PTR != 0 && self.host_ptr != 0).then(|| self.host_region().span())
    }

    /// Whether the host or another API can change it with no command.
    pub fn is_shared(&self) -> bool {
        self.kind == MemKind::Svm || self.external || self.flags & CL_MEM_USE_HOST_PTR != 0
    }

    pub fn is_fine_grained(&self) -> bool {
        self.kind == MemKind::Svm && self.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0
    }

    pub fn noun(&self) -> &'static str {
        match self.kind {
            MemKind::Buffer => "buffer",
            MemKind::SubBuffer => "sub-buffer",
            MemKind::Image { .. } => "image",
            MemKind::Pipe => "pipe",
            MemKind::Svm if self.life.created.is_some_and(|call| call.api.allocates_usm()) => "USM allocation",
            MemKind::Svm => "SVM allocation",
            MemKind::Variable => "program-scope variable",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Semaphore {
    /// Another API can signal it or wait for it.
    pub is_external: bool,
    pub life: Lifetime,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    /// The OpenCL C, as bytes, of a program made from source, or from the binary of one.
    pub source: Option<Arc<[u8]>>,
    /// What its latest build compiled, as far as that is known. A linked program has its inputs' units.
    #[serde(skip)]
    pub code: Arc<[clscope_access::Code]>,
    /// The texts of the inputs of a linked program.
    pub linked_sources: Arc<[Arc<[u8]>]>,
    /// A hash of all that decides the code. A program made from a binary has that of the binary's origin, if known.
    pub fingerprint: u64,
    /// It was made from a binary whose code is not known, or linked with such a program.
    pub has_unknown_binary: bool,
    pub options: Arc<str>,
    /// The call that gave it those options.
    pub built_by: Option<CallRef>,
    pub builds: Arc<[DeviceBuild]>,
    pub life: Lifetime,
}

impl Program {
    /// Those of its own build, and those that its sources were compiled with.
    pub fn all_options(&self) -> impl Iterator<Item = &str> {
        let units = self.code.iter().filter_map(|code| match code {
            clscope_access::Code::Source(source) => Some(source.options.as_str()),
            clscope_access::Code::Il(_) => None,
        });
        units.chain([&*self.options])
    }

    /// For a linked program it is that of the first input that names the kernel, or else of the first input.
    pub fn source_of(&self, kernel: &str) -> Option<&Arc<[u8]>> {
        let mut inputs = self.linked_sources.iter();
        let names_it = |text: &&Arc<[u8]>| String::from_utf8_lossy(text).contains(kernel);
        self.source.as_ref().or_else(|| inputs.clone().find(names_it).or(inputs.next()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub function: FunctionId,
    pub program: Option<ProgramId>,
    pub life: Lifetime,
}
