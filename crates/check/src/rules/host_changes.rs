//! The host has changed memory that was lent to a command, mapped only for reading, or not mapped at all.

use clscope_model::{
    Assurance, Event, HostChange, MemId, MemKind, Note, Object, Operation, Owner, Region, Target, ThreadId, text,
};
use clscope_trace::Cause;
use rustc_hash::FxHashMap;

use super::*;
use crate::history::Side;
use crate::{Evidence, Rule, words};

#[derive(Default)]
pub struct HostChanges {
    /// Each thread's last command on an object that uses the host's memory.
    last_users: FxHashMap<ThreadId, Arc<Command>>,
}

impl Detector for HostChanges {
    #[inline]
    fn enqueued(&mut self, _: &mut Context<'_>, _: &mut History, command: &Arc<Command>) {
        if command.touches_shared_memory {
            self.last_users.insert(command.call.thread, command.clone());
        }
    }

    fn row(&mut self, context: &mut Context<'_>, _: &mut History, row: &Row) {
        let Row::Noted(note) = row else { return };
        let Note::Changed(change) = &**note else { return };
        match &change.owner {
            // The shim follows only the plainer ways in which the host learns of an end.
            Owner::Command(command) => {
                if context.order.node(Event::Command(command.id)).is_some_and(|node| !context.order.has_seen(node)) {
                    lent(context, change, command);
                }
            }
            // `Mappings` reports these, since it knows whether a command may have made the change.
            Owner::ReadMap(_) => {}
            &Owner::UnmappedSvm(mem) => unmapped(context, change, mem),
            &Owner::IdleObject(mem) => {
                let user = change
                    .found_at
                    .and_then(|call| self.last_users.get(&call.thread).filter(|it| it.call.id == call.id));
                user.inspect(|command| stale(context, change, mem, command));
            }
        }
    }
}

/// Commands that are not recorded could have made the change, or told the host of an end.
fn is_sure(model: &Model, call: &CallRef) -> bool {
    !model.processes[model.threads[call.thread].process].may_write_unseen()
}

/// The calls between which the change fell, and a note on where in the memory it is. `named` is on show already.
fn bracket(change: &HostChange, named: Option<&CallRef>) -> (Vec<Evidence>, String) {
    let HostChange { cause, watched, changed, intact_at, found_at, .. } = change;
    let found = match cause {
        Cause::Written => "finds it changed",
        Cause::Gone => "finds it gone",
        Cause::FrameReturned => "is called after that function has returned",
    };
    let intact = intact_at.filter(|intact| named.is_none_or(|named| named.id != intact.id));
    let sites = found_at.map(|call| words::call(call, found)).into_iter();
    let sites = sites.chain(intact.map(|call| words::call(call, "is the last call at which it was intact")));

    let name = |call: &CallRef| format!("{}{}", call.api.name(), words::at(call));
    let since = intact_at.as_ref().map_or(String::new(), |call| format!("after {} and ", name(call)));
    let when = format!("{since}before {}", found_at.as_ref().map_or("an event's callback".to_owned(), name));
    let [start, end] = [changed.start, changed.end].map(|address| address.saturating_sub(watched.start));
    let note = match cause {
        Cause::Written => format!("the change lies within its bytes {start}..{end}, and came {when}"),
        Cause::Gone => format!("it went {when}"),
        Cause::FrameReturned => format!("the function returned {when}"),
    };
    (sites.collect(), note)
}

fn lent(context: &mut Context<'_>, change: &HostChange, command: &Arc<Command>) {
    let model = context.model;
    let mems = command.accesses.iter().filter_map(|access| access.target.mem());
    let arguments = command.launch().into_iter().flat_map(|launch| &launch.arguments).filter_map(|it| it.mem());
    let holds_it = |&mem: &MemId| model.mems[mem].host_range().is_some_and(|it| it.contains(&change.changed.start));
    let object = mems.chain(arguments).find(holds_it);
    let sighting = Sighting::at_command(Rule::HostMemoryChanged, command).on(object);
    context.report(sighting.certain_if(is_sure(model, &command.call)), || {
        let (name, name_at) = (words::name(model, command), words::name_at(model, command));
        let fills = command.accesses.iter().any(|access| access.target == Target::Host && access.mode.writes());
        let (what, other_way) = match object.map(|mem| words::label(model, Object::Mem(mem))) {
            Some(label) => (
                format!("the host memory of {label}, which {name} uses,"),
                format!("create {label} with CL_MEM_COPY_HOST_PTR"),
            ),
            None if fills => (format!("the destination of {name}"), "make it blocking".to_owned()),
            None => (format!("the source of {name}"), "make it blocking".to_owned()),
        };
        let (happened, until) = match change.cause {
            Cause::Written => ("was changed or freed", "the memory is changed or freed"),
            Cause::Gone => ("was freed or unmapped", "the memory is freed"),
            Cause::FrameReturned => ("is in a stack frame that returned", "the function returns"),
        };
        let size = text::counted(change.watched.end - change.watched.start, "byte");
        let loan = words::command(command, &format!("is lent {size} at {:#x}", change.watched.start));
        let (sites, when) = bracket(change, Some(&command.call));
        let release = object.map(|_| "releasing the object does not wait for its commands".to_owned());
        Wording {
            message: format!("{what} {happened} before the host had seen the command end"),
            fix: format!("wait for {name_at} before {until}, or {other_way}"),
            notes: [when].into_iter().chain(release).collect(),
            sites: [loan].into_iter().chain(sites).collect(),
            ..Wording::default()
        }
    });
}

pub fn read_map(context: &mut Context<'_>, change: &HostChange, map: &Arc<Command>) {
    let (model, Operation::Map(mapping)) = (context.model, &map.operation) else { return };
    let sighting = Sighting::at_command(Rule::AccessFlags, map).on(mapping.mem);
    context.report(sighting.certain_if(is_sure(model, &map.call)), || {
        let (sites, when) = bracket(change, Some(&map.call));
        let object = words::target(model, mapping.mem.map_or(Target::Host, Target::Mem));
        Wording {
            message: format!("the host writes to {object} through a map that is only for reading"),
            fix: format!("add CL_MAP_WRITE to the flags of {}", words::name_at(model, map)),
            notes: vec![when, "where the map is a copy, its unmap copies nothing back".to_owned()],
            sites: [words::command(map, "maps it with CL_MAP_READ")].into_iter().chain(sites).collect(),
            ..Wording::default()
        }
    });
}

fn unmapped(context: &mut Context<'_>, change: &HostChange, mem: MemId) {
    let (model, Some(call)) = (context.model, change.found_at.or(change.intact_at)) else { return };
    let sighting = Sighting::at_call(Rule::HostAccessUnmapped, &call).on(Some(mem));
    context.report(sighting.certain_if(is_sure(model, &call)), || {
        let (sites, when) = bracket(change, None);
        Wording {
            message: format!("the host writes to {} while it is not mapped", words::label(model, Object::Mem(mem))),
            fix: "put the store between a clEnqueueSVMMap for writing and a clEnqueueSVMUnmap".to_owned(),
            notes: vec![
                when,
                "it is coarse-grained, so a device with memory of its own never sees the store".to_owned(),
            ],
            sites,
            ..Wording::default()
        }
    });
}

/// The change matters only if `command` reads the bytes that it was made to.
fn stale(context: &mut Context<'_>, change: &HostChange, id: MemId, command: &Arc<Command>) {
    let (model, mem) = (context.model, &context.model.mems[id]);
    let changed = match mem.kind {
        MemKind::Image { .. } => mem.extent(),
        _ => Region::bytes(
            change.changed.start.saturating_sub(change.watched.start),
            change.changed.end - change.changed.start,
        )
        .shifted(mem.offset_bytes),
    };
    let reads = command.accesses.iter().filter(|access| {
        let is_it = access.target.mem().is_some_and(|it| model.mems[it].root == mem.root);
        is_it && access.mode.reads() && access.region.first_shared(&changed).is_some()
    });
    let Some(&access) = reads.max_by_key(|access| access.assurance) else { return };
    let sighting = Sighting::at_command(Rule::HostAccessUnmapped, command).on(Some(id));
    context.report(sighting.certain_if(is_sure(model, &command.call) && access.assurance > Assurance::Maybe), || {
        let (object, side) = (words::label(model, Object::Mem(id)), Side { command: command.clone(), access });
        let (sites, when) = bracket(change, None);
        let reason = "a device with memory of its own copies the array at the object's first use, and then goes on with that copy";
        Wording {
            message: format!("the host changes the array behind {object} with no map, and {} then reads it", words::name(model, command)),
            fix: format!("change it between a map for writing and an unmap, or send it with clEnqueueWriteBuffer, or create {object} anew"),
            notes: [when, reason.to_owned()].into_iter().chain(words::assumption(model, &side, &access)).collect(),
            sites: [words::side(model, &side)].into_iter().chain(sites.into_iter().skip(1)).collect(),
            ..Wording::default()
        }
    });
}
