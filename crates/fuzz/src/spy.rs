//! Files that a trace names, and a watch on whether anybody opens them.

use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use clscope_trace::{Api, Body};
use rustix::fs::inotify;
use tempfile::TempDir;

use crate::{Arg, Item, Trace, fixture, text};

pub struct Spy {
    folder: TempDir,
    events: OwnedFd,
}

impl Spy {
    pub fn start() -> Self {
        let (folder, events) = (tempfile::tempdir().unwrap(), inotify::init(inotify::CreateFlags::NONBLOCK).unwrap());
        let spy = Self { folder, events };
        fs::write(spy.bait(), "").unwrap();
        inotify::add_watch(&spy.events, spy.folder.path(), inotify::WatchFlags::OPEN).unwrap();
        spy
    }

    /// The fixture `headers` includes a file of this name.
    fn bait(&self) -> PathBuf {
        self.folder.path().join("value.h")
    }

    /// A fixture in which every path is the bait or its folder, and every program includes the bait.
    pub fn lure(&self, name: &str) -> Trace {
        let (folder, bait) = (self.folder.path().display().to_string(), self.bait().display().to_string());
        let mut trace = fixture(name);
        text::change_all(&mut trace, |old| if old.contains('/') { bait.clone() } else { old.to_owned() });
        for (index, (_, item)) in trace.0.iter_mut().enumerate() {
            match item {
                // What the trace lacks is what a reader might go and look for.
                Item::Other(Body::Frame(frame)) => frame.excerpt.clear(),
                Item::Other(Body::Inputs(inputs)) => inputs.working_directory.clone_from(&folder),
                Item::Other(Body::Build(build)) => build.working_directory.clone_from(&folder),
                Item::Enter { api, args, .. } if *api == Api::clBuildProgram as u16 => {
                    let options = [format!("-I {folder}"), format!("-include {bait}"), format!("@{bait}")];
                    args[3] = Arg::Bytes(options[index % 3].clone().into());
                }
                _ => {}
            }
            for arg in item.args_mut() {
                if let Arg::Bytes(code) = arg
                    && code.contains(&b'{')
                {
                    let lines = format!("#if __has_include(\"value.h\")\n#endif\n#include \"{bait}\"\n");
                    code.splice(..0, lines.into_bytes());
                }
            }
        }
        // Only a spool should have these, and there they do name files to be read.
        let (origin, _) = trace.0[trace.0.len() / 2];
        let module = clscope_trace::Module { path: bait.clone().into(), end: u64::MAX, ..Default::default() };
        let compiling =
            clscope_trace::Compiling { source: format!("#include \"{bait}\"").into(), ..Default::default() };
        let addresses = Body::Addresses { stack: 1, addresses: vec![4096] };
        let bodies = [Body::Module(module.into()), addresses, Body::Compiling(compiling.into())];
        trace.0.splice(2..2, bodies.map(|body| (clscope_trace::Origin { time: 0, ..origin }, Item::Other(body))));
        trace
    }

    fn has_seen_an_open(&self) -> bool {
        inotify::Reader::new(&self.events, &mut [MaybeUninit::uninit(); 4096]).next().is_ok()
    }

    #[track_caller]
    pub fn assert_nothing_was_opened(&self, by: &str) {
        assert!(!self.has_seen_an_open(), "{by} opened a path that the trace names");
        fs::read(self.bait()).unwrap();
        assert!(self.has_seen_an_open(), "the watch does not work");
    }
}
