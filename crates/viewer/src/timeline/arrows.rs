//! The kinds of arrow. Each differs in its line as well as its colour.

use clscope_timeline::Reason;
use egui::epaint::CubicBezierShape;
use egui::{Color32, Painter, Pos2, Shape, Stroke, Vec2};

use crate::theme::Palette;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrow {
    Enqueue,
    WaitList,
    QueueOrder,
    HostWait,
    Missing,
    CriticalPath,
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
        ["enqueue", "wait list", "queue order", "host wait", "missing dependency", "critical path"][self as usize]
    }

    fn stroke(self, palette: &Palette) -> Stroke {
        match self {
            Self::Enqueue => Stroke::new(1.0, palette.weak),
            Self::WaitList => Stroke::new(2.2, palette.accent),
            Self::QueueOrder => Stroke::new(1.3, palette.strong),
            Self::HostWait => Stroke::new(1.8, palette.wait),
            Self::Missing => Stroke::new(2.0, palette.finding),
            Self::CriticalPath => Stroke::new(1.5, palette.path),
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
