//! Records that are held on to, in order to be written again in a prologue.

use std::collections::BTreeMap;
use std::rc::Rc;

use clscope_trace::api::{Kind, MAX_PARAMS, Type};
use clscope_trace::{Api, Body, Packed, RESULT_SLOT, Value};
use smallvec::SmallVec;

pub type Bytes = SmallVec<[u8; 64]>;

/// A record's place among all that have been seen. A prologue keeps their order, and so its calls nest as they did.
pub type Place = u64;

#[derive(Clone)]
pub struct Kept {
    pub place: Place,
    pub thread: u32,
    pub body: Vec<u8>,
}

impl Kept {
    pub fn new(place: Place, thread: u32, body: &Body<'_>) -> Self {
        Self { place, thread, body: postcard::to_stdvec(body).expect("appending to a vector cannot fail") }
    }
}

/// A prologue's records with their processes, by place. One that is made up has a number that puts it after its place.
pub type Script = BTreeMap<(Place, u64), (u32, Kept)>;

#[derive(Clone)]
pub struct Call {
    pub api: Api,
    pub thread: u32,
    pub entered: Place,
    pub stack: u32,
    /// Nearly all fit in place, so that most calls pass without an allocation.
    pub args: Bytes,
    /// A build's.
    pub inputs: Option<Box<Kept>>,
    pub returned: Option<Returned>,
    /// The calls that had set up its kernel or its programs at the time. Later ones may have replaced them since.
    pub settings: Vec<Rc<Call>>,
    /// The SVM and USM that its addresses pointed into at the time.
    pub allocations: Vec<u64>,
}

#[derive(Clone)]
pub struct Returned {
    pub place: Place,
    pub status: i32,
    pub stack: u32,
    pub command: u64,
    pub outputs: Bytes,
}

impl Call {
    pub fn args(&self) -> Args<'_> {
        let mut args = Args { api: self.api, values: [Value::Int(0); MAX_PARAMS], result: Value::Int(0) };
        args.values.iter_mut().zip(Packed::new(&self.args).iter()).for_each(|(slot, value)| *slot = value);
        let outputs = self.returned.as_ref().map_or(&[][..], |returned| &returned.outputs);
        for (slot, value) in Packed::<(u8, Value<'_>)>::new(outputs).iter() {
            if slot == RESULT_SLOT {
                args.result = value;
            } else if let Some(slot) = args.values.get_mut(usize::from(slot)) {
                *slot = value;
            }
        }
        args
    }

    /// Adds the objects without which it would not read as it did. Wait lists are left out, since following them would
    /// lead back to the start of the run.
    pub fn name_needs(&self, ids: &mut Vec<u64>) {
        let args = self.args();
        ids.extend(args.ids_where(|ty| !matches!(ty, Type::Events(_))).chain(ids_in(args.result)));
        ids.extend(&self.allocations);
        self.settings.iter().for_each(|setting| setting.name_needs(ids));
    }

    pub fn write(&self, process: u32, script: &mut Script) {
        if script.contains_key(&(self.entered, 0)) {
            return;
        }
        let entry = Body::Enter { api: self.api as u16, stack: self.stack, args: Packed::new(&self.args) };
        let exit = self.returned.as_ref().map(|&Returned { place, status, stack, command, ref outputs }| {
            Kept::new(place, self.thread, &Body::Return { status, stack, command, outputs: Packed::new(outputs) })
        });
        let records = [Some(Kept::new(self.entered, self.thread, &entry)), self.inputs.as_deref().cloned(), exit];
        script.extend(records.into_iter().flatten().map(|record| ((record.place, 0), (process, record))));
        self.settings.iter().for_each(|setting| setting.write(process, script));
    }
}

/// A call's arguments by parameter index, with what its return added.
pub struct Args<'a> {
    pub api: Api,
    pub values: [Value<'a>; MAX_PARAMS],
    pub result: Value<'a>,
}

impl<'a> Args<'a> {
    /// The first object that a parameter names, or 0.
    pub fn id(&self, index: usize) -> u64 {
        ids_in(self.values[index]).next().unwrap_or(0)
    }

    pub fn int(&self, index: usize) -> u64 {
        self.values[index].int()
    }

    pub fn named(&self, name: &str) -> Value<'a> {
        self.api.signature().position(name).map_or(Value::Int(0), |index| self.values[index])
    }

    pub fn values_where(&self, wanted: impl Fn(Type) -> bool) -> impl Iterator<Item = Value<'a>> {
        let params = self.api.signature().params.iter().zip(&self.values);
        params.filter(move |(param, _)| wanted(param.ty)).map(|(_, value)| *value)
    }

    pub fn ids_where(&self, wanted: impl Fn(Type) -> bool) -> impl Iterator<Item = u64> {
        self.values_where(wanted).flat_map(ids_in)
    }

    pub fn events(&self) -> impl Iterator<Item = u64> {
        self.ids_where(|ty| ty.kind() == Some(Kind::Event))
    }
}

pub fn ids_in(value: Value<'_>) -> impl Iterator<Item = u64> {
    value.handles().filter_map(|handle| handle.id())
}
