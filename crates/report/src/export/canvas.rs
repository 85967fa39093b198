//! What Perfetto's format and Chrome's have in common: tracks, slices and flows.

use std::borrow::Cow;
use std::io;

use clscope_model::Time;
use serde::Serialize;

pub trait Canvas {
    /// Comes before any use of the track, and after the same for its process.
    fn declare(&mut self, track: Track, heading: Heading<'_>) -> io::Result<()>;
    /// Opens a slice inside those that are open on its track. Each track's come in the order of time.
    fn begin(&mut self, track: Track, time: Time, label: &Label<'_>) -> io::Result<()>;
    fn end(&mut self, track: Track, time: Time, args: &[Arg<'_>]) -> io::Result<()>;
    /// Comes before [`Self::slice`], and before the same for a slice that starts just as this one ends.
    fn reserve(&mut self, track: Track, span: Span) -> io::Result<()>;
    /// A slice that overlaps no other on its track. These come in any order.
    fn slice(&mut self, track: Track, span: Span, label: &Label<'_>) -> io::Result<()>;
    fn instant(&mut self, track: Track, time: Time, label: &Label<'_>) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

/// No two tracks have one `id`. A process's is its `pid`, and so is that of its main thread.
#[derive(Clone, Copy)]
pub struct Track {
    pub pid: i32,
    pub id: i32,
}

pub enum Heading<'a> {
    Process(&'a str),
    Thread(&'a str),
    /// Rows with one name are lanes of one thing, and are counted from 0.
    Row {
        name: &'a str,
        lane: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Span {
    pub start: Time,
    pub end: Time,
}

#[derive(Default)]
pub struct Label<'a> {
    pub category: &'static str,
    pub name: &'a str,
    pub args: Vec<Arg<'a>>,
    /// Arrows, each with an id of its own. One that never arrives is not drawn.
    pub flows_out: &'a [u64],
    pub flows_in: &'a [u64],
}

pub type Arg<'a> = (&'static str, Value<'a>);

#[derive(Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Number(u64),
    Numbers(Vec<u64>),
    /// Each distinct text may be kept to the end, so it must not differ from command to command.
    Text(Cow<'a, str>),
}

impl<'a> Value<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }
}
