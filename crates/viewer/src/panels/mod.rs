//! The panels under the timeline: one tab at a time, beside the details of the selection.

mod bytes;
mod details;
mod fields;
mod findings;
mod graph;
mod log;
mod objects;
mod queues;
mod source;
mod statistics;
mod table;
mod time;

use egui::{CentralPanel, Frame, Panel, Ui, vec2};
use serde::{Deserialize, Serialize};

pub use self::details::stage_durations;
use crate::scene::Scene;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Tab {
    #[default]
    Findings,
    Queues,
    Log,
    Objects,
    Statistics,
    Time,
}

#[derive(Default)]
pub struct Panels {
    details: details::Details,
    queues: queues::Queues,
    log: log::Log,
    objects: objects::Objects,
    statistics: statistics::Statistics,
    time: time::TimePanel,
}

impl Panels {
    pub fn show(&mut self, ui: &mut Ui, scene: &mut Scene<'_>) {
        let (frame, width) = (Frame::NONE.inner_margin(vec2(8.0, 5.0)), ui.available_width());
        let details = Panel::right("details").resizable(true).frame(frame);
        let details = details.default_size((width * 0.25).max(280.0)).size_range(220.0..=(width - 610.0).max(220.0));
        details.show(ui, |ui| self.details.show(ui, scene));
        CentralPanel::no_frame().frame(frame).show(ui, |ui| {
            tabs(ui, scene);
            match scene.settings.tab {
                Tab::Findings => findings::show(ui, scene),
                Tab::Queues => self.queues.show(ui, scene),
                Tab::Log => self.log.show(ui, scene),
                Tab::Objects => self.objects.show(ui, scene),
                Tab::Statistics => self.statistics.show(ui, scene),
                Tab::Time => self.time.show(ui, scene),
            }
        });
    }
}

fn tabs(ui: &mut Ui, scene: &mut Scene<'_>) {
    let findings = format!("Findings ({})", scene.trace.findings.len());
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        for (tab, title) in [
            (Tab::Findings, findings.as_str()),
            (Tab::Queues, "Command queues"),
            (Tab::Log, "API log"),
            (Tab::Objects, "Objects"),
            (Tab::Statistics, "Statistics"),
            (Tab::Time, "Time"),
        ] {
            ui.selectable_value(&mut scene.settings.tab, tab, title);
        }
    });
    ui.separator();
}
