//! Random programs, with several threads, user events, callbacks, maps and sub-buffers, against a transitive closure.

use std::collections::BTreeSet;
use std::ops::Range;

use clscope_check::Rule;
use clscope_trace::cl::*;
use clscope_trace::{Api, Memory, Outcome};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::closure::{Closure, Graph, Strength};
use crate::script::*;

const THREADS: usize = 3;

/// The numbers pick a thread, a kind of step, a queue, and so on, each modulo what there is to pick from.
type Step = [u16; 8];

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
struct Program {
    script: Script,
    graph: Graph,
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
    /// Every access then meets every other and covers none, so the checker must name every unordered pair.
    is_staggered: bool,
}

fn meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Program {
    fn run(orders: &[bool], steps: &[Step], is_staggered: bool) -> Self {
        let mut program = Self { is_staggered, ..Self::default() };
        program.host = program.graph.node();
        for &is_in_order in orders {
            program.queues.push(Queue { id: program.script.queue_on(0, is_in_order), is_in_order, ..Queue::default() });
        }
        let parent = program.script.buffer();
        program.objects.push((parent, 0..BUFFER_BYTES));
        for part in [0..512, 512..1024, 256..768].into_iter().filter(|_| !is_staggered) {
            let memory = Memory { parent, offset_bytes: part.start, size_bytes: 512, ..Memory::default() };
            program.objects.push((program.script.memory(Api::clCreateSubBuffer, memory), part));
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
        let mut waits: Vec<_> = [a, b].into_iter().take(d % 3).filter_map(|number| self.pick(number, false)).collect();
        let open_map = self
            .maps
            .iter()
            .position(|map| map.unmap.is_none() && self.events[self.commands[map.used.command]].is_known);
        let api = match (kind, open_map) {
            (7 | 8, _) => Api::clEnqueueMarkerWithWaitList,
            (9 | 10, _) => Api::clEnqueueBarrierWithWaitList,
            (11 | 12, _) if !self.is_staggered => Api::clEnqueueMapBuffer,
            (13..=16, Some(map)) => {
                waits.push(self.commands[self.maps[map].used.command]);
                Api::clEnqueueUnmapMemObject
            }
            (17..=21, _) => Api::clEnqueueReadBuffer,
            (22 | 23, _) => Api::clEnqueueWriteBuffer,
            _ => Api::clEnqueueFillBuffer,
        };

        let is_fence = matches!(api, Api::clEnqueueMarkerWithWaitList | Api::clEnqueueBarrierWithWaitList);
        let Queue { is_in_order, commands, barriers, .. } = &self.queues[queue];
        let before =
            [&waits[..], if *is_in_order || (is_fence && waits.is_empty()) { commands } else { barriers }].concat();
        let (node, now) = (self.graph.node(), self.tick());
        self.graph.edge(now, node, Strength::Strong);
        before.iter().for_each(|&other| self.graph.edge(self.events[other].node, node, Strength::Strong));
        let gates = before.iter().flat_map(|&other| &self.events[other].gates).copied().collect();
        self.events.push(Event { id: self.script.fresh_id(), node, gates, is_known: false });
        self.commands.push(event);
        self.queues[queue].commands.push(event);
        self.queues[queue].barriers.extend((api == Api::clEnqueueBarrierWithWaitList).then_some(event));

        let (buffer, object) = self.objects[c % self.objects.len()].clone();
        let (offset, size) = if self.is_staggered {
            (command as u64, 512)
        } else {
            ((c as u64 / 4 % 3) * 128, (c as u64 / 16 % 2 + 1) * 128)
        };
        let writes = api != Api::clEnqueueReadBuffer && (api != Api::clEnqueueMapBuffer || c / 32 % 2 == 0);
        let used = Use { command, bytes: object.start + offset..object.start + offset + size, object, writes };
        let blocking = api.signature().params.iter().find(|param| param.name.starts_with("blocking"));
        let blocking = blocking.filter(|_| d / 3 % 3 == 0 && self.can_end(event));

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

    /// The pairs of commands that break each rule, if only the edges of `closure` count. A map stands for its unmap.
    fn faults(&self, closure: &Closure) -> BTreeSet<(Rule, usize, usize)> {
        let leads = |from: usize, to: usize| {
            closure.leads(self.events[self.commands[from]].node, self.events[self.commands[to]].node)
        };
        let ends_before = |map: &Map, command| map.unmap.is_some_and(|unmap| leads(unmap, command));
        let mut faults = BTreeSet::new();
        let mut add = |rule, a: &Use, b: &Use, meets: bool, is_ordered: bool| {
            if a.command != b.command && meets && (a.writes || b.writes) && !is_ordered {
                faults.insert((rule, a.command.min(b.command), a.command.max(b.command)));
            }
        };
        for a in &self.uses {
            for b in &self.uses {
                add(
                    Rule::MissingDependency,
                    a,
                    b,
                    meet(&a.bytes, &b.bytes),
                    leads(a.command, b.command) || leads(b.command, a.command),
                );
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

    fn reported(&mut self) -> BTreeSet<(Rule, usize, usize)> {
        let (_, _, findings) = check(&std::mem::take(&mut self.script).end(Outcome::Unknown));
        let as_map = |id: u64| {
            self.maps.iter().find(|map| map.unmap == Some(id as usize)).map_or(id as usize, |map| map.used.command)
        };
        let pairs =
            findings.iter().flat_map(|finding| finding.occurrences.iter().map(|occurrence| (finding.rule, occurrence)));
        let pairs = pairs
            .filter_map(|(rule, occurrence)| Some((rule, as_map(occurrence.command.0), as_map(occurrence.earlier?.0))));
        pairs.map(|(rule, a, b)| (rule, a.min(b), a.max(b))).collect()
    }
}

fn host_memory(event: usize) -> u64 {
    (event as u64 + 1) << 16
}

fn pairs(faults: &BTreeSet<(Rule, usize, usize)>, rules: &[Rule]) -> BTreeSet<(usize, usize)> {
    faults.iter().filter(|fault| rules.contains(&fault.0)).map(|&(_, a, b)| (a, b)).collect()
}

const RACES: &[Rule] = &[Rule::MissingDependency, Rule::UseWhileMapped, Rule::OverlappingMaps];
const WEAK: &[Rule] = &[Rule::BlockingWriteAssumed, Rule::PolledNotWaited];

fn programs() -> impl Strategy<Value = (Vec<bool>, Vec<Step>)> {
    (prop::collection::vec(any::<bool>(), 1..5), prop::collection::vec(any::<Step>(), 0..90))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_order_is_the_transitive_closure((orders, steps) in programs()) {
        let mut program = Program::run(&orders, &steps, true);
        let reported = program.reported();
        let [unless_weak, unless_polled, anyhow] = [Strength::Strong, Strength::BlockingWrite, Strength::Poll]
            .map(|weakest| pairs(&program.faults(&program.graph.closure(weakest)), RACES));
        prop_assert_eq!(&pairs(&reported, RACES), &anyhow);
        prop_assert_eq!(pairs(&reported, &[Rule::PolledNotWaited]), &unless_polled - &anyhow);
        prop_assert!(pairs(&reported, &[Rule::BlockingWriteAssumed]).is_subset(&(&unless_weak - &unless_polled)));
    }

    #[test]
    fn every_finding_is_a_fault_and_every_fault_leads_to_a_finding((orders, steps) in programs()) {
        let mut program = Program::run(&orders, &steps, false);
        let (reported, strong) = (program.reported(), program.graph.closure(Strength::Strong));
        let faults = program.faults(&program.graph.closure(Strength::Poll));
        for race in reported.iter().filter(|race| RACES.contains(&race.0)) {
            prop_assert!(faults.contains(race), "{race:?} is no fault");
        }
        prop_assert!(pairs(&reported, WEAK).is_subset(&(&pairs(&program.faults(&strong), RACES) - &pairs(&faults, RACES))));

        // An access that a later one stands for is not named: mending the later one's race mends its own.
        let node = |command: usize| program.events[program.commands[command]].node;
        let stands_for = |named, command| named == command || strong.leads(node(command), node(named));
        for &(rule, a, b) in &faults {
            let is_named = |&(x, y): &(usize, usize)| (stands_for(x, a) && stands_for(y, b)) || (stands_for(y, a) && stands_for(x, b));
            prop_assert!(pairs(&reported, &[rule]).iter().any(is_named), "{:?} is missed", (rule, a, b));
        }
    }
}
