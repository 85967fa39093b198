//! What to tell a user whose machine lacks a part of OpenCL.

pub const GET_A_LOADER: &str = "install one (on Debian and Ubuntu: apt install ocl-icd-libopencl1), or put its \
    folder in LD_LIBRARY_PATH";

pub const GET_A_RUNTIME: &str = "install your GPU vendor's OpenCL driver, or PoCL, which runs on any CPU \
    (on Debian and Ubuntu: apt install pocl-opencl-icd)";
