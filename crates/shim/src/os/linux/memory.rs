//! Reads memory that may not be there.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

const SMALLEST_PAGE_BYTES: u64 = 4096;
const MADV_POPULATE_READ: libc::c_int = 22;

#[cold]
pub fn copy_if_readable(address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: length };
    // SAFETY: the kernel checks the source, and the destination is as large as the length passed.
    let copied = unsafe { libc::process_vm_readv(super::life::thread_id(), &local, 1, &remote, 1, 0) };
    // QEMU lacks that call, and a container's filter may forbid it.
    if copied < 0 && matches!(io::Error::last_os_error().raw_os_error(), Some(libc::ENOSYS | libc::EPERM)) {
        let mut pages =
            address / SMALLEST_PAGE_BYTES..address.checked_add(length as u64)?.div_ceil(SMALLEST_PAGE_BYTES);
        // SAFETY: each page has just been found readable.
        let copy = || unsafe { std::slice::from_raw_parts(address as *const u8, length) }.to_vec();
        return (address != 0 && pages.all(|page| can_load(page * SMALLEST_PAGE_BYTES + 8))).then(copy);
    }
    (copied == length as isize).then_some(bytes)
}

/// Whether the word at `address` can be read. The kernel reads a signal set before it rejects the operation on it.
fn can_load(address: u64) -> bool {
    const NO_OPERATION: libc::c_long = -1;
    // SAFETY: the kernel checks the address, and the call always fails, so it changes nothing.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, NO_OPERATION, address, 0usize, size_of::<u64>()) };
    io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

/// It is false on Linux before 5.14, which cannot tell cheaply.
pub fn is_readable(range: &Range<u64>) -> bool {
    // SAFETY: the kernel checks the range, and only maps the pages that a read would.
    unsafe {
        let start = range.start - range.start % libc::sysconf(libc::_SC_PAGESIZE) as u64;
        libc::madvise(start as *mut _, (range.end - start) as usize, MADV_POPULATE_READ) == 0
    }
}

/// The address of the list of environment variables, which another thread may free at any time.
pub fn environment() -> Option<u64> {
    unsafe extern "C" {
        static environ: u64;
    }
    // SAFETY: the C library defines it, and only the pointer itself is read.
    Some(unsafe { (&raw const environ).read_volatile() }).filter(|&list| list != 0)
}

/// The block of the heap that holds `address`, as it was asked for. It is known only where `clscope-heap` is preloaded.
pub fn heap_block(address: u64) -> Option<Range<u64>> {
    #[repr(C)]
    struct Block([u64; 2]);
    type Find = unsafe extern "C" fn(u64) -> Block;
    static FIND: OnceLock<Option<Find>> = OnceLock::new();
    // SAFETY: the function has this signature, and takes any address. `dlerror` only clears a failed look-up's error.
    unsafe {
        let find = FIND.get().copied().unwrap_or_else(|| {
            let (found, _) = (libc::dlsym(libc::RTLD_DEFAULT, c"clscope_heap_block".as_ptr()), libc::dlerror());
            *FIND.get_or_init(|| std::mem::transmute::<*mut libc::c_void, Option<Find>>(found))
        });
        let Block([start, end]) = find?(address);
        (start < end).then_some(start..end)
    }
}

/// The first address from `start` on that cannot be read, or written. `None` if the system does not say.
pub fn accessible_until(start: u64, is_written: bool) -> Option<u64> {
    let mut until = start;
    for line in String::from_utf8_lossy(&std::fs::read("/proc/self/maps").ok()?).lines() {
        let (range, permissions) = line.split_once(' ')?;
        let (from, to) = range.split_once('-')?;
        let range = u64::from_str_radix(from, 16).ok()?..u64::from_str_radix(to, 16).ok()?;
        let [reads, writes] = [0, 1].map(|at| permissions.as_bytes().get(at) != Some(&b'-'));
        if range.contains(&until) && (writes || (reads && !is_written)) {
            until = range.end;
        }
    }
    Some(until)
}
