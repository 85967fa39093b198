//! One run of a program under the shim.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clscope_trace::file::{Block, Damage};
use clscope_trace::spool::{self, CODE_STORE_VARIABLE, Mode, OUTPUT_VARIABLE, Plan, Position};
use clscope_trace::{HostNs, Outcome};
use crossbeam_channel::Sender;
use tempfile::TempDir;

use crate::binaries::{Caches, Store};
use crate::convert::Converter;
use crate::install::{Installed, private_folder, scratch_folder};
use crate::os::{self, Relay, outcome};
use crate::output::through_link;
use crate::symbols::Embedded;
use crate::window::{Sink, WindowRequest};
use crate::{Context, Error, Output};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const FLUSH_INTERVAL_NS: HostNs = 100_000_000;
/// With no window to keep moving, an idle program needs fewer ticks.
const IDLE_TICK_INTERVAL_NS: HostNs = 1_000_000_000;
/// A child that ends within this time of the program is not worth a word.
const SILENT_WAIT: Duration = Duration::from_millis(500);
/// Looking through all processes costs more than looking at the spool.
const SURVIVOR_INTERVAL: Duration = Duration::from_millis(50);

pub struct Settings {
    /// The program and its arguments.
    pub command_line: Vec<OsString>,
    /// `-` is the standard output.
    pub output: PathBuf,
    pub plan: Plan,
    pub caches: Caches,
    pub window: WindowRequest,
    /// How long a child that outlives the program has to start using OpenCL.
    pub linger: Duration,
    /// For a command whose own result goes to the standard output.
    pub stdout_to_stderr: bool,
    /// The bytes of the shim.
    pub shim: &'static [u8],
    /// Those of the library that follows the program's heap, on the systems that have it.
    pub heap: &'static [u8],
    pub sources: Embedded,
    /// Gets each block as it is written.
    pub live: Option<Sender<Result<Block, Damage>>>,
    pub surroundings: Surroundings,
}

/// How a program is run, where that is not as clscope itself was.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub folder: Option<PathBuf>,
    pub environment: Vec<(String, String)>,
    /// Takes its standard output and its standard error.
    pub output: Option<Arc<PipeWriter>>,
    /// Once this is set, the program is killed, and its trace is completed.
    pub is_to_stop: Arc<AtomicBool>,
}

/// A program that has been started. [`Recording::complete`] must follow.
pub struct Recording {
    settings: Settings,
    program: Child,
    relay: Relay,
    spool: TempDir,
    stream: Option<Output>,
    started: HostNs,
    shim: Installed,
}

impl Recording {
    pub fn start(mut settings: Settings) -> Result<Self, Error> {
        let shim = Installed::new(settings.shim)?;
        let output = &settings.output;
        // An ordinary file is opened later, so that a program which cannot start leaves the old trace alone.
        let stream = Output::is_stream(output).then(|| Output::draft(output)).transpose()?;
        let spool = if stream.is_some() { scratch_folder() } else { spool_beside(output).to("write", output) }?;
        spool::prepare(spool.path()).to("write", output)?;

        let (name, arguments) =
            settings.command_line.split_first().map_or((OsStr::new(""), &[][..]), |(name, rest)| (name, rest));
        let mut command = Command::new(name);
        command.args(arguments).envs(settings.caches.variables()).envs(settings.surroundings.environment.clone());
        command.env(OUTPUT_VARIABLE, spool.path()).envs(settings.plan.variables());
        settings.surroundings.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        if let Some(pipe) = settings.surroundings.output.take() {
            let end = || pipe.try_clone().to("run", name.as_ref());
            command.stdout(end()?).stderr(end()?);
        }
        if let Some(store) = settings.plan.rebuild.then(Store::open).flatten() {
            command.env(CODE_STORE_VARIABLE, store.folder());
        }
        if settings.stdout_to_stderr || output == "-" {
            command.stdout(io::stderr());
        }
        let heap = (settings.plan.check_host && !settings.heap.is_empty())
            .then(|| shim.add("libclscope-heap", "so", settings.heap))
            .transpose()?;
        if cfg!(target_os = "linux") {
            crate::valgrind::suppress_own_leaks(&mut command, &shim);
        }
        let started = spool::now();
        let program = os::spawn(&mut command, &shim.library, heap.as_deref()).to("run", name.as_ref())?;
        let relay = Relay::new(&program);
        Ok(Self { settings, program, relay, spool, stream, started, shim })
    }

    /// Writes the trace until the program has ended. If that fails, the program still runs to its end.
    pub fn complete(self) -> Result<Outcome, Error> {
        self.complete_noting_signals().map(|(outcome, _)| outcome)
    }

    /// Also gives whether the user asked for a stop meanwhile, which the program may have taken as it liked.
    pub fn complete_noting_signals(mut self) -> Result<(Outcome, bool), Error> {
        let signals = self.relay.received();
        self.drain().map(|outcome| (outcome, self.relay.received() != signals)).map_err(|cause| {
            let _ = self.program.wait();
            self.shim.leave_in_place();
            Error::SpoolKept { spool: self.spool.keep(), cause: Box::new(cause) }
        })
    }

    fn drain(&mut self) -> Result<Outcome, Error> {
        let (path, folder) = (&self.settings.output, self.spool.path());
        let output = self.stream.take().map_or_else(|| Output::draft(path), Ok)?.put_in_place()?;
        let command_line = self.settings.command_line.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let mut drain = Drain {
            converter: Converter::new(spool::Reader::new(folder, Mode::Consume, Position::default()), command_line),
            sink: Sink::new(self.settings.window, output, folder, self.settings.live.take())?,
            folder,
            flushed: self.started,
        };
        drain.converter.symbols.sources.embedded = self.settings.sources;
        drain.converter.tick(self.started);

        let (signals, mut pressed_twice) = (self.relay.received(), None);
        let mut hint = Some(os::STRONGER_INTERRUPT);
        let status = loop {
            drain.catch_up()?;
            // Python, for one, acts on Ctrl+C only once the call that it hangs in has returned.
            if self.relay.received() >= signals + 2
                && pressed_twice.get_or_insert_with(Instant::now).elapsed() > SILENT_WAIT
                && let Some(keys) = hint.take()
            {
                say(format_args!("the program is still running; {keys} ends it, and the trace is kept"));
            }
            if let Some(status) = self.program.try_wait().to("wait for", self.settings.command_line[0].as_ref())? {
                break status;
            }
            if self.settings.surroundings.is_to_stop.load(Ordering::Relaxed) {
                _ = self.program.kill();
            }
            std::thread::sleep(POLL_INTERVAL);
        };
        self.relay.program_ended();
        if drain.follow_children(&self.relay, self.settings.linger)? {
            self.shim.leave_in_place();
        }
        drain.catch_up()?;
        drain.converter.exited(self.program.id(), outcome(status));
        drain.converter.end(spool::now(), outcome(status));
        drain.sink.write(&drain.converter.take_block())?;
        drain.sink.finish()?;
        Ok(outcome(status))
    }
}

struct Drain<'a> {
    converter: Converter,
    sink: Sink,
    folder: &'a Path,
    flushed: HostNs,
}

impl Drain<'_> {
    /// Goes on while any child uses OpenCL, and for `linger` more while any might start to. Says whether some are left.
    fn follow_children(&mut self, relay: &Relay, linger: Duration) -> Result<bool, Error> {
        let signals = relay.received();
        let (mut last_use, mut has_told_of_users, mut has_told_of_others) = (Instant::now(), false, false);
        while relay.received() == signals {
            self.catch_up()?;
            if self.converter.spool.running().next().is_some() {
                if !std::mem::replace(&mut has_told_of_users, true) {
                    say(format_args!("the program's children still use OpenCL; Ctrl+C ends the trace"));
                }
                std::thread::sleep(POLL_INTERVAL);
                last_use = Instant::now();
                continue;
            }
            let others = os::survivors(self.folder);
            let Some(first) = others.first() else { return Ok(false) };
            let names =
                if others.len() == 1 { first.clone() } else { format!("{first} and {} more", others.len() - 1) };
            if last_use.elapsed() >= linger {
                say(format_args!(
                    "the trace ends, and leaves {names} running; later OpenCL calls go to the spool {}, or to the \
                     trace with a longer --linger",
                    self.folder.display()
                ));
                break;
            }
            if last_use.elapsed() >= SILENT_WAIT && !std::mem::replace(&mut has_told_of_others, true) {
                say(format_args!(
                    "the program has left {names} running; waiting up to {} s for OpenCL calls; Ctrl+C ends the trace",
                    linger.as_secs()
                ));
            }
            std::thread::sleep(SURVIVOR_INTERVAL);
        }
        Ok(true)
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        let now = spool::now();
        while self.converter.read(now).to("read", self.folder)?.is_break() {
            self.flush(now)?;
        }
        let is_awaited = self.sink.is_watched() || self.converter.has_records();
        if now - self.flushed >= if is_awaited { FLUSH_INTERVAL_NS } else { IDLE_TICK_INTERVAL_NS } {
            self.converter.tick(now);
            self.flush(now)?;
        }
        Ok(())
    }

    fn flush(&mut self, now: HostNs) -> Result<(), Error> {
        self.sink.write(&self.converter.take_block())?;
        self.sink.save(self.converter.spool.position())?;
        self.converter.spool.recycle();
        self.flushed = now;
        Ok(())
    }
}

fn say(message: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "clscope: {message}");
}

/// Beside the trace it is on a disk with room for the trace, and is easily found if `record` is killed.
fn spool_beside(output: &Path) -> io::Result<TempDir> {
    let output = std::path::absolute(through_link(output))?;
    let (Some(folder), Some(name)) = (output.parent(), output.file_name()) else {
        return Err(io::ErrorKind::InvalidFilename.into());
    };
    private_folder(folder, &[name, ".spool-".as_ref()].into_iter().collect::<OsString>())
}
