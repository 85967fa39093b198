//! OpenCL C as the analysis takes it: as it is, or compiled to SPIR-V.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use clscope_access::{Code, Device, Files, Il, Program, Source};

struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &str) -> Option<Arc<[u8]>> {
        None
    }
}

pub fn from_source(text: &str, address_bits: u32) -> Program {
    let device = Device {
        version: "OpenCL 3.0".into(),
        opencl_c_version: "OpenCL C 1.2".into(),
        address_bits,
        ..Device::default()
    };
    Program::new(vec![Code::Source(Source {
        text: text.as_bytes().into(),
        options: String::new(),
        headers: Vec::new(),
        working_directory: String::new(),
        files: Arc::new(NoFiles),
        device,
    })])
}

pub fn from_spirv(bytes: &[u8]) -> Program {
    Program::new(vec![Code::Il(Il { bytes: bytes.into(), constants: Vec::new() })])
}

/// `options` are clang's, and name the target.
pub fn compile(text: &str, options: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        let status = Command::new(words[0]).args(&words[1..]).current_dir(&folder).status();
        assert!(status.as_ref().is_ok_and(|status| status.success()), "{line}: {status:?}");
    };
    let path = |name| folder.path().join(name);
    fs::write(path("k.cl"), text).unwrap();
    run(&format!("clang-15 -w -S -emit-llvm {options} k.cl"));
    fs::write(
        path("k.ll"),
        fs::read_to_string(path("k.ll")).unwrap().lines().enumerate().map(mend).collect::<String>(),
    )
    .unwrap();
    run(&format!("clang-15 -w -c -emit-llvm -Xclang -disable-llvm-passes {options} k.ll"));
    run("llvm-spirv-15 --spirv-ext=+SPV_INTEL_subgroups,+SPV_INTEL_arbitrary_precision_integers k.bc");
    fs::read(path("k.spv")).unwrap()
}

/// llvm-spirv 15 fails on two things that the optimiser makes: `freeze`, which does nothing to a value that is defined,
/// and a switch on an integer of an odd width.
fn mend((number, line): (usize, &str)) -> String {
    let is_odd = |ty: &str| ty.starts_with('i') && !matches!(ty, "i8" | "i16" | "i32" | "i64");
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [result, "=", "freeze", ref operand @ ..] => {
            let operand = operand.join(" ");
            let (ty, value) = operand.split(',').next().unwrap().rsplit_once(' ').unwrap();
            format!("{result} = bitcast {ty} {value} to {ty}\n")
        }
        ["switch", ty, value, "label", default, "["] if is_odd(ty) => {
            let value = value.trim_end_matches(',');
            format!("%wide{number} = sext {ty} {value} to i64\nswitch i64 %wide{number}, label {default} [\n")
        }
        [ty, case, "label", target] if is_odd(ty) => format!("i64 {case} label {target}\n"),
        _ => format!("{line}\n"),
    }
}
