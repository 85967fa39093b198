use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const TRACE: &str = "out.clscope";
pub const NULL_DRIVER: &str = "null.so";
pub const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";

pub fn programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs")
}

/// A working directory for one test.
pub struct Bench(TempDir, System);

#[derive(Clone, Copy, PartialEq)]
pub enum System {
    Linux,
    Wine,
    /// Linux on aarch64, under QEMU.
    Arm,
}

/// The packages from PyPI that `cargo xtask test` has installed.
pub fn python_packages(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("python").join(name)
}

/// The files of an aarch64 system, which `cargo xtask arm` has unpacked.
pub fn arm_root() -> Option<PathBuf> {
    std::env::var_os("QEMU_LD_PREFIX").map(PathBuf::from)
}

/// The number of the line of a test program that ends with a comment.
pub fn line_of(program: &str, comment: &str) -> usize {
    let text = std::fs::read_to_string(programs().join(program)).unwrap();
    1 + text.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap()
}

pub struct Ran {
    /// As a shell gives it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Bench {
    /// Under `cargo xtask arm`, the bench is an emulated one.
    pub fn new() -> Self {
        Self::on(if arm_root().is_some() { System::Arm } else { System::Linux })
    }

    pub fn on(system: System) -> Self {
        // Windows allows no colon in a name.
        Self::named(if system == System::Wine { "clscope test é " } else { "clscope test: é " }, system)
    }

    pub fn named(prefix: &str, system: System) -> Self {
        Self(tempfile::Builder::new().prefix(prefix).tempdir().unwrap(), system)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Compiles a test program, by its path under `programs/`, to `./app`.
    pub fn with(source: &str) -> Self {
        let bench = Self::new();
        bench.compile(source, "app", &["-g"]);
        bench
    }

    pub fn with_null_driver(self) -> Self {
        self.compile("null_driver.c", NULL_DRIVER, &["-O2", "-shared", "-fPIC"]);
        self
    }

    /// For a test of many runs: the null driver, unless `OCL_ICD_VENDORS` names another.
    pub fn on_quick_driver<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("OCL_ICD_VENDORS", std::env::var_os("OCL_ICD_VENDORS").unwrap_or(self.path(NULL_DRIVER).into()))
    }

    pub fn compile(&self, source: &str, output: &str, flags: &[&str]) {
        let mut cc = if self.1 == System::Arm { self.compiler_for_arm() } else { self.command("cc") };
        cc.args(["-Wall", "-pthread", "-o", output]).arg("-I").arg(programs()).arg(programs().join(source));
        let ran = run(cc.args(flags).args(["-Wl,--as-needed", "-lOpenCL"]));
        assert_eq!(ran.status, 0, "{}", ran.stderr);
    }

    fn compiler_for_arm(&self) -> Command {
        let root = arm_root().unwrap();
        let mut cc = self.command("aarch64-linux-gnu-gcc");
        // Signed return addresses are the default of several distributions.
        cc.args(["-mbranch-protection=standard", "-Wl,--allow-shlib-undefined", "-idirafter"]);
        cc.arg(root.join("usr/include")).arg("-L").arg(root.with_file_name("tools"));
        cc
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env("NO_COLOR", "1");
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        if std::env::var_os("OCL_ICD_VENDORS").is_none() && Path::new(POCL).exists() {
            command.env("OCL_ICD_VENDORS", POCL);
        }
        command
    }

    /// A program that was built for the bench's system.
    pub fn program(&self, path: impl AsRef<OsStr>) -> Command {
        match self.1 {
            System::Linux => self.command(path),
            System::Wine => {
                let mut command = self.command("wine");
                command.arg(Path::new(&path).with_extension("exe")).env("LC_ALL", "C.UTF-8");
                command
            }
            System::Arm => {
                let (root, mut command) = (arm_root().unwrap(), self.command(path));
                let path = format!("{}:{}", root.with_file_name("tools").display(), std::env::var("PATH").unwrap());
                command.env("PATH", path).env("LD_LIBRARY_PATH", root.join("usr/lib/aarch64-linux-gnu"));
                command
            }
        }
    }

    /// The arguments are split at spaces.
    pub fn clscope(&self, args: &str) -> Command {
        let mut command = self.program(match self.1 {
            System::Linux => env!("CARGO_BIN_EXE_clscope").into(),
            System::Wine | System::Arm => std::env::var_os("CLSCOPE_EXE").expect("the xtask builds it"),
        });
        command.args(args.split_whitespace());
        command
    }

    pub fn record(&self, command_line: &str) -> Command {
        self.clscope(&format!("record -o {TRACE} -- {command_line}"))
    }

    pub fn record_contents(&self, command_line: &str) -> Command {
        self.clscope(&format!("record --contents -o {TRACE} -- {command_line}"))
    }

    pub fn json(&self, args: &str) -> Value {
        let ran = run(&mut self.clscope(&format!("{args} --format json")));
        serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", ran.stdout, ran.stderr))
    }

    pub fn stats(&self) -> Value {
        self.json(&format!("stats {TRACE}"))
    }

    /// Without the advice on time, which a busy machine can earn for any program.
    pub fn findings(&self) -> Vec<Value> {
        self.findings_and_advice().into_iter().filter(|finding| finding["stake_ns"].is_null()).collect()
    }

    pub fn findings_and_advice(&self) -> Vec<Value> {
        list(&self.json(&format!("check {TRACE}"))["findings"]).to_vec()
    }

    pub fn files(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn run(command: &mut Command) -> Ran {
    finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}

pub fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ran { status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap()), stdout, stderr }
}

/// Starts a program and waits until it says "ready". It goes on when its input is closed.
pub fn start(command: &mut Command) -> Child {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
    child
}

pub fn signal(name: &str, target: impl std::fmt::Display) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {target}")]).status().unwrap().success());
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(20).min(start.elapsed() / 20));
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    /// clscope could not do its job, and said so in these words.
    #[track_caller]
    pub fn refused(self, words: &str) {
        assert!(
            self.status == 2 && self.stderr.contains(words) && self.stdout.is_empty(),
            "{}: {}",
            self.status,
            self.stderr
        );
    }
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}"));
}
