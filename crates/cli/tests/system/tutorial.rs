//! The tutorial says what happens.

use std::fs;

use crate::support::*;

#[test]
fn its_program_has_the_finding_that_it_shows_and_its_fix_mends_that() {
    let (bench, docs) = (Bench::new(), programs().join("../../../../docs"));
    let [page, source] = ["tutorial.md", "tutorial/squares.c"].map(|name| fs::read_to_string(docs.join(name)).unwrap());
    let check = |source: &str| {
        fs::write(bench.path("squares.c"), source).unwrap();
        run(bench.command("cc").args(["-g", "squares.c", "-o", "squares", "-lOpenCL"])).ok();
        run(&mut bench.clscope("check -- ./squares"))
    };
    let faulty = check(&source);
    let shown = page.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(faulty.status == 1 && shown.lines().all(|line| faulty.stdout.contains(line)), "{}", faulty.stdout);

    let [old, new] = ["-    ", "+    "].map(|mark| page.lines().find_map(|line| line.strip_prefix(mark)).unwrap());
    assert!(check(&source.replace(old, new)).ok().stderr.contains("0 wrong\n"));
}
