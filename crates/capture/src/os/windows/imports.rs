//! Adds the shim to the imports of a program that has not yet run, in its memory and not in its file.
//!
//! The system resolves imports before any thread of the process runs, so loading the shim from a thread would be too
//! late. A table has no room to grow, so a longer copy goes above the image, and the header is pointed at that.

use std::io;

use object::pe::{
    IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT, IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR, IMAGE_DIRECTORY_ENTRY_IAT,
    IMAGE_DIRECTORY_ENTRY_IMPORT, IMAGE_FILE_MACHINE_AMD64, IMAGE_NUMBEROF_DIRECTORY_ENTRIES, ImageDosHeader,
    ImageImportDescriptor, ImageNtHeaders64,
};
use object::{LittleEndian as LE, U32, bytes_of, bytes_of_slice};

use super::files::LIBRARY;
use super::remote::Suspended;

/// A library from which nothing is imported is not loaded. The first two bytes are a hint at the function's number.
const IMPORTED_FUNCTION: &[u8] = b"\0\0clscope_shim\0";
/// Mappings start at multiples of this.
const GRANULARITY: u32 = 64 << 10;

/// `shim` is its whole path.
pub fn add_first(program: &Suspended<'_>, shim: &str) -> io::Result<()> {
    let base = program.image_base()?;
    let headers_at = base + u64::from(program.read::<ImageDosHeader>(base)?.e_lfanew.get(LE));
    let headers: ImageNtHeaders64 = program.read(headers_at)?;
    if headers.file_header.machine.get(LE) != IMAGE_FILE_MACHINE_AMD64 {
        return Err(io::Error::other("it is not built for 64-bit x86"));
    }
    // Each is a place in the image and a size.
    let directories_at = headers_at + size_of_val(&headers) as u64;
    let mut directories: [[u32; 2]; IMAGE_NUMBEROF_DIRECTORY_ENTRIES] = program.read(directories_at)?;
    if headers.optional_header.number_of_rva_and_sizes.get(LE) < directories.len() as u32 {
        return Err(io::Error::other("its header is shorter than usual"));
    }
    if directories[IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR][0] != 0 {
        // The imports of a .NET program are not looked at. It finds the shim on the search path.
        return Ok(());
    }

    let old = descriptors(program, base, directories[IMAGE_DIRECTORY_ENTRY_IMPORT][0])?;
    // With no directory for the imported addresses, the system makes writable the section that holds the table.
    if directories[IMAGE_DIRECTORY_ENTRY_IAT][0] == 0 && !old.is_empty() {
        return Err(io::Error::other("its header does not say where its imported addresses are"));
    }
    let above = headers.optional_header.size_of_image.get(LE).next_multiple_of(GRANULARITY);
    let bytes = Table::new(0, &old, shim).bytes.len();
    let mut places = (above..i32::MAX as u32).step_by(GRANULARITY as usize);
    let place = places.find(|&place| program.allocate(base + u64::from(place), bytes));
    let table = Table::new(place.ok_or_else(|| io::Error::other("there is no room above its image"))?, &old, shim);
    program.write(base + u64::from(table.start), &table.bytes)?;

    directories[IMAGE_DIRECTORY_ENTRY_IMPORT] = table.directory;
    // Addresses that were bound in advance would be taken in place of the table's.
    directories[IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT] = [0, 0];
    program.write(directories_at, bytes_of(&directories))
}

struct Import {
    descriptor: ImageImportDescriptor,
    is_opencl: bool,
}

fn descriptors(program: &Suspended<'_>, base: u64, table: u32) -> io::Result<Vec<Import>> {
    let mut imports = Vec::new();
    for at in (base + u64::from(table)..).step_by(size_of::<ImageImportDescriptor>()).take_while(|_| table != 0) {
        let descriptor: ImageImportDescriptor = program.read(at)?;
        if descriptor.name.get(LE) == 0 {
            break;
        }
        let name = program.read::<[u8; LIBRARY.len() + 1]>(base + u64::from(descriptor.name.get(LE)));
        let is_opencl = name.is_ok_and(|[name @ .., end]| end == 0 && name.eq_ignore_ascii_case(LIBRARY.as_bytes()));
        imports.push(Import { descriptor, is_opencl });
    }
    Ok(imports)
}

/// The new table and what it points to. Places count from the start of the image.
struct Table {
    start: u32,
    bytes: Vec<u8>,
    directory: [u32; 2],
}

impl Table {
    fn new(start: u32, old: &[Import], shim: &str) -> Self {
        let mut bytes = Vec::new();
        let mut append = |part: &[u8]| {
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            bytes.extend_from_slice(part);
            start + (bytes.len() - part.len()) as u32
        };
        let descriptor = |names, name, addresses| ImageImportDescriptor {
            original_first_thunk: U32::new(LE, names),
            time_date_stamp: U32::new(LE, 0),
            forwarder_chain: U32::new(LE, 0),
            name: U32::new(LE, name),
            first_thunk: U32::new(LE, addresses),
        };
        let name = append(format!("{shim}\0").as_bytes());
        let functions = [u64::from(append(IMPORTED_FUNCTION)), 0];
        let mut list = vec![descriptor(append(bytes_of(&functions)), name, append(bytes_of(&functions)))];
        // Windows loads imports in parallel, so one that asks for `OpenCL.dll` could be served before the first.
        list.extend(old.iter().map(|import| match import.is_opencl {
            true => ImageImportDescriptor { name: U32::new(LE, name), ..import.descriptor },
            false => import.descriptor,
        }));
        list.push(descriptor(0, 0, 0));
        let directory = [append(bytes_of_slice(&list)), size_of_val(&list[..]) as u32];
        Self { start, bytes, directory }
    }
}
