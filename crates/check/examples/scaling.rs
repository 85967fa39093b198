//! How the time of a check grows with the commands: `cargo run --release -p clscope-check --example scaling [COUNT]`.

#[path = "../tests/checker/script.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod script;

use std::time::Instant;

use clscope_trace::{Api, Outcome};

use self::script::*;

const RUNS: usize = 5;
const BUFFERS: usize = 64;

/// Fills of random buffers on `queues` in turn, with no host wait. Each waits for the buffer's last fill, and for
/// another's, unless the program is to race.
fn graph(count: usize, queues: usize, is_in_order: bool, races: bool) -> Script {
    let mut script = Script::default();
    script.line = Some(1);
    let queues: Vec<_> = (0..queues).map(|_| script.queue_on(0, is_in_order)).collect();
    let mut buffers = [(); BUFFERS].map(|()| (script.buffer(), None));
    let mut random = 1u64;
    for &queue in queues.iter().cycle().take(count) {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (target, other) = ((random >> 33) as usize % BUFFERS, (random >> 45) as usize % BUFFERS);
        let waits: Vec<_> = [buffers[target].1, buffers[other].1].into_iter().flatten().filter(|_| !races).collect();
        let event = script.fill(queue, buffers[target].0, 0..BUFFER_BYTES, &waits);
        script.call(Api::clFlush, &[("command_queue", Object(queue))], None);
        if let Some(old) = buffers[target].1.replace(event) {
            script.call(Api::clReleaseEvent, &[("event", Object(old))], None);
        }
    }
    script
}

fn main() {
    let count: usize = std::env::args().nth(1).map_or(100_000, |count| count.parse().expect("a number of commands"));
    let shapes = [
        ("4 in-order queues", 4, true, false),
        ("1 out-of-order queue", 1, false, false),
        ("1,000 in-order queues", 1000, true, false),
        ("every command races", 1, false, true),
    ];
    println!("{:<24} {:>12} {:>12} {:>6}", "", count, 10 * count, "ratio");
    for (name, queues, is_in_order, races) in shapes {
        let traces = [count, 10 * count].map(|count| graph(count, queues, is_in_order, races).end(Outcome::Exited(0)));
        let mut times = [Vec::new(), Vec::new()];
        for (trace, size) in traces.iter().zip(0..).cycle().take(2 * RUNS) {
            let start = Instant::now();
            let (.., findings) = check(trace);
            times[size].push(start.elapsed().as_secs_f64());
            assert_eq!(findings.len(), usize::from(races));
        }
        let [small, large] = times.map(|mut times| *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1);
        println!("{name:<24} {:>9.0} ms {:>9.0} ms {:>6.1}", 1e3 * small, 1e3 * large, large / small);
    }
}
