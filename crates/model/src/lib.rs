//! Folds records into objects, calls and commands on one clock. This crate knows no files and no egui.
//!
//! [`Model`] keeps what is small: objects, call sites, and the calls and events still in play. Calls and commands
//! stream past an [`Observer`], which keeps what it needs, so that a check runs in flat memory.

mod allowance;
mod arguments;
mod call;
mod clock_sync;
mod command;
mod event_map;
mod fold;
mod footprint;
mod function;
mod ids;
mod model;
mod note;
mod objects;
mod ranges;
mod sample;
mod sites;
mod skipped;
mod summary;
mod swept_map;
pub mod text;
mod window;

pub use allowance::lift_limits;
pub use arguments::{flags, status_name};
pub use call::{Action, Args, Call, CallRef, StaleHandle};
pub use clock_sync::Timing;
pub use clscope_access::{Assurance, Direction, Footprint, Line, Overrun, Region, Usage};
pub use command::{
    Access, Argument, Command, Launch, Mapping, Mode, NdRange, Operation, Recorded, Replay, Target, command_type_name,
};
pub use event_map::EventMap;
pub use function::Function;
pub use ids::*;
pub use model::{Model, Observer, Progress};
pub use note::{HostChange, Note, Owner};
pub use objects::*;
pub use sample::Sample;
pub use sites::{Site, Sites};
pub use skipped::Skipped;
pub use summary::{KernelTotals, Summary};
pub use swept_map::SweptMap;
pub use window::Window;

/// Nanoseconds since the trace began, on the host's clock.
pub type Time = i64;
