//! What is read of a module's file besides its symbols and its DWARF: which build it is, and its PDB file.

use std::fs::File;
use std::path::Path;

use clscope_trace::Frame;
use object::{LittleEndian as LE, Object, ReadRef};
use pdb_addr2line::pdb::PDB;
use pdb_addr2line::{Context, ContextPdbData, TypeFormatterFlags};

/// As the shim reads it from memory.
pub fn build_id<'a>(object: &object::File<'a, impl ReadRef<'a>>) -> Option<Vec<u8>> {
    let object::File::Pe64(file) = object else { return None };
    let (stamp, image) = (file.nt_headers().file_header.time_date_stamp, file.nt_headers().optional_header);
    Some([stamp, image.check_sum, image.size_of_image].map(|field| field.get(LE).to_le_bytes()).concat())
}

type Lookup<'a> = Context<'a, 'static>;

self_cell::self_cell!(
    /// A module's PDB file.
    pub struct Database {
        owner: ContextPdbData<'static, 'static, File>,
        #[not_covariant]
        dependent: Lookup,
    }
);

impl Database {
    /// It is where the linker wrote it, or else beside the module. One from another build is passed over.
    pub fn open<'a>(module: &Path, object: &impl Object<'a>) -> Option<Self> {
        let wanted = object.pdb_info().ok()??;
        let linked = Path::new(str::from_utf8(wanted.path()).ok()?);
        [linked, &module.with_file_name(linked.file_name()?)].into_iter().find_map(|path| {
            let mut file = PDB::open(File::open(path).ok()?).ok()?;
            if file.pdb_information().ok()?.guid.to_bytes_le() != wanted.guid() {
                return None;
            }
            let flags = TypeFormatterFlags::default() | TypeFormatterFlags::NO_ARGUMENTS;
            let data = ContextPdbData::try_from_pdb(file).ok()?;
            Self::try_new(data, |data| data.make_context_with_formatter_flags(flags)).ok()
        })
    }

    /// At least one frame, innermost first, with only the function and the line filled in.
    pub fn frames(&self, offset: u64) -> Option<Vec<Frame>> {
        self.with_dependent(|_, lookup| {
            let found = lookup.find_frames(offset.try_into().ok()?).ok()??;
            let frames = found.frames.into_iter().map(|frame| Frame {
                function: frame.function,
                file: frame.file.filter(|_| frame.line.is_some()).map(String::from),
                line: frame.line.unwrap_or(0),
                ..Frame::default()
            });
            Some(frames.collect::<Vec<_>>()).filter(|frames| !frames.is_empty())
        })
    }
}
