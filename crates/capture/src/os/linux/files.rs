//! The shim's file, folders that only the user can write to, and when a file changed.

use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io;
pub use std::os::unix::fs::symlink as link;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tempfile::Builder;

pub const LIBRARY: &str = "libOpenCL.so.1";
/// The name that many programs give to `dlopen`. It is a link, since a copy would be loaded again with its own state.
const LINK: &str = "libOpenCL.so";

/// Follows the writing of the library.
pub fn complete_shim_folder(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder.join(LIBRARY), Permissions::from_mode(0o755))?;
    link(LIBRARY, folder.join(LINK))
        .or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// The dynamic linker's variables are lists, with no way to quote what separates or expands their items.
pub fn is_listable(path: &Path) -> bool {
    !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;$".contains(byte))
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Whether no other user but root can change what is in `folder`, or put another folder in its place.
pub fn is_guarded(folder: &Path) -> bool {
    const STICKY: u32 = 0o1000;
    let user = rustix::process::geteuid().as_raw();
    let is_safe = |(height, path): (usize, &Path)| {
        fs::symlink_metadata(path).is_ok_and(|file| {
            // Where each user has a group of their own, of the same number, the usual umask lets that group write.
            let others_write = if file.gid() == user { 0o002 } else { 0o022 };
            let is_closed = file.mode() & others_write == 0 || (height > 0 && file.mode() & STICKY != 0);
            [0, user].contains(&file.uid()) && (is_closed || file.is_symlink())
        })
    };
    let all = |path: &Path| path.ancestors().enumerate().all(is_safe);
    all(folder) && folder.canonicalize().is_ok_and(|real| all(&real))
}

/// The inode's time, which also moves when an older file is renamed or copied into place.
pub fn last_change(file: &Metadata) -> io::Result<SystemTime> {
    Ok(UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32))
}

pub fn make_private<'a, 'p, 's>(folder: &'a mut Builder<'p, 's>) -> &'a mut Builder<'p, 's> {
    folder.permissions(Permissions::from_mode(0o700))
}

/// The dynamic linker cannot map a library from a file system that is mounted noexec.
#[cfg(target_os = "linux")]
pub fn is_loadable(library: &Path) -> bool {
    !rustix::fs::statvfs(library).is_ok_and(|mount| mount.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
}

#[cfg(not(target_os = "linux"))]
pub fn is_loadable(_: &Path) -> bool {
    false
}
