//! Runs probes in processes of their own, since a driver can crash or hang in any call.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, io};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use super::loaders;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long a probe has to leave once it is told to.
const GRACE: Duration = Duration::from_secs(2);

pub struct Examiner {
    clscope: PathBuf,
    folder: TempDir,
    limit: Duration,
}

#[derive(PartialEq)]
pub enum Tracing {
    Off,
    On,
    WithContents,
}

pub enum Failure {
    Said(String),
    Crashed { status: ExitStatus, last_words: Option<String> },
    Hung(Duration),
}

impl Examiner {
    pub fn new(limit: Duration) -> Result<Self> {
        let folder = clscope_capture::scratch_folder()?;
        Ok(Self { clscope: env::current_exe()?, folder, limit })
    }

    /// The trace of the last traced probe.
    pub fn trace(&self) -> PathBuf {
        self.folder.path().join("probe.clscope")
    }

    pub fn ask<T: DeserializeOwned>(&self, question: &[&str], tracing: Tracing) -> Result<T, Failure> {
        let answer = self.folder.path().join("answer");
        let _ = fs::remove_file(&answer);
        let mut command = Command::new(&self.clscope);
        if tracing != Tracing::Off {
            let output = self.trace().to_string_lossy().replace('%', "%%");
            command.arg("record").args((tracing == Tracing::WithContents).then_some("--contents"));
            command.args(["--linger=0", "-o", &output, "--"]).arg(&self.clscope);
        } else if let Some(loader) = loaders::chosen() {
            // The bindings' own variable, so that traced and bare probes number the devices alike.
            command.env("OPENCL_DYLIB_PATH", loader);
        }
        command.arg("probe").arg(&answer).args(question).stdin(Stdio::piped()).stdout(Stdio::null());
        let status = self.complete(&mut command)?;
        let answer = fs::read(answer).ok().and_then(|bytes| serde_json::from_slice::<Result<T, String>>(&bytes).ok());
        answer.filter(|_| status.success()).ok_or_else(|| self.crash(status))?.map_err(Failure::Said)
    }

    /// Runs one of clscope's commands on the last trace, and returns its JSON.
    pub fn read(&self, name: &str, flags: &[&str]) -> Result<Value, Failure> {
        let answer = self.folder.path().join("answer");
        let mut command = Command::new(&self.clscope);
        command.arg(name).arg(self.trace()).args(flags).arg("--format=json").stdin(Stdio::null());
        let status = self.complete(command.stdout(File::create(&answer)?))?;
        serde_json::from_slice(&fs::read(answer)?).map_err(|_| self.crash(status))
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    fn complete(&self, command: &mut Command) -> Result<ExitStatus, Failure> {
        self.run(command.stderr(File::create(self.log())?))?.ok_or(Failure::Hung(self.limit))
    }

    fn crash(&self, status: ExitStatus) -> Failure {
        let log = String::from_utf8_lossy(&fs::read(self.log()).unwrap_or_default()).into_owned();
        let said = log.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("clscope: wrote"));
        Failure::Crashed { status, last_words: said.map(str::to_owned) }
    }

    /// `None` if it took too long.
    fn run(&self, command: &mut Command) -> io::Result<Option<ExitStatus>> {
        let mut child = command.spawn()?;
        let status = wait(&mut child, self.limit)?;
        // A probe leaves when its input closes. One that is stuck in the kernel cannot even be waited for.
        drop(child.stdin.take());
        if wait(&mut child, GRACE)?.is_none() {
            child.kill()?;
        }
        Ok(status)
    }
}

fn wait(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < limit {
        std::thread::sleep(POLL_INTERVAL);
    }
    child.try_wait()
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Said(format!("the probe could not be run: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Said(words) => f.write_str(&words.replace('\n', " ")),
            Self::Crashed { status, last_words: None } => write!(f, "it crashed ({status})"),
            Self::Crashed { status, last_words: Some(words) } => write!(f, "it crashed ({status}), saying: {words}"),
            Self::Hung(limit) => write!(f, "it gave no answer in {} s", limit.as_secs()),
        }
    }
}
