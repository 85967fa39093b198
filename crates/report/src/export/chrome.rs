//! Chrome's Trace Event Format. It has no tracks but threads, so each row is one.

use std::io::{self, Write};

use clscope_model::Time;
use serde::{Serialize, Serializer};

use super::canvas::{Arg, Canvas, Heading, Label, Span, Track, Value};

pub struct Chrome<W> {
    out: W,
    is_empty: bool,
}

#[derive(Serialize, Default)]
struct Event<'a> {
    ph: char,
    pid: i32,
    tid: i32,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "str::is_empty")]
    cat: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    /// `e` ties the end of a flow to the slice that it is in, and not to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    bp: Option<char>,
    #[serde(skip_serializing_if = "<[_]>::is_empty", serialize_with = "object")]
    args: &'a [Arg<'a>],
}

impl Event<'_> {
    fn at(ph: char, track: Track, time: Time) -> Self {
        Self { ph, pid: track.pid, tid: track.id, ts: microseconds(time), ..Self::default() }
    }
}

impl<W: Write> Chrome<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(br#"{"displayTimeUnit": "ns", "traceEvents": ["#)?;
        Ok(Self { out, is_empty: true })
    }

    fn write(&mut self, event: &Event<'_>) -> io::Result<()> {
        crate::dump::write_item(&mut self.out, std::mem::take(&mut self.is_empty), event)
    }

    fn write_labelled(&mut self, event: Event<'_>, label: &Label<'_>) -> io::Result<()> {
        self.write(&Event { cat: label.category, name: Some(label.name), args: &label.args, ..event })?;
        let flow = Event { cat: "flow", name: Some("flow"), dur: None, ..event };
        label
            .flows_in
            .iter()
            .try_for_each(|&id| self.write(&Event { ph: 'f', id: Some(id), bp: Some('e'), ..flow }))?;
        label.flows_out.iter().try_for_each(|&id| self.write(&Event { ph: 's', id: Some(id), ..flow }))
    }

    fn describe(&mut self, track: Track, what: &str, name: &str) -> io::Result<()> {
        self.write(&Event { name: Some(what), args: &[("name", Value::text(name))], ..Event::at('M', track, 0) })
    }
}

impl<W: Write> Canvas for Chrome<W> {
    fn declare(&mut self, track: Track, heading: Heading<'_>) -> io::Result<()> {
        match heading {
            Heading::Process(name) => self.describe(track, "process_name", name),
            Heading::Thread(name) => self.describe(track, "thread_name", name),
            Heading::Row { name, lane } => {
                let lane = if lane == 0 { String::new() } else { format!(", lane {}", lane + 1) };
                self.describe(track, "thread_name", &format!("{name}{lane}"))
            }
        }
    }

    fn begin(&mut self, track: Track, time: Time, label: &Label<'_>) -> io::Result<()> {
        self.write_labelled(Event::at('B', track, time), label)
    }

    fn end(&mut self, track: Track, time: Time, args: &[Arg<'_>]) -> io::Result<()> {
        self.write(&Event { args, ..Event::at('E', track, time) })
    }

    /// A slice is one event here, so its place in the file does not matter.
    fn reserve(&mut self, _: Track, _: Span) -> io::Result<()> {
        Ok(())
    }

    fn slice(&mut self, track: Track, span: Span, label: &Label<'_>) -> io::Result<()> {
        self.write_labelled(
            Event { dur: Some(microseconds(span.end - span.start)), ..Event::at('X', track, span.start) },
            label,
        )
    }

    fn instant(&mut self, track: Track, time: Time, label: &Label<'_>) -> io::Result<()> {
        self.write_labelled(Event::at('i', track, time), label)
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.write_all(b"\n]}\n")?;
        self.out.flush()
    }
}

/// A float is printed in its shortest form, which is the exact decimal up to 15 digits. That is 11 days.
fn microseconds(ns: Time) -> f64 {
    ns as f64 / 1000.0
}

fn object<S: Serializer>(args: &[Arg<'_>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(args.iter().map(|(name, value)| (name, value)))
}
