//! The threads that can matter at each point of a walk, so that a step does not look at every thread there ever was.

use clscope_model::{ThreadId, Time};
use clscope_timeline::{Lane, Measure, Timeline};

pub struct Threads {
    /// Those that were making calls at the walk's time, each with the time of its first.
    live: Vec<(Time, ThreadId)>,
    /// Those that had made their last call by then, in the order in which those calls returned.
    ended: Vec<(Time, ThreadId)>,
}

impl Threads {
    pub fn new(timeline: &Timeline) -> Self {
        let ends = timeline.tracks.threads.iter().filter_map(|(id, lanes)| Some((lanes.first().map(Lane::end)?, id)));
        let mut ended: Vec<_> = ends.collect();
        ended.sort();
        Self { live: Vec::new(), ended }
    }

    /// `time` never rises from one call to the next.
    pub fn go_back_to(&mut self, timeline: &Timeline, time: Time) {
        while let Some((_, thread)) = self.ended.pop_if(|(end, _)| *end >= time) {
            let first = timeline.tracks.threads[thread][0].after(timeline.spans(Measure::Call), (Time::MIN, 0));
            self.live.extend(first.map(|(start, _)| (start, thread)));
        }
        self.live.retain(|&(start, _)| start < time);
    }

    /// Of the threads that `is_wanted`, all that made calls after `time`, and the last that had ended by then.
    pub fn around(&self, time: Time, is_wanted: impl Fn(&ThreadId) -> bool + Copy) -> impl Iterator<Item = ThreadId> {
        let (earlier, later) = self.ended.split_at(self.ended.partition_point(|&(end, _)| end < time));
        let last_ended = earlier.iter().rev().map(|&(_, thread)| thread).find(is_wanted);
        self.live.iter().chain(later).map(|&(_, thread)| thread).filter(is_wanted).chain(last_ended)
    }
}
