//! The program ignores the signals that it would have ignored untraced.
//!
//! clscope loses them: Rust takes over SIGPIPE before `main`, and the relay takes over the rest. Under systemd, which
//! ignores SIGPIPE, a traced program would otherwise die of its first closed socket.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use libc::{SIG_IGN, SIGPIPE, c_int};

use super::signals::RELAYED;

static IGNORED: OnceLock<Vec<c_int>> = OnceLock::new();

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        IGNORED.get_or_init(|| RELAYED.into_iter().chain([SIGPIPE]).filter(is_ignored).collect());
    }
    note
};

fn is_ignored(&signal: &c_int) -> bool {
    let mut action = MaybeUninit::uninit();
    // SAFETY: with no new action this only reads the old one, which it has written if it succeeds.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == SIG_IGN
    }
}

pub fn pass_on(command: &mut Command) {
    for &signal in IGNORED.get().into_iter().flatten() {
        // SAFETY: `signal` may be called between `fork` and `exec`, and no handler is installed.
        unsafe {
            command.pre_exec(move || {
                libc::signal(signal, SIG_IGN);
                Ok(())
            });
        }
    }
}
