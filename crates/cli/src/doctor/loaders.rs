//! The OpenCL loaders on this machine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clscope_trace::spool::LOADER_VARIABLE;
use object::Object;

use crate::executable::{is_native, mentions};

const NAME: &str = "libOpenCL.so.1";

/// Loaders have no version to ask for, but each holds the names of the variables that it reads.
pub struct Loader {
    pub path: PathBuf,
    pub is_ocl_icd: bool,
    pub reads_file_names: bool,
    has_layers: bool,
}

pub fn chosen() -> Option<PathBuf> {
    env::var_os(LOADER_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// In the order in which a traced program would find them.
pub fn find() -> Vec<Loader> {
    let folders = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let listing = ["ldconfig", "/sbin/ldconfig"].iter().find_map(|name| Command::new(name).arg("-p").output().ok());
    let listing = listing.map_or(String::new(), |output| String::from_utf8_lossy(&output.stdout).into_owned());
    let cached = listing.lines().filter_map(|line| Some(PathBuf::from(line.split_once(" => ")?.1)));
    let paths = chosen()
        .into_iter()
        .chain(env::split_paths(&folders).map(|folder| folder.join(NAME)))
        .chain(cached.filter(|path| path.ends_with(NAME)));
    let mut loaders: Vec<Loader> = Vec::new();
    for path in paths {
        if loaders.iter().all(|known| known.path.canonicalize().ok() != path.canonicalize().ok()) {
            loaders.extend(Loader::at(&path));
        }
    }
    loaders
}

impl Loader {
    /// `None` for what this machine cannot load, and for clscope's own library.
    pub fn at(path: &Path) -> Option<Self> {
        let bytes = fs::read(path.is_file().then_some(path)?).ok()?;
        let has = |text| mentions(&bytes, text);
        let is_loadable = is_native(object::File::parse(&*bytes).ok()?.architecture());
        (is_loadable && has("clGetPlatformIDs") && !has("clscope_shim")).then(|| Self {
            path: path.to_owned(),
            is_ocl_icd: has("OCL_ICD_ASSUME_ICD_EXTENSION"),
            reads_file_names: has("OCL_ICD_FILENAMES"),
            has_layers: has("OPENCL_LAYERS"),
        })
    }

    pub fn describe(&self) -> String {
        let layers = if self.has_layers {
            "with layers"
        } else {
            "no layers, so a program that opens it by this path is not seen"
        };
        format!("{}{layers}", if self.is_ocl_icd { "ocl-icd, " } else { "" })
    }
}
