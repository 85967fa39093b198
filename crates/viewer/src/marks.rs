//! Where findings lie in time and on which tracks. They are kept apart from the spans, so no zoom level hides one.

use clscope_check::{Finding, Occurrence, Rule, Severity};
use clscope_model::{CallId, CommandId, Time};
use clscope_timeline::Work;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::timeline::Track;
use crate::trace::Trace;

/// Names a finding while the list around it grows and is sorted again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FindingKey(Rule, [Option<CallId>; 2]);

impl FindingKey {
    pub fn of(finding: &Finding) -> Self {
        Self(finding.rule, [0, 1].map(|index| finding.sites.get(index).map(|site| site.call.id)))
    }
}

/// One occurrence of a finding, or the call at fault in a finding that is about no command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub time: Time,
    /// An index into [`Trace::findings`].
    pub finding: usize,
    pub occurrence: usize,
}

/// The lists are sorted by time.
#[derive(Default)]
pub struct Marks {
    pub all: Vec<Mark>,
    by_track: FxHashMap<Track, Vec<Mark>>,
    commands: FxHashSet<CommandId>,
}

impl Marks {
    pub fn new(trace: &Trace) -> Self {
        let (timeline, mut marks) = (&trace.timeline, Self::default());
        for (index, finding) in trace.findings.iter().enumerate() {
            let mut placed = false;
            for (occurrence, &Occurrence { command, earlier, mem }) in finding.occurrences.iter().enumerate() {
                let Some(row) = timeline.commands.get(command) else { continue };
                let mark = Mark { time: timeline.commands.running_span(command).start, finding: index, occurrence };
                let device = Track::Device(trace.model.queues[row.queue].device);
                let tracks = [Track::Queue(row.queue), device, Track::Activity(timeline.activity(command))];
                marks.add(mark, tracks.into_iter().chain(mem.map(Track::Mem)));
                if finding.severity != Severity::Advice {
                    marks.commands.extend(earlier.into_iter().chain([command]));
                }
                placed = true;
            }
            if let Some(site) = finding.sites.first().filter(|_| !placed) {
                let mark = Mark { time: site.call.entered, finding: index, occurrence: 0 };
                marks.add(mark, [Track::Thread(site.call.thread)]);
            }
        }
        marks.by_track.values_mut().chain([&mut marks.all]).for_each(|list| list.sort_by_key(|mark| mark.time));
        marks
    }

    fn add(&mut self, mark: Mark, tracks: impl IntoIterator<Item = Track>) {
        self.all.push(mark);
        tracks.into_iter().for_each(|track| self.by_track.entry(track).or_default().push(mark));
    }

    pub fn on(&self, track: Track) -> &[Mark] {
        self.by_track.get(&track).map_or(&[], Vec::as_slice)
    }

    /// Whether the command is a side of an error or a warning.
    pub fn involves(&self, command: CommandId) -> bool {
        self.commands.contains(&command)
    }
}

/// Whether a side of a finding takes part as the time for which it holds an object mapped, and not as a command.
pub fn is_open_map(trace: &Trace, rule: Rule, side: CommandId) -> bool {
    matches!(rule, Rule::UseWhileMapped | Rule::OverlappingMaps)
        && trace.timeline.commands.exists(side)
        && matches!(trace.timeline.shape(side).work, Work::Map { .. })
}
