//! One module for each rule. Its page in `docs/rules/` says what it finds and why.

mod access_flags;
mod aliased_host_ptr;
mod aliased_image_args;
mod api_error;
mod blocking_in_callback;
mod blocking_write_assumed;
mod command_buffers;
mod cross_device_write;
mod free_while_in_use;
mod host_changes;
mod kernel_out_of_bounds;
mod leak;
mod mappings;
mod missing_dependency;
mod missing_flush;
mod never_ready;
mod overlapping_maps;
mod polled_not_waited;
mod races;
mod shared_kernel_args;
pub mod stalls;
mod uninitialized_read;
mod unwaited_transfer;
mod use_after_release;
mod use_while_mapped;
mod use_without_acquire;

use clscope_model::{Call, Command, Model, ProcessId};

use crate::activity::Activity;
use crate::collector::{Collector, Wording};
use crate::history::History;
use crate::order::{Order, Placed};
use crate::sequencer::Step;
use crate::sighting::Sighting;

pub struct Context<'a> {
    pub model: &'a Model,
    pub order: &'a Order,
    pub activity: &'a Activity,
    pub findings: &'a mut Collector,
}

impl Context<'_> {
    fn report(&mut self, sighting: Sighting, describe: impl FnOnce() -> Wording) {
        self.findings.add(self.model, sighting, describe);
    }

    fn process_of(&self, command: &Command) -> ProcessId {
        self.model.queues[command.queue].process
    }
}

/// What a rule can hear of.
#[allow(unused_variables)]
pub trait Detector {
    /// Calls come as they are folded, so the model is as the call found it. The order may lag behind.
    fn entered(&mut self, context: &mut Context<'_>, call: &Call) {}
    fn returned(&mut self, context: &mut Context<'_>, call: &Call) {}
    fn command_failed(&mut self, context: &mut Context<'_>, command: &Command, status: i32) {}

    /// Steps come just after the order has taken them in. The model may be ahead.
    fn step(&mut self, context: &mut Context<'_>, history: &mut History, step: &Step) {}
    fn placed(&mut self, context: &mut Context<'_>, history: &mut History, placed: &Placed) {}

    /// Adds to a copy of the findings those that later calls could still change.
    fn conclude(&self, context: &mut Context<'_>, is_finished: bool) {}
}

macro_rules! rules {
    ($($field:ident: $detector:ty,)*) => {
        #[derive(Default)]
        pub struct Rules {
            $($field: $detector,)*
        }

        impl Detector for Rules {
            fn entered(&mut self, context: &mut Context<'_>, call: &Call) {
                $(self.$field.entered(context, call);)*
            }

            fn returned(&mut self, context: &mut Context<'_>, call: &Call) {
                $(self.$field.returned(context, call);)*
            }

            fn command_failed(&mut self, context: &mut Context<'_>, command: &Command, status: i32) {
                $(self.$field.command_failed(context, command, status);)*
            }

            fn step(&mut self, context: &mut Context<'_>, history: &mut History, step: &Step) {
                $(self.$field.step(context, history, step);)*
            }

            fn placed(&mut self, context: &mut Context<'_>, history: &mut History, placed: &Placed) {
                $(self.$field.placed(context, history, placed);)*
            }

            fn conclude(&self, context: &mut Context<'_>, is_finished: bool) {
                $(self.$field.conclude(context, is_finished);)*
            }
        }
    };
}

// A rule that gives way to a more specific one comes after it.
rules! {
    mappings: mappings::Mappings,
    races: races::Races,
    command_buffers: command_buffers::CommandBuffers,
    unwaited_transfer: unwaited_transfer::UnwaitedTransfer,
    free_while_in_use: free_while_in_use::FreeWhileInUse,
    use_after_release: use_after_release::UseAfterRelease,
    use_without_acquire: use_without_acquire::UseWithoutAcquire,
    shared_kernel_args: shared_kernel_args::SharedKernelArgs,
    aliased_image_args: aliased_image_args::AliasedImageArgs,
    kernel_out_of_bounds: kernel_out_of_bounds::KernelOutOfBounds,
    access_flags: access_flags::AccessFlags,
    host_changes: host_changes::HostChanges,
    aliased_host_ptr: aliased_host_ptr::AliasedHostPtr,
    blocking_in_callback: blocking_in_callback::BlockingInCallback,
    missing_flush: missing_flush::MissingFlush,
    api_error: api_error::ApiError,
    uninitialized_read: uninitialized_read::UninitializedRead,
    leak: leak::Leak,
}
