//! The layer, several loaders and platforms, and extensions' functions.

use std::fs;

use crate::support::*;

/// The trace's uploads, which must each have a time and be from a line of `program`, if one is named.
fn uploads(bench: &Bench, program: &str) -> usize {
    let (dump, stats) = (bench.json(&format!("dump {TRACE}")), bench.stats());
    let uploads: Vec<_> = list(&dump["calls"]).iter().filter(|call| call["api"] == "clEnqueueWriteBuffer").collect();
    let is_own = |call: &&serde_json::Value| call["file"].as_str().is_some_and(|file| file.ends_with(program));
    assert!(program.is_empty() || uploads.iter().all(is_own), "{uploads:?}");
    assert!(stats["complete"] == true && stats["commands_timed"] == uploads.len(), "{stats}");
    uploads.len()
}

/// With a copy of the system's loader as `./own.so`, as a program may bundle one.
fn with_own_loader() -> Bench {
    let bench = Bench::with("by_path.c");
    let loader = run(bench.command("cc").arg("-print-file-name=libOpenCL.so.1")).stdout;
    fs::copy(loader.trim(), bench.path("own.so")).unwrap();
    bench
}

#[test]
fn a_loader_that_is_opened_by_its_path_is_seen_and_each_call_only_once() {
    let bench = with_own_loader();
    fs::copy(bench.path("own.so"), bench.path("other.so")).unwrap();
    for libraries in ["./own.so", "libOpenCL.so.1", "./own.so ./own.so", "./own.so libOpenCL.so ./other.so"] {
        let count = libraries.split(' ').count();
        assert_eq!(run(&mut bench.record(&format!("./app {libraries}"))).ok().stdout, "0\n".repeat(count));
        assert_eq!(uploads(&bench, "by_path.c"), count, "{libraries}");
    }
}

#[test]
fn the_users_own_layer_still_works() {
    let bench = with_own_loader();
    bench.compile("counting_layer.c", "layer.so", &["-shared", "-fPIC"]);
    for library in ["./own.so", "libOpenCL.so.1"] {
        let ran = run(bench.record(&format!("./app {library}")).env("OPENCL_LAYERS", "./layer.so")).ok();
        assert_eq!((ran.stdout.as_str(), uploads(&bench, "")), ("the layer saw an upload\n0\n", 1));
    }
}

#[test]
fn each_platform_keeps_its_own_functions_and_an_unknown_one_is_noted() {
    let bench = Bench::with("platforms.c");
    fs::create_dir(bench.path("vendors")).unwrap();
    for number in [1, 2] {
        let name = format!("driver{number}.so");
        bench.compile("extension_driver.c", &name, &["-shared", "-fPIC", "-w", &format!("-DNUMBER={number}")]);
        fs::write(bench.path(&format!("vendors/{number}.icd")), format!("./{name}\n")).unwrap();
    }
    let vendors = ("OCL_ICD_VENDORS", bench.path("vendors"));
    let bare = run(bench.command(bench.path("app")).envs([vendors.clone()])).ok().stdout;
    assert!(bare.contains("-1 0 1 (nil)") && bare.contains("-2 0 1 (nil)"), "{bare}");
    assert_eq!(run(bench.record("./app").envs([vendors])).ok().stdout, bare);
    assert_eq!(uploads(&bench, "platforms.c"), 2);
    let caveats = bench.json(&format!("check {TRACE}"))["caveats"].to_string();
    assert!(caveats.contains("clEnqueueVendorFenceXYZ") && !caveats.contains("clMemFree"), "{caveats}");
}

#[test]
fn times_that_are_placeholders_are_not_shown_as_times() {
    let bench = Bench::with("platforms.c");
    bench.compile("extension_driver.c", "driver.so", &["-shared", "-fPIC", "-w"]);
    run(bench.record("./app").envs([("OCL_ICD_VENDORS", "./driver.so"), ("FALSE_TIMES", "1")])).ok();
    let stats = bench.stats();
    assert!(stats["commands"] == 1 && stats["commands_timed"] == 0, "{stats}");
    assert!(run(&mut bench.clscope(&format!("stats {TRACE}"))).stdout.contains("placeholders"));
}
