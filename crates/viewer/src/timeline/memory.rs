//! What a memory object's track shows: its life, its maps, who read and wrote it, and where those clash.

use clscope_model::{CommandId, MemId, Object};
use clscope_timeline::{Lane, Measure, MemTrack, Run, Span};
use egui::Rangef;

use super::Track;
use super::canvas::{Canvas, Hit};
use super::rows::{ACCESS_HEIGHT, PADDING, Row};
use crate::marks::is_open_map;
use crate::scene::Item;
use crate::{names, theme};

const MAX_OPEN_MAPS: usize = 32;

impl Canvas<'_> {
    pub fn memory(&mut self, row: &Row, mem: MemId) {
        let (trace, palette) = (self.scene.trace, self.scene.palette);
        let unused = MemTrack::default();
        let track = trace.timeline.tracks.mems.get(mem).unwrap_or(&unused);
        let inner = Rangef::new(row.ys.min + 1.0, row.ys.max - 2.0);
        let life = self.scene.span_of(Item::Object(Object::Mem(mem)));
        life.into_iter().for_each(|life| self.fill(self.rect(life, inner), palette.panel));

        let open = track.open_maps.iter().take(MAX_OPEN_MAPS);
        let open = open.map(|&map| Run::of(map.0 as u32, trace.timeline.commands.mapped_span(map)));
        let mut maps = self.runs(&track.maps, Measure::Mapped, false);
        maps.extend(open.filter(|run| run.span.start != Span::OPEN && run.span.meets(self.scale.span)));
        for run in maps {
            let (map, rect) = (CommandId(run.longest.into()), self.rect(run.span, inner));
            let for_writing = names::maps_for_writing(trace, map);
            self.fill(rect, palette.faded(theme::MAP, if for_writing { 0.5 } else { 0.28 }));
            self.offer(rect, Hit::Span { item: Item::Command(map), measure: Measure::Mapped, run });
            let span = run.span.until(trace.model.now);
            let is_clear = [&track.reads, &track.writes]
                .iter()
                .all(|lane| rect.width() > 28.0 && lane.is_free(trace.timeline.spans(Measure::Running), span));
            if run.count == 1 && is_clear {
                self.label(rect, palette.text, || names::mapped(trace, map).to_owned());
            }
        }

        let mut running = row.track.unfinished(trace);
        running.retain(|&id| trace.timeline.commands.phases(id).started.is_some());
        for (index, lane) in [&track.writes, &track.reads].into_iter().enumerate() {
            let top = row.ys.min + PADDING - 1.0 + index as f32 * (ACCESS_HEIGHT + 1.0);
            let mut runs = self.access_runs(lane);
            for &id in &running {
                let span = trace.timeline.commands.running_span(id).until(trace.model.now);
                let writes = trace.timeline.shape(id).accesses.iter().any(|(used, mode)| *used == mem && mode.writes());
                runs.extend(
                    (writes == (index == 0) && span.meets(self.scale.span)).then(|| Run::of(id.0 as u32, span)),
                );
            }
            // Commands of several queues can overlap here. One that begins under another keeps to the edge.
            runs.sort_by_key(|run| run.span.start);
            let mut until = i64::MIN;
            let (clear, covered): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| {
                let is_clear = run.span.start >= until || run.count > 1;
                until = if is_clear { until.max(run.span.end) } else { until };
                is_clear
            });
            self.spans(&clear, Measure::Running, Rangef::new(top, top + ACCESS_HEIGHT));
            self.spans(&covered, Measure::Running, Rangef::new(top + ACCESS_HEIGHT - 4.0, top + ACCESS_HEIGHT));
        }
        self.clashes(mem, inner);
    }

    /// One object's commands lie far apart in the timeline's columns, so each is slow to read, and many objects can be
    /// on screen. Where there are several to a point, coarser runs look the same and need none of them read.
    fn access_runs(&self, lane: &Lane) -> Vec<Run> {
        let (span_of, scale) = (self.scene.trace.timeline.spans(Measure::Running), self.scale);
        let per_point = lane.totals(span_of, scale.span).count / scale.xs.span().max(1.0) as u64;
        let mut runs = Vec::new();
        lane.summarize(span_of, scale.span, scale.grain() + if per_point >= 2 { 2 } else { 0 }, false, &mut runs);
        runs
    }

    /// Marks where the two sides of a finding did overlap in this run.
    fn clashes(&mut self, mem: MemId, ys: Rangef) {
        let (trace, color) = (self.scene.trace, self.scene.palette.finding);
        let (marks, commands) = (trace.marks.on(Track::Mem(mem)), &trace.timeline.commands);
        let first_from = |time| marks.partition_point(|mark| mark.time < time);
        // The mark before the view can reach into it.
        let before = first_from(self.scale.span.start).checked_sub(1);
        for index in before.into_iter().chain(self.scale.thin_out(marks.len(), 3.0, first_from, |it| marks[it].time)) {
            let finding = &trace.findings[marks[index].finding];
            let occurrence = finding.occurrences[marks[index].occurrence];
            let span_of = |id: CommandId| match commands.get(id)? {
                _ if is_open_map(trace, finding.rule, id) => Some(commands.mapped_span(id)),
                row => row.phases.started.map(|_| commands.running_span(id)),
            };
            let own = span_of(occurrence.command);
            let other = occurrence.earlier.filter(|_| finding.rule.is_race()).and_then(span_of);
            let shared = own.zip(other).and_then(|(own, other)| own.intersection(other));
            if let Some(shared) = shared.filter(|span| span.meets(self.scale.span)) {
                let rect = self.rect(shared, ys);
                self.fill(rect, color.gamma_multiply(0.2));
                self.hatch(rect, color.gamma_multiply(0.3));
                self.outline(rect, (1.5, color));
            }
        }
    }
}
