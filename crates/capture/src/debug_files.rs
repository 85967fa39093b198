//! Finds debug information that is kept apart from its module, in the places where gdb looks.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::{Object, ReadCache};

/// More folders that are laid out like the system's.
const FOLDERS_VARIABLE: &str = "CLSCOPE_DEBUG_DIRS";
const SYSTEM_FOLDER: &str = "/usr/lib/debug";
/// They are in nearly every stack and are never a call's site, and their debug files take a while to unpack.
const RUNTIME_MODULES: [&str; 3] = ["libc.so", "ld-linux", "libstdc++.so"];

/// The file that holds what was stripped from the module at `path`, by its build id or its `.gnu_debuglink`.
pub fn separate<'a>(path: &Path, module: &impl Object<'a>) -> Option<PathBuf> {
    let name = path.file_name()?.to_string_lossy();
    if RUNTIME_MODULES.iter().any(|runtime| name.starts_with(runtime)) {
        return None;
    }
    let build_id = module.build_id().ok().flatten().unwrap_or_default();
    by_build_id(build_id).or_else(|| {
        let (name, checksum) = module.gnu_debuglink().ok()??;
        let (name, folder) = (str::from_utf8(name).ok()?, real_folder(path)?);
        let mirrors = roots().map(|root| root.join(folder.strip_prefix("/").unwrap_or(&folder)));
        // A file that is left from an earlier build would give wrong lines.
        let belongs = |file: &PathBuf| match build_id {
            [] => file.is_file() && fs::read(file).is_ok_and(|bytes| crc32fast::hash(&bytes) == checksum),
            _ => has_build_id(file, build_id),
        };
        let folders = [folder.clone(), folder.join(".debug")].into_iter().chain(mirrors);
        folders.map(|folder| folder.join(name)).find(belongs)
    })
}

/// The file into which `dwz` has moved what the debug information at `path` shares with other modules'.
pub fn shared<'a>(path: &Path, debug: &impl Object<'a>) -> Option<PathBuf> {
    let (name, build_id) = debug.gnu_debugaltlink().ok()??;
    let named = real_folder(path)?.join(str::from_utf8(name).ok()?);
    Some(named).filter(|file| has_build_id(file, build_id)).or_else(|| by_build_id(build_id))
}

fn real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.canonicalize().ok()?.parent()?.to_owned())
}

fn roots() -> impl Iterator<Item = PathBuf> {
    let own: Vec<_> = env::var_os(FOLDERS_VARIABLE).iter().flat_map(env::split_paths).collect();
    own.into_iter().chain([SYSTEM_FOLDER.into()])
}

fn by_build_id(build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let mut files = roots().map(|root| root.join(format!(".build-id/{first:02x}/{rest}.debug")));
    files.find(|file| has_build_id(file, build_id))
}

fn has_build_id(path: &Path, build_id: &[u8]) -> bool {
    let matches = |file| object::File::parse(&ReadCache::new(file)).is_ok_and(|it| it.build_id() == Ok(Some(build_id)));
    path.is_file() && File::open(path).is_ok_and(matches)
}
