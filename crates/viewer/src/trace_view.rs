//! An open trace: its status, and the layout of the timeline and the panels.

use std::path::PathBuf;
use std::sync::Arc;

use clscope_model::text;
use clscope_trace::Outcome;
use egui::{Align, CentralPanel, Frame, Label, Layout, Panel, ProgressBar, RichText, Ui};

use crate::actions::Action;
use crate::app::Source;
use crate::background::{Background, Desk};
use crate::chores::Chores;
use crate::notes::Notes;
use crate::open_trace::{Amendment, OpenTrace};
use crate::panels::{Panels, Tab};
use crate::scene::{Request, Scene, State};
use crate::settings::Settings;
use crate::theme::Palette;
use crate::timeline::TimelineView;
use crate::trace::Trace;
use crate::{Feed, Program, menus, names, toolbar, widgets};

pub struct TraceView {
    pub title: String,
    pub program: Option<Arc<dyn Program>>,
    pub desk: Desk,
    total_bytes: Option<u64>,
    /// Two traces that are read as one, until the user has been offered a comparison of them.
    pair: Option<[PathBuf; 2]>,
    has_read_notes: bool,
    source: Option<Source>,
    trace: OpenTrace,
    screen: Screen,
}

/// How much of a trace's view is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    Timeline,
}

/// All that the user has done to the view.
#[derive(Default)]
struct Screen {
    state: State,
    chores: Chores,
    timeline: TimelineView,
    panels: Panels,
}

impl TraceView {
    pub fn new(feed: Feed, desk: Desk, open: impl FnOnce(Feed) -> OpenTrace) -> Self {
        let mut screen = Screen::default();
        screen.state.salt = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        if feed.live {
            screen.state.is_live = true;
            screen.state.viewport.follow_live();
        }
        Self {
            title: text::printable(&feed.title),
            program: feed.program.clone(),
            desk,
            total_bytes: feed.total_bytes,
            pair: feed.parts.clone().try_into().ok().filter(|_| !feed.live),
            has_read_notes: false,
            source: None,
            trace: open(feed),
            screen,
        }
    }

    /// The trace that the user has asked for from within this one.
    pub fn take_source(&mut self) -> Option<Source> {
        self.source.take()
    }

    /// Runs `work` with the trace, as a frame does.
    pub fn with_scene(&mut self, ui: &mut Ui, settings: &mut Settings, work: impl FnOnce(&mut Ui, &mut Scene<'_>)) {
        self.with_screen(ui, settings, |ui, scene, _, _| work(ui, scene));
    }

    fn with_screen(
        &mut self,
        ui: &mut Ui,
        settings: &mut Settings,
        work: impl FnOnce(&mut Ui, &mut Scene<'_>, &mut TimelineView, &mut Panels),
    ) {
        let (desk, program) = (&self.desk, self.program.as_deref());
        let draw = |Screen { state, timeline, panels, .. }: &mut Screen, trace: &Trace| {
            work(ui, &mut Scene { trace, state, settings, palette: Palette::of(ui), desk, program }, timeline, panels)
        };
        if !self.trace.draw(&mut self.screen, |screen| screen.chores.reclaim(&mut screen.state), draw) {
            // What was selected is not there until the trace has been read again.
            (self.screen, self.has_read_notes) = Default::default();
            ui.request_repaint();
        }
    }

    pub fn is_loading(&self) -> bool {
        !self.trace.read().ended
    }

    pub fn is_busy(&self) -> bool {
        self.screen.chores.are_lent()
    }

    pub fn commands(&self) -> u64 {
        self.trace.read().timeline.statistics.commands
    }

    pub fn show_status(&self, ui: &mut Ui) {
        let trace = self.trace.read();
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            match (trace.ended, self.screen.state.is_live, self.total_bytes) {
                (true, ..) if matches!(trace.model.outcome, Some(Outcome::Signalled(_) | Outcome::Crashed(_))) => {
                    _ = ui.colored_label(Palette::of(ui).finding, names::outcome(&trace.model))
                }
                (true, ..) => _ = ui.weak(names::outcome(&trace.model)),
                (false, true, _) if trace.is_behind => {
                    _ = ui.colored_label(Palette::of(ui).wait, "● Live, catching up")
                }
                (false, true, _) => _ = ui.colored_label(Palette::of(ui).accent, "● Live"),
                (false, false, None) => _ = ui.label(format!("Loading, {} so far", text::size(trace.loaded_bytes))),
                (false, false, Some(total)) => {
                    let done = trace.loaded_bytes as f32 / total.max(1) as f32;
                    let bar =
                        ProgressBar::new(done).corner_radius(3).text(format!("Loading {:.0}%", 100.0 * done.min(1.0)));
                    ui.add(bar.desired_width(150.0).desired_height(16.0));
                }
            }
            if let Some(program) = self.program.as_ref().filter(|program| program.is_running())
                && ui
                    .add(egui::Button::new("Stop").fill(Palette::of(ui).button))
                    .on_hover_text("Ends the program, and keeps its trace")
                    .clicked()
            {
                program.stop();
            }
            let commands = names::counted(trace.timeline.statistics.commands, "command");
            ui.weak(format!("{commands} in {}", text::duration(trace.model.now)));
            if let Some(note) = trace.model.window_note() {
                ui.weak(format!("({note})"));
            }
            if let Some(note) = trace.model.contents_note() {
                ui.weak("(holds the program's data)")
                    .on_hover_text(names::sentence(&format!("{note}. Storing that slows the program a little.")));
            }
            ui.add(Label::new(RichText::new(&self.title).strong()).truncate());
        });
    }

    pub fn show(&mut self, ui: &mut Ui, settings: &mut Settings, actions: &[Action], extent: Extent) {
        let words = "These two traces are added up, as the processes of one run are.";
        if self.pair.is_some() && widgets::banner(ui, "pair", words, Some("Compare them instead")) {
            self.source = self.pair.clone().map(Source::Pair);
        }
        self.settle_errands();
        self.with_screen(ui, settings, |ui, scene, timeline, panels| {
            show_banners(ui, scene);
            lay_out(ui, scene, actions, timeline, (extent == Extent::Whole).then_some(panels));
            menus::naming_dialog(ui, scene);
        });
        let state = &mut self.screen.state;
        for request in std::mem::take(&mut state.requests) {
            match (request, state.notes.as_ref().zip(self.desk.path.as_ref())) {
                (Request::Amend(amendment), _) => self.trace.amend(amendment),
                (Request::Open(source), _) => self.source = Some(source),
                (Request::SaveNotes, Some((notes, path))) => {
                    state.message = notes.save(path).err().or(state.message.take())
                }
                (Request::SaveNotes, None) => {}
            }
            ui.request_repaint();
        }
        self.screen.chores.lend(state, self.trace.share(), ui);
    }

    /// Takes in what has become known since the last frame.
    fn settle_errands(&mut self) {
        let state = &mut self.screen.state;
        if !self.has_read_notes && self.trace.read().ended {
            self.has_read_notes = true;
            let notes = Notes::read(self.desk.path.as_deref(), &self.trace.read());
            notes
                .iter()
                .flat_map(|it| it.names.clone())
                .for_each(|(object, name)| self.trace.amend(Amendment::Name(object, name)));
            (state.message, state.notes) = (notes.as_ref().err().cloned(), notes.ok());
        }
        if let Some(Ok(words) | Err(words)) = Background::poll(&mut state.errand) {
            state.message = Some(words);
        }
        match Background::poll(&mut state.deep_check) {
            Some(Ok(findings)) => self.trace.amend(findings),
            Some(Err(error)) => state.message = Some(error),
            None => {}
        }
    }
}

fn show_banners(ui: &mut Ui, scene: &mut Scene<'_>) {
    let (trace, state) = (scene.trace, &mut *scene.state);
    if trace.ended && !trace.model.is_complete() {
        let gaps = names::sentence(&trace.model.gaps().join("; "));
        widgets::banner(ui, "gaps", &format!("{gaps}. What could be read is shown."), None);
    }
    // Contents cost little time, and the status already tells of them.
    let waits = trace.model.processes.iter().any(|(_, process)| process.is_serialized || process.checks_host);
    if let Some(caveat) = trace.model.altered_times().filter(|_| waits) {
        widgets::banner(ui, "times", &format!("{caveat}."), None);
    }
    if trace.model.is_sampled() {
        let words =
            "Times were sampled. Commands with none are drawn at their enqueues, and figures marked ~ are estimates.";
        widgets::banner(ui, "sampled", words, None);
    }
    if !trace.driver_notes.is_empty() {
        widgets::banner(ui, "driver", &format!("{}.", names::sentence(&trace.driver_notes.join("; "))), None);
    }
    if state.errand.is_some() {
        Panel::top("errand").show(ui, |ui| ui.horizontal(|ui| Background::show(&mut state.errand, ui, "writing")));
    }
    if state.message.as_ref().is_some_and(|words| widgets::banner(ui, "message", words, Some("Dismiss"))) {
        state.message = None;
    }
}

fn lay_out(
    ui: &mut Ui,
    scene: &mut Scene<'_>,
    actions: &[Action],
    timeline: &mut TimelineView,
    panels: Option<&mut Panels>,
) {
    let trace = scene.trace;
    if trace.ended && scene.state.is_live {
        // There is no latest part to follow any more.
        scene.state.is_live = false;
        scene.state.viewport.stop_following();
    }
    scene.state.viewport.update(trace.whole());
    actions.iter().for_each(|&action| scene.perform(action));
    scene.play(ui);
    if trace.timeline.calls.is_empty() {
        if scene.program.is_some() {
            Panel::bottom("program").exact_size(220.0).show(ui, |ui| crate::panels::program(ui, scene));
        }
        return CentralPanel::default_margins().show(ui, |ui| explain_emptiness(ui, trace, scene.state.is_live)).inner;
    }

    let drawn = |scene: &Scene<'_>| {
        (scene.state.selection, scene.state.cursor, scene.state.range, scene.state.finding, scene.settings.tab)
    };
    let before = drawn(scene);
    if let Some(panels) = panels {
        Panel::top("toolbar").show(ui, |ui| toolbar::show(ui, scene));
        if scene.state.path.is_shown || (scene.settings.tab == Tab::Time && !scene.settings.panels_hidden) {
            let scope = scene.scope();
            scene.state.path.advance(ui, trace, scope);
        }
        if !scene.settings.panels_hidden {
            let (height, mut share) = (ui.available_height(), scene.settings.shares[0]);
            let panel = Panel::bottom("panels").frame(Frame::NONE.fill(scene.palette.panel));
            let limits = (120.0..=(height - 200.0).max(120.0)).into();
            widgets::sharing_panel(ui, (panel, 1), (&mut share, height * 0.44), limits, |ui| panels.show(ui, scene));
            scene.settings.shares[0] = share;
        }
    }
    CentralPanel::no_frame().show(ui, |ui| timeline.show(ui, scene));
    // What was drawn before the change shows the old state.
    if before != drawn(scene) {
        ui.request_repaint();
    }
}

fn explain_emptiness(ui: &mut Ui, trace: &Trace, live: bool) {
    ui.add_space(ui.available_height() / 4.0);
    ui.vertical_centered(|ui| {
        ui.set_max_width(560.0);
        ui.heading(match (trace.ended, live) {
            (true, _) => "This trace has no OpenCL calls",
            (false, true) => "Waiting for the program's first OpenCL call…",
            (false, false) => "Loading…",
        });
        if !trace.ended {
            return;
        }
        ui.add_space(8.0);
        ui.vertical(|ui| {
            if matches!(trace.model.outcome, Some(Outcome::Signalled(_) | Outcome::Crashed(_) | Outcome::Exited(1..))) {
                ui.label(format!(
                    "• The program may have failed before it reached OpenCL. {}.",
                    names::outcome(&trace.model)
                ));
            }
            for reason in [
                "The program may use OpenCL only when an option or a setting turns it on.",
                "It may open a vendor's driver directly, or be linked statically, so that no call passes the loader.",
                "A launcher such as sudo or a container may have dropped the variables that clscope sets.",
            ] {
                ui.label(format!("• {reason}"));
            }
            ui.add_space(8.0);
            ui.label(widgets::prose(
                "`clscope demo` shows whether tracing works on this machine.",
                13.0,
                Palette::of(ui).weak,
            ));
        });
    });
}
