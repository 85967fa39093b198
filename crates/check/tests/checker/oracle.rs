//! Random programs, with several threads, user events, callbacks, maps, launches and sub-buffers, and what is wrong
//! with each according to a transitive closure.

use std::collections::BTreeSet;
use std::ops::Range;

use clscope_check::{Certainty, Rule, Suppressions};
use clscope_trace::cl::*;
use clscope_trace::{Api, Memory, Outcome};

use crate::closure::{Closure, Graph, Strength};
use crate::kernels::kernel;
use crate::script::*;

const THREADS: usize = 3;
const CROWDED_BYTES: u64 = 1 << 20;
/// One writes its range, one reads it, and one may write any byte.
const KERNELS: [&str; 3] = ["a[i] = data[i];", "if (a[i] > data[i]) printf(\"!\");", "a[data[i]] = 1;"];
/// The functions of the lines that end in 7.
const SUPPRESSIONS: &str = "[[suppress]]\nfunction = 'step*7'";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    /// A few ranges of a buffer and its sub-buffers. Each call has a line of its own.
    #[default]
    Mixed,
    /// Every access meets every other and covers none, so the checker must name every unordered pair.
    Staggered,
    /// Tiles all over a large buffer, from a few lines. The host waits for none of them.
    Crowded,
}

/// Two commands that break a rule, in the order of their enqueues. A map stands for its unmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub rule: Rule,
    pub commands: (usize, usize),
    pub is_certain: bool,
}

/// The numbers pick a thread, a kind of step, a queue, and so on, each modulo what there is to pick from.
pub type Step = [u16; 8];

/// A command or a user event.
#[derive(Clone, Default)]
struct Event {
    id: u64,
    node: usize,
    /// The user events that it is behind.
    gates: BTreeSet<usize>,
    /// Its call has returned, so the program can name it.
    is_known: bool,
}

#[derive(Clone)]
struct Use {
    command: usize,
    object: Range<u64>,
    bytes: Range<u64>,
    writes: bool,
    is_guess: bool,
}

struct Map {
    used: Use,
    buffer: u64,
    unmap: Option<usize>,
}

#[derive(Default)]
struct Queue {
    id: u64,
    is_in_order: bool,
    commands: Vec<usize>,
    barriers: Vec<usize>,
}

enum InFlight {
    Enqueue { event: usize, queue: usize, blocks: Option<Strength> },
    Wait(Vec<usize>),
    Finish(usize),
}

#[derive(Default)]
pub struct Program {
    script: Script,
    pub graph: Graph,
    /// The host's present. Every call that returned is before every call that begins later, on any thread.
    host: usize,
    queues: Vec<Queue>,
    objects: Vec<(u64, Range<u64>)>,
    events: Vec<Event>,
    /// The events of the commands, in the order of their enqueues.
    commands: Vec<usize>,
    unset: BTreeSet<usize>,
    threads: [Option<InFlight>; THREADS],
    uses: Vec<Use>,
    maps: Vec<Map>,
    layout: Layout,
    /// For each object, one of each of [`KERNELS`].
    kernels: Vec<[u64; 3]>,
    /// The commands that [`SUPPRESSIONS`] names.
    pub suppressed: BTreeSet<usize>,
}

impl Fault {
    fn new(rule: Rule, a: usize, b: usize, is_certain: bool) -> Self {
        Self { rule, commands: (a.min(b), a.max(b)), is_certain }
    }
}

fn meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Program {
    pub fn run(orders: &[bool], steps: &[Step], layout: Layout) -> Self {
        let mut program = Self { layout, ..Self::default() };
        program.host = program.graph.node();
        for &is_in_order in orders {
            program.queues.push(Queue { id: program.script.queue_on(0, is_in_order), is_in_order, ..Queue::default() });
        }
        let size_bytes = if layout == Layout::Crowded { CROWDED_BYTES } else { BUFFER_BYTES };
        let memory = Memory { flags: CL_MEM_COPY_HOST_PTR, size_bytes, ..Memory::default() };
        let parent = program.script.memory(Api::clCreateBuffer, memory);
        program.objects.push((parent, 0..size_bytes));
        for part in [0..512, 512..1024, 256..768].into_iter().filter(|_| layout == Layout::Mixed) {
            let memory = Memory { parent, offset_bytes: part.start, size_bytes: 512, ..Memory::default() };
            program.objects.push((program.script.memory(Api::clCreateSubBuffer, memory), part));
        }
        for &(object, _) in &program.objects {
            program.kernels.push(KERNELS.map(|body| kernel(&mut program.script, body, object)));
        }
        steps.iter().for_each(|step| program.step(step.map(usize::from)));
        (0..THREADS).for_each(|thread| program.leave(thread));
        program.unset.clone().into_iter().for_each(|gate| program.set(gate));
        program
    }

    fn tick(&mut self) -> usize {
        let now = self.graph.node();
        self.graph.edge(std::mem::replace(&mut self.host, now), now, Strength::Strong);
        now
    }

    fn learn(&mut self, events: &[usize], strength: Strength) {
        let now = self.tick();
        events.iter().for_each(|&event| self.graph.edge(self.events[event].node, now, strength));
    }

    fn can_end(&self, event: usize) -> bool {
        self.events[event].gates.is_disjoint(&self.unset)
    }

    /// Mostly a recent one, which makes for long paths.
    fn pick(&self, number: usize, must_end: bool) -> Option<usize> {
        let known = (0..self.events.len())
            .rev()
            .filter(|&event| self.events[event].is_known && (!must_end || self.can_end(event)));
        let known: Vec<_> = known.take(if number.is_multiple_of(4) { usize::MAX } else { 4 }).collect();
        known.get(number / 4 % known.len().max(1)).copied()
    }

    fn step(&mut self, [thread, kind, queue, a, b, c, d, split]: [usize; 8]) {
        let (thread, queue) = (thread % THREADS, queue % self.queues.len());
        if self.threads[thread].is_some() {
            return self.leave(thread);
        }
        self.script.thread = thread as u32 + 1;
        if self.layout == Layout::Crowded {
            self.enqueue(thread, if kind % 256 == 0 { 9 } else { 17 + kind % 15 }, queue, [a, b, c, d]);
            return self.leave(thread);
        }
        let ended = self.pick(a, true).map(|event| (event, self.events[event].id));
        match (kind % 32, ended) {
            (0, _) if self.queues[queue].commands.iter().all(|&event| self.can_end(event)) => {
                self.script.enter(Api::clFinish, &[("command_queue", Object(self.queues[queue].id))]);
                self.threads[thread] = Some(InFlight::Finish(queue));
            }
            (1, Some((event, id))) => {
                self.script.enter(Api::clWaitForEvents, &[("event_list", Objects(vec![id]))]);
                self.threads[thread] = Some(InFlight::Wait(vec![event]));
            }
            (2, Some((event, id))) => {
                self.script.poll(id, CL_COMPLETE);
                self.learn(&[event], Strength::Poll);
            }
            (3, Some((event, id))) => {
                let on_status = if b % 4 == 0 { CL_RUNNING } else { CL_COMPLETE };
                self.script.enter_callback(id, on_status);
                self.learn(&[event][..usize::from(on_status == CL_COMPLETE)], Strength::Strong);
                self.unset.first().copied().into_iter().for_each(|gate| self.set(gate));
                self.script.leave(0, 0, None);
            }
            (4 | 5, _) => {
                let (id, node, gate) = (self.script.user_event(), self.graph.node(), self.events.len());
                self.events.push(Event { id, node, gates: [gate].into(), is_known: true });
                self.unset.insert(gate);
            }
            (6, _) => {
                self.unset.iter().nth(a % self.unset.len().max(1)).copied().into_iter().for_each(|gate| self.set(gate))
            }
            (kind, _) => self.enqueue(thread, kind, queue, [a, b, c, d]),
        }
        if split % 3 != 0 {
            self.leave(thread);
        }
    }

    fn set(&mut self, gate: usize) {
        self.script.set_user_event(self.events[gate].id, CL_COMPLETE);
        self.unset.remove(&gate);
        let now = self.tick();
        self.graph.edge(now, self.events[gate].node, Strength::Strong);
    }

    fn enqueue(&mut self, thread: usize, kind: usize, queue: usize, [a, b, c, d]: [usize; 4]) {
        // Enqueues that overlap on an in-order queue have no one order, and have tests of their own.
        let is_busy = |call: &InFlight| matches!(call, InFlight::Enqueue { queue: other, .. } if *other == queue);
        if self.queues[queue].is_in_order && self.threads.iter().flatten().any(is_busy) {
            return;
        }
        let (event, command) = (self.events.len(), self.commands.len());
        let count = if self.layout == Layout::Crowded { usize::from(d % 64 == 0) } else { d % 3 };
        let mut waits: Vec<_> = [a, b].into_iter().take(count).filter_map(|number| self.pick(number, false)).collect();
        let open_map = self
            .maps
            .iter()
            .position(|map| map.unmap.is_none() && self.events[self.commands[map.used.command]].is_known);
        let api = match (kind, open_map) {
            (7 | 8, _) => Api::clEnqueueMarkerWithWaitList,
            (9 | 10, _) => Api::clEnqueueBarrierWithWaitList,
            (11 | 12, _) if self.layout == Layout::Mixed => Api::clEnqueueMapBuffer,
            (13..=16, Some(map)) => {
                waits.push(self.commands[self.maps[map].used.command]);
                Api::clEnqueueUnmapMemObject
            }
            (17..=21, _) => Api::clEnqueueReadBuffer,
            (22 | 23, _) => Api::clEnqueueWriteBuffer,
            (24..=28, _) if self.layout != Layout::Staggered => Api::clEnqueueNDRangeKernel,
            _ => Api::clEnqueueFillBuffer,
        };

        let is_fence = matches!(api, Api::clEnqueueMarkerWithWaitList | Api::clEnqueueBarrierWithWaitList);
        let Queue { is_in_order, commands, barriers, .. } = &self.queues[queue];
        let implied = match is_in_order {
            true => &commands[commands.len().saturating_sub(1)..],
            false if is_fence && waits.is_empty() => commands,
            false => barriers,
        };
        let before = [&waits[..], implied].concat();
        let (node, now) = (self.graph.node(), self.tick());
        self.graph.edge(now, node, Strength::Strong);
        before.iter().for_each(|&other| self.graph.edge(self.events[other].node, node, Strength::Strong));
        let gates = before.iter().flat_map(|&other| &self.events[other].gates).copied().collect();
        self.events.push(Event { id: self.script.fresh_id(), node, gates, is_known: false });
        self.commands.push(event);
        self.queues[queue].commands.push(event);
        self.queues[queue].barriers.extend((api == Api::clEnqueueBarrierWithWaitList).then_some(event));

        let (buffer, object) = self.objects[c % self.objects.len()].clone();
        let (offset, size) = match self.layout {
            Layout::Mixed => ((c as u64 / 4 % 3) * 128, (c as u64 / 16 % 2 + 1) * 128),
            Layout::Staggered => (command as u64, 512),
            Layout::Crowded => (c as u64 % 8000 * 128, (b as u64 % 4 + 1) * 64),
        };
        // A guess meets all of its object, so in a crowd it must be rare.
        let is_guess =
            api == Api::clEnqueueNDRangeKernel && kind >= 27 && (self.layout == Layout::Mixed || a % 64 == 0);
        let body = if is_guess { 2 } else { usize::from(kind == 24) };
        let writes = match api {
            Api::clEnqueueMapBuffer => c / 32 % 2 == 0,
            Api::clEnqueueNDRangeKernel => body != 1,
            _ => api != Api::clEnqueueReadBuffer,
        };
        let bytes = if is_guess { object.clone() } else { object.start + offset..object.start + offset + size };
        let used = Use { command, bytes, object, writes, is_guess };
        let blocking = api.signature().params.iter().find(|param| param.name.starts_with("blocking"));
        let blocking = blocking.filter(|_| d / 3 % 3 == 0 && self.can_end(event) && self.layout != Layout::Crowded);

        let mut args = vec![("command_queue", Object(self.queues[queue].id))];
        args.push(("event_wait_list", Objects(waits.iter().map(|&other| self.events[other].id).collect())));
        args.extend(blocking.map(|param| (param.name, Int(1))));
        let region = [("buffer", Object(buffer)), ("offset", Int(offset)), ("size", Int(size))];
        match (api, open_map) {
            _ if is_fence => {}
            (Api::clEnqueueUnmapMemObject, Some(map)) => {
                let map = &mut self.maps[map];
                map.unmap = Some(command);
                args.extend([
                    ("memobj", Object(map.buffer)),
                    ("mapped_ptr", Int(host_memory(self.commands[map.used.command]))),
                ]);
            }
            (Api::clEnqueueNDRangeKernel, _) => {
                args.push(("kernel", Object(self.kernels[c % self.objects.len()][body])));
                args.extend([
                    ("global_work_offset", Ints(vec![offset / 4])),
                    ("global_work_size", Ints(vec![size / 4])),
                ]);
                self.uses.push(used);
            }
            (Api::clEnqueueMapBuffer, _) => {
                args.extend(
                    region.into_iter().chain([("map_flags", Int(if writes { CL_MAP_WRITE } else { CL_MAP_READ }))]),
                );
                self.maps.push(Map { used, buffer, unmap: None });
            }
            _ => {
                args.extend(
                    region
                        .into_iter()
                        .chain((api != Api::clEnqueueFillBuffer).then_some(("ptr", Int(host_memory(event))))),
                );
                self.uses.push(used);
            }
        }
        // In a crowd a line has one kind of access, so that a finding is as certain as each of its occurrences.
        self.script.line = (self.layout == Layout::Crowded).then_some(100 + kind as u32 + 20 * u32::from(is_guess));
        let ended_map = self.maps.iter().find(|map| map.unmap == Some(command)).map(|map| map.used.command);
        self.suppressed.extend((self.script.next_line() % 10 == 7).then_some(ended_map.unwrap_or(command)));
        self.script.enter(api, &args);
        let strength = if api == Api::clEnqueueWriteBuffer { Strength::BlockingWrite } else { Strength::Strong };
        self.threads[thread] = Some(InFlight::Enqueue { event, queue, blocks: blocking.map(|_| strength) });
    }

    fn leave(&mut self, thread: usize) {
        let Some(call) = self.threads[thread].take() else { return };
        self.script.thread = thread as u32 + 1;
        let ended = match call {
            InFlight::Enqueue { event, blocks, .. } => {
                self.events[event].is_known = true;
                self.script.leave(0, self.events[event].id, Some(Int(host_memory(event))));
                return blocks.into_iter().for_each(|strength| self.learn(&[event], strength));
            }
            InFlight::Wait(events) => events,
            InFlight::Finish(queue) => {
                self.queues[queue].commands.iter().copied().filter(|&event| self.can_end(event)).collect()
            }
        };
        self.script.leave(0, 0, None);
        self.learn(&ended, Strength::Strong);
    }

    pub fn leads(&self, closure: &Closure, from: usize, to: usize) -> bool {
        closure.leads(self.events[self.commands[from]].node, self.events[self.commands[to]].node)
    }

    /// What is wrong if only the edges of `closure` count.
    pub fn faults(&self, closure: &Closure) -> BTreeSet<Fault> {
        let leads = |from, to| self.leads(closure, from, to);
        let ends_before = |map: &Map, command| map.unmap.is_some_and(|unmap| leads(unmap, command));
        let mut faults = BTreeSet::new();
        let mut add = |rule, a: &Use, b: &Use, meets: bool, is_ordered: bool| {
            if a.command != b.command && meets && (a.writes || b.writes) && !is_ordered {
                faults.insert(Fault::new(rule, a.command, b.command, !a.is_guess && !b.is_guess));
            }
        };
        for (at, a) in self.uses.iter().enumerate() {
            for b in self.uses[..at].iter().filter(|b| meet(&a.bytes, &b.bytes)) {
                add(Rule::MissingDependency, a, b, true, leads(a.command, b.command) || leads(b.command, a.command));
            }
        }
        for map in &self.maps {
            let a = &map.used;
            for b in &self.uses {
                add(
                    Rule::UseWhileMapped,
                    a,
                    b,
                    meet(&a.object, &b.object),
                    leads(b.command, a.command) || ends_before(map, b.command),
                );
            }
            for other @ Map { used: b, .. } in &self.maps {
                add(
                    Rule::OverlappingMaps,
                    a,
                    b,
                    meet(&a.bytes, &b.bytes),
                    ends_before(map, b.command) || ends_before(other, a.command),
                );
            }
        }
        faults
    }

    /// What the checker says, with or without [`SUPPRESSIONS`].
    pub fn reported(&mut self, suppresses: bool) -> BTreeSet<Fault> {
        let suppressions = Suppressions::parse(if suppresses { SUPPRESSIONS } else { "" }).unwrap();
        let (model, checker, findings) =
            check_with(&std::mem::take(&mut self.script).end(Outcome::Unknown), &suppressions);
        let coverage = checker.coverage(&model, &findings);
        assert!(model.is_complete() && (coverage.commands == 0 || coverage.caveats().count() == 0), "{coverage:?}");
        let as_map = |id: u64| {
            self.maps.iter().find(|map| map.unmap == Some(id as usize)).map_or(id as usize, |map| map.used.command)
        };
        let mut faults = BTreeSet::new();
        for finding in findings.iter().filter(|finding| !suppressions.hides(&model, finding)) {
            let is_certain = finding.certainty == Certainty::Certain;
            let pairs = finding.occurrences.iter().filter_map(|it| Some((as_map(it.command.0), as_map(it.earlier?.0))));
            faults.extend(pairs.map(|(a, b)| Fault::new(finding.rule, a, b, is_certain)));
        }
        faults
    }
}

fn host_memory(event: usize) -> u64 {
    (event as u64 + 1) << 16
}
