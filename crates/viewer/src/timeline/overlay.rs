//! What is drawn over the tracks: the selection with its phases and arrows, the range, and the cursor.

use std::collections::BTreeSet;

use clscope_check::{Finding, Occurrence};
use clscope_model::{CommandId, Event, text};
use clscope_timeline::{Edge, MAX_WAITING_LANES, Measure, Reason, Stage};
use egui::{Align2, Color32, Painter, Pos2, Rangef, Rect, StrokeKind, Ui, Vec2, pos2, vec2};

use super::Track;
use super::arrows::{Arrow, paint_arrow};
use super::canvas::Hit;
use super::rows::{Row, Rows};
use crate::marks::is_open_map;
use crate::scene::{Item, Scene};
use crate::theme;
use crate::viewport::Scale;

/// With more findings than this in view, only the selected one gets its arrow.
const MAX_MISSING_ARROWS: usize = 12;

pub struct Overlay<'a> {
    pub painter: Painter,
    pub scene: &'a Scene<'a>,
    pub scale: Scale,
    pub rows: &'a Rows,
    kinds: BTreeSet<Arrow>,
}

/// Returns the kinds of arrow that it drew.
pub fn paint(ui: &Ui, rect: Rect, scene: &Scene<'_>, scale: Scale, rows: &Rows, hit: Option<Hit>) -> BTreeSet<Arrow> {
    let mut overlay = Overlay { painter: ui.painter_at(rect), scene, scale, rows, kinds: BTreeSet::new() };
    let (palette, painter) = (scene.palette, ui.painter_at(rect));
    if let Some(range) = scene.state.range.or(scene.scope()) {
        let area = Rect::from_x_y_ranges(scale.x(range.start)..=scale.x(range.end), rect.y_range());
        painter.rect_filled(area, 0.0, palette.accent.gamma_multiply(0.14));
        [area.left(), area.right()]
            .into_iter()
            .for_each(|x| _ = painter.vline(x, rect.y_range(), (1.0, palette.accent)));
    }
    if let Some(pointer) = ui.pointer_hover_pos().filter(|_| ui.rect_contains_pointer(rect)) {
        painter.vline(pointer.x, rect.y_range(), (1.0, palette.weak.gamma_multiply(0.4)));
    }
    if scene.state.cursor.is_some() || scene.state.is_live {
        painter.vline(scale.x(scene.time()), rect.y_range(), (1.0, palette.accent));
    }
    if scene.state.path.is_shown {
        // The path's own row is the first, and what comes from out of sight must not cross it.
        let top = rows.find(scene.trace, Track::CriticalPath).map_or(rect.top(), |row| row.ys.max);
        overlay.painter.set_clip_rect(rect.with_min_y(top));
        overlay.critical_path();
        overlay.kinds.insert(Arrow::CriticalPath);
        overlay.painter.set_clip_rect(rect);
    }
    if let Some(Hit::Span { item, .. }) = hit {
        overlay.hovered(item);
    }
    if let Some(item) = scene.state.selection {
        overlay.selected(item);
    }
    overlay.findings();
    overlay.kinds
}

impl Overlay<'_> {
    fn row(&self, item: Item) -> Option<Row> {
        self.rows.find(self.scene.trace, Track::of(self.scene.trace, self.scene.settings.grouping, item)?)
    }

    /// What has scrolled out of sight is put just beyond the edge, so that its arrows stay.
    pub fn lane(&self, row: &Row, index: usize) -> Rangef {
        let (ys, screen) = (row.lane(index), self.painter.clip_rect().y_range().expand(30.0));
        let is_covered = !row.is_pinned && ys.max < self.rows.scrolling().min;
        let top = if is_covered { screen.min } else { screen.clamp(ys.min) };
        Rangef::new(top, top + ys.span())
    }

    pub fn locate(&self, item: Item) -> Option<Rect> {
        let (trace, row, span) = (self.scene.trace, self.row(item)?, self.scene.span_of(item)?);
        let (measure, number) = match item {
            Item::Call(id) => (Measure::Call, id.0 as u32),
            Item::Command(id) => (Measure::Running, id.0 as u32),
            Item::Object(_) => return None,
        };
        let lane = row.track.lanes(trace).and_then(|lanes| lanes.find(trace.timeline.spans(measure), number));
        let in_flight =
            || trace.model.calls_in_flight().find(|call| Item::Call(call.at.id) == item).map(|call| call.depth);
        let ys = self.lane(&row, lane.or_else(in_flight).unwrap_or(0));
        let left = self.scale.x(span.start);
        Some(Rect::from_x_y_ranges(left..=self.scale.x(span.end).max(left + 1.0), ys))
    }

    fn ring(&self, item: Item, width: f32, color: Color32) {
        if let Some(rect) = self.locate(item) {
            self.painter.rect_stroke(rect, 1.0, (width, color), StrokeKind::Outside);
        }
    }

    /// Lights up a command together with the call that enqueued it.
    fn hovered(&self, item: Item) {
        let timeline = &self.scene.trace.timeline;
        let partner = match item {
            Item::Command(id) => timeline.commands.get(id).map(|row| Item::Call(row.call)),
            Item::Call(id) => timeline.calls.get(id).and_then(|row| self.scene.item_of(row.event?)),
            Item::Object(_) => None,
        };
        partner.into_iter().chain([item]).for_each(|item| self.ring(item, 1.0, self.scene.palette.strong));
    }

    fn selected(&mut self, item: Item) {
        let (model, timeline) = (&self.scene.trace.model, &self.scene.trace.timeline);
        match item {
            Item::Command(id) => {
                self.phases(id);
                self.enqueue_arrow(id);
                timeline.predecessors(model, id).into_iter().for_each(|edge| self.edge(edge.event, edge.reason, id));
                for Edge { event, reason } in timeline.successors(model, id) {
                    if let Event::Command(later) = event {
                        self.edge(Event::Command(id), reason, later);
                    }
                }
                if let Some(call) = timeline.awaited_by(id) {
                    self.wait_arrow(item, Item::Call(call));
                }
            }
            Item::Call(call) => {
                if let Some(Event::Command(id)) = timeline.calls.get(call).and_then(|row| row.event) {
                    self.enqueue_arrow(id);
                }
                let awaited: Vec<_> = timeline.awaited(call).take(32).filter_map(|it| self.scene.item_of(it)).collect();
                awaited.into_iter().for_each(|from| self.wait_arrow(from, item));
            }
            Item::Object(_) => {}
        }
        self.ring(item, 2.0, self.scene.palette.strong);
    }

    /// Names the command's time in the queue, over the waiting lanes.
    fn phases(&self, id: CommandId) {
        let (trace, palette) = (self.scene.trace, self.scene.palette);
        let Some(row) = self.row(Item::Command(id)).filter(Row::shows_waiting) else { return };
        let (phases, color) =
            (trace.timeline.commands.phases(id), theme::activity_color(trace, trace.timeline.activity(id)));
        let ys = Rangef::new(row.waiting_lane(0).min, row.waiting_lane(MAX_WAITING_LANES - 1).max);
        for (stage, strength) in [(Stage::Queued, 0.15), (Stage::Submitted, 0.4)] {
            let Some(start) = phases.entered(stage).filter(|_| row.is_pinned || ys.min >= self.rows.scrolling().min)
            else {
                continue;
            };
            let end = phases.left(stage).unwrap_or(trace.model.now);
            let rect = Rect::from_x_y_ranges(self.scale.x(start)..=self.scale.x(end), ys);
            self.painter.rect(rect, 0.0, palette.faded(color, strength), (1.0, color), StrokeKind::Inside);
            let label = format!("{} {}", stage.name().to_lowercase(), text::duration(end - start));
            let galley = self.painter.layout_no_wrap(label, theme::SMALL, palette.text);
            let seen = rect.intersect(self.painter.clip_rect());
            if galley.size().x + 6.0 < seen.width() {
                let place = Align2::CENTER_CENTER.anchor_size(pos2(seen.center().x, ys.center()), galley.size());
                self.painter.galley(place.min, galley, palette.text);
            }
        }
    }

    pub fn arrow(&mut self, kind: Arrow, ends: [(Pos2, Vec2); 2]) {
        if self.painter.clip_rect().intersects(Rect::from_two_pos(ends[0].0, ends[1].0).expand(1.0)) {
            paint_arrow(&self.painter, self.scene.palette, kind, ends);
            self.kinds.insert(kind);
        }
    }

    /// From the end of one item to the start of another.
    fn connect(&mut self, kind: Arrow, from: Item, to: Item) {
        let Some((from, to)) = self.locate(from).zip(self.locate(to)) else { return };
        // Several arrows often meet at one corner, so each kind keeps its own distance from it.
        let distance = match kind {
            Arrow::Missing => 64.0,
            Arrow::QueueOrder => 26.0,
            _ => 12.0,
        };
        let inset = |rect: Rect| vec2((rect.width() / 2.0).min(distance), 0.0);
        let ends = if from.y_range() == to.y_range() {
            // A straight arrow would strike through the labels between them.
            let way = (to.left() - from.left()).signum();
            [
                (from.right_top() - inset(from), vec2(0.9 * way, -0.44)),
                (to.left_top() + inset(to), vec2(0.9 * way, 0.44)),
            ]
        } else if to.left() - from.right() > 40.0 {
            let leaving = if to.top() > from.top() { from.right_bottom() } else { from.right_top() };
            [(leaving, vec2(0.8, 0.6 * (to.top() - from.top()).signum())), (to.left_center(), Vec2::X)]
        } else if to.top() > from.top() {
            [(from.right_bottom() - inset(from) / 4.0, Vec2::Y), (to.left_top() + inset(to), Vec2::Y)]
        } else {
            [(from.right_top() - inset(from) / 4.0, -Vec2::Y), (to.left_bottom() + inset(to), -Vec2::Y)]
        };
        self.arrow(kind, ends);
    }

    fn edge(&mut self, from: Event, reason: Reason, to: CommandId) {
        let Some(from) = self.scene.item_of(from) else { return };
        match reason {
            Reason::HostWait(call) => {
                self.wait_arrow(from, Item::Call(call));
                self.connect(Arrow::HostWait, Item::Call(call), Item::Command(to));
            }
            _ => self.connect(reason.into(), from, Item::Command(to)),
        }
    }

    /// From a command's end to the return of the call that waited for it.
    fn wait_arrow(&mut self, from: Item, call: Item) {
        if let Some((from, to)) = self.locate(from).zip(self.locate(call)) {
            let up = [(from.right_top(), vec2(0.8, -0.6)), (to.right_bottom(), -Vec2::Y)];
            let down = [(from.right_bottom(), vec2(0.8, 0.6)), (to.right_top(), Vec2::Y)];
            self.arrow(Arrow::HostWait, if from.top() < to.top() { down } else { up });
        }
    }

    fn enqueue_arrow(&mut self, id: CommandId) {
        let Some(call) = self.scene.call_of(Item::Command(id)).map(Item::Call) else { return };
        if let Some((from, to)) = self.locate(call).zip(self.locate(Item::Command(id))) {
            self.ring(call, 1.0, self.scene.palette.weak);
            let down = [(from.left_bottom(), Vec2::Y), (to.left_top(), Vec2::Y)];
            let up = [(from.left_top(), -Vec2::Y), (to.left_bottom(), -Vec2::Y)];
            self.arrow(Arrow::Enqueue, if from.top() < to.top() { down } else { up });
        }
    }

    fn findings(&mut self) {
        let (trace, view) = (self.scene.trace, self.scale.span);
        let marks = &trace.marks.all;
        let seen =
            &marks[marks.partition_point(|it| it.time < view.start)..marks.partition_point(|it| it.time <= view.end)];
        let selected = self.scene.selected_occurrence();
        for mark in seen.iter().filter(|_| seen.len() <= MAX_MISSING_ARROWS) {
            let finding = &trace.findings[mark.finding];
            if let Some(&occurrence) =
                finding.occurrences.get(mark.occurrence).filter(|&&it| selected.is_none_or(|(_, own)| own != it))
            {
                self.painter.set_opacity(if selected.is_some() { 0.45 } else { 1.0 });
                self.missing(finding, occurrence);
            }
        }
        self.painter.set_opacity(1.0);
        if let Some((finding, occurrence)) = selected {
            for id in occurrence.earlier.into_iter().chain([occurrence.command]) {
                self.ring(Item::Command(id), 2.0, self.scene.palette.finding);
            }
            self.missing(finding, occurrence);
        }
    }

    /// The edge that should be there. After a map, it would come from the unmap.
    fn missing(&mut self, finding: &Finding, occurrence: Occurrence) {
        let commands = &self.scene.trace.timeline.commands;
        let earlier = occurrence.earlier.filter(|_| finding.rule.is_race());
        let from = earlier.and_then(|id| {
            if is_open_map(self.scene.trace, finding.rule, id) { commands.get(id)?.partner } else { Some(id) }
        });
        if let Some(from) = from {
            self.connect(Arrow::Missing, Item::Command(from), Item::Command(occurrence.command));
        }
    }
}
