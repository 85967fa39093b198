//! What an enqueue call asks a device to do.

use std::sync::{Arc, OnceLock};

use clscope_trace::Api;
use smallvec::SmallVec;

use crate::*;

#[derive(Clone, Debug)]
pub struct Command {
    pub id: CommandId,
    pub call: CallRef,
    pub queue: QueueId,
    pub blocking: bool,
    pub wait_list: SmallVec<[Event; 4]>,
    /// Its wait list also has events that come from no recorded call.
    pub waits_for_unseen: bool,
    pub operation: Operation,
    pub accesses: SmallVec<[Access; 2]>,
    /// For a part of a [`Replay`]: the call that put it in the command buffer.
    pub recorded_by: Option<Box<CallRef>>,
    /// Set once its device times have come.
    pub timing: OnceLock<Timing>,
}

#[derive(Clone, Debug)]
pub enum Operation {
    /// A read, a write, a copy or a fill.
    Transfer {
        bytes: u64,
    },
    Launch(Launch),
    NativeKernel,
    Map(Mapping),
    /// With the map that it ends, if that is known.
    Unmap(Option<Arc<Command>>),
    Marker,
    Barrier,
    Migrate,
    FreeSvm,
    /// A `clEnqueueSVMFree` that only calls the program, which may free the memory or keep it.
    FreeByCallback {
        first_pointer: u64,
    },
    /// Takes objects over from another API, or hands them back.
    Share {
        is_acquire: bool,
    },
    /// A wait has the signals that it consumes in its wait list. A signal sets the events of waits that came before it.
    Semaphores {
        sets: Vec<Event>,
    },
    Replay(Box<Replay>),
}

/// One run of a command buffer.
#[derive(Clone, Debug)]
pub struct Replay {
    pub buffer: CommandBufferId,
    /// The queues that it is on besides the command's own.
    pub other_queues: Vec<QueueId>,
    pub recorded: Arc<Vec<Recorded>>,
    /// Each of `recorded` as a command, with the id and the call of the whole.
    pub parts: Vec<Arc<Command>>,
}

#[derive(Clone, Debug)]
pub struct Recorded {
    pub call: CallRef,
    pub queue: QueueId,
    pub operation: Operation,
    pub accesses: SmallVec<[Access; 2]>,
    /// The earlier commands of its buffer that it directly waits for.
    pub after: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: KernelId,
    pub function: FunctionId,
    pub range: NdRange,
    pub arguments: Vec<Argument>,
    /// `None` where the kernel's code is not known.
    pub footprint: Option<Arc<Footprint>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NdRange {
    pub dimensions: usize,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Argument {
    #[default]
    Unset,
    /// A null buffer or pointer.
    Null,
    Mem(MemId),
    /// An SVM pointer or a device address, with its object unless it points at ordinary host memory.
    Pointer(u64, Option<MemId>),
    Local {
        bytes: u64,
    },
    Value(SmallVec<[u8; 16]>),
}

impl Argument {
    /// With what it holds on the heap.
    #[inline]
    pub(crate) fn size_bytes(&self) -> usize {
        size_of::<Self>() + if let Self::Value(bytes) = self { bytes.len() } else { 0 }
    }

    pub fn mem(&self) -> Option<MemId> {
        match *self {
            Self::Mem(mem) | Self::Pointer(_, Some(mem)) => Some(mem),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    /// `None` for a map of system SVM, which is ordinary host memory.
    pub mem: Option<MemId>,
    pub region: Region,
    pub for_writing: bool,
    /// 0 until the call has returned.
    pub pointer: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub target: Target,
    /// Counted from the start of the object's root, or as addresses for host memory.
    pub region: Region,
    pub mode: Mode,
    pub assurance: Assurance,
    /// No range is known, so the region is the whole object.
    pub is_whole: bool,
    /// Only atomic operations make it.
    pub is_atomic: bool,
    /// The kernel argument through which it is made.
    pub argument: Option<u16>,
    /// For [`Function::line`]. `None` where no code is known to make it.
    pub line: Option<u32>,
}

impl Access {
    pub fn exact(target: Target, region: Region, mode: Mode) -> Self {
        Self {
            target,
            region,
            mode,
            assurance: Assurance::Every,
            is_whole: false,
            is_atomic: false,
            argument: None,
            line: None,
        }
    }

    /// Whether the two surely touch the same byte, given that their regions share one.
    pub fn surely_meets(&self, other: &Self) -> bool {
        match (self.assurance, other.assurance) {
            (Assurance::Every, Assurance::Every) => true,
            (Assurance::Every, Assurance::Some) => self.region.covers(&other.region),
            (Assurance::Some, Assurance::Every) => other.region.covers(&self.region),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Host,
    Mem(MemId),
}

impl Target {
    pub fn mem(self) -> Option<MemId> {
        if let Self::Mem(mem) = self { Some(mem) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Read,
    Write,
    ReadWrite,
}

impl Mode {
    pub fn of(reads: bool, writes: bool) -> Option<Self> {
        [None, Some(Self::Read), Some(Self::Write), Some(Self::ReadWrite)][usize::from(reads) + 2 * usize::from(writes)]
    }

    pub fn reads(self) -> bool {
        self != Self::Write
    }

    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

impl Operation {
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            Self::Launch(launch) => launch.arguments.iter().map(Argument::size_bytes).sum(),
            Self::Semaphores { sets } => size_of_val(&sets[..]),
            Self::Replay(replay) => replay.parts.iter().map(|part| size_of::<Command>() + part.heap_bytes()).sum(),
            _ => 0,
        }
    }
}

impl Recorded {
    /// With what it holds on the heap.
    pub(crate) fn size_bytes(&self) -> usize {
        size_of::<Self>() + self.operation.heap_bytes() + size_of_val(&self.accesses[..]) + size_of_val(&self.after[..])
    }
}

impl Command {
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.operation.heap_bytes() + size_of_val(&self.accesses[..]) + size_of_val(&self.wait_list[..])
    }

    pub fn launch(&self) -> Option<&Launch> {
        if let Operation::Launch(launch) = &self.operation { Some(launch) } else { None }
    }

    /// The commands of the command buffer that it runs.
    pub fn parts(&self) -> Option<&[Arc<Self>]> {
        if let Operation::Replay(replay) = &self.operation { Some(&replay.parts) } else { None }
    }

    /// Whether it is a launch, or the run of a command buffer.
    pub fn may_run_kernels(&self) -> bool {
        matches!(self.operation, Operation::Launch(_) | Operation::Replay(_))
    }

    /// Its queue, and the others of a command buffer that runs on several.
    #[inline]
    pub fn queues(&self) -> impl Iterator<Item = QueueId> {
        let others = if let Operation::Replay(replay) = &self.operation { &replay.other_queues[..] } else { &[] };
        std::iter::once(self.queue).chain(others.iter().copied())
    }

    pub fn mapping(&self) -> Option<&Mapping> {
        if let Operation::Map(mapping) = &self.operation { Some(mapping) } else { None }
    }

    /// Its kernel's name, or else its type.
    pub fn name<'a>(&self, model: &'a Model) -> &'a str {
        self.launch().map_or(self.type_name(), |launch| &model.functions[launch.function].name)
    }

    /// How much it transfers, maps or unmaps.
    pub fn byte_count(&self) -> Option<u64> {
        match &self.operation {
            Operation::Transfer { bytes } => Some(*bytes),
            Operation::Map(mapping) => Some(mapping.region.byte_count()),
            Operation::Unmap(map) => map.as_ref()?.byte_count(),
            _ => None,
        }
    }

    /// A marker or barrier with no wait list, which waits for all earlier commands of its queue.
    pub fn waits_for_whole_queue(&self) -> bool {
        matches!(self.operation, Operation::Marker | Operation::Barrier)
            && self.wait_list.is_empty()
            && !self.waits_for_unseen
    }

    /// A blocking write from host memory. Older runtimes return from it once they have copied the source.
    pub fn is_blocking_write(&self) -> bool {
        self.blocking
            && matches!(
                self.call.api,
                Api::clEnqueueWriteBuffer | Api::clEnqueueWriteBufferRect | Api::clEnqueueWriteImage
            )
    }

    /// Its `cl_command_type` without the `CL_COMMAND_` prefix.
    pub fn type_name(&self) -> &'static str {
        command_type_name(self.call.api)
    }
}

/// The `cl_command_type` of what `api` enqueues, without the `CL_COMMAND_` prefix.
pub fn command_type_name(api: Api) -> &'static str {
    use Api::*;
    match api {
        clEnqueueReadBuffer => "READ_BUFFER",
        clEnqueueWriteBuffer => "WRITE_BUFFER",
        clEnqueueReadBufferRect => "READ_BUFFER_RECT",
        clEnqueueWriteBufferRect => "WRITE_BUFFER_RECT",
        clEnqueueFillBuffer => "FILL_BUFFER",
        clEnqueueCopyBuffer => "COPY_BUFFER",
        clEnqueueCopyBufferRect => "COPY_BUFFER_RECT",
        clEnqueueReadImage => "READ_IMAGE",
        clEnqueueWriteImage => "WRITE_IMAGE",
        clEnqueueFillImage => "FILL_IMAGE",
        clEnqueueCopyImage => "COPY_IMAGE",
        clEnqueueCopyImageToBuffer => "COPY_IMAGE_TO_BUFFER",
        clEnqueueCopyBufferToImage => "COPY_BUFFER_TO_IMAGE",
        clEnqueueMapBuffer => "MAP_BUFFER",
        clEnqueueMapImage => "MAP_IMAGE",
        clEnqueueUnmapMemObject => "UNMAP_MEM_OBJECT",
        clEnqueueMigrateMemObjects => "MIGRATE_MEM_OBJECTS",
        clEnqueueNDRangeKernel => "NDRANGE_KERNEL",
        clEnqueueTask => "TASK",
        clEnqueueNativeKernel => "NATIVE_KERNEL",
        clEnqueueMarker | clEnqueueMarkerWithWaitList => "MARKER",
        clEnqueueBarrier | clEnqueueBarrierWithWaitList | clEnqueueWaitForEvents => "BARRIER",
        clEnqueueSVMFree => "SVM_FREE",
        clEnqueueSVMMemcpy => "SVM_MEMCPY",
        clEnqueueSVMMemFill => "SVM_MEMFILL",
        clEnqueueSVMMap => "SVM_MAP",
        clEnqueueSVMUnmap => "SVM_UNMAP",
        clEnqueueSVMMigrateMem => "SVM_MIGRATE_MEM",
        clEnqueueAcquireGLObjects => "ACQUIRE_GL_OBJECTS",
        clEnqueueReleaseGLObjects => "RELEASE_GL_OBJECTS",
        clEnqueueAcquireEGLObjectsKHR => "ACQUIRE_EGL_OBJECTS_KHR",
        clEnqueueReleaseEGLObjectsKHR => "RELEASE_EGL_OBJECTS_KHR",
        clEnqueueAcquireExternalMemObjectsKHR => "ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR",
        clEnqueueReleaseExternalMemObjectsKHR => "RELEASE_EXTERNAL_MEM_OBJECTS_KHR",
        clEnqueueAcquireD3D10ObjectsKHR => "ACQUIRE_D3D10_OBJECTS_KHR",
        clEnqueueReleaseD3D10ObjectsKHR => "RELEASE_D3D10_OBJECTS_KHR",
        clEnqueueAcquireD3D11ObjectsKHR => "ACQUIRE_D3D11_OBJECTS_KHR",
        clEnqueueReleaseD3D11ObjectsKHR => "RELEASE_D3D11_OBJECTS_KHR",
        clEnqueueAcquireDX9MediaSurfacesKHR => "ACQUIRE_DX9_MEDIA_SURFACES_KHR",
        clEnqueueReleaseDX9MediaSurfacesKHR => "RELEASE_DX9_MEDIA_SURFACES_KHR",
        clEnqueueAcquireDX9ObjectsINTEL => "ACQUIRE_DX9_OBJECTS_INTEL",
        clEnqueueReleaseDX9ObjectsINTEL => "RELEASE_DX9_OBJECTS_INTEL",
        clEnqueueAcquireVA_APIMediaSurfacesINTEL => "ACQUIRE_VA_API_MEDIA_SURFACES_INTEL",
        clEnqueueReleaseVA_APIMediaSurfacesINTEL => "RELEASE_VA_API_MEDIA_SURFACES_INTEL",
        clEnqueueMemFillINTEL | clEnqueueMemsetINTEL => "MEMFILL_INTEL",
        clEnqueueMemcpyINTEL => "MEMCPY_INTEL",
        clEnqueueMigrateMemINTEL => "MIGRATEMEM_INTEL",
        clEnqueueMemAdviseINTEL => "MEMADVISE_INTEL",
        clEnqueueWaitSemaphoresKHR => "SEMAPHORE_WAIT_KHR",
        clEnqueueSignalSemaphoresKHR => "SEMAPHORE_SIGNAL_KHR",
        clEnqueueCommandBufferKHR => "COMMAND_BUFFER_KHR",
        other => other.name(),
    }
}
