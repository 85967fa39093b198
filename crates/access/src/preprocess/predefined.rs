//! The macros that a device's compiler defines, and those that it may.

use super::macros::{Definition, Macros};
use super::options::{Options, version_in};
use super::spellings::Spellings;
use crate::code::Device;

/// The macros that are the same everywhere.
pub const HEADER: &str = include_str!("predefined.h");

const VERSIONS: [u32; 5] = [120, 300, 200, 110, 100];

/// OpenCL C 3.0, 6.2.1.
const FEATURES: &str = "3d_image_writes atomic_order_acq_rel atomic_order_seq_cst atomic_scope_device \
    atomic_scope_all_devices device_enqueue generic_address_space fp64 images int64 pipes \
    program_scope_global_variables read_write_images subgroups work_group_collective_functions";

/// How the names start that belong to other languages, for which the same source is often written.
const FOREIGN: &str = "__cplusplus __cpp_ __OPENCL_CPP_VERSION__ __CUDACC __CUDA_ARCH__ __NVCC__ __HIP __HCC __METAL \
    __SYCL __OBJC__ __ASSEMBLER__ __INTELLISENSE__ __JETBRAINS_IDE__ __CLION_IDE__ __CDT_PARSER__ __DOXYGEN__";

/// How vendors' names start, besides with two underscores.
const VENDORS: &str = "FP_FAST_FMA POCL_ CLANG_MAJOR LLVM_ _CL_ _CLC_ _WIN32 _WIN64 _LP64 _ILP32 _M_ _ARCH_ _MSC_ \
    _BIG_ENDIAN _LITTLE_ENDIAN _OPENCL_H_ _OPENCL_BASE_H_ CLK_ CL_VERSION_ ATOMIC_ MAX_WORK_DIM";

/// Compilers define the extensions that have become part of the language whether or not the device lists them.
const UNLISTED: &str = "cl_khr_int64 cles_khr_int64 cl_khr_depth_images cl_khr_3d_image_writes cl_khr_subgroups \
    cl_khr_byte_addressable_store cl_khr_global_int32_ cl_khr_local_int32_ cl_clang_";

/// Some compilers' headers make macros of keywords and built-in functions, to rename them. These are the likely ones.
const RENAMED: &str = "inline restrict printf min max clamp abs mix select mad fma sqrt rotate barrier popcount clz";
const RENAMED_FAMILIES: &str = "as_ convert_ native_ atomic_ atom_ vload vstore";

/// How include guards end, before any underscores.
const GUARDS: &str = "_H _HPP _CL _CLH _INC _INCLUDED";

/// Defines what follows from the device and the options.
pub fn define(device: &Device, options: &Options, macros: &mut Macros, spellings: &mut Spellings) {
    let mut set = |name: &str, definition| macros.set(spellings.number(name.as_bytes()), definition);
    set("__LINE__", Definition::Line);
    set("__FILE__", Definition::File);
    set("__COUNTER__", Definition::Counter);
    set("_Pragma", Definition::Pragma);

    let mut one_of = |name: &str, values: &[Option<u32>]| set(name, Definition::OneOf(values.into()));
    let flag = |fact: Option<bool>, likely: bool| match fact {
        Some(fact) => vec![fact.then_some(1)],
        None => vec![likely.then_some(1), (!likely).then_some(1)],
    };
    one_of("__ENDIAN_LITTLE__", &flag(device.little_endian, true));
    one_of("__IMAGE_SUPPORT__", &flag(device.image_support, true));
    one_of("__EMBEDDED_PROFILE__", &flag(device.embedded_profile, false));
    one_of("__FAST_RELAXED_MATH__", &flag(Some(options.fast_relaxed_math), false));
    for extension in device.extensions.split_whitespace() {
        one_of(extension, &[Some(1)]);
    }

    let version = version_in(&device.version);
    one_of("__OPENCL_VERSION__", &version.map_or(VERSIONS.map(Some).to_vec(), |version| vec![Some(version)]));
    one_of("__OPENCL_C_VERSION__", &language_versions(device, options));
    for known in VERSIONS {
        // Clang defines them all, whatever the device.
        let values = [Some(known), None];
        let certain = version.is_none_or(|version| known <= version);
        one_of(&format!("CL_VERSION_{}_{}", known / 100, known / 10 % 10), &values[..if certain { 1 } else { 2 }]);
    }

    // Before OpenCL C 3.0 it is up to the compiler whether it names the features that the device has.
    if let Some(features) = &device.features {
        if options.standard != Some(200) {
            for feature in FEATURES.split(' ') {
                one_of(&format!("__opencl_c_{feature}"), &[None]);
            }
        }
        for feature in features.split_whitespace() {
            one_of(feature, &flag((options.standard >= Some(300)).then_some(true), true));
        }
    }
}

/// With no `-cl-std` the specification asks for the latest 1.x, but some runtimes take the latest of all.
fn language_versions(device: &Device, options: &Options) -> Vec<Option<u32>> {
    let language = version_in(&device.opencl_c_version);
    let mut versions = match (options.standard, version_in(&device.version)) {
        (Some(standard), _) => vec![standard],
        (None, None) => VERSIONS[..3].to_vec(),
        (None, Some(version)) => {
            let language = language.unwrap_or(version);
            let latest = if version >= 300 { 300 } else { version.min(200) };
            vec![language.min(120), language, latest]
        }
    };
    versions.dedup();
    // The macro came with OpenCL C 1.2.
    let undefined = versions.iter().any(|&version| version < 120).then_some(None);
    versions.into_iter().map(Some).chain(undefined).collect()
}

/// Whether some device's compiler may define a name that nothing else has mentioned.
pub fn vendor_may_define(name: &[u8]) -> bool {
    let starts = |list: &str| list.split(' ').any(|prefix| name.starts_with(prefix.as_bytes()));
    let stem = &name[..name.iter().rposition(|&byte| byte != b'_').map_or(0, |last| last + 1)];
    let is_guard = || GUARDS.split(' ').any(|suffix| stem.ends_with(suffix.as_bytes()));
    let is_renamed = || RENAMED.split(' ').any(|word| word.as_bytes() == name) || starts(RENAMED_FAMILIES);
    if name.starts_with(b"__") {
        !starts(FOREIGN) && !is_guard()
    } else {
        starts(VENDORS) || starts(UNLISTED) || is_renamed()
    }
}
