//! The allocator's functions. Each forwards to the next library that has it, which may be the user's own allocator.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::blocks::Blocks;

static BLOCKS: Blocks = Blocks::new();
/// The thread that is looking a function up. An old glibc allocates meanwhile, and copes with getting nothing.
static LOOKING_UP: AtomicUsize = AtomicUsize::new(0);

/// The dynamic linker allocates with these, so they are looked up together. Before glibc 2.34, a look-up from within
/// `dlerror` frees the message that `dlerror` is formatting.
static CORE: [(&CStr, AtomicPtr<c_void>); 4] = [
    (c"malloc", AtomicPtr::new(ptr::null_mut())),
    (c"free", AtomicPtr::new(ptr::null_mut())),
    (c"calloc", AtomicPtr::new(ptr::null_mut())),
    (c"realloc", AtomicPtr::new(ptr::null_mut())),
];

/// Returns the next function of this name, or null.
#[cold]
fn look_up(name: &CStr) -> *mut c_void {
    let known = || CORE.iter().find(|(core, _)| *core == name).map(|(_, function)| function.load(Relaxed));
    if let Some(function) = known().filter(|function| !function.is_null()) {
        return function;
    }
    // SAFETY: the call has no arguments.
    let thread = unsafe { libc::pthread_self() } as usize;
    if LOOKING_UP.swap(thread, Relaxed) == thread {
        return ptr::null_mut();
    }
    // SAFETY: the name is a C string.
    let next = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    CORE.iter().for_each(|(core, function)| function.store(next(core), Relaxed));
    let function = known().unwrap_or_else(|| next(name));
    LOOKING_UP.store(0, Relaxed);
    function
}

/// Calls the next function of this name, or gives `$missing`.
macro_rules! forward {
    ($name:ident($($argument:ident: $ty:ty),*) -> $result:ty, $missing:expr) => {{
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
        // SAFETY: the name is a C string, the function has this signature, and the arguments are the caller's own.
        unsafe {
            let mut next = NEXT.load(Relaxed);
            if next.is_null() {
                next = look_up(CStr::from_ptr(concat!(stringify!($name), "\0").as_ptr().cast()));
                NEXT.store(next, Relaxed);
            }
            let next = std::mem::transmute::<*mut c_void, Option<unsafe extern "C-unwind" fn($($ty),*) -> $result>>(next);
            match next {
                Some(next) => next($($argument),*),
                None => $missing,
            }
        }
    }};
}

macro_rules! allocators {
    ($($name:ident($($argument:ident),*) gives $size:expr;)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: usize),*) -> *mut c_void {
            let block = forward!($name($($argument: usize),*) -> *mut c_void, ptr::null_mut());
            BLOCKS.insert(block.addr(), $size);
            block
        })*
    };
}

allocators! {
    malloc(size) gives size;
    calloc(count, size) gives count.wrapping_mul(size);
    aligned_alloc(alignment, size) gives size;
    memalign(alignment, size) gives size;
    valloc(size) gives size;
}

/// A block is forgotten before it is freed, since another thread may get its address at once.
macro_rules! deallocators {
    ($($name:ident($($argument:ident),*);)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(block: *mut c_void, $($argument: usize),*) {
            BLOCKS.remove(block.addr());
            forward!($name(block: *mut c_void $(, $argument: usize)*) -> (), free_plainly(block))
        })*
    };
}

deallocators! {
    free_sized(size);
    free_aligned_sized(alignment, size);
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn free(block: *mut c_void) {
    BLOCKS.remove(block.addr());
    free_plainly(block);
}

fn free_plainly(block: *mut c_void) {
    forward!(free(block: *mut c_void) -> (), ())
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    let status = forward!(posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int, libc::ENOMEM);
    if status == 0 {
        // SAFETY: the allocator has just written the block's address there.
        BLOCKS.insert(unsafe { *out }.addr(), size);
    }
    status
}

fn resize(old: *mut c_void, size: usize, reallocate: impl FnOnce() -> *mut c_void) -> *mut c_void {
    let (old_size, new) = (BLOCKS.remove(old.addr()), reallocate());
    match new.is_null() && size > 0 {
        true => BLOCKS.insert(old.addr(), old_size),
        false => BLOCKS.insert(new.addr(), size),
    }
    new
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn realloc(old: *mut c_void, size: usize) -> *mut c_void {
    resize(old, size, || forward!(realloc(old: *mut c_void, size: usize) -> *mut c_void, ptr::null_mut()))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn reallocarray(old: *mut c_void, count: usize, size: usize) -> *mut c_void {
    resize(
        old,
        count.saturating_mul(size),
        || forward!(reallocarray(old: *mut c_void, count: usize, size: usize) -> *mut c_void, ptr::null_mut()),
    )
}

/// A program that asks for this may use all of it.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn malloc_usable_size(block: *mut c_void) -> usize {
    let size = forward!(malloc_usable_size(block: *mut c_void) -> usize, 0);
    if BLOCKS.remove(block.addr()) > 0 {
        BLOCKS.insert(block.addr(), size);
    }
    size
}

/// The first and the end address of a block, which are both 0 where there is none.
#[repr(C)]
struct Block([usize; 2]);

/// The shim looks this up by name.
#[unsafe(no_mangle)]
extern "C" fn clscope_heap_block(address: usize) -> Block {
    Block(BLOCKS.holding(address).map_or([0; 2], |block| [block.start, block.end]))
}
