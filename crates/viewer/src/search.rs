//! Finds commands by name or number, and calls by function.

use clscope_model::{CallId, CommandId, Id};
use clscope_trace::Api;
use egui::{Key, TextEdit, Ui};

use crate::names;
use crate::scan::Scan;
use crate::scene::{Item, Scene};
use crate::trace::Trace;

#[derive(Default)]
pub struct Search {
    pub query: String,
    pub wants_focus: bool,
    /// Whether each activity matches. If none does, the hits are calls.
    activities: Vec<bool>,
    apis: Vec<bool>,
    number: Option<CommandId>,
    scan: Scan,
    current: Option<usize>,
}

impl Search {
    pub fn hit_count(&self) -> usize {
        self.scan.hits.len()
    }

    pub fn hit(&self, index: usize) -> Item {
        self.item(self.scan.hits.get(index))
    }

    /// How many hits come before the first for which `is_before` is false.
    pub fn count_before(&self, is_before: impl Fn(Item) -> bool) -> usize {
        self.scan.hits.partition_point(|row| is_before(self.item(row)))
    }

    /// Whether the search leaves the item at its full colour.
    pub fn lights(&self, trace: &Trace, item: Item) -> bool {
        match item {
            _ if self.hit_count() == 0 => true,
            Item::Command(id) => self.finds_command(trace, id),
            Item::Call(id) => !self.is_for_commands() && self.apis[trace.timeline.calls.api(id) as usize],
            Item::Object(_) => false,
        }
    }

    fn item(&self, row: i64) -> Item {
        if self.is_for_commands() { Item::Command(CommandId(row as u64)) } else { Item::Call(CallId(row as u64)) }
    }

    fn is_for_commands(&self) -> bool {
        self.number.is_some() || self.activities.contains(&true)
    }

    fn finds_command(&self, trace: &Trace, id: CommandId) -> bool {
        trace.timeline.commands.exists(id)
            && (self.number == Some(id) || self.activities.get(trace.timeline.activity(id)) == Some(&true))
    }

    fn advance(&mut self, ui: &Ui, trace: &Trace) {
        let (timeline, query) = (&trace.timeline, self.query.trim().to_lowercase());
        if query.is_empty() {
            return;
        }
        let matches = |name: &str| name.to_lowercase().contains(&query);
        if self.apis.is_empty() {
            self.apis = Api::ALL.iter().map(|api| matches(api.name())).collect();
            self.number =
                query.trim_start_matches('#').parse::<u64>().ok().and_then(|it| it.checked_sub(1)).map(CommandId);
        }
        let was_for_commands = self.is_for_commands();
        for activity in self.activities.len()..timeline.activities().len() {
            self.activities.push(self.number.is_none() && matches(names::activity(trace, activity)));
        }
        let mut scan = std::mem::take(&mut self.scan);
        if self.is_for_commands() != was_for_commands {
            (scan, self.current) = (Scan::default(), None);
        }
        if self.is_for_commands() {
            // A command has no name until its enqueue returns, unless that blocks.
            let unnamed = trace.model.calls_in_flight().filter(|call| call.command().is_none() && !trace.ended);
            let end = unnamed.filter_map(|call| call.command_id).min().map_or(timeline.commands.len(), Id::index);
            scan.advance(ui, end, |row| self.finds_command(trace, CommandId::from_index(row)));
        } else if self.apis.contains(&true) {
            scan.advance(ui, timeline.calls.len(), |row| {
                self.apis[timeline.calls.api(CallId::from_index(row)) as usize]
            });
        }
        self.scan = scan;
    }
}

/// Lays itself out from right to left.
pub fn show(ui: &mut Ui, scene: &mut Scene<'_>) {
    let search = &mut scene.state.search;
    let field = TextEdit::singleline(&mut search.query).hint_text("Search (/)").desired_width(130.0).return_key(None);
    let field = ui.add(field).accessible_name("Search");
    if std::mem::take(&mut search.wants_focus) {
        field.request_focus();
    }
    if field.changed() {
        *search = Search { query: std::mem::take(&mut search.query), ..Search::default() };
    }
    search.advance(ui, scene.trace);

    let count = search.hit_count();
    let is_ours = field.has_focus() || ui.memory(|memory| memory.focused().is_none());
    let step = ui.input(|input| (is_ours && input.key_pressed(Key::Enter)).then_some(input.modifiers.shift));
    if let Some(backwards) = step.filter(|_| count > 0) {
        let index = match (search.current, backwards) {
            (Some(current), true) => (current + count - 1) % count,
            (Some(current), false) => (current + 1) % count,
            (None, true) => count - 1,
            (None, false) => 0,
        };
        search.current = Some(index);
        // The keys go back to the timeline, where Enter still steps.
        field.surrender_focus();
        let hit = search.hit(index);
        scene.go_to(hit);
    }
    let search = &scene.state.search;
    let more = if search.scan.is_done() { "" } else { "+" };
    if !search.query.trim().is_empty() {
        ui.weak(match search.current {
            Some(index) => format!("{} of {}{more}", names::number(index as u64 + 1), names::number(count as u64)),
            None => format!("{}{more}", names::counted(count as u64, "hit")),
        });
    }
}
