//! One process's objects, each with the calls that made it what it is now. Those that nothing needs are swept away.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use clscope_trace::api::{Kind, Returns, Role, Type};
use clscope_trace::cl::*;
use clscope_trace::{Api, Args, Body, Edge, Value};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::call::{Call, Ids, Kept, RecordNumber, Script, ids_in};
use super::holds::{BlockedCommands, MaybeBlocked};

/// A sweep waits until the objects have doubled and grown by this many, so that it costs a constant for each.
const SWEEP_SLACK: usize = 1 << 10;

#[derive(Default)]
pub struct Objects {
    all: FxHashMap<u64, Object>,
    after_sweep: usize,
    holds: BlockedCommands,
    /// Live allocations by address, with their sizes and ids.
    allocations: BTreeMap<u64, (u64, u64)>,
    /// The maps that no unmap has been enqueued for, by object and pointer.
    open_maps: FxHashMap<(u64, u64), Vec<u64>>,
    /// The program that gave each binary. One that is made from that binary has its code from there.
    binaries: FxHashMap<u64, u64>,
}

/// A command is one too, by the id of its event.
#[derive(Default)]
struct Object {
    description: Option<Kept>,
    name: Option<Kept>,
    /// A program's build log, or a command's error.
    result: Option<Kept>,
    created: Option<Rc<Call>>,
    /// The program's own.
    references: u64,
    released: Option<Rc<Call>>,
    /// The last call that set each thing about it.
    settings: Vec<((Api, u64), Rc<Call>)>,
    /// A map and its unmap, or a signal and its wait: either one alone would be taken to be still open.
    partners: Vec<u64>,
    is_out_of_order: bool,
}

impl Object {
    fn calls(&self) -> impl Iterator<Item = &Rc<Call>> {
        self.created.iter().chain(&self.released).chain(self.settings.iter().map(|(_, call)| call))
    }

    /// The references to an object that came from an unrecorded function cannot be counted.
    fn is_live(&self) -> bool {
        self.references > 0 || self.created.is_none()
    }
}

impl Objects {
    /// Takes in a record that is about one object. Says whether it was.
    pub fn describe(&mut self, place: RecordNumber, thread: u32, body: &Body<'_>) -> bool {
        let kept = || Some(Kept::new(place, thread, body));
        match body {
            Body::Queue(queue) => {
                let object = self.all.entry(queue.id).or_default();
                object.description = kept();
                object.is_out_of_order = queue.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
            }
            Body::Memory(memory) => self.all.entry(memory.id).or_default().description = kept(),
            Body::Kernel(kernel) => self.all.entry(kernel.id).or_default().description = kept(),
            Body::Build(build) => self.all.entry(build.program).or_default().result = kept(),
            &Body::Status { command, status: ..0 } => self.change(command, |object| object.result = kept()),
            &Body::Window(Edge::Retained { id, count }) => {
                self.change(id, |object| object.references = object.references.saturating_add(count));
            }
            _ => return false,
        }
        true
    }

    pub fn name(&mut self, id: u64, record: Kept) {
        self.change(id, |object| object.name = Some(record));
    }

    pub fn returned(&mut self, call: &Call) {
        let Some(returned) = &call.returned else { return };
        let (api, role) = (call.api, call.api.role());
        let is_idle = match role {
            Role::Flush | Role::Wait | Role::Callback => true,
            // A release counts from its entry, and a build that fails still leaves its mark.
            Role::Release | Role::Build => false,
            _ => returned.status < 0,
        };
        if is_idle {
            return;
        }
        let args = &call.args();
        match role {
            Role::Enqueue => self.enqueued(call, args, returned.command),
            Role::Build if api != Api::clLinkProgram => {
                let devices = FxBuildHasher.hash_one((ids_in(args.values[2]).collect::<Vec<_>>(), returned.status));
                self.set(args.id(0), (api, devices), self.copy_call(call, args, true));
            }
            Role::Create | Role::Build => self.created(call, args),
            Role::Retain => {
                self.change(args.id(0), |object| (object.references, object.released) = (object.references + 1, None));
            }
            Role::Release => self.release(args.id(0), call),
            Role::Set => self.configured(call, args),
            Role::Record => self.set(args.id(0), (api, call.entered), self.copy_call(call, args, true)),
            Role::Query => self.queried(call, args),
            _ if let Some(pointer) = api.freed_pointer() => {
                self.free(args.int(pointer), call);
            }
            _ => {}
        }
    }

    fn change(&mut self, id: u64, change: impl FnOnce(&mut Object)) {
        if let Some(object) = self.all.get_mut(&id) {
            change(object);
        }
    }

    fn copy_call(&self, call: &Call, args: &Args<'_>, with_settings: bool) -> Rc<Call> {
        let mut kept = call.clone();
        if !self.allocations.is_empty() {
            let addresses = args.values_where(|ty| ty == Type::Pointer).map(Value::int);
            kept.allocations.extend(addresses.filter_map(|address| self.allocation_at(address)));
        }
        if with_settings {
            // A command buffer's recordings and a program's builds do not rest on their forerunners.
            let is_used = |ty: Type| match ty.kind() {
                Some(Kind::CommandBuffer) => call.api.role() != Role::Record,
                kind => matches!(kind, Some(Kind::Kernel | Kind::Program)),
            };
            let is_rebuild = matches!(call.api, Api::clBuildProgram | Api::clCompileProgram);
            let settings = args.ids_where(is_used).filter_map(|id| self.all.get(&id)).flat_map(|it| &it.settings);
            let settings = settings.map(|(_, call)| call).filter(|call| !is_rebuild || call.api.role() != Role::Build);
            kept.settings.extend(settings.cloned());
        }
        Rc::new(kept)
    }

    fn allocation_at(&self, address: u64) -> Option<u64> {
        let (start, &(size, id)) = self.allocations.range(..=address).next_back()?;
        (address - start < size).then_some(id)
    }

    fn created(&mut self, call: &Call, args: &Args<'_>) {
        let mut ids: Vec<_> = args.ids_where(|ty| matches!(ty, Type::KernelsOut(_))).collect();
        ids.extend(ids_in(args.result_or_zero()));
        if call.api.signature().returns == Returns::Address && args.result_or_zero().int() != 0 {
            // An allocation has no id, and the shim's never get this high.
            let id = u64::MAX - call.entered;
            self.allocations.insert(args.result_or_zero().int(), (args.named("size").map_or(0, Value::int), id));
            ids.push(id);
        }
        let kept = self.copy_call(call, args, true);
        for id in ids {
            let object = self.all.entry(id).or_default();
            // Asking for the default device queue again retains the one that exists.
            if object.references > 0 && call.api.signature().returns == Returns::Queue {
                object.references += 1;
                continue;
            }
            (object.created, object.references) = (Some(kept.clone()), 1);
            self.holds.unset.extend((call.api == Api::clCreateUserEvent).then_some(id));
        }
    }

    fn release(&mut self, id: u64, call: &Call) {
        self.change(id, |object| {
            if object.references == 1 {
                object.released = Some(Rc::new(call.clone()));
            }
            object.references = object.references.saturating_sub(1);
        });
    }

    fn free(&mut self, address: u64, call: &Call) {
        if let Some((_, id)) = self.allocations.remove(&address) {
            self.release(id, call);
        }
    }

    fn set(&mut self, id: u64, key: (Api, u64), call: Rc<Call>) {
        self.change(id, |Object { settings, .. }| {
            // A recording replaces nothing, and a command buffer can have very many.
            let searched = if key.0.role() == Role::Record { &mut [][..] } else { settings.as_mut_slice() };
            match searched.iter_mut().find(|(other, _)| *other == key) {
                Some((_, earlier)) => *earlier = call,
                None => settings.push((key, call)),
            }
        });
    }

    fn configured(&mut self, call: &Call, args: &Args<'_>) {
        use Api::*;
        let key = match call.api {
            clSetKernelArg
            | clSetKernelArgSVMPointer
            | clSetKernelArgMemPointerINTEL
            | clSetKernelArgDevicePointerEXT => (clSetKernelArg, args.int(1)),
            clSetKernelExecInfo | clSetProgramSpecializationConstant | clSetEventCallback => (call.api, args.int(1)),
            clSetCommandQueueProperty => {
                if args.int(1) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
                    self.change(args.id(0), |queue| queue.is_out_of_order = args.int(2) != 0);
                }
                (call.api, args.int(1))
            }
            clSetUserEventStatus => {
                self.holds.unset.remove(&args.id(0));
                (call.api, 0)
            }
            api => (api, 0),
        };
        self.set(args.id(0), key, self.copy_call(call, args, false));
    }

    /// A handle that a query has handed out may be used after its last release.
    fn queried(&mut self, call: &Call, args: &Args<'_>) {
        for id in ids_in(args.result_or_zero()) {
            self.set(id, (Api::clGetContextInfo, 0), Rc::new(call.clone()));
        }
        if let (Api::clGetProgramInfo, Value::Ints(hashes)) = (call.api, args.result_or_zero()) {
            self.binaries.extend(hashes.iter().map(|hash| (hash, args.id(0))));
        }
        // The answer is a program's binaries, or a buffer's device addresses.
        if let Value::Ints(_) = args.result_or_zero() {
            self.set(args.id(0), (call.api, args.int(1)), Rc::new(call.clone()));
        }
    }

    fn enqueued(&mut self, call: &Call, args: &Args<'_>, id: u64) {
        use Api::*;
        let has_event = args.values_where(|ty| ty == Type::EventOut).any(|pointer| pointer.int() != 0);
        let is_semaphore = matches!(call.api, clEnqueueWaitSemaphoresKHR | clEnqueueSignalSemaphoresKHR);
        let may_be_held = self.holds.is_any() || is_semaphore;
        if may_be_held {
            self.holds.add(id, self.maybe_blocked(call, args));
        }
        let in_svm = |index| (self.allocation_at(args.int(index)).unwrap_or(0), args.int(index));
        let (opens, closes) = match call.api {
            clEnqueueMapBuffer | clEnqueueMapImage => (Some((args.id(1), args.result_or_zero().int())), None),
            clEnqueueSVMMap => (Some(in_svm(3)), None),
            clEnqueueUnmapMemObject => (None, Some((args.id(1), args.int(2)))),
            clEnqueueSVMUnmap => (None, Some(in_svm(1))),
            _ => (None, None),
        };
        let mut partners = Vec::from_iter(closes.and_then(|key| self.open_maps.get_mut(&key)?.pop()));
        opens.into_iter().for_each(|key| self.open_maps.entry(key).or_default().push(id));
        if is_semaphore {
            for semaphore in ids_in(args.values[2]) {
                if self.is_own_semaphore(semaphore) {
                    partners.extend(self.holds.take_turn(semaphore, id, call.api == clEnqueueWaitSemaphoresKHR));
                }
            }
        }
        if has_event || may_be_held || opens.is_some() || !partners.is_empty() {
            partners.iter().for_each(|&partner| self.change(partner, |partner| partner.partners.push(id)));
            let created = Some(self.copy_call(call, args, may_be_held));
            self.all.insert(id, Object { created, references: has_event.into(), partners, ..Object::default() });
        }
        // With a callback, it is the callback that frees the memory, if anything does.
        if call.api == clEnqueueSVMFree && args.int(3) == 0 {
            args.values[2].ints().for_each(|address| self.free(address, call));
        }
    }

    fn creation(&self, id: u64) -> Option<Args<'_>> {
        Some(self.all.get(&id)?.created.as_ref()?.args())
    }

    /// The other side of one that is imported or exported is out of sight, so its turns cannot be counted.
    fn is_own_semaphore(&self, id: u64) -> bool {
        self.creation(id).is_some_and(|args| clscope_trace::api::is_own_semaphore(args.values[1].ints()))
    }

    fn maybe_blocked(&self, call: &Call, args: &Args<'_>) -> MaybeBlocked {
        let queue = match (call.api, args.id(1)) {
            (Api::clEnqueueCommandBufferKHR, 0) => {
                self.creation(args.id(2)).and_then(|buffer| ids_in(buffer.named("queues")?).next()).unwrap_or(0)
            }
            (Api::clEnqueueCommandBufferKHR, queue) => queue,
            _ => args.id(0),
        };
        MaybeBlocked::new(call.entered, args, queue, self.all.get(&queue).is_none_or(|queue| !queue.is_out_of_order))
    }

    pub fn is_due_for_sweep(&self) -> bool {
        self.all.len() >= 2 * self.after_sweep + SWEEP_SLACK
    }

    /// Drops what neither the program, nor a call in flight, nor anything that those need can name any more.
    pub fn sweep<'a>(&mut self, in_flight: impl Iterator<Item = &'a Call>) {
        let (mut needs, mut enqueues) = (Vec::new(), Vec::new());
        for call in in_flight {
            let args = call.args();
            call.name_needs(&mut needs);
            needs.extend(args.events());
            enqueues.extend((call.api.role() == Role::Enqueue).then(|| self.maybe_blocked(call, &args)));
        }
        let Self { all, holds, open_maps, binaries, .. } = self;
        holds.sift(&enqueues);
        let is_live = |id: &u64| all.get(id).is_none_or(Object::is_live);
        holds.signals.retain(|semaphore, _| is_live(semaphore));
        open_maps.retain(|(mem, _), maps| !maps.is_empty() && is_live(mem));
        needs.extend(holds.needs().chain(open_maps.values().flatten().chain(binaries.values()).copied()));
        needs.extend(all.iter().filter(|(_, object)| object.is_live()).map(|(id, _)| id));

        let mut needed = FxHashSet::default();
        while let Some(id) = needs.pop() {
            if let Some(object) = all.get(&id).filter(|_| needed.insert(id)) {
                object.calls().for_each(|call| call.name_needs(&mut needs));
                needs.extend(&object.partners);
            }
        }
        all.retain(|id, _| needed.contains(id));
        holds.unset.retain(|id| needed.contains(id));
        self.after_sweep = self.all.len();
    }

    /// Just after a sweep. `end` is the place of the last record so far.
    pub fn write(&self, process: u32, end: RecordNumber, script: &mut Script) {
        let made_up = |place, id, body: Body<'_>| ((place, id), (process, Kept::new(place, 0, &body)));
        for (&id, object) in &self.all {
            let records = object.description.iter().chain(&object.name).chain(&object.result);
            script.extend(records.map(|record| ((record.place, 0), (process, record.clone()))));
            for call in object.calls() {
                call.write(process, script);
                // Its times may have been dropped, and a reader would wait for them.
                let command = call.returned.as_ref().map_or(0, |returned| returned.command);
                if command != 0 && !self.holds.is_held(command) {
                    script.extend([made_up(end, command, Body::Status { command, status: CL_COMPLETE })]);
                }
            }
            if let (Some(returned), count @ 1..) =
                (object.created.as_ref().and_then(|call| call.returned.as_ref()), object.references.saturating_sub(1))
            {
                script.extend([made_up(returned.place, id, Body::Window(Edge::Retained { id, count }))]);
            }
        }
    }
}
