//! While a program is being recorded, Ctrl+C is the program's: clscope stays, and completes the trace. The console
//! tells each of its processes, so there is nothing to pass on.
#![allow(unsafe_code)]

use std::process::Child;
use std::sync::atomic::{AtomicU64, Ordering};

use windows_sys::Win32::Foundation::{FALSE, TRUE};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::core::BOOL;

static RECEIVED: AtomicU64 = AtomicU64::new(0);

/// Keeps Ctrl+C and Ctrl+Break from ending clscope, until it is dropped.
pub struct Relay(());

impl Relay {
    pub fn new(_: &Child) -> Self {
        // SAFETY: the handler lives as long as the process.
        unsafe { SetConsoleCtrlHandler(Some(count), TRUE) };
        Self(())
    }

    pub fn program_ended(&self) {}

    /// How many interrupts have come so far.
    pub fn received(&self) -> u64 {
        RECEIVED.load(Ordering::Relaxed)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // SAFETY: this takes one entry off the list, which has one for each relay.
        unsafe { SetConsoleCtrlHandler(Some(count), FALSE) };
    }
}

extern "system" fn count(_event: u32) -> BOOL {
    RECEIVED.fetch_add(1, Ordering::Relaxed);
    TRUE
}

/// On Windows the exit status alone tells a shell of an interrupt.
pub fn share_interrupt(_: i32) {}

/// The keys that end a program which ignores Ctrl+C.
pub const STRONGER_INTERRUPT: &str = "Ctrl+Break";
