//! The traces that every later version must open, and what each of them says.

use std::collections::BTreeSet;
use std::fmt::Write;

use clscope_fuzz::{Item, fixture, fixture_file, fixture_names};
use clscope_trace::{Body, Edge, Enclosed, Note};
use serde::de::{self, Deserialize, Deserializer, Visitor};

use crate::support::*;

/// Only spools have the first three, and only several traces that are read as one have the others.
const NOT_IN_FILES: [&str; 5] = ["Addresses", "Compiling", "Script", "Part", "PartEnded"];

/// Hears the names of an enum's variants from its own `Deserialize`, so that a new one needs no line here.
struct Variants<'a>(&'a mut BTreeSet<String>);

impl<'de> Deserializer<'de> for Variants<'_> {
    type Error = de::value::Error;

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Self::Error> {
        self.0.extend(names.iter().map(|&name| name.to_owned()));
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no value"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

#[test]
fn every_kind_of_record_has_a_fixture() {
    let [mut bodies, mut notes, mut edges, mut enclosed] = Default::default();
    Body::deserialize(Variants(&mut bodies)).unwrap_err();
    Note::deserialize(Variants(&mut notes)).unwrap_err();
    Edge::deserialize(Variants(&mut edges)).unwrap_err();
    Enclosed::deserialize(Variants(&mut enclosed)).unwrap_err();
    assert!(
        enclosed.contains("Refused")
            && bodies.contains("Window")
            && notes.contains("Sampling")
            && edges.contains("Closed")
    );
    for (_, item) in fixture_names().iter().flat_map(|name| fixture(name).0) {
        match &item {
            Item::Other(Body::Note(note)) => notes.remove(&variant(note)),
            Item::Other(Body::Window(edge)) => edges.remove(&variant(edge)),
            Item::Other(Body::Envelope(envelope)) => enclosed.remove(&variant(&envelope.open().unwrap())),
            _ => false,
        };
        bodies.remove(&if let Item::Other(body) = &item { variant(body) } else { variant(&item) });
    }
    assert_eq!(bodies, NOT_IN_FILES.map(str::to_owned).into());
    assert_eq!([notes, edges, enclosed], [const { BTreeSet::new() }; 3]);
}

/// Wording and advice may improve, so they are left out.
#[test]
fn each_fixture_says_what_it_always_has() {
    let (bench, mut told) = (Bench::new(), String::new());
    for name in fixture_names() {
        std::fs::write(bench.path(TRACE), fixture_file(&name)).unwrap();
        let stats = bench.stats();
        write!(told, "{name}:").unwrap();
        for key in
            ["complete", "own_times", "sampled", "window", "processes", "api_calls", "commands", "commands_timed"]
        {
            write!(told, " {key}={}", stats[key]).unwrap();
        }
        for kernel in list(&stats["kernels"]) {
            let usage: Vec<_> = list(&kernel["args"]).iter().map(|arg| arg["access"].as_str().unwrap()).collect();
            write!(
                told,
                "\n  kernel {} × {} in {} ns: {usage:?}",
                kernel["name"], kernel["launches"], kernel["total_ns"]
            )
            .unwrap();
        }
        for finding in bench.findings().iter().filter(|finding| finding["severity"] != "advice") {
            let site = &finding["sites"][0];
            write!(told, "\n  {} × {} at {}:{}", finding["rule"], finding["count"], site["file"], site["line"])
                .unwrap();
        }
        told.push('\n');
    }
    insta::assert_snapshot!(told.replace('"', ""));
}
