//! The lines that calls are put down to: above bindings, in separate debug files, and in Python.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// The system's own interpreter, which has pyopencl.
fn python() -> String {
    arm_root().unwrap_or("/".into()).join("usr/bin/python3").display().to_string()
}

/// The file's name and the line of each call to `api`.
fn places(bench: &Bench, api: &str) -> Vec<String> {
    let dump = bench.json(&format!("dump {TRACE}"));
    list(&dump["calls"]).iter().filter(|call| call["api"] == api).map(place).collect()
}

fn place(site: &Value) -> String {
    format!("{}:{}", site["file"].as_str().unwrap_or("none").rsplit('/').next().unwrap(), site["line"])
}

#[test]
fn a_site_is_above_the_cpp_bindings_even_where_they_are_inlined() {
    let bench = Bench::new();
    let source = "#define CL_HPP_TARGET_OPENCL_VERSION 200
        #include <CL/opencl.hpp>
        int main() {
            cl::CommandQueue queue(cl::Context(CL_DEVICE_TYPE_ALL));
            queue.finish();
        }";
    fs::write(bench.path("app.cpp"), source).unwrap();
    run(bench.command("c++").args("-g -O1 app.cpp -o app -lOpenCL".split(' '))).ok();
    run(&mut bench.record("./app")).ok();
    assert_eq!([places(&bench, "clCreateContextFromType"), places(&bench, "clFinish")], [["app.cpp:4"], ["app.cpp:5"]]);
}

#[test]
fn debug_information_is_found_wherever_it_is_kept() {
    let bench = Bench::new();
    bench.compile("wrappers.c", "whole", &["-g", "-O2", "-Wl,--build-id=0xabcdef0123456789"]);
    bench.compile("wrappers.c", "unnamed", &["-g", "-O2", "-Wl,--build-id=none"]);
    bench.compile("wrappers.c", "split", &["-g", "-O2", "-gsplit-dwarf"]);
    let link = |from| {
        format!("objcopy --only-keep-debug {from} app.debug; objcopy -S --add-gnu-debuglink=app.debug {from} app")
    };
    let ways = [
        (link("whole"), true),
        (link("unnamed") + "; mkdir .debug; mv app.debug .debug", true),
        (link("whole") + "; cp split app.debug", false),
        (link("unnamed") + "; rm -r .debug; cp split app.debug", false),
        ("cp split app".to_owned(), true),
        ("objcopy --compress-debug-sections=zlib whole app".to_owned(), true),
        ("cp whole app; cp whole twin; dwz -m shared app twin".to_owned(), true),
        (
            "mkdir -p ids/.build-id/ab; cp whole ids/.build-id/ab/cdef0123456789.debug; strip whole -o app".to_owned(),
            true,
        ),
    ];
    for (way, is_found) in ways {
        run(bench.command("sh").args(["-ec", &way])).ok();
        run(bench.record("./app").env("CLSCOPE_DEBUG_DIRS", "ids")).ok();
        let site = &bench.findings()[0]["sites"][0];
        let expected = if is_found { "wrappers.c:8" } else { "none:null" };
        assert!(place(site) == expected && (site["function"] == "down") == is_found, "{way}: {site}");
    }
}

#[test]
fn a_race_in_pyopencl_names_the_scripts_lines() {
    let bench = Bench::new();
    let script = "import numpy, pyopencl as cl
context = cl.create_some_context(False)
first, second = cl.CommandQueue(context), cl.CommandQueue(context)
host = numpy.zeros(4, 'i4')
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
count = cl.Program(context, 'kernel void count(global int *p) { p[get_global_id(0)]++; }').build().count
def fetch():
    cl.enqueue_copy(second, host, buffer)
count(first, (4,), None, buffer)
fetch()
first.finish()
";
    fs::write(bench.path("räce→.py"), script).unwrap();
    run(&mut bench.record(&format!("{} räce→.py", python()))).ok();
    let findings = bench.findings();
    let sites = list(&findings[0]["sites"]);
    assert_eq!(sites.iter().map(place).collect::<Vec<_>>(), ["räce→.py:8", "räce→.py:9", "räce→.py:5"]);
    assert!(sites[0]["function"] == "fetch" && place(&sites[0]["callers"][0]) == "räce→.py:10", "{}", sites[0]);
    assert!(
        run(&mut bench.clscope(&format!("check {TRACE}"))).stdout.contains("cl.enqueue_copy(second, host, buffer)")
    );
}

/// `CLSCOPE_TEST_PYTHONS` lists more interpreters to try, like `PATH`.
#[test]
fn python_is_read_with_and_without_the_gil_on_any_thread_until_its_end() {
    let bench = Bench::new();
    let script = format!(
        "import ctypes, threading
releasing, holding, libc = ctypes.CDLL('libOpenCL.so.1'), ctypes.PyDLL('libOpenCL.so.1'), ctypes.CDLL(None)
def calls():
    for library in releasing, holding:
        library.clFlush(None)
        yield{}
        library.clFlush(None)
list(calls())
thread = ctypes.c_ulong()
libc.pthread_create(ctypes.byref(thread), None, releasing.clFlush, None)
libc.pthread_join(thread, None)
for line in range(3):
    exec('\\n' * line + 'holding.clFlush(None)')
def for_ever():
    while True:
        releasing.clFinish(None)
        begun.set()
begun = threading.Event()
threading.Thread(target=for_ever, daemon=True).start()
begun.wait()
libc.__cxa_atexit(releasing.clFlush, None, None)
",
        "\n".repeat(300)
    );
    fs::write(bench.path("a.py"), script).unwrap();
    let more = std::env::var("CLSCOPE_TEST_PYTHONS").unwrap_or_default();
    for python in more.split_terminator(':').chain([&*python()]) {
        run(&mut bench.record(&format!("{python} a.py"))).ok();
        // A native frame has a line or none, as the interpreter was built.
        let name = |place: String| if place.starts_with(['a', '<']) { place } else { "native".to_owned() };
        let flushes: Vec<_> = places(&bench, "clFlush").into_iter().map(name).collect();
        let expected = "a.py:5 a.py:307 a.py:5 a.py:307 native <string>:1 <string>:2 <string>:3 native";
        assert!(flushes.join(" ") == expected && places(&bench, "clFinish")[0] == "a.py:316", "{python}: {flushes:?}");
    }
}
