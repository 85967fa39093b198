//! The drivers that the loader is told of, by `.icd` files and by variables, each tried on its own.

use std::path::{Path, PathBuf};
use std::{env, fs};

use clscope_model::text::counted;

use super::examiner::{Examiner, Failure, Tracing};
use super::loaders::Loader;
use super::{Health, bad};
use crate::remedies::GET_A_RUNTIME;

const VENDORS: &str = "OCL_ICD_VENDORS";
const FILE_NAMES: &str = "OCL_ICD_FILENAMES";
const SYSTEM_FOLDER: &str = "/etc/OpenCL/vendors";

enum Entry {
    File(PathBuf),
    Library { variable: &'static str, name: String },
    Fault { name: String, health: Health },
}

/// Each is tried as it is asked for.
pub fn examine(examiner: &Examiner, loader: Option<&Loader>) -> impl Iterator<Item = (String, Health)> {
    entries(loader).into_iter().map(|entry| match entry {
        Entry::File(path) => (path.display().to_string(), try_file(examiner, &path)),
        Entry::Library { variable, name } => (variable.to_owned(), try_library(examiner, &name, variable)),
        Entry::Fault { name, health } => (name, health),
    })
}

fn entries(loader: Option<&Loader>) -> Vec<Entry> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let fault = |name: &str, health| Entry::Fault { name: name.to_owned(), health };
    let is_ocl_icd = loader.is_none_or(|loader| loader.is_ocl_icd);
    let mut entries = Vec::new();
    if let Some(names) = variable(FILE_NAMES) {
        if loader.is_some_and(|loader| loader.reads_file_names) {
            let library = |name: PathBuf| Entry::Library { variable: FILE_NAMES, name: name.display().to_string() };
            entries.extend(env::split_paths(&names).map(library));
        } else {
            entries.push(fault(FILE_NAMES, bad("this loader ignores it", format!("name the driver in {VENDORS}"))));
        }
    }

    let default = variable("OPENCL_VENDOR_PATH").filter(|_| is_ocl_icd).map_or(SYSTEM_FOLDER.into(), PathBuf::from);
    let chosen = variable(VENDORS).map(PathBuf::from);
    let mend = format!("unset {VENDORS}, or give it a folder of .icd files, such as {SYSTEM_FOLDER}");
    match chosen.as_ref().filter(|path| !path.is_dir()) {
        None => {
            let folder = chosen.as_ref().unwrap_or(&default);
            let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
            files.retain(|file| is_icd(file));
            files.sort();
            if files.is_empty() && entries.is_empty() {
                let fix = if chosen.is_some() { &mend } else { GET_A_RUNTIME };
                entries.push(fault(&folder.display().to_string(), bad("there is no .icd file", fix)));
            }
            entries.extend(files.into_iter().map(Entry::File));
        }
        Some(_) if !is_ocl_icd => entries.push(fault(VENDORS, bad("this loader takes only a folder", mend))),
        Some(path) => {
            let (name, is_bare) = (path.display().to_string(), path.parent() == Some("".as_ref()));
            let file = is_bare.then(|| default.join(path)).into_iter().chain([path.clone()]).find(|file| file.exists());
            entries.push(match file {
                Some(file) if is_icd(&file) => Entry::File(file),
                None if is_icd(path) || !name.contains(".so") => {
                    fault(VENDORS, bad(format!("{name} does not exist"), mend))
                }
                _ => Entry::Library { variable: VENDORS, name },
            });
        }
    }
    entries
}

fn is_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

fn try_file(examiner: &Examiner, path: &Path) -> Health {
    match fs::read_to_string(path).as_deref().map(|text| text.strip_suffix('\n').unwrap_or(text)) {
        Ok(name) if !name.is_empty() && name.trim() == name && !name.contains(char::is_control) => {
            try_library(examiner, name, "the file")
        }
        Ok(_) => bad(
            "it holds something other than one name",
            "leave only the driver's name or path, with no spaces or carriage return after it",
        ),
        Err(error) => bad(format!("it cannot be read: {error}"), "make it readable, or remove it"),
    }
}

/// `source` is what names it.
fn try_library(examiner: &Examiner, name: &str, source: &str) -> Health {
    match examiner.ask(&["driver", "--", name], Tracing::Off) {
        Ok(0) => bad(
            format!("{name} loads, but has no platform"),
            format!("see that its hardware is there, with its kernel module loaded; if it is not, remove {source}"),
        ),
        Ok(count) => Health::Good(format!("{name}, {}", counted(count, "platform"))),
        Err(Failure::Said(reason)) => bad(
            format!("{name} cannot be used: {reason}"),
            format!("install what is missing, put the driver's whole path in {source}, or remove {source}"),
        ),
        Err(failure) => {
            bad(format!("{name} was started, and {failure}"), format!("update the driver, or remove {source}"))
        }
    }
}

pub fn fix_for_no_device(platform: &str) -> &'static str {
    match platform {
        "rusticl" => "name a driver in RUSTICL_ENABLE: llvmpipe for the CPU, or radeonsi, iris or nouveau",
        "Portable Computing Language" if env::var_os("POCL_DEVICES").is_some() => "unset POCL_DEVICES, or correct it",
        "NVIDIA CUDA" => "see that nvidia-smi works, and that CUDA_VISIBLE_DEVICES does not hide the GPU",
        _ => "if there is hardware for it, join the groups render and video, which may open /dev/dri and /dev/kfd",
    }
}
