//! What clscope leaves on the disk is the user's alone, and takes the place of nothing that is wanted.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::support::*;

fn open_to_all(folder: &Path, mode: u32) {
    fs::create_dir_all(folder).unwrap();
    fs::set_permissions(folder, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn in_a_shared_folder_the_library_and_the_spool_are_private() {
    let (bench, shared) = (Bench::with("lives.c"), tempfile::tempdir().unwrap());
    open_to_all(shared.path(), 0o1777);
    let (cache, list) = (
        shared.path().join("clscope"),
        r#"./app > /dev/null; stat -c '%a %n' "${LD_PRELOAD%/*}" "$CLSCOPE_OUTPUT" "$CLSCOPE_OUTPUT"/*.spool"#,
    );
    for is_taken in [false, true] {
        if is_taken {
            open_to_all(&cache, 0o777);
        }
        let mut shell = bench.command("sh");
        shell.args(["-c", r#"umask 0; "$0" record -o - sh -c "$1" > /dev/null"#, env!("CARGO_BIN_EXE_clscope"), list]);
        let said = run(shell.env("XDG_CACHE_HOME", shared.path()).env("TMPDIR", shared.path())).ok().stderr;
        let (modes, paths): (Vec<_>, Vec<_>) = said.lines().filter_map(|line| line.split_once(' ')).unzip();
        assert_eq!(modes, ["700", "700", "600"], "{said}");
        assert!(paths.iter().all(|path| Path::new(path).starts_with(&cache) != is_taken), "{said}");
    }
}

#[test]
fn recording_by_hand_is_wary_of_other_peoples_folders() {
    let bench = Bench::with("lives.c");
    open_to_all(&bench.path("lib"), 0o777);
    assert!(run(&mut bench.clscope("shim lib")).ok().stderr.contains("another user could replace the library"));

    // Only root can give a folder away, and for anybody else there is root's own.
    let (theirs, is_root) = (bench.path("theirs"), bench.path("app").metadata().unwrap().uid() == 0);
    open_to_all(&theirs, 0o777);
    if is_root {
        std::os::unix::fs::chown(&theirs, Some(12_345), None).unwrap();
    }
    let mut app = bench.command(bench.path("app"));
    app.env("LD_PRELOAD", "lib/libOpenCL.so.1")
        .env("CLSCOPE_OUTPUT", if is_root { &theirs } else { Path::new("/tmp") });
    let ran = run(&mut app).ok();
    assert!(ran.stdout == "fills 10\n" && ran.stderr.contains("belongs to another user"), "{}", ran.stderr);
}

#[test]
fn a_link_is_written_through_and_stays() {
    let bench = Bench::new();
    fs::create_dir(bench.path("elsewhere")).unwrap();
    fs::write(bench.path("elsewhere/real"), "old").unwrap();
    std::os::unix::fs::symlink("elsewhere/real", bench.path(TRACE)).unwrap();
    run(&mut bench.record("true")).ok();
    assert!(bench.path(TRACE).is_symlink() && bench.stats()["complete"] == true);
    assert_eq!(fs::read(bench.path("elsewhere/real.old")).unwrap(), b"old");
}

#[test]
#[cfg(feature = "viewer")]
fn a_screenshot_never_takes_the_place_of_a_trace() {
    let bench = crate::forgery::bench_with_sample();
    fs::copy(bench.path(crate::forgery::SAMPLE), bench.path(TRACE)).unwrap();
    run(bench.clscope("view --screenshot").args(bench.files())).refused("holds a trace");
}

#[test]
fn a_command_that_cannot_write_leaves_the_old_files_as_they_are() {
    let bench = Bench::with("lives.c");
    run(&mut bench.clscope("shim lib")).ok();
    run(bench.command(bench.path("app")).env("LD_PRELOAD", "lib/libOpenCL.so.1").env("CLSCOPE_OUTPUT", "spool")).ok();
    // This also puts the library in the cache, for which there would be no room later.
    run(&mut bench.clscope("record -o whole ./app")).ok();
    let names = ["precious", "precious.old"];
    names.iter().for_each(|name| fs::write(bench.path(name), name).unwrap());
    let before = bench.files();
    // Past the first limit not even a header fits, and past the second no block does.
    for (limit, command) in [
        (8, "record -o precious true"),
        (100, "finish spool -o precious"),
        (100, "export whole --format csv -o precious"),
    ] {
        let mut shell = bench.command("sh");
        let script = format!(r#"trap '' XFSZ; exec prlimit --fsize={limit} "$0" {command}"#);
        run(shell.args(["-c", &script, env!("CARGO_BIN_EXE_clscope")])).refused("File too large");
        assert!(names.iter().all(|name| fs::read_to_string(bench.path(name)).unwrap() == *name), "{command}");
        assert_eq!(bench.files().into_iter().filter(|name| !name.contains(".spool-")).collect::<Vec<_>>(), before);
    }
}
