//! `--contents`: decides which host memory is stored, and when.
//!
//! A source is stored before its call, and a result when the host learns that its command has ended. Memory that the
//! host shares with a device is hashed when the last command on it has ended, and stored if it has changed by the next.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use clscope_trace::api::Kind;
use clscope_trace::cl::*;
use clscope_trace::contents::{Contents as Record, Data, Holder};
use clscope_trace::{Api, Body, Enclosed, MAX_VALUE_BYTES, Memory, Note, spool};
use rustc_hash::FxHashMap;

use super::effects::{self, argument};
use super::objects::{Argument, Map, Objects};
use super::order::Order;
use super::pieces::{Pieces, digest};
use super::read_words;
use super::rows::{self, Rows};
use crate::call::Call;
use crate::recorder::ThreadRecorder;

#[derive(Default)]
pub struct Contents {
    pieces: Pieces,
    /// Maps the start of each SVM or USM allocation to its end.
    allocations: BTreeMap<u64, u64>,
    /// `CL_MEM_USE_HOST_PTR` objects, and fine-grained allocations.
    shared: FxHashMap<Holder, Shared>,
    /// The commands that have more to be stored, by id.
    pending: FxHashMap<u64, Pending>,
    /// Those of them that a user event holds back.
    gated: BTreeSet<u64>,
    /// The reads among them that can run, by the start of their destinations.
    destinations: BTreeMap<u64, (u64, u64)>,
    has_told_of_unseen: bool,
}

struct Shared {
    rows: Rows,
    /// How many commands that use it the host has not seen end.
    users: usize,
    /// What it held when it was last stored, or when its last user ended.
    digest: Data,
}

#[derive(Default)]
pub struct Pending {
    source: Rows,
    destination: Rows,
    is_map: bool,
    holders: Vec<Holder>,
}

impl Pending {
    /// The host can change fine-grained memory at any time, which only a wait tells from the device's changes.
    pub fn needs_wait(&self) -> bool {
        self.holders.iter().any(|holder| matches!(holder, Holder::Allocation(_)))
    }
}

pub fn first_record() -> Body<'static> {
    Enclosed::Contents(Record::Stored).seal()
}

fn write(thread: &ThreadRecorder, record: Record) {
    thread.write(spool::now(), &Enclosed::Contents(record).seal());
}

impl Contents {
    /// Runs before the call's entry is recorded.
    pub fn before(&mut self, call: &Call<'_>, objects: &Objects, order: &Order) -> Pending {
        use Api::*;
        let (thread, named) = (call.thread, |name| argument(call, name));
        let mut pending = Pending::default();
        let given = match call.api {
            clEnqueueUnmapMemObject | clEnqueueSVMUnmap => {
                let pointer = named("mapped_ptr") | named("svm_ptr");
                let map = objects.maps.iter().rfind(|map| map.rows.first().is_some_and(|row| row.start == pointer));
                // The host has not waited for this map, and its memory is about to go.
                if let Some((command, unseen)) =
                    map.and_then(|map| Some((map.command, self.pending.get_mut(&map.command)?)))
                {
                    unseen.destination.clear();
                    write(thread, Record::Received { command, data: Data::Missing });
                }
                Vec::from_iter(map.filter(|map| map.writes).map(|map| map.rows.clone()))
            }
            clEnqueueFillImage | clCommandFillImageKHR => vec![rows::line(named("fill_color"), 16)],
            clEnqueueMemsetINTEL => {
                write(thread, Record::Given(Data::Short(vec![named("value") as u8])));
                Vec::new()
            }
            clSetKernelArg if named("arg_size") > MAX_VALUE_BYTES as u64 && named("arg_value") != 0 => {
                vec![rows::line(named("arg_value"), named("arg_size"))]
            }
            clCreateProgramWithBinary => {
                let list = |name| read_words(call, named(name), named("num_devices")).unwrap_or_default();
                list("binaries").into_iter().zip(list("lengths")).map(|(at, bytes)| rows::line(at, bytes)).collect()
            }
            clSetUserEventStatus => {
                call.subject.inspect(|event| self.ungate(thread, objects, order, event.id()));
                Vec::new()
            }
            api if api == clEnqueueSVMFree || api.freed_pointer().is_some() => {
                for address in effects::freed_pointers(call) {
                    self.allocations.remove(&address);
                    self.shared.remove(&Holder::Allocation(address));
                }
                Vec::new()
            }
            // The program may free the host's memory as soon as it has let go of the object.
            clReleaseMemObject if let Some(mem) = call.subject.filter(|mem| mem.has_one_reference()) => {
                self.shared.remove(&Holder::Object(mem.id()));
                Vec::new()
            }
            _ if named("pattern") != 0 => vec![rows::line(named("pattern"), named("pattern_size"))],
            _ => {
                let is_hosts = |rows: &Rows| rows.first().is_none_or(|row| self.allocation_at(row.start).is_none());
                let [source, destination] = effects::transfer(call, objects).map(|rows| rows.filter(is_hosts));
                pending.destination = destination.unwrap_or_default();
                pending.source = source.clone().unwrap_or_default();
                Vec::from_iter(source)
            }
        };
        if call.plan.event.is_some() && !self.shared.is_empty() {
            pending.holders = self.holders(call, objects);
            pending.holders.iter().for_each(|&holder| self.store_changes(thread, objects, holder));
        }
        for rows in given {
            write(thread, Record::Given(self.pieces.store(thread, objects, &rows)));
        }
        pending
    }

    /// Runs after a call has made a memory object, or an allocation at `result`.
    pub fn created(&mut self, call: &Call<'_>, objects: &Objects, memory: Option<&Memory>, result: u64) {
        let flags = argument(call, "flags");
        if flags & CL_MEM_EXT_HOST_PTR_QCOM != 0 {
            return;
        }
        if let Some(memory) = memory.filter(|_| flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0) {
            let is_borrowed = flags & CL_MEM_USE_HOST_PTR != 0;
            if is_borrowed && self.allocation_at(argument(call, "host_ptr")).is_some() {
                return;
            }
            let (holder, rows) = (Holder::Object(memory.id), super::objects::given_rows(call, memory));
            let data = self.pieces.store(call.thread, objects, &rows);
            if is_borrowed {
                self.shared.insert(holder, Shared { rows, users: 0, digest: data.clone() });
            }
            return write(call.thread, Record::Put { holder, data });
        }
        let is_fine_grained = match call.api {
            _ if result == 0 => return,
            Api::clSVMAlloc => flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0,
            Api::clHostMemAllocINTEL | Api::clSharedMemAllocINTEL => true,
            Api::clDeviceMemAllocINTEL | Api::clSVMAllocWithPropertiesKHR => false,
            _ => return,
        };
        let bytes = argument(call, "size");
        self.allocations.insert(result, result.saturating_add(bytes));
        if is_fine_grained {
            let shared = Shared { rows: rows::line(result, bytes), users: 0, digest: Data::Missing };
            self.shared.insert(Holder::Allocation(result), shared);
        }
    }

    /// Runs after the command has been recorded.
    pub fn enqueued(
        &mut self,
        thread: &ThreadRecorder,
        order: &Order,
        id: u64,
        mut pending: Pending,
        map: Option<&Map>,
    ) {
        if let Some(map) = map.filter(|map| map.reads) {
            (pending.destination, pending.is_map) = (map.rows.clone(), true);
        }
        let is_gated = order.is_gated(id);
        if !is_gated {
            pending.source.clear();
        }
        if pending.source.is_empty() && pending.destination.is_empty() && pending.holders.is_empty() {
            return;
        }
        super::note(thread, Note::Lent { command: id });
        self.pending.insert(id, pending);
        if is_gated { _ = self.gated.insert(id) } else { self.begin(thread, id) }
    }

    /// The command can run from now on.
    fn begin(&mut self, thread: &ThreadRecorder, id: u64) {
        let Some(pending) = self.pending.get(&id) else { return };
        for holder in &pending.holders {
            self.shared.entry(*holder).and_modify(|shared| shared.users += 1);
        }
        if let Some(hull) = rows::hull(&pending.destination).filter(|_| !pending.is_map) {
            self.overwrite(thread, id, &hull);
            self.destinations.insert(hull.start, (hull.end, id));
        }
    }

    /// The host never sees the result of a read whose destination a later one takes.
    fn overwrite(&mut self, thread: &ThreadRecorder, id: u64, hull: &Range<u64>) {
        let near = self.destinations.range(..hull.end).rev().take_while(|(_, (end, _))| *end > hull.start);
        let rows_of = |id| self.pending.get(&id).map_or(&[][..], |pending| &pending.destination);
        let meets = |(_, (_, earlier)): &(&u64, &(u64, u64))| rows::any_meet(rows_of(*earlier), rows_of(id));
        for (start, command) in near.filter(meets).map(|(&start, &(_, id))| (start, id)).collect::<Vec<_>>() {
            self.destinations.remove(&start);
            self.pending.entry(command).and_modify(|pending| pending.destination.clear());
            write(thread, Record::Received { command, data: Data::Missing });
        }
    }

    /// The host may have been filling memory until now, for the commands that wait for `event`.
    fn ungate(&mut self, thread: &ThreadRecorder, objects: &Objects, order: &Order, event: u64) {
        let gated = self.gated.iter().filter_map(|&id| Some((id, order.other_gates(id, event)?)));
        for (command, other_gates) in gated.collect::<Vec<_>>() {
            let Some(Pending { source, holders, .. }) = self.pending.get(&command) else { continue };
            if !source.is_empty() {
                write(thread, Record::GivenAgain { command, data: self.pieces.store(thread, objects, source) });
            }
            holders.clone().into_iter().for_each(|holder| self.store_changes(thread, objects, holder));
            if other_gates == 0 {
                self.gated.remove(&command);
                self.begin(thread, command);
            }
        }
    }

    /// The host is about to learn that these commands have ended.
    pub fn ended(&mut self, thread: &ThreadRecorder, objects: &Objects, commands: &[u64]) {
        for &command in commands {
            let Some(Pending { destination, holders, .. }) = self.pending.remove(&command) else { continue };
            if let Some(first) = destination.first() {
                self.destinations.remove(&first.start);
                write(thread, Record::Received { command, data: self.pieces.store(thread, objects, &destination) });
            }
            let has_begun = !self.gated.remove(&command);
            for holder in holders.into_iter().filter(|_| has_begun) {
                let Some(shared) = self.shared.get_mut(&holder) else { continue };
                shared.users = shared.users.saturating_sub(1);
                match holder {
                    _ if shared.users > 0 => {}
                    Holder::Object(_) => shared.digest = digest(objects, &shared.rows),
                    Holder::Allocation(address) => {
                        shared.digest = self.pieces.store(thread, objects, &shared.rows);
                        write(thread, Record::Left { command, address, data: shared.digest.clone() });
                    }
                }
            }
            super::note(thread, Note::Returned { command });
        }
    }

    fn store_changes(&mut self, thread: &ThreadRecorder, objects: &Objects, holder: Holder) {
        let Some(shared) = self.shared.get_mut(&holder) else { return };
        match holder {
            // What the host does to mapped memory is stored at the unmap.
            Holder::Object(id)
                if shared.users > 0 || objects.maps.iter().any(|map| map.mem.is_some_and(|it| it.1 == id)) => {}
            Holder::Allocation(_) if shared.users > 0 => {
                if !std::mem::replace(&mut self.has_told_of_unseen, true) {
                    write(thread, Record::Unseen);
                }
            }
            _ if digest(objects, &shared.rows) == shared.digest => {}
            _ => {
                shared.digest = self.pieces.store(thread, objects, &shared.rows);
                write(thread, Record::Put { holder, data: shared.digest.clone() });
            }
        }
    }

    /// The shared memory that a command may use.
    fn holders(&self, call: &Call<'_>, objects: &Objects) -> Vec<Holder> {
        let mut given: Vec<_> = effects::named_objects(call).into_iter().map(Argument::Mem).collect();
        given.extend(["ptr", "src_ptr", "dst_ptr", "svm_ptr"].map(|name| Argument::Pointer(argument(call, name))));
        if let Some(kernel) = call.handles.find(argument(call, "kernel"), Kind::Kernel) {
            given.extend(objects.kernels.get(&kernel.id()).into_iter().flat_map(BTreeMap::values));
        }
        let is_unbounded = call.api == Api::clEnqueueCommandBufferKHR;
        let at = |address| self.allocation_at(address).map(Holder::Allocation);
        let holder = |argument: &Argument| match *argument {
            Argument::Mem(id) => {
                let mem = objects.mems.get(&id)?;
                mem.host.first().and_then(|row| at(row.start)).or(Some(Holder::Object(mem.root)))
            }
            Argument::Pointer(address) => at(address),
            Argument::Indirect => None,
        };
        let mut holders: BTreeSet<_> =
            given.iter().filter_map(holder).filter(|it| self.shared.contains_key(it)).collect();
        if is_unbounded || given.iter().any(|argument| matches!(argument, Argument::Indirect)) {
            holders.extend(self.shared.keys().filter(|holder| is_unbounded || matches!(holder, Holder::Allocation(_))));
        }
        holders.into_iter().collect()
    }

    /// The start of the allocation that holds `address`.
    fn allocation_at(&self, address: u64) -> Option<u64> {
        self.allocations.range(..=address).next_back().filter(|(_, end)| address < **end).map(|(&start, _)| start)
    }
}
