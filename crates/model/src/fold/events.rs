//! The events that a later record may still name. The rest are forgotten, which keeps memory flat.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::*;

/// A released event is remembered until this many more have been released, so that a use of it can be explained.
const RELEASED_KEPT: usize = 1 << 12;

#[derive(Default)]
pub(crate) struct Events {
    ids: FxHashMap<(ProcessId, u64), Event>,
    entries: EventMap<Entry>,
    released: VecDeque<Event>,
    user_event_count: u64,
}

/// While a command's times are still to come: when its enqueue returned, and how many commands it stands for.
type Awaited = (Time, u32);

struct Entry {
    key: (ProcessId, u64),
    life: Lifetime,
    command: Option<Arc<Command>>,
    timing: Option<Awaited>,
    /// Callbacks and semaphores that will name it.
    keepers: u32,
    semaphore: Option<SemaphoreId>,
    in_released: bool,
}

impl Events {
    pub fn add_command(&mut self, key: (ProcessId, u64), command: &Arc<Command>, held: bool, timing: Option<Awaited>) {
        let life = Lifetime { created: held.then_some(command.call), references: held.into(), ..Lifetime::default() };
        self.add(Event::Command(command.id), key, life, Some(command.clone()), timing);
    }

    pub fn add_user_event(&mut self, key: (ProcessId, u64)) -> Event {
        let event = Event::User(UserEventId(self.user_event_count));
        self.user_event_count += 1;
        self.add(event, key, Lifetime::default(), None, None);
        event
    }

    /// A stand-in for a signal that is still to be enqueued. No handle names it, and it is kept until it is let go.
    pub fn add_signal(&mut self, process: ProcessId, semaphore: SemaphoreId) -> Event {
        let event = self.add_user_event((process, u64::MAX - self.user_event_count));
        if let Some(entry) = self.entries.get_mut(event) {
            (entry.keepers, entry.semaphore) = (1, Some(semaphore));
        }
        event
    }

    pub fn semaphore(&self, event: Event) -> Option<SemaphoreId> {
        self.entries.get(event)?.semaphore
    }

    #[inline]
    fn add(
        &mut self,
        event: Event,
        key: (ProcessId, u64),
        life: Lifetime,
        command: Option<Arc<Command>>,
        timing: Option<Awaited>,
    ) {
        self.ids.insert(key, event);
        self.entries
            .insert(event, Entry { key, life, command, timing, keepers: 0, semaphore: None, in_released: false });
    }

    #[inline]
    pub fn resolve(&self, process: ProcessId, id: u64) -> Option<Event> {
        self.ids.get(&(process, id)).copied()
    }

    pub fn lifetime(&self, event: Event) -> Option<&Lifetime> {
        self.entries.get(event).map(|entry| &entry.life)
    }

    #[inline]
    pub fn lifetime_mut(&mut self, event: Event) -> Option<&mut Lifetime> {
        self.entries.get_mut(event).map(|entry| &mut entry.life)
    }

    pub fn command(&self, event: Event) -> Option<&Arc<Command>> {
        self.entries.get(event)?.command.as_ref()
    }

    pub fn held(&self) -> impl Iterator<Item = (Event, &Lifetime)> {
        self.entries.iter().map(|(event, entry)| (event, &entry.life)).filter(|(_, life)| life.references > 0)
    }

    pub fn untimed(&self) -> impl Iterator<Item = &Arc<Command>> {
        self.entries.iter().filter(|(_, entry)| entry.timing.is_some()).filter_map(|(_, entry)| entry.command.as_ref())
    }

    pub fn awaits_times(&self, event: Event) -> bool {
        self.entries.get(event).is_some_and(|entry| entry.timing.is_some())
    }

    /// A command whose times are still to come, and when its enqueue returned.
    #[inline]
    pub fn timed_command(&self, process: ProcessId, id: u64) -> Option<(&Arc<Command>, Time)> {
        let entry = self.entries.get(self.resolve(process, id)?)?;
        entry.command.as_ref().zip(entry.timing.map(|(returned, _)| returned))
    }

    pub fn weight(&self, event: Event) -> u32 {
        self.entries.get(event).and_then(|entry| entry.timing).map_or(1, |(_, weight)| weight)
    }

    pub fn stop_timing(&mut self, event: Event, observer: &mut impl Observer) {
        if let Some(entry) = self.entries.get_mut(event) {
            entry.timing = None;
        }
        self.forget_if_done(event, observer);
    }

    pub fn keep(&mut self, event: Event) {
        if let Some(entry) = self.entries.get_mut(event) {
            entry.keepers = entry.keepers.saturating_add(1);
        }
    }

    pub fn let_go(&mut self, event: Event, observer: &mut impl Observer) {
        if let Some(entry) = self.entries.get_mut(event) {
            entry.keepers = entry.keepers.saturating_sub(1);
        }
        self.forget_if_done(event, observer);
    }

    pub fn forget_if_done(&mut self, event: Event, observer: &mut impl Observer) {
        let Some(entry) = self.entries.get_mut(event).filter(|entry| entry.is_done() && !entry.in_released) else {
            return;
        };
        let mut oldest = Some(event);
        if entry.life.created.is_some() {
            entry.in_released = true;
            self.released.push_back(event);
            oldest = if self.released.len() > RELEASED_KEPT { self.released.pop_front() } else { None };
        }
        let Some((event, entry)) = oldest.and_then(|event| Some((event, self.entries.get_mut(event)?))) else {
            return;
        };
        entry.in_released = false;
        if entry.is_done() {
            self.ids.remove(&entry.key);
            self.entries.remove(event);
            observer.forgotten(event);
        }
    }
}

impl Entry {
    #[inline]
    fn is_done(&self) -> bool {
        self.life.references == 0 && self.timing.is_none() && self.keepers == 0
    }
}
