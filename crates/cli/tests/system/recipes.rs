//! The recipes of `docs/ci.md`, run as they are written.

use std::fs;
use std::path::Path;

use crate::baseline::old_races;
use crate::support::*;

const PYTEST_SUITE: &str = "import numpy, pyopencl as cl
context = cl.create_some_context(False)
first, second = cl.CommandQueue(context), cl.CommandQueue(context)
def test_old():
    buffer = cl.Buffer(context, 0, 4)
    cl.enqueue_fill_buffer(first, buffer, numpy.int32(1), 0, 4)
    cl.enqueue_copy(second, numpy.zeros(1, 'i4'), buffer)
    first.finish()
";

/// The blocks of code in one section of the page.
fn blocks(heading: &str) -> Vec<String> {
    let page = fs::read_to_string(programs().join("../../../../docs/ci.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.to_owned()).collect()
}

fn shell(bench: &Bench, script: &str) -> Ran {
    let clscope = Path::new(env!("CARGO_BIN_EXE_clscope")).parent().unwrap();
    // Debian's Python is the one that has pyopencl.
    let path = format!("{}:/usr/bin:{}", clscope.display(), std::env::var("PATH").unwrap());
    run(bench.command("sh").args(["-ec", script]).env("PATH", path).env("PYOPENCL_CTX", "0"))
}

#[test]
fn the_pytest_recipe_fails_on_a_new_race_and_names_its_test() {
    let (bench, [accept, gate]) = (Bench::new(), <[String; 2]>::try_from(blocks("pytest")).unwrap());
    fs::write(bench.path("test_a.py"), PYTEST_SUITE).unwrap();
    shell(&bench, &accept);
    let new_test = PYTEST_SUITE[PYTEST_SUITE.find("def").unwrap()..].replace("test_old", "test_new");
    fs::write(bench.path("test_a.py"), format!("\n\n{PYTEST_SUITE}")).unwrap();
    shell(&bench, &gate).ok();
    fs::write(bench.path("test_a.py"), PYTEST_SUITE.replace("def", &format!("{new_test}def"))).unwrap();
    let ran = shell(&bench, &gate);
    assert!(ran.status == 1 && ran.stdout.contains("::test_new") && !ran.stdout.contains("test_old"), "{}", ran.stdout);
}

#[test]
fn the_ctest_recipe_fails_until_the_race_is_mended() {
    // make cannot take a folder with a colon in its name.
    let bench = Bench::named("clscope test ", System::Linux);
    let [lists, commands] = <[String; 2]>::try_from(blocks("CTest")).unwrap();
    fs::write(bench.path("CMakeLists.txt"), lists).unwrap();
    fs::copy(programs().join("case.h"), bench.path("case.h")).unwrap();
    fs::write(bench.path("app.c"), old_races()).unwrap();
    let ran = shell(&bench, &commands);
    assert!(ran.status != 0 && ran.stdout.contains("error[missing-dependency]"), "{}{}", ran.stdout, ran.stderr);
    fs::write(bench.path("app.c"), old_races().replace("return mem;", "return clFinish(upload), mem;")).unwrap();
    assert_says(&shell(&bench, &commands).ok().stdout, &["100% tests passed"]);
}
