//! The calling thread's Python frames, read from CPython's memory.
//!
//! CPython's functions for this need the GIL, which bindings release around most calls, and taking it could deadlock.
//! They also allocate, which can run the garbage collector. But a thread's own frames stand still while it is in a C
//! function, so they are only read, as a sampling profiler would read them.
#![allow(unsafe_code)]

mod layout;
mod lines;

use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use clscope_trace::Frame;

use self::layout::*;
use crate::memory::Peek;
use crate::os;

const MAX_FRAMES: usize = 32;

type GetThreadState = unsafe extern "C" fn() -> u64;

pub struct Python {
    layout: &'static Layout,
    own_state: GetThreadState,
    /// The state of the thread that has the GIL, or in later versions null unless that is the caller.
    running_state: GetThreadState,
    /// The state of the thread that will shut the interpreter down, or 0 if that is not known.
    main_state: u64,
    code_type: u64,
    /// A careful walk has shown that this build has the layout of its version.
    is_layout_proven: AtomicBool,
}

/// A line. No address can stand for it, since those of code that is freed are soon used again.
#[derive(PartialEq, Eq, Hash)]
pub struct Place {
    file: Text,
    line: u32,
    /// The address of its name, which is read only for a new place.
    function: u64,
}

/// A string as CPython keeps it.
#[derive(PartialEq, Eq, Hash)]
struct Text {
    letter_bytes: usize,
    data: Vec<u8>,
}

pub type Places = Vec<Place>;

impl Python {
    /// `None` unless this process is a CPython of a known version.
    pub fn find() -> Option<Self> {
        // SAFETY: these are the functions' types. None of them needs the GIL, or an interpreter that has started.
        unsafe {
            let function = |name| Some(std::mem::transmute::<usize, GetThreadState>(symbol(name)?));
            let version =
                std::mem::transmute::<usize, unsafe extern "C" fn() -> *const c_char>(symbol(c"Py_GetVersion")?);
            let own_state = function(c"PyGILState_GetThisThreadState")?;
            Some(Self {
                layout: Layout::of(CStr::from_ptr(version()).to_str().ok()?)?,
                own_state,
                main_state: if is_pythons_main_thread() { own_state() } else { 0 },
                running_state: function(c"PyThreadState_GetUnchecked")
                    .or_else(|| function(c"_PyThreadState_UncheckedGet"))?,
                code_type: symbol(c"PyCode_Type")? as u64,
                is_layout_proven: AtomicBool::new(false),
            })
        }
    }

    /// Some address in the interpreter's own module.
    pub fn address(&self) -> u64 {
        self.code_type
    }

    /// Innermost first. `None` on a thread that is running no Python.
    pub fn places(&self, careful: Peek) -> Option<Places> {
        // SAFETY: both only read a variable, and give null before the interpreter's start and after its end.
        let (state, running) = unsafe { ((self.own_state)(), (self.running_state)()) };
        let is_safe = (state == running || state == self.main_state) && self.is_layout_proven.load(Relaxed);
        // SAFETY: only the main thread frees another's frames, as it shuts the interpreter down, and with the GIL.
        let peek = if is_safe { unsafe { Peek::trusting() } } else { careful };
        let follow = |address: u64, offset: &u64| peek.word((address != 0).then(|| address.wrapping_add(*offset))?);
        let mut frame = self.layout.first_frame.iter().try_fold(state, follow)?;

        let mut places = Places::new();
        for _ in 0..MAX_FRAMES {
            if frame == 0 {
                break;
            }
            let fields = peek.bytes(frame, self.layout.instruction as u64 + 8)?;
            // From 3.14 the low bits are a tag, and the interpreter's own frames have no code.
            let code = word(&fields, self.layout.code)? & !3;
            if follow(code, &OBJECT_TYPE) == Some(self.code_type) {
                places.extend(self.place(&peek, code, word(&fields, self.layout.instruction)?));
            }
            frame = word(&fields, self.layout.caller)?;
        }
        (!places.is_empty()).then_some(places).inspect(|_| self.is_layout_proven.store(true, Relaxed))
    }

    /// `None` for a frame that has not begun, or has no line.
    fn place(&self, peek: &Peek, code: u64, instruction: u64) -> Option<Place> {
        let layout = self.layout;
        let offset_bytes = match layout.position {
            Position::Index { unit_bytes } => u64::try_from(instruction as i32).ok()? * unit_bytes,
            Position::Pointer { first } => instruction.checked_sub(code + first)?,
        };
        let fields = peek.bytes(code, layout.line_table as u64 + 8)?;
        let table = word(&fields, layout.line_table).filter(|&table| table != 0)?;
        let table = peek.bytes(table.checked_add(BYTES_DATA)?, peek.word(table + OBJECT_LENGTH)?)?;
        let line = (layout.line_at)(&table, offset_bytes)? + i64::from(word(&fields, layout.first_line)? as i32);
        Some(Place {
            file: self.text(peek, word(&fields, layout.file)?)?,
            line: line.try_into().ok()?,
            function: word(&fields, layout.file + 8)?,
        })
    }

    pub fn describe(&self, careful: &Peek, place: &Place) -> Frame {
        let file = place.file.decode();
        // Code with no file has a name such as `<string>`.
        let whole = (!file.starts_with('<')).then(|| std::path::absolute(&file).ok()).flatten();
        let file = whole.map_or(file, |path| path.to_string_lossy().into_owned());
        let function = self.text(careful, place.function).map(|name| name.decode());
        Frame { module: file.clone(), function, file: Some(file), line: place.line, ..Frame::default() }
    }

    fn text(&self, peek: &Peek, string: u64) -> Option<Text> {
        let header = peek.bytes(string, STRING_STATE as u64 + 8)?;
        let (length, state) = (word(&header, OBJECT_LENGTH as usize)?, word(&header, STRING_STATE)?);
        let width = Some(state >> 2 & 7).filter(|width| [1, 2, 4].contains(width) && state & STRING_IS_COMPACT != 0)?;
        let start = self.layout.string_data[usize::from(state & STRING_IS_ASCII == 0)];
        let data = peek.bytes(string + start, length.checked_mul(width)?)?.into_owned();
        Some(Text { letter_bytes: width as usize, data })
    }
}

impl Text {
    fn decode(&self) -> String {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte));
        let letter = |bytes| char::from_u32(number(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.data.chunks(self.letter_bytes).map(letter).collect()
    }
}

/// A program that embeds Python may start it and shut it down on any thread.
fn is_pythons_main_thread() -> bool {
    let is_python = |path: PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"));
    os::thread_identity().os_id == u64::from(std::process::id()) && std::env::current_exe().is_ok_and(is_python)
}

fn word(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[cfg(unix)]
fn symbol(name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string. The program must not find the error of a failed look-up.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        (!address.is_null()).then_some(address as usize)
    }
}

#[cfg(not(unix))]
fn symbol(_: &CStr) -> Option<usize> {
    None
}
