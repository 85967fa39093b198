//! The viewer on forged and damaged traces.
#![cfg(feature = "viewer")]

use clscope_fuzz::bombs::BOMBS;
use clscope_fuzz::window::view;
use clscope_fuzz::{Round, fixture, text};

#[test]
fn seeded_rounds_are_drawn_on_every_tab() {
    // A trace that has lost all its calls has no tabs.
    let with_tabs = (0..4).filter(|&seed| view(&Round::new(seed).forged, seed).contains("Statistics"));
    assert!(with_tabs.count() >= 2);
}

#[test]
fn the_sound_part_of_a_damaged_trace_is_shown_with_a_warning() {
    let whole = fixture("hang").file_in_blocks_of(1000);
    let mut flipped = whole.clone();
    flipped[whole.len() - 2] ^= 1;
    assert!(view(&flipped, 0).contains("checksum"));
    assert!(view(&whole[..whole.len() / 2], 0).contains("cut off"));
}

#[test]
fn a_limit_is_shown_whether_the_timeline_or_only_the_check_comes_to_it() {
    for bomb in BOMBS.iter().filter(|bomb| ["links_of_links", "enqueues_in_flight"].contains(&bomb.name)) {
        assert!(view(&bomb.file(), 0).contains(bomb.warning.unwrap()), "{}", bomb.name);
    }
}

#[test]
fn hostile_text_is_shown_defused() {
    let mut trace = fixture("sample");
    text::change_all(&mut trace, |old| format!("{}{old}", text::HOSTILE));
    assert!(view(&trace.file(), 0).contains("\u{fffd}[2J"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_viewer_opens_no_path_that_a_trace_names() {
    let spy = clscope_fuzz::spy::Spy::start();
    assert!(view(&spy.lure("python").file(), 0).contains("value.h"));
    spy.assert_nothing_was_opened("the viewer");
}
