//! The program's objects, as of the command that is being planned.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::{Context, Result};
use clscope_model::*;
use clscope_trace::api::Role;
use clscope_trace::cl::*;
use clscope_trace::contents::Data;
use clscope_trace::{Api, MAX_VALUE_BYTES, Value};
use rustc_hash::FxHashMap;

use crate::step::{self, Allocations, Memory, Retired, Sampler, Step, StepKind, Work};

const UNSEEN: &str =
    "the host may have changed fine-grained memory while a command that could not be waited for used it";

pub enum Change {
    Call(Box<Call>),
    Contents(Contents),
}

pub struct Objects {
    /// What calls were given, until their commands have been planned.
    pub given: FxHashMap<CallId, Vec<Data>>,
    /// The samplers that have been kernel arguments, by the bytes of their handles.
    pub sampler_values: FxHashMap<(ProcessId, Vec<u8>), Sampler>,
    pub kernels: FxHashMap<KernelId, KernelState>,
    pub unrecorded: Vec<String>,
    memories: FxHashMap<MemId, Arc<Memory>>,
    allocations: FxHashMap<ProcessId, Allocations>,
    last_uses: FxHashMap<MemId, Arc<Command>>,
    /// What the host has put in memory that no step has uploaded yet.
    uploads: FxHashMap<Option<ContextId>, BTreeMap<MemId, Work>>,
    samplers: FxHashMap<SamplerId, Sampler>,
    programs: FxHashMap<ProgramId, ProgramState>,
    program_count: u64,
    devices: FxHashMap<ContextId, DeviceId>,
    /// A command buffer keeps alive what it uses, so nothing is let go while there is one.
    command_buffers: usize,
    released: Vec<Object>,
    retired: Sender<Retired>,
}

#[derive(Clone)]
pub struct KernelState {
    pub program: Arc<step::Program>,
    pub long_values: FxHashMap<usize, Data>,
}

#[derive(Default)]
struct ProgramState {
    binaries: Vec<Data>,
    built_in_kernels: Option<String>,
    /// With its fingerprint.
    build: Option<(u64, Arc<step::Program>)>,
}

impl Objects {
    pub fn new(retired: Sender<Retired>) -> Self {
        let (given, sampler_values, kernels, unrecorded, memories, allocations, last_uses) = Default::default();
        let (uploads, samplers, programs, program_count, devices, command_buffers, released) = Default::default();
        Self {
            given,
            sampler_values,
            kernels,
            unrecorded,
            memories,
            allocations,
            last_uses,
            uploads,
            samplers,
            programs,
            program_count,
            devices,
            command_buffers,
            released,
            retired,
        }
    }

    pub fn cares_for(call: &Call) -> bool {
        match &call.action {
            Action::Release { object: Object::Event(_), .. } => false,
            Action::Create(_) | Action::Release { last: true, .. } | Action::FreeSvm(_) => true,
            Action::MemDestructor(_) => call.at.api.role() != Role::Callback,
            Action::Enqueue(command) => matches!(command.operation, Operation::FreeSvm),
            _ if call.at.api == Api::clSetKernelArg => {
                let args = call.args();
                args.int(2) > MAX_VALUE_BYTES as u64 || matches!(Self::object_named(call), Some(Object::Sampler(_)))
            }
            _ => false,
        }
    }

    fn object_named(call: &Call) -> Option<Object> {
        call.object(call.args().result?.handle())
    }

    pub fn apply(&mut self, model: &Model, change: Change) {
        match change {
            Change::Call(call) => self.apply_call(model, &call),
            Change::Contents(Contents::Put(mem, data)) if let Some(memory) = self.memories.get(&mem) => {
                let upload = Work::Write { to: memory.whole(), data, host: None };
                self.uploads.entry(memory.recorded.context).or_default().insert(mem, upload);
            }
            Change::Contents(Contents::Unseen) => self.note_unrecorded(UNSEEN),
            Change::Contents(_) => {}
        }
    }

    pub fn note_unrecorded(&mut self, sentence: &str) {
        if !self.unrecorded.iter().any(|known| known == sentence) {
            self.unrecorded.push(sentence.to_owned());
        }
    }

    fn apply_call(&mut self, model: &Model, call: &Call) {
        let (args, given) = (call.args(), self.given.remove(&call.at.id).unwrap_or_default());
        match (&call.action, call.subject) {
            (Action::Create(made), _) => made.iter().for_each(|&object| self.create(model, call, object, &given)),
            (&Action::Release { object, .. }, _) => self.release(model, object),
            (&Action::FreeSvm(mem) | &Action::MemDestructor(mem), _) => self.release(model, Object::Mem(mem)),
            (Action::Enqueue(free), _) => {
                let freed = free.accesses.iter().filter_map(|access| access.target.mem());
                freed.for_each(|mem| self.release(model, Object::Mem(mem)));
            }
            _ if let Some(Object::Sampler(id)) = Self::object_named(call) => {
                let bytes = args.values[3].bytes().unwrap_or_default().to_vec();
                self.sampler_values.extend(self.samplers.get(&id).map(|&sampler| ((call.process, bytes), sampler)));
            }
            (_, Some(Object::Kernel(kernel))) if let Some(kernel) = self.kernels.get_mut(&kernel) => {
                kernel.long_values.insert(args.int(1) as usize, given.into_iter().next().unwrap_or(Data::Missing));
            }
            _ => {}
        }
    }

    fn create(&mut self, model: &Model, call: &Call, object: Object, given: &[Data]) {
        let args = call.args();
        match (object, call.subject) {
            (Object::Mem(id), _) => {
                // The model gives an allocation no context.
                let context = if let Some(Object::Context(context)) = call.subject { Some(context) } else { None };
                let mut recorded = model.mems[id].clone();
                recorded.context = recorded.context.or(context);
                if recorded.flags & CL_MEM_EXT_HOST_PTR_QCOM != 0 || call.at.api == Api::clImportMemoryARM {
                    self.note_unrecorded("the program imported memory, whose contents the trace does not hold");
                }
                if call.at.api == Api::clSVMAllocWithPropertiesKHR {
                    self.note_unrecorded(
                        "the program used unified SVM, and the trace lacks what the host stored there",
                    );
                }
                let root = self.memories.get(&recorded.root).cloned();
                let format: Vec<_> =
                    args.named("image_format").into_iter().flat_map(Value::ints).map(|it| it as u32).collect();
                let memory = Arc::new(Memory {
                    id,
                    recorded,
                    root,
                    format: format.try_into().ok(),
                    retired: self.retired.clone(),
                });
                if memory.is_allocation() {
                    let allocations = Arc::make_mut(self.allocations.entry(call.process).or_default());
                    allocations.insert(memory.recorded.host_ptr, memory.clone());
                }
                self.memories.insert(id, memory);
            }
            (Object::Sampler(id), _) => {
                let listed: Vec<_> = args.named("sampler_properties").into_iter().flat_map(Value::ints).collect();
                let setting = |name, property: u32, default: u32| {
                    let listed = listed.chunks_exact(2).find(|pair| pair[0] == u64::from(property)).map(|pair| pair[1]);
                    args.named(name).map(Value::int).or(listed).map_or(default, |value| value as u32)
                };
                let sampler = Sampler {
                    normalized_coords: setting("normalized_coords", CL_SAMPLER_NORMALIZED_COORDS, 1),
                    addressing_mode: setting("addressing_mode", CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP),
                    filter_mode: setting("filter_mode", CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST),
                };
                self.samplers.insert(id, sampler);
            }
            (Object::Program(id), _) => {
                let names = args.named("kernel_names").and_then(Value::bytes);
                let built_in_kernels = names.map(|names| String::from_utf8_lossy(names).into_owned());
                self.programs.insert(id, ProgramState { binaries: given.to_vec(), built_in_kernels, build: None });
            }
            (Object::Kernel(id), Some(Object::Kernel(original))) => {
                self.kernels.extend(self.kernels.get(&original).cloned().map(|kernel| (id, kernel)));
            }
            (Object::Kernel(id), _) if let Some(program) = model.kernels[id].program => {
                let program = self.build_of(model, program);
                self.kernels.insert(id, KernelState { program, long_values: FxHashMap::default() });
            }
            (Object::CommandBuffer(_), _) => self.command_buffers += 1,
            _ => {}
        }
    }

    fn build_of(&mut self, model: &Model, id: ProgramId) -> Arc<step::Program> {
        let (recorded, state) = (&model.programs[id], self.programs.entry(id).or_default());
        state.build.take_if(|(fingerprint, _)| *fingerprint != recorded.fingerprint);
        let (_, build) = state.build.get_or_insert_with(|| {
            self.program_count += 1;
            let build = step::Program {
                number: self.program_count,
                code: recorded.code.clone(),
                source: recorded.source.clone(),
                binaries: state.binaries.clone(),
                built_in_kernels: state.built_in_kernels.clone(),
                options: recorded.options.to_string(),
                retired: self.retired.clone(),
            };
            (recorded.fingerprint, Arc::new(build))
        });
        build.clone()
    }

    fn release(&mut self, model: &Model, object: Object) {
        if let Object::CommandBuffer(_) = object {
            self.command_buffers = self.command_buffers.saturating_sub(1);
        }
        self.released.push(object);
        while let Some(object) = self.released.pop_if(|_| self.command_buffers == 0) {
            match object {
                Object::Mem(id) => {
                    let Mem { process, host_ptr, .. } = model.mems[id];
                    if let Some(allocations) = self.allocations.get_mut(&process)
                        && allocations.get(&host_ptr).is_some_and(|it| it.id == id)
                    {
                        Arc::make_mut(allocations).remove(&host_ptr);
                    }
                    self.last_uses.remove(&id);
                    self.memories.remove(&id);
                }
                Object::Kernel(id) => _ = self.kernels.remove(&id),
                Object::Program(id) => _ = self.programs.remove(&id),
                Object::Sampler(id) => _ = self.samplers.remove(&id),
                _ => {}
            }
        }
    }

    pub fn memory(&self, model: &Model, id: MemId) -> Result<Arc<Memory>> {
        self.memories.get(&id).cloned().with_context(|| {
            let label = model.label(Object::Mem(id));
            match model.mems[id].life.created {
                Some(_) => format!("it uses {label}, which the program had released"),
                None => format!("it uses {label}, which comes from a function that is not recorded"),
            }
        })
    }

    pub fn last_use(&self, id: MemId) -> Option<(Arc<Command>, Arc<Memory>)> {
        Some((self.last_uses.get(&id)?.clone(), self.memories.get(&id)?.clone()))
    }

    /// A command is about to run. Gives the uploads that must come first.
    pub fn begin(&mut self, model: &Model, command: &Arc<Command>, works: &[Work]) -> Vec<Work> {
        let used = works.iter().flat_map(Work::memories).filter(|memory| memory.root().recorded.is_fine_grained());
        self.last_uses.extend(used.map(|memory| (memory.root().id, command.clone())));
        let uploads = self.uploads.remove(&model.queues[command.queue].context).unwrap_or_default();
        uploads.into_values().collect()
    }

    pub fn step(&mut self, model: &Model, command: Arc<Command>, kind: StepKind) -> Step {
        let Queue { context, root_device, process, .. } = model.queues[command.queue];
        let device = context.map_or(root_device, |context| *self.devices.entry(context).or_insert(root_device));
        let allocations = self.allocations.entry(process).or_default().clone();
        Step { command, device: model.devices[device].clone(), allocations, kind }
    }
}
