//! What the pointer is on, in a few lines.

use clscope_model::text;
use clscope_model::timeline::{Measure, Run};
use egui::{PopupAnchor, Response, Tooltip, Ui};

use super::canvas::Hit;
use crate::names;
use crate::panels::stage_durations;
use crate::scene::{Item, Scene};

pub fn show(over: &Response, scene: &Scene<'_>, hit: Hit) {
    let tooltip = Tooltip::always_open(over.ctx.clone(), over.layer_id, over.id, PopupAnchor::Pointer);
    tooltip.gap(14.0).width(380.0).show(|ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        match hit {
            Hit::Mark(mark) => {
                let finding = &scene.trace.findings[mark.finding];
                let title = format!("{}: {}", finding.severity.name(), finding.rule.id());
                ui.colored_label(scene.palette.severity(finding.severity), title);
                ui.label(crate::widgets::prose(&names::sentence(&finding.message), 13.0, scene.palette.text));
            }
            Hit::Span { item, measure, run } => span(ui, scene, item, measure, run),
        }
    });
}

fn span(ui: &mut Ui, scene: &Scene<'_>, item: Item, measure: Measure, run: Run) {
    let (trace, timeline) = (scene.trace, &scene.trace.timeline);
    ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
    let length = text::duration(run.span.until(trace.model.now).duration());
    if run.count > 1 {
        let noun = match measure {
            Measure::Call => "call",
            Measure::Waiting => "waiting command",
            Measure::Running => "command",
            Measure::Mapped => "map",
        };
        ui.strong(format!("{} in {length}", names::counted(run.count.into(), noun)));
        ui.label(format!("The longest is {}", names::item(trace, item)));
        ui.weak("Double-click to zoom in");
        return;
    }
    let call = match item {
        Item::Command(id) if measure == Measure::Mapped => {
            ui.strong(format!("{} for {length}", names::sentence(names::mapped(trace, id))));
            ui.label(format!("by {}", names::command(trace, id)));
            timeline.commands.get(id).map(|row| row.call)
        }
        Item::Command(id) => {
            ui.strong(format!("{}  {}", names::command(trace, id), names::work(timeline.shape(id).work)));
            for (stage, duration) in stage_durations(trace, id) {
                ui.label(format!("{} {duration}", stage.name()));
            }
            let time = run.span.until(trace.model.now).middle();
            if measure == Measure::Waiting {
                ui.label(names::sentence(&names::waiting_for(trace, id, time)));
            }
            timeline.commands.get(id).map(|row| row.call)
        }
        Item::Call(id) => {
            ui.strong(names::call(trace, id));
            ui.label(if timeline.calls.is_blocking(id) { format!("Blocked for {length}") } else { length });
            Some(id)
        }
        Item::Object(_) => None,
    };
    if let Some(site) = call.and_then(|call| timeline.calls.get(call)?.site(&trace.model)) {
        ui.weak(names::site(&trace.model, Some(site)));
    }
}
