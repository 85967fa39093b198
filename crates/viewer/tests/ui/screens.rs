//! The start screen, the dialogs, and traces that are empty, cut off or nonsense.

use std::path::Path;
use std::sync::Arc;

use clscope_trace::file::{Block, BlockBuilder, Damage};
use clscope_trace::{Origin, PackedBuf};
use egui::{Key, Modifiers, Theme};

use crate::programs::{self, Bug};
use crate::script::Script;
use crate::{WIDE, Window, channel, file};

#[derive(Debug)]
struct Dropped(&'static str);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        self.0.as_ref()
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        Err("the viewer opens files through its host".into())
    }
}

impl Window {
    fn drop_file(&mut self, path: &'static str) {
        self.0.input_mut().dropped_files.push(Arc::new(Dropped(path)));
        self.settle();
        self.finish_loading();
    }

    fn close_trace(&mut self) {
        self.click("File");
        self.click("Close the trace Ctrl+W");
    }
}

#[test]
fn the_start_screen_launches_a_program_or_a_demo() {
    let mut window = Window::new(WIDE, Theme::Dark, 1.0);
    window.type_into("Command line", "./frame");
    window.click("Launch");
    window.expect(&["Cannot run ./frame"]);
    window.type_into("Command line", "s");
    window.press(Key::Enter);
    window.finish_loading();
    assert!(window.shows("Findings (0)") && !window.shows("Cannot run"));

    window.close_trace();
    window.click("Run stream");
    window.finish_loading();
    window.expect(&["Findings (1)"]);
}

#[test]
fn a_dropped_file_opens_and_joins_the_recent_list() {
    let mut window = Window::new(WIDE, Theme::Dark, 1.0);
    window.drop_file("notes.txt");
    window.expect(&["Cannot open notes.txt"]);
    window.drop_file("frames.clscope");
    window.close_trace();
    window.click("frames.clscope");
    window.finish_loading();
    window.expect(&["12 commands"]);
}

#[test]
fn the_palette_runs_a_command_by_name() {
    let mut window = Window::showing(programs::frames(Bug::None, true));
    window.key_press_modifiers(Modifiers::COMMAND | Modifiers::SHIFT, Key::P);
    window.settle();
    window.event(egui::Event::Text("light".into()));
    window.press(Key::Enter);
    assert_eq!(window.ctx.theme(), Theme::Light);
    window.press(Key::Questionmark);
    window.expect(&["Zoom at the pointer", "Back along a dependency"]);
}

#[test]
fn an_empty_trace_says_why_it_may_be_empty() {
    Window::showing(Script::empty().end()).expect(&["no OpenCL calls", "vendor's driver directly"]);
    Window::showing(Vec::new()).expect(&["no OpenCL calls", "cut off"]);
}

#[test]
fn a_load_shows_its_progress_and_then_its_damage() {
    let blocks = programs::dense()[..10].to_vec();
    let bytes: usize = blocks.iter().map(|block| block.bytes().len()).sum();
    let ((sender, mut feed), mut window) = (channel(blocks, false), Window::new(WIDE, Theme::Dark, 1.0));
    feed.total_bytes = Some(4 * bytes as u64);
    window.viewer().open(feed);
    window.wait_for("Loading 25%");
    window.wait_for("Queue 1");
    sender.send(Err(Damage::Checksum)).unwrap();
    window.finish_loading();
    window.expect(&["fails its checksum", "Queue 1"]);
}

#[test]
fn closing_a_trace_stops_its_loader() {
    let ((sender, feed), mut window) = (channel(programs::hang(), true), Window::new(WIDE, Theme::Dark, 1.0));
    window.viewer().open(feed);
    window.close_trace();
    let (deadline, tick) = (std::time::Instant::now() + crate::PATIENCE, BlockBuilder::default().finish());
    while sender.send(Ok(tick.clone())).is_ok() {
        assert!(std::time::Instant::now() < deadline, "the loader is still listening");
        std::thread::yield_now();
    }
}

/// Drops, repeats and swaps records, moves them to other threads, changes bytes of them, and makes time leap.
fn scramble(blocks: &[Block], mut seed: u64) -> Vec<Block> {
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % below
    };
    let mut records = Vec::new();
    for block in blocks {
        let keep = |record: clscope_trace::Record<'_>| {
            records.push((record.origin, PackedBuf::from_iter([record.body]).bytes().to_vec()))
        };
        block.for_each_record(&mut Vec::new(), keep).unwrap();
    }
    for _ in 0..12 {
        let (at, other) = (20 + random(records.len() - 20), random(records.len()));
        let (origin, body) = &mut records[at];
        match random(12) {
            0..2 => _ = records.remove(at),
            2..4 => records.insert(at, records[other].clone()),
            4 => records.swap(at, at - 1),
            5 => *origin = Origin { thread: 2, process: 1 + random(2) as u32, ..*origin },
            6 => origin.time = u64::MAX >> random(40),
            _ => {
                let (mut changed, byte) = (body.clone(), random(body.len()));
                changed[byte] = random(24) as u8;
                if let Some(decoded) = clscope_trace::Body::decode(&changed) {
                    *body = PackedBuf::from_iter([decoded]).bytes().to_vec();
                }
            }
        }
    }
    let mut builder = BlockBuilder::default();
    records.iter().for_each(|(origin, body)| builder.push_encoded(*origin, body));
    vec![builder.finish()]
}

#[test]
fn a_scrambled_trace_opens_in_every_panel() {
    let originals = [Bug::MissingDependency, Bug::UseWhileMapped].map(|bug| programs::frames(bug, true));
    let originals = [originals.as_slice(), &[programs::frames(Bug::UseWhileMapped, false), programs::hang()]].concat();
    let mut window = Window::new(WIDE, Theme::Dark, 1.0);
    window.ctx.set_missing_glyph_policy(egui::epaint::text::MissingGlyphPolicy::Tofu);
    for seed in 0..std::env::var("SCRAMBLED_TRACES").map_or(24, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        window.load(file(scramble(&originals[seed % originals.len()], seed as u64)));
        use Key::*;
        for key in
            [ArrowRight, Num1, N, CloseBracket, Num2, Period, F, Space, Num3, E, W, Num4, M, C, Num5, P, Num6, Escape]
        {
            window.key_down(key);
            window.0.step();
            window.0.input_mut().events.push(egui::Event::Key {
                key,
                physical_key: None,
                pressed: false,
                repeat: false,
                modifiers: Modifiers::NONE,
            });
        }
        window.expect(&["Ruler from"]);
    }
}
