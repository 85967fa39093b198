//! OpenCL's entry points as data: names, parameters and roles, all from the one table in `table.rs`.

mod properties;
mod table;

pub use properties::{PropertyList, is_own_semaphore, property_names};

/// The most parameters that any entry point has.
pub const MAX_PARAMS: usize = 16;

#[derive(Debug)]
pub struct Signature {
    pub name: &'static str,
    pub role: Role,
    pub params: &'static [Param],
    pub returns: Returns,
    /// The indices of the parameters that every enqueue is searched for.
    pub blocking: Option<usize>,
    pub wait_list: Option<usize>,
    pub event_out: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub name: &'static str,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Query,
    Create,
    Retain,
    Release,
    Build,
    Set,
    Enqueue,
    /// Adds a command to a command buffer.
    Record,
    Flush,
    Wait,
    Other,
    /// Not an entry point: the runtime calls a function of the program's.
    Callback,
}

/// The kinds of handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Mem,
    Sampler,
    Program,
    Kernel,
    Event,
    Semaphore,
    CommandBuffer,
}

/// What a parameter is. A number in a variant is the index of the parameter that gives its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Uint,
    /// A `cl_int` that holds an execution status or an error code.
    Status,
    Size,
    Bool,
    /// The `cl_bool` that makes an enqueue wait for its command.
    Blocking,
    /// An enumerant such as `CL_DEVICE_NAME`.
    Name,
    DeviceType,
    MapFlags,
    MemFlags,
    MigrationFlags,
    QueueFlags,
    /// An address whose contents are never read.
    Pointer,
    /// A function of the program's. Its user data is the next parameter.
    Callback,

    Platform,
    Device,
    Context,
    Queue,
    Mem,
    Sampler,
    Program,
    Kernel,
    Event,
    Semaphore,
    CommandBuffer,

    Devices(u8),
    Queues(u8),
    Semaphores(u8),
    /// A list of 32-bit numbers.
    SyncPoints(u8),
    Mems(u8),
    Programs(u8),
    Events(u8),
    Sizes(u8),
    Pointers(u8),
    /// Three `size_t`: an origin or a region.
    Triple,
    /// An origin in the image of that index. It has a fourth number, the mip level, if three are not enough.
    Origin(u8),
    BufferRegion,
    ImageFormat,
    /// Recorded as type, width, height, depth, array size, row pitch and slice pitch.
    ImageDesc,
    /// Pairs of name and value, ended by zero. See [`PropertyList`].
    Properties,
    Text,
    /// Recorded as one run of bytes with a zero after each string.
    Texts(u8),
    /// A small value, such as a kernel argument.
    Bytes(u8),
    Il(u8),
    /// The count, then the lengths. Recorded as the strings joined together.
    Sources(u8, u8),
    /// The count, then the lengths. Recorded as a hash of each.
    Binaries(u8, u8),

    /// Lists that the call fills in. The next parameter receives their length.
    PlatformsOut(u8),
    DevicesOut(u8),
    KernelsOut(u8),
    /// The `param_value` of a query. It follows `param_value_size`, and `param_value_size_ret` follows it.
    Answer,
    EventOut,
    /// It is recorded as the result.
    SyncPointOut,
    StatusOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Status,
    Nothing,
    Address,
    Context,
    Queue,
    Mem,
    Sampler,
    Program,
    Kernel,
    Event,
    Semaphore,
    CommandBuffer,
}

impl Type {
    /// The kind of the handle or handles that the parameter holds.
    pub const fn kind(self) -> Option<Kind> {
        Some(match self {
            Self::Platform | Self::PlatformsOut(_) => Kind::Platform,
            Self::Device | Self::Devices(_) | Self::DevicesOut(_) => Kind::Device,
            Self::Context => Kind::Context,
            Self::Queue | Self::Queues(_) => Kind::Queue,
            Self::Semaphore | Self::Semaphores(_) => Kind::Semaphore,
            Self::CommandBuffer => Kind::CommandBuffer,
            Self::Mem | Self::Mems(_) => Kind::Mem,
            Self::Sampler => Kind::Sampler,
            Self::Program | Self::Programs(_) => Kind::Program,
            Self::Kernel | Self::KernelsOut(_) => Kind::Kernel,
            Self::Event | Self::Events(_) => Kind::Event,
            _ => return None,
        })
    }

    pub const fn is_output(self) -> bool {
        use Type::*;
        matches!(self, PlatformsOut(_) | DevicesOut(_) | KernelsOut(_) | Answer | EventOut | SyncPointOut | StatusOut)
    }
}

impl Returns {
    /// The kind of object that the call creates.
    pub const fn kind(self) -> Option<Kind> {
        Some(match self {
            Self::Context => Kind::Context,
            Self::Queue => Kind::Queue,
            Self::Mem => Kind::Mem,
            Self::Sampler => Kind::Sampler,
            Self::Program => Kind::Program,
            Self::Kernel => Kind::Kernel,
            Self::Event => Kind::Event,
            Self::Semaphore => Kind::Semaphore,
            Self::CommandBuffer => Kind::CommandBuffer,
            Self::Status | Self::Nothing | Self::Address => return None,
        })
    }
}

impl Signature {
    const fn new(name: &'static str, role: Role, params: &'static [Param], returns: Returns) -> Self {
        let (mut blocking, mut wait_list, mut event_out, mut index) = (None, None, None, 0);
        while index < params.len() {
            match params[index].ty {
                Type::Blocking => blocking = Some(index),
                Type::Events(_) => wait_list = Some(index),
                Type::EventOut => event_out = Some(index),
                _ => {}
            }
            index += 1;
        }
        Self { name, role, params, returns, blocking, wait_list, event_out }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    #[inline]
    pub fn position_of(&self, ty: Type) -> Option<usize> {
        self.params.iter().position(|param| param.ty == ty)
    }
}

macro_rules! define_api {
    ($($(#[$fetched:ident])? $role:ident $name:ident($($param:ident: $ty:ident $([$($length:ident),*])?),*) -> $returns:ident;)*) => {
        /// An entry point or a kind of callback. Its number is its place in the table.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[repr(u16)]
        pub enum Api {
            $($name),*
        }

        impl Api {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            const SIGNATURES: &[Signature] = &[$({
                #[allow(non_camel_case_types, dead_code)]
                enum Index {
                    $($param),*
                }
                const PARAMS: &[Param] =
                    &[$(Param { name: stringify!($param), ty: Type::$ty $(($(Index::$length as u8),*))? }),*];
                Signature::new(stringify!($name), Role::$role, PARAMS, Returns::$returns)
            }),*];
        }
    };
}

crate::entry_points!(define_api);

impl Api {
    /// A number past the end of the table is from a later version, and gives [`Api::unknown_entry_point`].
    #[inline]
    pub fn from_number(number: u16) -> Self {
        Self::ALL.get(usize::from(number)).copied().unwrap_or(Self::unknown_entry_point)
    }

    /// An extension's function that differs from a core function only in its name counts as that function.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = match name {
            "clEnqueueMigrateMemObjectEXT" => "clEnqueueMigrateMemObjects",
            "clEnqueueCopyBufferP2PAMD" => "clEnqueueCopyBuffer",
            "clCreateImageWithPropertiesINTEL" => "clCreateImageWithProperties",
            "clSetKernelExecInfoARM" => "clSetKernelExecInfo",
            _ => name.strip_suffix("ARM").filter(|core| core.contains("SVM")).unwrap_or(name),
        };
        Self::ALL.iter().copied().find(|api| api.name() == name)
    }

    #[inline]
    pub const fn signature(self) -> &'static Signature {
        &Self::SIGNATURES[self as usize]
    }

    pub const fn name(self) -> &'static str {
        self.signature().name
    }

    #[inline]
    pub const fn role(self) -> Role {
        self.signature().role
    }

    pub const fn allocates_usm(self) -> bool {
        matches!(self, Self::clHostMemAllocINTEL | Self::clDeviceMemAllocINTEL | Self::clSharedMemAllocINTEL)
    }

    /// For a call that frees an SVM or USM allocation without a queue, the index of the allocation's address.
    pub const fn freed_pointer(self) -> Option<usize> {
        match self {
            Self::clSVMFree | Self::clMemFreeINTEL | Self::clMemBlockingFreeINTEL => Some(1),
            Self::clSVMFreeWithPropertiesKHR => Some(3),
            _ => None,
        }
    }

    /// The kind of object that it makes, if that kind has names. An allocation counts as a memory object.
    pub fn named_kind(self) -> Option<Kind> {
        let Signature { role, returns, event_out, .. } = self.signature();
        match (role, returns) {
            (Role::Enqueue, _) => event_out.map(|_| Kind::Event),
            (Role::Create, Returns::Address) => Some(Kind::Mem),
            (Role::Create, Returns::Mem | Returns::Queue | Returns::Event) => returns.kind(),
            _ => None,
        }
    }
}
