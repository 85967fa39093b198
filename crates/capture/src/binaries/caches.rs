//! The caches of program binaries that an environment variable turns off.

use std::env;

/// Which of those caches a recorded program is to go without.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caches {
    Kept,
    /// Those whose owners fail when a binary is refused, and do not build from source.
    OffUnlessRefilled,
    Off,
}

struct Switch {
    variable: &'static str,
    value: &'static str,
    /// Its owner takes a refused binary for a stale one, and builds anew.
    is_refilled: bool,
}

const SWITCHES: [Switch; 5] = [
    Switch { variable: "PYOPENCL_NO_CACHE", value: "1", is_refilled: false },
    Switch { variable: "OPENCV_OPENCL_CACHE_ENABLE", value: "0", is_refilled: true },
    Switch { variable: "CLESPERANTO_NO_CACHE", value: "1", is_refilled: false },
    // llama.cpp's.
    Switch { variable: "GGML_OPENCL_KERNEL_CACHE_DIR", value: "off", is_refilled: false },
    // tinygrad's. Its narrower switch is `CCACHE`, which is also the name of a variable in many Makefiles.
    Switch { variable: "CACHELEVEL", value: "0", is_refilled: false },
];

impl Caches {
    /// A variable that the user has set is left as it is.
    pub(crate) fn variables(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let is_off =
            move |switch: &&Switch| self == Self::Off || (self == Self::OffUnlessRefilled && !switch.is_refilled);
        let switches = SWITCHES.iter().filter(is_off).filter(|switch| env::var_os(switch.variable).is_none());
        switches.map(|switch| (switch.variable, switch.value))
    }
}
