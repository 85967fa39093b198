//! The strip under the tracks, which names a command's phases, the kinds of arrow on screen, and a device's kinds of work.

use std::collections::BTreeSet;

use egui::{Align2, Painter, Pos2, Vec2, vec2};

use super::charts::STACKED;
use super::{Arrow, paint_arrow};
use crate::names;
use crate::theme::{self, Palette};

const SAMPLE: f32 = 28.0;
const KINDS_OF_WORK_WIDTH: f32 = 230.0;
const GAP: f32 = 12.0;

pub fn paint(painter: &Painter, palette: &Palette, arrows: &BTreeSet<Arrow>, has_utilisation: bool) {
    let rect = painter.clip_rect();
    painter.hline(rect.x_range(), rect.top() + 0.5, (1.0, palette.line));
    let mut left = rect.left_center() + vec2(GAP, 0.5);
    let entry = |left: Pos2, name: &str, height, color| {
        painter.rect_filled(Align2::LEFT_CENTER.anchor_size(left, vec2(16.0, height)), 0.0, color);
        painter.text(left + vec2(20.0, 0.0), Align2::LEFT_CENTER, name, theme::SMALL, palette.weak).right() + GAP
    };
    for (name, height) in [("queued", 1.0), ("submitted", 3.0), ("running", 9.0)] {
        left.x = entry(left, name, height, palette.call);
    }
    let mut right = rect.right_center() - vec2(GAP, -0.5);
    for &arrow in arrows.iter().rev() {
        let name = painter.layout_no_wrap(arrow.name().to_owned(), theme::SMALL, palette.text);
        let place = Align2::RIGHT_CENTER.anchor_size(right, name.size());
        let tip = place.left_center() - vec2(4.0, 0.0);
        if tip.x - SAMPLE >= left.x {
            painter.galley(place.min, name, palette.text);
            paint_arrow(painter, palette, arrow, [(tip - vec2(SAMPLE, 0.0), Vec2::X), (tip, Vec2::X)]);
        }
        right.x = tip.x - SAMPLE - GAP;
    }
    if has_utilisation && right.x - left.x >= KINDS_OF_WORK_WIDTH {
        left.x += GAP;
        STACKED
            .into_iter()
            .for_each(|state| left.x = entry(left, names::state(state), 9.0, palette.state_color(state)));
    }
}
