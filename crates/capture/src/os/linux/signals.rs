//! While a program is being recorded, a signal to stop is the program's: clscope stays, and completes the trace.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, Once, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

pub(super) const RELAYED: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

/// The keys that end a program which ignores Ctrl+C.
pub const STRONGER_INTERRUPT: &str = "Ctrl+\\";

/// How long a signal to the whole process group may take to end the witness.
const WITNESS_GRACE: Duration = Duration::from_millis(250);

/// One for each recording, with whether its program still runs.
static PROGRAMS: Mutex<Vec<(Pid, bool)>> = Mutex::new(Vec::new());
static RECEIVED: AtomicU64 = AtomicU64::new(0);
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn programs() -> std::sync::MutexGuard<'static, Vec<(Pid, bool)>> {
    PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Passes signals on to one program, and keeps them from ending clscope, until it is dropped.
pub struct Relay(Pid);

impl Relay {
    pub fn new(program: &Child) -> Self {
        static LISTENER: Once = Once::new();
        programs().push((Pid::from_child(program), true));
        LISTENER.call_once(|| {
            if let Ok(signals) = Signals::new(RELAYED) {
                let witness = witness();
                std::thread::spawn(|| listen(signals, witness));
            }
        });
        Self(Pid::from_child(program))
    }

    /// Its pid can now be another process's.
    pub fn program_ended(&self) {
        programs().iter_mut().filter(|(pid, _)| *pid == self.0).for_each(|(_, is_running)| *is_running = false);
    }

    /// How many signals have come so far.
    pub fn received(&self) -> u64 {
        RECEIVED.load(Ordering::Relaxed)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        programs().retain(|(pid, _)| *pid != self.0);
    }
}

/// Dies of the interrupt that has ended a program, if clscope had it too. A shell ends a loop only for a command
/// that dies so, and not for one that exits with 130.
pub fn share_interrupt(status: i32) {
    if status == 128 + SIGINT && WAS_INTERRUPTED.load(Ordering::Relaxed) {
        let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
}

/// An idle process in clscope's group. A signal that ends it went to the whole group, as Ctrl+C does, so the program has
/// it already; many programs take a second one as an order to quit at once.
fn witness() -> Option<Child> {
    Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

fn listen(mut signals: Signals, mut witness: Option<Child>) {
    for number in signals.forever() {
        WAS_INTERRUPTED.fetch_or(number == SIGINT, Ordering::Relaxed);
        RECEIVED.fetch_add(1, Ordering::Relaxed);
        if programs().is_empty() {
            let _ = signal_hook::low_level::emulate_default_handler(number);
        }
        std::thread::sleep(WITNESS_GRACE);
        if witness.as_mut().is_some_and(|witness| matches!(witness.try_wait(), Ok(Some(_)))) {
            witness = self::witness();
        } else if let Some(signal) = Signal::from_named_raw(number) {
            programs().iter().filter(|(_, is_running)| *is_running).for_each(|&(pid, _)| _ = kill_process(pid, signal));
        }
    }
}
