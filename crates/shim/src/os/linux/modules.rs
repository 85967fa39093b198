//! The executable and the libraries that are loaded, as the dynamic linker lists them.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use libc::{Elf64_Phdr, PT_DYNAMIC, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE, dl_phdr_info};

/// Each is a note's owner and its type.
const GNU_BUILD_ID: (&[u8], usize) = (b"GNU\0", 3);
const GO_BUILD_ID: (&[u8], usize) = (b"Go\0\0", 4);
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;

#[derive(PartialEq)]
pub struct Module {
    pub path: PathBuf,
    pub is_executable: bool,
    pub is_go: bool,
    pub bias: u64,
    pub range: Range<u64>,
    build_id: Vec<u8>,
    needed: Vec<Vec<u8>>,
    /// The address ranges of `.eh_frame_hdr`, and of `.eh_frame` up to the end of its segment.
    unwind_tables: Option<(Range<u64>, Range<u64>)>,
}

impl Module {
    pub fn is_shim(&self) -> bool {
        self.range.contains(&(loaded as *const () as u64))
    }

    #[cfg_attr(target_os = "android", expect(dead_code, reason = "only glibc tells a module's search path"))]
    pub fn needs(&self, library: &str) -> bool {
        self.needed.iter().any(|name| name == library.as_bytes())
    }

    /// The bytes are valid only while the module is loaded. A module with a frame on the calling stack is always
    /// loaded.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    pub fn unwind_tables(&self) -> Option<(&'static [u8], &'static [u8])> {
        // SAFETY: both ranges lie in the module's segments.
        self.unwind_tables.as_ref().map(|(index, frames)| unsafe { (bytes(index), bytes(frames)) })
    }

    pub fn record(&self) -> clscope_trace::Module {
        let (path, build_id) = (self.path.as_os_str().as_bytes().to_vec(), self.build_id.clone());
        clscope_trace::Module { path, build_id, bias: self.bias, start: self.range.start, end: self.range.end }
    }
}

/// A number that changes whenever a library is loaded or unloaded.
pub fn generation() -> u64 {
    let mut generation = 0u64;
    for_each_module(|info| {
        if cfg!(target_os = "android") {
            // Before Android 11 the linker does not count, so the modules' addresses stand in for a count.
            generation = (generation ^ info.dlpi_addr).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            return true;
        }
        generation = info.dlpi_adds + info.dlpi_subs;
        false
    });
    generation
}

static CLOSES: AtomicU64 = AtomicU64::new(0);

/// How often the program has closed a library. Unlike [`generation`], it is cheap enough to ask for in every call.
#[inline]
pub fn closes() -> u64 {
    CLOSES.load(Relaxed)
}

/// The next library may be loaded at the same addresses as the one that goes, so stacks must then be looked at anew.
#[cfg(not(test))]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: the next `dlclose` has this signature, and the handle is the caller's own.
    let status = unsafe {
        let next: Option<unsafe extern "C" fn(*mut c_void) -> c_int> =
            std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"dlclose".as_ptr()));
        next.map_or(-1, |next| next(handle))
    };
    CLOSES.fetch_add(1, Relaxed);
    status
}

pub fn loaded() -> Vec<Module> {
    let mut modules = Vec::new();
    for_each_module(|info| {
        // SAFETY: the linker keeps the module loaded during the visit.
        modules.extend(unsafe { describe(info) });
        true
    });
    modules
}

/// Stops when `visit` returns false.
fn for_each_module<F: FnMut(&dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn each<F: FnMut(&dl_phdr_info) -> bool>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the linker passes a valid description, and the pointer that it was given.
        let visit = std::panic::AssertUnwindSafe(|| unsafe { (*visit.cast::<F>())(&*info) });
        c_int::from(!std::panic::catch_unwind(visit).unwrap_or(false))
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each::<F>), (&raw mut visit).cast()) };
}

unsafe fn bytes(range: &Range<u64>) -> &'static [u8] {
    // SAFETY: passed on to the caller.
    unsafe { slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize) }
}

unsafe fn describe(info: &dl_phdr_info) -> Option<Module> {
    // SAFETY: the linker gives a name and the program headers, and only what lies in a loaded segment is read.
    unsafe {
        if info.dlpi_phdr.is_null() || info.dlpi_name.is_null() {
            return None;
        }
        let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        let place = |header: &Elf64_Phdr| {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr);
            start..start + header.p_memsz
        };
        let all = |kind| headers.iter().filter(move |header| header.p_type == kind).map(place);
        let rest_of_segment =
            |address| all(PT_LOAD).find(|segment| segment.contains(&address)).map(|segment| address..segment.end);
        let mapped =
            |kind| all(kind).filter(|range| rest_of_segment(range.start).is_some_and(|rest| range.end <= rest.end));

        let unwind_tables = mapped(PT_GNU_EH_FRAME).next().and_then(|index| {
            // Linkers write the address of `.eh_frame` as a 32-bit offset from the field that holds the offset.
            let &[1, 0x1b, _, _, a, b, c, d, ..] = bytes(&index) else { return None };
            let frames = (index.start + 4).wrapping_add_signed(i32::from_ne_bytes([a, b, c, d]).into());
            Some((index, rest_of_segment(frames)?))
        });

        let words = |range| bytes(&range).as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
        let dynamic: Vec<_> = mapped(PT_DYNAMIC).flat_map(words).collect();
        let entries = || dynamic.as_chunks().0.iter().take_while(|[tag, _]| *tag != 0);
        let strings = entries().find(|[tag, _]| *tag == DT_STRTAB).map_or(0, |[_, address]| *address);
        let name_at = |offset| {
            Some(CStr::from_bytes_until_nul(bytes(&rest_of_segment(strings + offset)?)).ok()?.to_bytes().to_vec())
        };

        let name = OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes());
        Some(Module {
            path: if name.is_empty() { std::env::current_exe() } else { std::path::absolute(name) }.unwrap_or_default(),
            is_executable: name.is_empty(),
            is_go: mapped(PT_NOTE).any(|notes| note(bytes(&notes), GO_BUILD_ID).is_some()),
            bias: info.dlpi_addr,
            range: all(PT_LOAD).next()?.start..all(PT_LOAD).next_back()?.end,
            build_id: mapped(PT_NOTE).find_map(|notes| note(bytes(&notes), GNU_BUILD_ID)).unwrap_or_default(),
            needed: entries().filter(|[tag, _]| *tag == DT_NEEDED).filter_map(|[_, offset]| name_at(offset)).collect(),
            unwind_tables,
        })
    }
}

fn note(mut notes: &[u8], wanted: (&[u8], usize)) -> Option<Vec<u8>> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name_bytes, value_bytes, kind] = [0, 1, 2].map(|at| u32::from_ne_bytes(header.as_chunks().0[at]) as usize);
        let (name, rest) = rest.split_at_checked(name_bytes.next_multiple_of(4))?;
        if (name, kind) == wanted {
            return rest.get(..value_bytes).map(<[u8]>::to_vec);
        }
        notes = rest.get(value_bytes.next_multiple_of(4)..)?;
    }
}
