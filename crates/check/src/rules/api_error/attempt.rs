//! Tells a retry from the next piece of work.

use clscope_model::{Call, Model, Object};
use clscope_trace::Api;
use clscope_trace::api::{Kind, Role};
use clscope_trace::cl::*;

use crate::collector::Place;

/// What a call sets out to do, so that another call can be known as a second try at it.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    /// With its site and size, where the failure says that the call was wrong and not that it asked for too much.
    Create(Kind, Option<(Place, u64)>),
    Build,
    Same(Api, Option<Object>, u64),
}

impl Attempt {
    pub fn of(model: &Model, call: &Call) -> Self {
        let (api, args) = (call.at.api, call.args());
        match (api.role(), api.signature().returns.kind()) {
            (Role::Build, _) | (_, Some(Kind::Program)) => Self::Build,
            (_, Some(kind)) => {
                let is_about_limits = !matches!(kind, Kind::Mem | Kind::Kernel)
                    || matches!(
                        call.status,
                        CL_MEM_OBJECT_ALLOCATION_FAILURE
                            | CL_OUT_OF_RESOURCES
                            | CL_OUT_OF_HOST_MEMORY
                            | CL_INVALID_BUFFER_SIZE
                            | CL_IMAGE_FORMAT_NOT_SUPPORTED
                            | CL_INVALID_IMAGE_SIZE
                            | CL_INVALID_OPERATION
                            | CL_INVALID_IMAGE_FORMAT_DESCRIPTOR
                            | CL_MISALIGNED_SUB_BUFFER_OFFSET
                            | CL_INVALID_KERNEL_NAME
                    );
                let size = args.named("size").map_or(0, |size| size.int());
                Self::Create(kind, (!is_about_limits).then_some(((&call.at).into(), size)))
            }
            (Role::Enqueue, _) => Self::Same(api, model.resolve(call.process, args.values[1].handle()), 0),
            (Role::Set, _) if matches!(call.subject, Some(Object::Kernel(_))) => {
                Self::Same(api, call.subject, args.int(1))
            }
            _ => Self::Same(api, call.subject, 0),
        }
    }

    pub fn is_made_good_by(self, success: Self, role: Role) -> bool {
        match (self, success) {
            (Self::Build, Self::Build) => role == Role::Build,
            (Self::Create(failed, None), Self::Create(made, _)) => failed == made,
            (Self::Create(failed, Some((place, size))), Self::Create(made, how)) => {
                failed == made && how.is_none_or(|how| how.0 == place || (size != 0 && how.1 == size))
            }
            _ => self == success,
        }
    }
}
