//! The shim's state in one process: how it starts and forks. The state is never freed, since a program can call
//! OpenCL from its last destructor.
#![allow(unsafe_code)]

use std::path::Path;
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::{env, panic, ptr};

use clscope_trace::spool::{self, OUTPUT_VARIABLE, Plan, Spool, Writer};
use clscope_trace::{self as trace, Body};

use crate::binaries::Known;
use crate::handles::Handles;
use crate::intervene::Intervention;
use crate::loader;
use crate::os::{self, warn};
use crate::recorder::{CurrentRecorder, Recorder};
use crate::stack::Stacks;
use crate::timing::Timing;

const UNSTARTED: u8 = 0;
const STARTING: u8 = 1;
const STARTED: u8 = 2;

/// This is not a `Once`, since the child of a `fork` must initialise again.
static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);
static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

pub struct Process {
    pub recorder: Recorder,
    pub handles: Handles,
    pub stacks: Stacks,
    /// `None` if device times are not wanted.
    pub timing: Option<Timing>,
    pub intervention: Option<Intervention>,
    /// Set under `--rebuild`, which refuses every binary whose code is not known.
    pub known_binaries: Option<Known>,
}

impl Process {
    /// `None` if nothing is being recorded in this process.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is null or leaked.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    /// Whether start-up has finished and found nowhere to record to.
    pub fn is_off() -> bool {
        PHASE.load(Acquire) == STARTED && Self::current().is_none()
    }

    /// Starts recording at the first call, if there is anywhere to record to.
    #[cold]
    #[inline(never)]
    pub fn start(current_recorder: CurrentRecorder) -> Option<&'static Self> {
        if PHASE.compare_exchange(UNSTARTED, STARTING, AcqRel, Acquire).is_ok() {
            let process = panic::catch_unwind(|| Self::new(current_recorder)).ok().flatten();
            CURRENT.store(process.map_or(ptr::null_mut(), |process| Box::into_raw(Box::new(process))), Release);
            PHASE.store(STARTED, Release);
        }
        while PHASE.load(Acquire) == STARTING {
            std::thread::yield_now();
        }
        Self::current()
    }

    fn new(current_recorder: CurrentRecorder) -> Option<Self> {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(|| {
            // The shim has its own copy of the standard library, so this hook is not the program's.
            panic::set_hook(Box::new(|info| {
                if Self::current().is_none_or(|process| !process.recorder.is_stopped()) {
                    warn(format_args!("internal error: {info}"));
                }
            }));
            os::in_forked_child(forget_parent);
        });

        let folder = env::var_os(OUTPUT_VARIABLE).filter(|folder| !folder.is_empty())?;
        let plan = Plan::of_this_process();
        // The shim can wait only for a command that has an event.
        let wanted = if plan.intervenes() { spool::Timing::All } else { plan.timing };
        let is_sampled = wanted == spool::Timing::Sampled;
        let process = trace::Process {
            pid: std::process::id(),
            parent_pid: os::parent_pid(),
            executable: env::current_exe().unwrap_or_default().to_string_lossy().into_owned(),
            loader: loader::own().path.to_string_lossy().into_owned(),
            timing: wanted != spool::Timing::Off,
        };
        let (mut writer, timing) =
            (Writer::default(), process.timing.then(|| Timing::new(is_sampled, current_recorder)));
        let known_binaries = plan.rebuild.then(|| Known::new(Path::new(&folder)));
        let intervention = plan.intervenes().then(|| Intervention::new(plan, current_recorder));
        let mut first_records = [Body::Process(Box::new(process))]
            .into_iter()
            .chain(intervention.iter().flat_map(Intervention::modes))
            .chain(is_sampled.then(|| Body::Note(Box::new(trace::Note::Sampling))));
        let spool = Spool::create(Path::new(&folder))
            .and_then(|spool| {
                first_records.try_for_each(|body| writer.write(&spool, spool::now(), 0, &body)).map(|()| spool)
            })
            .inspect_err(|error| {
                warn(format_args!("cannot record to {}: {error}; the program goes on", folder.display()))
            })
            .ok()?;
        Some(Self {
            recorder: Recorder::new(spool, writer),
            handles: Handles::new(),
            stacks: Stacks::default(),
            timing,
            intervention,
            known_binaries,
        })
    }

    /// Stops the recording, if any, for a reason that is not an operating system error.
    #[cfg(unix)]
    pub fn give_up(reason: &str) {
        Self::current().into_iter().for_each(|process| process.recorder.stop(Some(&std::io::Error::other(reason))));
    }
}

/// Runs in the child of a `fork`. The child must not use the parent's chunks, locks and events, and the driver's
/// threads are gone.
extern "C" fn forget_parent() {
    // The child may yet return through calls that the parent had begun.
    if let Some(parent) = Process::current() {
        parent.recorder.abandon();
    }
    CURRENT.store(ptr::null_mut(), Release);
    PHASE.store(UNSTARTED, Release);
}
