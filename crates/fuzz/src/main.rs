//! The long run of `cargo xtask fuzz`.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use clscope_fuzz::{Round, read_in_every_way};

const TASK: &str = if cfg!(feature = "viewer") { "cargo xtask fuzz --viewer" } else { "cargo xtask fuzz" };
/// A round in the viewer takes seconds, and far longer at a low priority on a busy machine.
const HANG: Duration = Duration::from_secs(300);

/// By the place of the panic: how many rounds failed there.
static FAILURES: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    match (args.first().map(String::as_str), args.last().and_then(|number| number.parse().ok())) {
        (Some("--seed"), Some(seed)) => repeat(seed),
        (_, Some(seconds)) if args.len() == 1 => explore(Duration::from_secs(seconds)),
        _ => {
            eprintln!("usage: {TASK} [SECONDS | --seed SEED]");
            ExitCode::FAILURE
        }
    }
}

fn play(seed: u64) {
    let round = Round::new(seed);
    read_in_every_way(&round);
    #[cfg(feature = "viewer")]
    clscope_fuzz::window::view(&round.forged, seed);
}

fn repeat(seed: u64) -> ExitCode {
    let path = env::temp_dir().join(format!("fuzz-{seed}.clscope"));
    fs::write(&path, Round::new(seed).forged).expect("the temporary folder can be written");
    println!("the trace is {}", path.display());
    play(seed);
    ExitCode::SUCCESS
}

fn explore(duration: Duration) -> ExitCode {
    let (start, first) = (Instant::now(), fastrand::u64(..1 << 40));
    let (mut seed, mut slowest) = (first, (Duration::ZERO, first));
    // A stack overflow or a failed allocation ends the process with no word of the round.
    println!("the rounds count up from seed {first}");
    while start.elapsed() < duration {
        panic::set_hook(Box::new(move |panic| note(seed, panic)));
        let (began, (running, ended)) = (Instant::now(), mpsc::channel::<()>());
        thread::spawn(move || (play(seed), drop(running)));
        if ended.recv_timeout(HANG) == Err(RecvTimeoutError::Timeout) {
            println!("a round hangs; `{TASK} --seed {seed}` repeats it");
            return ExitCode::FAILURE;
        }
        slowest = slowest.max((began.elapsed(), seed));
        seed += 1;
    }
    let failures = FAILURES.lock().unwrap();
    println!("{} rounds; seed {} took longest, {:.1?}", seed - first, slowest.1, slowest.0);
    failures.iter().for_each(|(place, count)| println!("{count} failed at {place}"));
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn note(seed: u64, panic: &panic::PanicHookInfo<'_>) {
    let mut failures = FAILURES.lock().unwrap();
    let count = failures.entry(panic.location().map(ToString::to_string).unwrap_or_default()).or_default();
    *count += 1;
    if *count == 1 {
        println!("{:.600}\n`{TASK} --seed {seed}` repeats it\n", panic.to_string());
    }
}
