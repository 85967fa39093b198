//! Finds the files that a build includes, so that they travel in the trace.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clscope_access::{Device, Files, Source};
use clscope_trace::file::MAX_BLOCK_BYTES;
use clscope_trace::{Body, Compiling, Header, Inputs};
use rustc_hash::FxHashMap;

/// Of one build's headers with their paths, which all go into one block.
const MAX_BYTES: u64 = MAX_BLOCK_BYTES as u64 / 2;

#[derive(Default)]
pub struct Headers {
    /// By process and id.
    devices: FxHashMap<(u32, u64), Device>,
    /// The numbers of the headers in the trace, by a hash of the path and the text.
    numbers: FxHashMap<u64, u32>,
    count: u32,
    hasher: RandomState,
}

impl Headers {
    /// Reads a build's headers, and passes those that the trace lacks to `write`.
    pub fn gather(&mut self, process: u32, build: Compiling, mut write: impl FnMut(Header)) -> Inputs {
        let Compiling { inputs, unix_time_ns, options, source, embedded } = build;
        let disk =
            Arc::new(Disk { build_began: UNIX_EPOCH + Duration::from_nanos(unix_time_ns), found: Mutex::default() });
        let mut source = Source {
            text: source.into(),
            options,
            headers: embedded.into_iter().map(|(name, text)| (name, text.into())).collect(),
            working_directory: inputs.working_directory.clone(),
            files: disk.clone(),
            device: Device::default(),
        };
        // One at a time, since the source may be unfit for a device that it is not built for.
        let mut devices = Vec::new();
        for id in &inputs.devices {
            let device = self.devices.get(&(process, *id)).cloned().unwrap_or_default();
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
        devices.resize_with(devices.len().max(1), Device::default);
        for device in devices {
            source.device = device;
            source.seek_headers();
        }

        let found = std::mem::take(&mut *disk.found.lock().unwrap());
        let mut number = |(path, text): (String, Arc<[u8]>)| {
            let header = Header { path, text: text.to_vec() };
            self.numbers.get(&self.key(&header)).copied().unwrap_or_else(|| {
                let number = self.add(&header);
                write(header);
                number
            })
        };
        Inputs { headers: (!found.has_gaps).then(|| found.texts.into_iter().map(&mut number).collect()), ..inputs }
    }

    /// Takes note of a record that is in the trace.
    pub fn note(&mut self, process: u32, body: &Body<'_>) {
        match body {
            Body::Device(described) => {
                let device = self.devices.entry((process, described.id)).or_default();
                device.version.clone_from(&described.version);
                device.opencl_c_version.clone_from(&described.opencl_c_version);
                device.extensions.clone_from(&described.extensions);
            }
            Body::Language(language) => {
                let device = self.devices.entry((process, language.device)).or_default();
                (device.little_endian, device.image_support) = (language.little_endian, language.image_support);
                (device.embedded_profile, device.features) = (language.embedded_profile, language.features.clone());
            }
            Body::Header(header) => drop(self.add(header)),
            _ => {}
        }
    }

    fn add(&mut self, header: &Header) -> u32 {
        self.numbers.insert(self.key(header), self.count);
        self.count += 1;
        self.count - 1
    }

    fn key(&self, header: &Header) -> u64 {
        self.hasher.hash_one((&header.path, &header.text))
    }
}

/// The disk, as far as it is still as one build found it.
struct Disk {
    build_began: SystemTime,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    texts: BTreeMap<String, Arc<[u8]>>,
    bytes: u64,
    /// Whether there was a file that the compiler may have read and that is not in `texts`.
    has_gaps: bool,
}

impl Files for Disk {
    fn read(&self, path: &str) -> Option<Arc<[u8]>> {
        let found = &mut *self.found.lock().unwrap();
        if !found.texts.contains_key(path) {
            match self.read_unchanged(path, MAX_BYTES.saturating_sub(found.bytes)) {
                Ok(text) => {
                    found.bytes += (path.len() + text.len()) as u64;
                    found.texts.insert(path.to_owned(), text.into());
                }
                Err(error) => {
                    use ErrorKind::*;
                    found.has_gaps |= !matches!(error.kind(), NotFound | NotADirectory | IsADirectory);
                }
            }
        }
        found.texts.get(path).cloned()
    }
}

impl Disk {
    fn read_unchanged(&self, path: &str, room_bytes: u64) -> io::Result<Vec<u8>> {
        // Opening a pipe or a device could block, or take what the program is waiting for.
        let before = fs::metadata(path)?;
        if !before.is_file() || before.len() > room_bytes {
            return Err(if before.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::Unsupported }.into());
        }
        let (file, mut text) = (File::open(path)?, Vec::new());
        (&file).take(before.len()).read_to_end(&mut text)?;
        // A program may write the header of its next build before this one's has been read.
        if crate::os::last_change(&file.metadata()?)? > self.build_began {
            return Err(ErrorKind::InvalidData.into());
        }
        Ok(text)
    }
}
