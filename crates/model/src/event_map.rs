//! A map from events, which come and go roughly in the order of their numbers.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::{CommandId, Event};

/// The most slots in the deque. Older entries move to the hash map, so that one long-lived event pins no memory.
const MAX_RECENT: usize = 1 << 14;

/// Recent commands are in a deque, indexed by number. That needs no hashing, and keeps live entries close in memory.
pub struct EventMap<T> {
    recent: VecDeque<Option<T>>,
    /// The number of the first of `recent`. It never falls.
    first: u64,
    /// User events, and commands from before `first`.
    others: FxHashMap<Event, T>,
}

impl<T> Default for EventMap<T> {
    fn default() -> Self {
        Self { recent: VecDeque::new(), first: 0, others: FxHashMap::default() }
    }
}

impl<T> EventMap<T> {
    #[inline]
    fn place(&self, event: Event) -> Option<usize> {
        if let Event::Command(id) = event { id.0.checked_sub(self.first).map(|place| place as usize) } else { None }
    }

    #[inline]
    pub fn get(&self, event: Event) -> Option<&T> {
        match self.place(event) {
            Some(place) => self.recent.get(place)?.as_ref(),
            None => self.others.get(&event),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, event: Event) -> Option<&mut T> {
        match self.place(event) {
            Some(place) => self.recent.get_mut(place)?.as_mut(),
            None => self.others.get_mut(&event),
        }
    }

    #[inline]
    pub fn insert(&mut self, event: Event, value: T) {
        while self.place(event).is_some_and(|place| place >= MAX_RECENT) {
            if let Some(Some(old)) = self.recent.pop_front() {
                self.others.insert(Event::Command(CommandId(self.first)), old);
            }
            self.first += 1;
        }
        let Some(place) = self.place(event) else {
            self.others.insert(event, value);
            return;
        };
        while self.recent.len() <= place {
            self.recent.push_back(None);
        }
        self.recent[place] = Some(value);
    }

    #[inline]
    pub fn remove(&mut self, event: Event) {
        let Some(place) = self.place(event) else {
            self.others.remove(&event);
            return;
        };
        if let Some(slot) = self.recent.get_mut(place) {
            *slot = None;
        }
        while let Some(None) = self.recent.front() {
            self.recent.pop_front();
            self.first += 1;
        }
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (Event, &T)> {
        let recent = self.recent.iter().zip(self.first..);
        let recent = recent.filter_map(|(value, id)| Some((Event::Command(CommandId(id)), value.as_ref()?)));
        recent.chain(self.others.iter().map(|(&event, value)| (event, value)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::UserEventId;

    proptest! {
        #[test]
        fn it_agrees_with_a_plain_map(steps in prop::collection::vec((0..8u8, 0..6u64, 0..3u64, any::<u8>()), 0..60)) {
            let (mut map, mut plain) = (EventMap::default(), BTreeMap::new());
            for (kind, far, near, value) in steps {
                let id = far * MAX_RECENT as u64 / 2 + near;
                let event = if kind < 2 { Event::User(UserEventId(id)) } else { Event::Command(CommandId(id)) };
                prop_assert_eq!(map.get(event), plain.get(&event));
                prop_assert_eq!(map.get_mut(event), plain.get_mut(&event));
                if kind % 2 == 0 {
                    map.insert(event, value);
                    plain.insert(event, value);
                } else {
                    map.remove(event);
                    plain.remove(&event);
                }
            }
            prop_assert_eq!(map.iter().map(|(event, &value)| (event, value)).collect::<BTreeMap<_, _>>(), plain);
        }
    }
}
