//! Resolves the shim's notes, and keeps the commands that a later note may name.

use clscope_trace::{self as trace, Change, Origin};

use crate::*;

impl Model {
    pub(super) fn note(&mut self, origin: Origin, note: &trace::Note, observer: &mut impl Observer) {
        let process = self.process(origin);
        let event = |command| self.state.events.resolve(process, command);
        match *note {
            trace::Note::Modes { check_host, serialize } => {
                let process = &mut self.processes[process];
                (process.checks_host, process.is_serialized) = (check_host, serialize);
            }
            trace::Note::Sampling => self.processes[process].is_sampled = true,
            trace::Note::Waited => self.processes[process].was_made_to_wait = true,
            trace::Note::Lent { command } => event(command).into_iter().for_each(|event| self.state.events.keep(event)),
            trace::Note::Returned { command } => {
                event(command).into_iter().for_each(|event| self.state.events.let_go(event, observer));
            }
            trace::Note::Changed(ref change) => {
                if let Some(change) = self.host_change(origin, change) {
                    observer.noted(self, &Note::Changed(Box::new(change)));
                }
            }
            trace::Note::Tagged { command, tag } => {
                if let Some(Event::Command(id)) = event(command) {
                    observer.noted(self, &Note::Tagged(id, tag));
                }
            }
            trace::Note::ReadBack { tag, fingerprint } => observer.noted(self, &Note::ReadBack { tag, fingerprint }),
            trace::Note::Held { was_overtaken } => observer.noted(self, &Note::Held { was_overtaken }),
        }
    }

    fn host_change(&mut self, origin: Origin, change: &Change) -> Option<HostChange> {
        let (process, thread) = (self.process(origin), self.thread(origin));
        let &Change { owner, cause, watched, changed, intact_at: (api, stack) } = change;
        let [watched, changed] = [watched, changed].map(|[start, end]| start..end.max(start));
        let command = |id| self.command_of(self.state.events.resolve(process, id)?).cloned();
        let owner = match owner {
            trace::Owner::Command(id) => Owner::Command(command(id)?),
            trace::Owner::ReadMap(id) => Owner::ReadMap(command(id)?),
            // A free counts from its entry, which is where the shim looks for the last time.
            trace::Owner::Device => {
                let key = (process, watched.start);
                Owner::UnmappedSvm(*self.state.svm.get(&key).or(self.state.freed_svm.get(&key))?)
            }
        };
        let intact_at =
            self.state.last_calls.get(&(api, self.state.stack_ids.get(&(process, stack)).copied())).copied();
        let found_at = self.state.calls.entry(thread).last().map(|call| call.at);
        Some(HostChange { owner, cause, watched, changed, intact_at, found_at })
    }
}
