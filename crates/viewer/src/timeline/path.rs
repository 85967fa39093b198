//! The critical path: its own row, and its course over the other tracks.

use clscope_time::Part;
use clscope_timeline::Run;
use egui::{Rangef, Rect, StrokeKind, Vec2, pos2};

use super::canvas::{Canvas, Hit};
use super::overlay::Overlay;
use super::rows::Row;
use super::{Arrow, Track};
use crate::critical_path::item_of;
use crate::{names, theme};

/// A hop gets an arrowhead if the segment that it leads to is this wide, since narrower ones come in crowds.
const NARROWEST_WITH_ARROW: f32 = 12.0;

impl Canvas<'_> {
    pub fn critical_path(&mut self, row: &Row) {
        let (trace, palette, ys) = (self.scene.trace, self.scene.palette, row.lane(0));
        let Some(path) = self.scene.state.path.get() else {
            let rect = Rect::from_x_y_ranges(self.scale.xs, ys);
            return self.label(rect, palette.weak, || "It needs device times, and this trace has none".to_owned());
        };
        if let Some(rest) = path.unwalked() {
            self.label(self.rect(rest, ys), palette.weak, || names::progress(path.range, rest));
        }
        let mut notches = Vec::new();
        for run in path.runs(self.scale) {
            let (part, mut rect) = (path.part(trace, run.longest), self.rect(run.span, ys));
            self.offer(rect, Hit::Segment { part, run });
            let color = match (part, item_of(part)) {
                (Part::Running(_) | Part::Call(_), Some(item)) => self.color_of(item),
                (Part::Starting(_), Some(item)) => palette.faded(self.color_of(item), 0.3),
                _ => palette.button,
            };
            if run.count > 1 {
                notches.push(rect);
            } else if rect.width() > 4.0 {
                rect.max.x -= 1.0;
                self.label(rect, theme::text_on(color), || names::part(trace, part));
            }
            self.fill(rect, color);
        }
        notches.into_iter().for_each(|rect| self.notch(rect));
    }
}

impl Overlay<'_> {
    /// A box around what ran, a line through what waited, and a hop wherever the path changes lanes.
    pub fn critical_path(&mut self) {
        let (trace, color) = (self.scene.trace, self.scene.palette.path);
        let Some(path) = self.scene.state.path.get() else { return };
        let mut previous: Option<(Rangef, u32)> = None;
        for run in path.runs(self.scale) {
            let part = path.part(trace, run.longest);
            let lane = self.lane_of(part);
            let came_from = std::mem::replace(&mut previous, lane.map(|ys| (ys, run.count)));
            let Some(ys) = lane else { continue };
            let rect = Rect::from_x_y_ranges(self.scale.x(run.span.start)..=self.scale.x(run.span.end), ys);
            match (run, part) {
                (Run { count: 1, .. }, Part::Running(_) | Part::Call(_)) if rect.width() > 4.0 => {
                    self.painter.rect_stroke(rect, 0.0, (2.0, color), StrokeKind::Middle)
                }
                // Along the foot of the lane, where it strikes through no label.
                _ => self.painter.hline(rect.x_range(), ys.max, (2.0, color)),
            };
            // Between two crowds there is no one hop to show.
            let Some((from, _)) = came_from.filter(|&(from, count)| from != ys && count.min(run.count) == 1) else {
                continue;
            };
            let is_box = matches!(part, Part::Running(_) | Part::Call(_));
            let (way, tip) =
                if from.max < ys.max { (Vec2::Y, if is_box { ys.min } else { ys.max }) } else { (-Vec2::Y, ys.max) };
            if rect.width() >= NARROWEST_WITH_ARROW {
                self.arrow(Arrow::CriticalPath, [(pos2(rect.left(), from.max), way), (pos2(rect.left(), tip), way)]);
            } else {
                self.painter.vline(rect.left(), from.max.min(tip)..=from.max.max(tip), (1.0, color));
            }
        }
    }

    fn lane_of(&self, part: Part) -> Option<Rangef> {
        match part {
            Part::OwnCode(thread, _) => Some(self.lane(&self.rows.find(self.scene.trace, Track::Thread(thread))?, 0)),
            _ => Some(self.locate(item_of(part)?)?.y_range()),
        }
    }
}
