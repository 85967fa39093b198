//! Finds what a program has left running, by the spool that each process's environment names.
//!
//! That finds a daemon whatever its parent and its session, and unlike a pipe to inherit or a subreaper it changes
//! nothing for the program.

use std::fs;
use std::path::Path;
use std::time::Duration;

use clscope_trace::spool::OUTPUT_VARIABLE;

/// Places in `/proc/PID/stat`, by the numbers of proc(5).
const FIRST_FIELD_AFTER_NAME: usize = 3;
const START_TIME: usize = 22;
const MEMORY_SIZE: usize = 23;
const END_OF_CODE: usize = 27;

const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(5);

/// The processes that would record into `spool`, each as "sleep (pid 71)".
pub fn survivors(spool: &Path) -> Vec<String> {
    let entry = [OUTPUT_VARIABLE.as_bytes(), b"=", spool.as_os_str().as_encoded_bytes()].concat();
    // One look can miss a process that forks and exits meanwhile, as a daemon does.
    let found = look(&entry);
    if !found.is_empty() {
        return found;
    }
    std::thread::sleep(TIME_BETWEEN_LOOKS);
    look(&entry)
}

fn look(entry: &[u8]) -> Vec<String> {
    let Some(own) = Status::of("self") else { return Vec::new() };
    let describe = |pid: u32| {
        let status = Status::of(pid).filter(|status| status.started >= own.started)?;
        let has_entry = || {
            fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| all.split(|&byte| byte == 0).any(|it| it == entry))
        };
        // In the middle of `exec` the environment reads as empty, so the process counts until that is over.
        let counts = has_entry() || Status::of(pid)?.is_in_exec || has_entry();
        counts.then(|| format!("{} (pid {pid})", status.name))
    };
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| describe(folder.file_name().to_str()?.parse().ok()?)).collect()
}

struct Status {
    name: String,
    started: u64,
    is_in_exec: bool,
}

impl Status {
    fn of(process: impl std::fmt::Display) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{process}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (name, fields) = text.split_once('(')?.1.rsplit_once(") ")?;
        let field = |number: usize| fields.split(' ').nth(number - FIRST_FIELD_AFTER_NAME)?.parse::<u64>().ok();
        Some(Self {
            name: name.replace(char::is_control, "?"),
            started: field(START_TIME)?,
            is_in_exec: field(MEMORY_SIZE)? != 0 && field(END_OF_CODE)? == 0,
        })
    }
}
