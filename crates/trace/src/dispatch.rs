//! What `clUpdateMutableCommandsKHR` changes. The order of fields is the file format.

use serde::{Deserialize, Serialize};

use crate::Handle;

/// One `cl_mutable_dispatch_config_khr`, with all that it points to. The call's `configs` is a packed list of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DispatchUpdate {
    /// The `mutable_handle` that the recording of the launch gave.
    pub command: u64,
    #[serde(deserialize_with = "crate::bounded::list")]
    pub arguments: Vec<UpdatedArgument>,
    /// Arguments that are set to an SVM pointer, by index.
    #[serde(deserialize_with = "crate::bounded::list")]
    pub pointers: Vec<(u32, u64)>,
    /// Names and values as `clSetKernelExecInfo` takes them.
    #[serde(deserialize_with = "crate::bounded::list")]
    pub exec_infos: Vec<(u32, Vec<u8>)>,
    /// The global offset, the global size and the local size. An empty one stays as it was.
    pub sizes: [Vec<u64>; 3],
}

/// An argument as `clSetKernelArg` takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UpdatedArgument {
    pub index: u32,
    pub size: u64,
    pub bytes: Option<Vec<u8>>,
    /// The handle that the bytes equal, or the null handle.
    pub handle: Handle,
}

impl DispatchUpdate {
    /// `None` if the list is malformed.
    pub fn unpack(mut list: &[u8]) -> Option<Vec<Self>> {
        let mut updates = Vec::new();
        while !list.is_empty() {
            let (update, rest) = postcard::take_from_bytes(list).ok()?;
            updates.push(update);
            list = rest;
        }
        Some(updates)
    }
}
