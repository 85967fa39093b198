//! The kinds of arrow. Each differs in its line as well as its colour.

use clscope_model::timeline::Reason;
use egui::epaint::CubicBezierShape;
use egui::{Align2, Color32, Painter, Pos2, Shape, Stroke, StrokeKind, Vec2, vec2};

use crate::theme::{self, Palette};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrow {
    Enqueue,
    WaitList,
    QueueOrder,
    HostWait,
    Missing,
}

impl From<Reason> for Arrow {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::WaitList => Self::WaitList,
            Reason::QueueOrder => Self::QueueOrder,
            Reason::HostWait(_) => Self::HostWait,
        }
    }
}

impl Arrow {
    pub fn name(self) -> &'static str {
        ["enqueue", "wait list", "queue order", "host wait", "missing dependency"][self as usize]
    }

    fn stroke(self, palette: &Palette) -> Stroke {
        match self {
            Self::Enqueue => Stroke::new(1.0, palette.weak),
            Self::WaitList => Stroke::new(2.2, palette.accent),
            Self::QueueOrder => Stroke::new(1.3, palette.strong),
            Self::HostWait => Stroke::new(1.8, palette.wait),
            Self::Missing => Stroke::new(2.0, palette.finding),
        }
    }
}

/// `ends` are each a point and the direction of travel there.
pub fn paint_arrow(painter: &Painter, palette: &Palette, kind: Arrow, ends: [(Pos2, Vec2); 2]) {
    const HEAD: f32 = 7.0;
    let ([(from, leaving), (to, arriving)], stroke) = (ends, kind.stroke(palette));
    let (neck, bend) = (to - arriving * HEAD, (from.distance(to) * 0.4).clamp(4.0, 36.0));
    let curve = [from, from + leaving * bend, neck - arriving * bend, neck];
    let curve = CubicBezierShape::from_points_stroke(curve, false, Color32::TRANSPARENT, stroke);
    let points: Vec<_> = (0..=32).map(|step| curve.sample(step as f32 / 32.0)).collect();
    match kind {
        Arrow::Missing => {
            // egui's dashes break at every point of a curve, so these join evenly spaced dots.
            let dots = Shape::dotted_line(&points, stroke.color, 3.0, 1.0);
            let dots: Vec<_> = dots.iter().map(|dot| dot.visual_bounding_rect().center()).collect();
            painter.extend(dots.chunks(3).map(|dash| Shape::line(dash.to_vec(), stroke)));
        }
        Arrow::HostWait => painter.extend(Shape::dotted_line(&points, stroke.color, 5.0, 1.2)),
        _ => _ = painter.line(points, stroke),
    }
    if kind == Arrow::Enqueue {
        painter.circle_filled(from, 2.5, stroke.color);
    }
    let wing = arriving.rot90() * (2.5 + stroke.width * 0.7);
    painter.add(Shape::convex_polygon(vec![to, neck + wing, neck - wing], stroke.color, Stroke::NONE));
}

/// Names the kinds of arrow on screen, in a box whose top right corner is `corner`.
pub fn paint_legend(painter: &Painter, palette: &Palette, corner: Pos2, kinds: impl Iterator<Item = Arrow>) {
    const SAMPLE: f32 = 30.0;
    let name = |kind: Arrow| (kind, painter.layout_no_wrap(kind.name().to_owned(), theme::SMALL, palette.text));
    let names: Vec<_> = kinds.map(name).collect();
    if names.is_empty() {
        return;
    }
    let width: f32 = names.iter().map(|(_, name)| SAMPLE + name.size().x + 14.0).sum();
    let rect = Align2::RIGHT_TOP.anchor_size(corner, vec2(width + 8.0, 18.0));
    painter.rect(rect, 4.0, palette.panel, (1.0, palette.line), StrokeKind::Inside);
    let mut at = rect.left_center() + vec2(8.0, 0.0);
    for (kind, name) in names {
        paint_arrow(painter, palette, kind, [(at, Vec2::X), (at + vec2(SAMPLE, 0.0), Vec2::X)]);
        let place = Align2::LEFT_CENTER.anchor_size(at + vec2(SAMPLE + 4.0, 0.0), name.size());
        painter.galley(place.min, name, palette.text);
        at.x = place.right() + 10.0;
    }
}
