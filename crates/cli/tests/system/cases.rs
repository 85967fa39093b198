//! Each case reports exactly the rules in its header, at the lines that it marks, and runs as it does untraced.

use std::collections::BTreeSet;
use std::fs;

use crate::cuts::try_cuts_of;
use crate::support::*;

const SKIP: i32 = 77;
pub const BEYOND_POCL: &str = "\n// beyond-pocl: ";

/// The case has been compiled to `./app`.
pub fn check_case(bench: &Bench, name: &str, left_out: &[&str]) {
    let source = fs::read_to_string(programs().join("cases").join(name)).unwrap();
    let header = source.lines().map_while(|line| line.strip_prefix("// ")).filter_map(|line| line.split_once(": "));
    let flags = header.clone().find(|(key, _)| *key == "record-flags").map_or("", |(_, flags)| flags);
    let header = header.filter(|(key, _)| key.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
    let (env, variants): (Vec<_>, Vec<_>) = header.partition(|(key, _)| *key == "env");
    let (phrases, variants): (Vec<_>, Vec<_>) = variants.into_iter().partition(|(key, _)| *key == "says");
    let mut env: Vec<_> = env.iter().filter_map(|(_, setting)| setting.split_once('=')).collect();
    assert!(!variants.is_empty(), "{name} has no variants");

    if source.contains(BEYOND_POCL) && std::env::var_os("OCL_ICD_VENDORS").is_none() {
        bench.compile("extension_driver.c", "driver.so", &["-shared", "-fPIC", "-w"]);
        env.push(("OCL_ICD_VENDORS", "./driver.so"));
    }
    for (variant, verdict) in variants.into_iter().filter(|(variant, _)| !left_out.contains(variant)) {
        let bare = run(bench.program(bench.path("app")).arg(variant).envs(env.clone()));
        if bare.status == SKIP {
            assert!(std::env::var_os("OCL_ICD_VENDORS").is_some(), "PoCL runs every case: {name} {}", bare.stderr);
            continue;
        }
        let traced = run(bench.clscope(&format!("record {flags} -o {TRACE} -- ./app {variant}")).envs(env.clone()));
        assert_eq!(traced.status, bare.status, "{name} {variant}: {}", traced.stderr);

        try_cuts_of(&format!("{name} {variant}"), &bench.path(TRACE), 4);
        let findings = bench.findings_and_advice();
        let words = || verdict.split(' ').filter(|word| *word != "clean");
        let required: BTreeSet<_> = words().filter(|word| !word.contains(['?', '!'])).collect();
        let optional: BTreeSet<_> = words().filter_map(|word| word.strip_suffix('?')).collect();
        let counts = |finding: &&serde_json::Value| {
            finding["severity"] != "advice" || verdict.contains(finding["rule"].as_str().unwrap())
        };
        let found: BTreeSet<_> =
            findings.iter().filter(counts).map(|finding| finding["rule"].as_str().unwrap()).collect();
        assert_eq!(&found - &optional, required, "{name} {variant}: {findings:#?}");
        if required.is_empty() {
            assert_eq!((traced.status, traced.stdout), (0, bare.stdout), "{name} {variant}");
            continue;
        }
        for phrase in phrases.iter().filter_map(|(_, rest)| rest.strip_prefix(variant)?.strip_prefix(' ')) {
            assert!(findings.iter().any(|it| it.to_string().contains(phrase)), "{name} {variant}: {findings:#?}");
        }
        let sites = findings.iter().flat_map(|finding| list(&finding["sites"]));
        let named: BTreeSet<_> = sites
            .filter(|site| site["file"].as_str().unwrap().ends_with(name))
            .map(|site| site["line"].as_u64().unwrap())
            .collect();
        for (number, line) in (1..).zip(source.lines()) {
            let is_marked = line
                .split_once("// here")
                .is_some_and(|(_, rest)| rest.is_empty() || rest.split(' ').any(|word| word == variant));
            assert!(!is_marked || named.contains(&number), "{name} {variant}: no finding names line {number}");
        }
    }
}

pub fn case_names() -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(programs().join("cases"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| name.ends_with(".c"));
    names.sort();
    assert!(names.len() > 20);
    names
}

macro_rules! cases {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            let name = concat!(stringify!($name), ".c");
            check_case(&Bench::with(&format!("cases/{name}")), name, &[]);
        })*

        #[test]
        fn every_case_has_a_test() {
            assert_eq!(case_names(), [$(concat!(stringify!($name), ".c")),*]);
        }
    };
}

cases! {
    access_depends_on_the_build
    argument_released_before_launch
    array_behind_a_buffer
    array_sum
    blocking_write_other_queue
    borrowed_pixels_outlive_call
    built_in_every_call
    certain_race_behind_a_guess
    coarse_svm_store_without_map
    command_buffer_edges
    command_buffer_replayed
    context_fetched_from_queue
    default_device_queue_twice
    device_address_argument
    fetched_but_never_called
    finish_behind_closed_gate
    first_launch_compiles
    first_of_many_tiles
    format_with_no_log
    halves_of_one_buffer
    host_allocations
    image_converted_in_place
    image_copied_from_host_rows
    indirect_lists_add_up
    inner_event_never_released
    kernel_writes_under_read_map
    killed_after_race
    launch_fails_unnoticed
    lent_memory
    loads_opencl_itself
    marker_is_no_barrier
    mutable_launch
    only_last_event_awaited
    only_last_map_awaited
    ordered_by_callback
    ordered_by_semaphore
    overlap_with_file_output
    partly_written
    pinned_staging
    plans_share_cached_kernel
    polled_by_profiling_query
    polled_then_used_elsewhere
    polling_unflushed_marker
    probes_for_optional_kernel
    program_scope_variable
    queues_finished_in_wrong_order
    rounded_up_launch
    second_view_maps_again
    shared_input_without_const
    side_by_side_tiles
    sizes_and_shapes
    source_as_people_save_it
    stopped_while_ahead
    store_through_read_map
    svm_atomics_on_one_device
    svm_freed_by_callback
    svm_freed_while_queued
    swapped_generations_read_only
    system_svm_argument
    thread_local_queue
    threaded_frames
    tiles_of_an_image
    tracer_is_invisible
    tracer_knows_unnamed_kernels
    tracer_sees_calls_after_main
    two_buffers_one_host_array
    two_devices_one_buffer
    upload_from_dead_stack_frame
    usm_freed_or_read_too_early
    warm_binary_cache
    zero_times_fresh_output
}

#[test]
fn a_storm_of_commands_is_clean_counted_and_timed() {
    let bench = Bench::with("storm.c");
    // That driver describes no kernel's parameters, and has no `work` kernel.
    bench.compile("null_driver.c", "null.so", &["-shared", "-fPIC", "-w"]);
    let loads = ["kernels 3000", "pingpong 1500", "graph 2000", "graph 2000 3", "calls 3000", "work 100"];
    let drivers = [None, Some(("OCL_ICD_VENDORS", bench.path("null.so")))];
    for (load, driver) in
        loads.iter().map(|load| (load, &drivers[0])).chain(loads[..5].iter().map(|load| (load, &drivers[1])))
    {
        let ran = run(bench.record(&format!("./app {load}")).envs(driver.clone())).ok();
        let commands: u64 =
            ran.stdout.lines().find_map(|line| line.strip_prefix("commands ")).unwrap().parse().unwrap();
        let stats = bench.stats();
        assert!(
            stats["complete"] == true && stats["commands"] == commands && stats["commands_timed"] == commands,
            "{load}: {stats}"
        );
        if *load == "graph 2000 3" && driver.is_none() {
            try_cuts_of(load, &bench.path(TRACE), 3);
        }
        // It finishes its queues now and then, and what that costs depends on the machine's load.
        assert_eq!(bench.findings().first(), None, "{load}");
    }
}
