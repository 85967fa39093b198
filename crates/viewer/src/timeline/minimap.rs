//! The whole trace in one strip, with the viewport as a window that can be dragged.

use clscope_timeline::{Measure, Span};
use egui::{CursorIcon, Rangef, Rect, Sense, StrokeKind, Ui};

use super::canvas::Canvas;
use crate::scene::Scene;
use crate::viewport::Scale;
use crate::widgets::named_area;

/// Its cost does not grow with the number of threads and devices.
const MAX_LANES: usize = 4;

pub fn show(ui: &Ui, rect: Rect, scene: &mut Scene<'_>) {
    let scale = Scale::new(scene.state.viewport.whole(), rect.x_range());
    let response =
        named_area(ui, rect, "minimap", Sense::CLICK | Sense::DRAG, "Minimap").on_hover_cursor(CursorIcon::Grab);
    if let Some(pointer) = response.interact_pointer_pos() {
        let viewport = &mut scene.state.viewport;
        let is_on_window = window(scale, viewport.span).expand(response.drag_delta().x.abs()).contains(pointer.x);
        if !is_on_window {
            viewport.centre(scale.time(pointer.x));
        } else if response.drag_delta().x != 0.0 {
            viewport.pan(scale.duration(response.drag_delta().x));
        }
    }

    let (palette, tracks) = (scene.palette, &scene.trace.timeline.tracks);
    let mut canvas = Canvas::new(ui, rect, scene, scale, None);
    canvas.fill(rect, palette.background);
    let threads = tracks.threads.iter().filter_map(|(_, lanes)| lanes.first()).take(MAX_LANES);
    let devices = tracks.devices.iter().filter_map(|(_, lanes)| lanes.first()).take(MAX_LANES);
    let host_ys = Rangef::new(rect.top() + 3.0, rect.top() + 8.0);
    let host = threads.map(|lane| (lane, Measure::Call, host_ys));
    let device = devices.map(|lane| (lane, Measure::Running, Rangef::new(rect.top() + 10.0, rect.bottom() - 3.0)));
    for (lane, measure, ys) in host.chain(device) {
        let mut runs = Vec::new();
        lane.summarize(scene.trace.timeline.spans(measure), scale.span, scale.grain() + 1, false, &mut runs);
        for (run, color) in runs.iter().zip(canvas.colors_of(&runs, measure)) {
            let busy = (run.busy_ns as f32 / run.span.duration().max(1) as f32).clamp(0.3, 1.0);
            let color = palette.faded(color, 0.8);
            canvas.fill(canvas.rect(run.span, Rangef::new(ys.max - ys.span() * busy, ys.max)), color);
        }
    }
    for call in scene.trace.model.calls_in_flight().filter(|call| call.is_blocking()) {
        canvas.fill(canvas.rect(Span::new(call.at.entered, Span::OPEN), host_ys), palette.faded(palette.wait, 0.8));
    }
    canvas.search_hits(Rangef::new(rect.bottom() - 4.0, rect.bottom()));
    let window = Rect::from_x_y_ranges(window(scale, scene.state.viewport.span), rect.y_range());
    for outside in [rect.with_max_x(window.left()), rect.with_min_x(window.right())] {
        canvas.fill(outside, palette.panel.gamma_multiply(0.45));
    }
    canvas.marks(&scene.trace.marks.all, rect.top() + 1.0);
    canvas.finish();
    let painter = ui.painter_at(rect);
    painter.rect_stroke(window, 2.0, (1.0, palette.accent), StrokeKind::Inside);
    if let Some(cursor) = scene.state.cursor {
        painter.vline(scale.x(cursor), rect.y_range(), (1.0, palette.accent));
    }
}

fn window(scale: Scale, view: Span) -> Rangef {
    let xs = Rangef::new(scale.x(view.start), scale.x(view.end));
    xs.expand((3.0 - xs.span() / 2.0).max(0.0))
}
