//! Set-ups that do not work, and what clscope says of them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Asks for an accelerator, and carries on without one.
const PROBER: &str = "#include \"case.h\"
    int main(void) {
        cl_platform_id platform;
        if (clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS)
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 0, NULL, &(cl_uint){0});
    }";

fn build(bench: &Bench, output: &str, source: &str, flags: &[&str]) {
    fs::write(bench.path("source.c"), source).unwrap();
    bench.compile(bench.path("source.c").to_str().unwrap(), output, flags);
}

/// A folder with an `.icd` file for each library.
fn vendors(bench: &Bench, libraries: &[&str]) {
    fs::create_dir(bench.path("vendors")).unwrap();
    for (number, library) in libraries.iter().enumerate() {
        fs::write(bench.path(&format!("vendors/{number}.icd")), format!("{library}\n")).unwrap();
    }
}

#[test]
fn each_device_is_traced_and_a_broken_driver_beside_them_is_named() {
    let bench = Bench::new();
    let pocl = fs::read_to_string(POCL).unwrap();
    vendors(&bench, &[pocl.trim(), "libabsent.so", "libm.so.6", "libc.so.6\r"]);
    let doctor = |devices| {
        run(bench.clscope("doctor --timeout 600").env("OCL_ICD_VENDORS", "vendors").env("POCL_DEVICES", devices))
    };
    let phrases = [
        "ocl-icd, with layers; the default",
        "FAIL  vendors/1.icd: libabsent.so cannot be used",
        "not an OpenCL driver",
        "carriage return",
        "(CPU): a kernel was traced and timed",
        "2 of 2 devices traced, 3 problems",
    ];
    assert_says(&doctor("pthread pthread").ok().stdout, &phrases);
    let ran = doctor("absent");
    assert_says(&ran.stdout, &["it has no device", "fix: unset POCL_DEVICES"]);
    assert_eq!(ran.status, 1);
}

#[test]
fn a_bad_variable_is_named() {
    let bench = Bench::new();
    vendors(&bench, &[]);
    for (value, phrase) in
        [("vendors", "no .icd file"), ("/absent", "/absent does not exist"), ("a.icd", "a.icd does not exist")]
    {
        let ran = run(bench.clscope("doctor").env("OCL_ICD_VENDORS", value).env("CLSCOPE_LOADER", "/dev/null"));
        assert_says(&ran.stdout, &[phrase, "fix: unset OCL_ICD_VENDORS", "/dev/null is not an OpenCL loader"]);
        assert_eq!(ran.status, 1);
    }
}

#[test]
fn a_driver_that_crashes_or_hangs_is_reported() {
    let bench = Bench::new();
    vendors(&bench, &["./driver.so"]);
    for (body, limit, phrase) in
        [("__builtin_trap();", 600, "it crashed"), ("for (;;) pause();", 1, "it gave no answer in 1 s")]
    {
        let source = format!("#include <unistd.h>\n__attribute__((constructor)) static void start(void) {{ {body} }}");
        build(&bench, "driver.so", &source, &["-shared", "-fPIC"]);
        let ran = run(bench.clscope(&format!("doctor --timeout {limit}")).env("OCL_ICD_VENDORS", "vendors"));
        assert_says(&ran.stdout, &[&format!("./driver.so was started, and {phrase}"), &format!("platforms: {phrase}")]);
        assert_eq!(ran.status, 1);
    }
}

#[test]
fn a_run_that_reaches_no_device_is_given_its_likely_cause() {
    let bench = Bench::new();
    vendors(&bench, &[]);
    build(&bench, "prober", PROBER, &[]);
    fs::write(bench.path("empty.c"), "int main(void) {}").unwrap();
    run(bench.command("sh").args(["-ec", "cc -static empty.c -o static; cc empty.c -o setuid"])).ok();
    fs::set_permissions(bench.path("setuid"), fs::Permissions::from_mode(0o4700)).unwrap();
    let causes = [
        ("./static", "./static is linked statically"),
        ("./setuid", "./setuid is setuid"),
        ("false", "the program failed before"),
        ("true", "the program fell back to the CPU"),
        ("./prober", "the program found no device of type CL_DEVICE_TYPE_ACCELERATOR"),
        ("env OCL_ICD_VENDORS=vendors ./prober", "the program found no OpenCL runtime"),
        ("env CLSCOPE_LOADER=/absent ./prober", "the program found no OpenCL loader"),
    ];
    for (program, cause) in causes {
        for mut command in [bench.record(program), bench.clscope(&format!("check -- {program}"))] {
            assert_says(&run(&mut command).stderr, &[&format!("likely cause: {cause}")]);
        }
    }
}

#[test]
fn the_self_test_passes_on_a_sound_driver_and_fails_on_false_times() {
    let bench = Bench::new();
    let self_test = || bench.clscope("doctor --self-test --timeout 600");
    let phrases = ["ok    invisibility: 7 answers", "ok    times: all 26", "ok    findings", "ok    replay: 9 results"];
    assert_says(&run(&mut self_test()).ok().stdout, &phrases);

    bench.compile("imitation.c", "imitation.so", &["-shared", "-fPIC"]);
    let ran = run(self_test().envs([("OCL_ICD_VENDORS", "./imitation.so"), ("IMITATE", "clvk"), ("ONE_BATCH", "1")]));
    assert_says(&ran.stdout, &["FAIL  times: only", "whole batch", "ok    replay", "bug report"]);
    assert_eq!(ran.status, 1);
}
