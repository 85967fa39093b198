//! Every call of a trace.

use clscope_trace::Api;

use super::dependencies::{decode_event, encode_event};
use super::{Column, Span};
use crate::*;

const IN_FLIGHT: i64 = 1;
const BLOCKING: i64 = 2;
const REPEATED_POLL: i64 = 4;
const HAS_EVENT: i64 = 8;
const FAILED: i64 = 16;
const FLAG_BITS: u32 = 5;

#[derive(Default)]
pub struct Calls {
    entered: Column,
    duration: Column,
    /// The entry point's number above the flags. A call's colour then costs one cache miss.
    kind: Column,
    thread: Column,
    status: Column,
    /// One more than the stack's id, or 0.
    stack: Column,
    /// A call with no event repeats the value before it, which keeps the column narrow.
    event: Column,
}

#[derive(Clone, Copy, Debug)]
pub struct CallRow {
    pub id: CallId,
    pub api: Api,
    pub thread: ThreadId,
    pub entered: Time,
    pub returned: Option<Time>,
    pub status: i32,
    pub stack: Option<StackId>,
    /// The command that it enqueued, or the event that it is about.
    pub event: Option<Event>,
}

impl CallRow {
    pub fn site(&self, model: &Model) -> Option<SiteId> {
        model.sites.site_of(self.stack?)
    }
}

impl Calls {
    pub fn len(&self) -> usize {
        self.entered.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entered.is_empty()
    }

    /// How many calls began before `time`.
    pub fn count_before(&self, time: Time) -> usize {
        self.entered.partition_point(|entered| entered < time)
    }

    pub fn get(&self, id: CallId) -> Option<CallRow> {
        let index = id.index();
        (index < self.len()).then(|| CallRow {
            id,
            api: self.api(id),
            thread: self.thread(id),
            entered: self.entered.get(index),
            returned: (!self.has(id, IN_FLIGHT)).then(|| self.span(id).end),
            status: self.status(id),
            stack: (self.stack.get(index) as u32).checked_sub(1).map(StackId),
            event: self.has(id, HAS_EVENT).then(|| decode_event(self.event.get(index))),
        })
    }

    #[inline]
    pub fn span(&self, id: CallId) -> Span {
        let (start, duration) = (self.entered.get(id.index()), self.duration.get(id.index()));
        Span { start, end: if duration < 0 { Span::OPEN } else { start + duration } }
    }

    #[inline]
    pub fn api(&self, id: CallId) -> Api {
        Api::ALL[(self.kind.get(id.index()) >> FLAG_BITS) as usize]
    }

    pub fn thread(&self, id: CallId) -> ThreadId {
        ThreadId(self.thread.get(id.index()) as u32)
    }

    pub fn status(&self, id: CallId) -> i32 {
        self.status.get(id.index()) as i32
    }

    #[inline]
    pub fn failed(&self, id: CallId) -> bool {
        self.has(id, FAILED)
    }

    #[inline]
    pub fn is_blocking(&self, id: CallId) -> bool {
        self.has(id, BLOCKING)
    }

    /// Whether its thread's previous call polled the same event and got the same answer.
    pub fn is_repeated_poll(&self, id: CallId) -> bool {
        self.has(id, REPEATED_POLL)
    }

    #[inline]
    fn has(&self, id: CallId, flag: i64) -> bool {
        self.kind.get(id.index()) & flag != 0
    }

    pub(super) fn enter(&mut self, call: &Call) {
        let event = event_of(call);
        self.entered.push(call.at.entered);
        self.duration.push(-1);
        self.thread.push(call.at.thread.0.into());
        self.kind.push(IN_FLIGHT | kind_of(call));
        self.status.push(0);
        self.stack.push(stack_of(call));
        self.event.push(event.map(encode_event).or(self.event.last()).unwrap_or(0));
    }

    pub(super) fn leave(&mut self, call: &Call, now: Time, is_repeated_poll: bool) {
        let index = call.at.id.index();
        self.duration.set(index, now - call.at.entered);
        self.kind.set(index, kind_of(call) | if is_repeated_poll { REPEATED_POLL } else { 0 });
        self.status.set(index, call.status.into());
        self.stack.set(index, stack_of(call));
        if let Some(event) = event_of(call) {
            self.event.set(index, encode_event(event));
        }
    }
}

fn kind_of(call: &Call) -> i64 {
    ((call.at.api as i64) << FLAG_BITS)
        | (i64::from(call.failed()) * FAILED)
        | (i64::from(call.is_blocking()) * BLOCKING)
        | (i64::from(event_of(call).is_some()) * HAS_EVENT)
}

fn stack_of(call: &Call) -> i64 {
    call.at.stack.map_or(0, |stack| i64::from(stack.0) + 1)
}

fn event_of(call: &Call) -> Option<Event> {
    match (call.command_id, call.subject, &call.action) {
        (Some(command), ..) => Some(Event::Command(command)),
        (_, Some(Object::Event(event)), _) => Some(event),
        (_, _, Action::Create(objects)) => {
            objects.first().and_then(|object| if let Object::Event(event) = *object { Some(event) } else { None })
        }
        _ => None,
    }
}
