//! The table of rules, and one module for each. A rule's page in `docs/rules/` says what it finds and why.

mod access_flags;
mod aliased_host_ptr;
mod aliased_image_args;
mod api_error;
mod argument_type;
mod blocking_in_callback;
mod blocking_write_assumed;
mod build_warning;
mod command_buffers;
mod cross_device_write;
mod free_while_in_use;
mod host_changes;
mod host_out_of_bounds;
mod interrupted_backlog;
mod kernel_faults;
mod leak;
mod long_launches;
mod mappings;
mod missing_dependency;
mod missing_flush;
mod nan_test_under_fast_math;
mod never_ready;
mod nonportable_call;
mod observed;
mod overlapping_maps;
mod polled_not_waited;
mod races;
mod registry;
mod repeated_build;
mod result_never_read;
mod shared_kernel_args;
pub mod stalls;
mod uninitialized_read;
mod unused_dimension;
mod unwaited_transfer;
mod use_after_release;
mod use_while_mapped;
mod use_without_acquire;

use std::sync::Arc;

use clscope_model::{Call, CallRef, Command, Model, ProcessId, Row};

use crate::Severity;
use crate::activity::Activity;
use crate::collector::{Collector, Wording};
use crate::history::History;
use crate::order::{Order, Placed};
use crate::sighting::Sighting;

// A row has a rule's id, its severity, and the detectors that it brings. A rule with none is reported by the detector of
// another, or by `stalls`. Detectors run in this order, so a rule that gives way to a more specific one comes after it.
registry::rules! {
    UseWhileMapped "use-while-mapped" Error [mappings::Mappings],
    OverlappingMaps "overlapping-maps" Error,
    MissingDependency "missing-dependency" Error [races::Races, command_buffers::CommandBuffers],
    CrossDeviceWrite "cross-device-write" Error,
    BlockingWriteAssumed "blocking-write-assumed" Warning,
    PolledNotWaited "polled-not-waited" Warning,
    UnwaitedTransfer "unwaited-transfer" Error [unwaited_transfer::UnwaitedTransfer],
    FreeWhileInUse "free-while-in-use" Error [free_while_in_use::FreeWhileInUse],
    UseAfterRelease "use-after-release" Error [use_after_release::UseAfterRelease],
    UseWithoutAcquire "use-without-acquire" Error [use_without_acquire::UseWithoutAcquire],
    SharedKernelArgs "shared-kernel-args" Error [shared_kernel_args::SharedKernelArgs],
    AliasedImageArgs "aliased-image-args" Error [aliased_image_args::AliasedImageArgs],
    KernelOutOfBounds "kernel-out-of-bounds" Error [kernel_faults::KernelFaults],
    MisalignedAccess "misaligned-access" Error,
    AccessFlags "access-flags" Warning [access_flags::AccessFlags],
    HostMemoryChanged "host-memory-changed" Error [host_changes::HostChanges],
    HostAccessUnmapped "host-access-unmapped" Error,
    HostOutOfBounds "host-out-of-bounds" Error [host_out_of_bounds::HostOutOfBounds],
    AliasedHostPtr "aliased-host-ptr" Warning [aliased_host_ptr::AliasedHostPtr],
    BlockingInCallback "blocking-in-callback" Warning [blocking_in_callback::BlockingInCallback],
    MissingFlush "missing-flush" Warning [missing_flush::MissingFlush],
    NeverReady "never-ready" Error,
    ApiError "api-error" Error [api_error::ApiError],
    UninitializedRead "uninitialized-read" Warning [uninitialized_read::UninitializedRead],
    UnusedDimension "unused-dimension" Warning [unused_dimension::UnusedDimension],
    ArgumentType "argument-type" Warning [argument_type::ArgumentType],
    ResultNeverRead "result-never-read" Warning [result_never_read::ResultNeverRead],
    NanTestUnderFastMath "nan-test-under-fast-math" Warning [nan_test_under_fast_math::NanTestUnderFastMath],
    StuckKernel "stuck-kernel" Warning [long_launches::LongLaunches],
    NonportableCall "nonportable-call" Warning [nonportable_call::NonportableCall],
    WorkItemRace "work-item-race" Error [observed::Observed],
    NonfiniteValue "nonfinite-value" Warning,
    UnstableResult "unstable-result" Warning,
    DeviceMismatch "device-mismatch" Warning,
    BuildWarning "build-warning" Advice [build_warning::BuildWarning],
    LongKernel "long-kernel" Advice,
    Leak "leak" Advice [leak::Leak],
    LateSubmit "late-submit" Advice,
    BlockingFlush "blocking-flush" Advice,
    NeedlessWait "needless-wait" Advice,
    TinyLaunches "tiny-launches" Advice,
    QueueBacklog "queue-backlog" Advice [interrupted_backlog::InterruptedBacklog],
    RepeatedBuild "repeated-build" Advice [repeated_build::RepeatedBuild],
}

impl Rules {
    pub fn observing(observations: &[clscope_model::Observation]) -> Self {
        Self { observed: observed::Observed::new(observations), ..Self::default() }
    }
}

impl Rule {
    /// The paragraph under its page's title.
    pub fn summary(self) -> String {
        self.page().lines().skip(2).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// Whether the fault is that nothing orders [`crate::Occurrence::earlier`], or its unmap, before the command.
    pub fn is_race(self) -> bool {
        use Rule::*;
        matches!(
            self,
            MissingDependency
                | UseWhileMapped
                | OverlappingMaps
                | UnwaitedTransfer
                | CrossDeviceWrite
                | BlockingWriteAssumed
                | PolledNotWaited
        )
    }

    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.id() == id)
    }
}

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

/// What a rule can hear of. Each row comes just after the order has taken it in.
#[allow(unused_variables)]
pub trait Detector {
    fn enqueued(&mut self, context: &mut Context<'_>, history: &mut History, command: &Arc<Command>) {}
    fn flushed(&mut self, context: &mut Context<'_>, call: &CallRef) {}
    /// The rows that do not come with every command.
    fn row(&mut self, context: &mut Context<'_>, history: &mut History, row: &Row) {}

    /// A command has got its place in the order. For a command buffer it is each of its commands.
    fn placed(&mut self, context: &mut Context<'_>, history: &mut History, placed: &Placed) {}
    /// The same, for a fault that follows from the command's shape alone. A shape with none is not shown again.
    fn shape(&mut self, context: &mut Context<'_>, command: &Arc<Command>) {}

    /// Adds to a copy of the findings those that later calls could still change.
    fn conclude(&self, context: &mut Context<'_>, is_finished: bool) {}
}

/// The numbers of recent shapes in which no detector has found a fault, each at its remainder.
pub struct CleanShapes(Box<[u64; Self::KEPT]>);

impl Default for CleanShapes {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

impl CleanShapes {
    const KEPT: usize = 1 << 13;

    #[inline]
    pub fn check(&mut self, rules: &mut Rules, context: &mut Context<'_>, command: &Arc<Command>) {
        let (slot, sightings) = (&mut self.0[command.shape.number as usize % Self::KEPT], context.findings.sightings);
        if *slot != command.shape.number {
            rules.shape(context, command);
            if context.findings.sightings == sightings {
                *slot = command.shape.number;
            }
        }
    }
}
