//! Perfetto's protobuf. Its readers sort the packets by time, and keep the file's order among those of one time.

use std::io::{self, Write};

use clscope_model::Time;
use prost::Message;
use rustc_hash::FxHashMap;

use super::canvas::{Arg, Canvas, Heading, Label, Span, Track, Value};
use super::protos::*;

pub struct Perfetto<W> {
    out: W,
    buffer: Vec<u8>,
    sequence_flags: u32,
    categories: Interned,
    names: Interned,
    arg_names: Interned,
    arg_texts: Interned,
}

/// Texts that are written once, and then named by number.
#[derive(Default)]
struct Interned {
    ids: FxHashMap<String, u64>,
    unwritten: Vec<InternedString>,
}

impl Interned {
    fn id(&mut self, text: &str) -> u64 {
        self.ids.get(text).copied().unwrap_or_else(|| {
            let iid = self.ids.len() as u64 + 1;
            self.ids.insert(text.to_owned(), iid);
            self.unwritten.push(InternedString { iid, str: text.to_owned() });
            iid
        })
    }
}

impl<W: Write> Perfetto<W> {
    pub fn new(out: W) -> Self {
        let (buffer, categories, names, arg_names, arg_texts) = Default::default();
        Self { out, buffer, sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED, categories, names, arg_names, arg_texts }
    }

    fn write(&mut self, packet: TracePacket) -> io::Result<()> {
        let sequence_flags = std::mem::replace(&mut self.sequence_flags, SEQ_NEEDS_INCREMENTAL_STATE);
        self.buffer.clear();
        Trace { packet: TracePacket { trusted_packet_sequence_id: 1, sequence_flags, ..packet } }
            .encode(&mut self.buffer)?;
        self.out.write_all(&self.buffer)
    }

    fn write_event(&mut self, track: Track, time: Time, event: TrackEvent, args: &[Arg<'_>]) -> io::Result<()> {
        let debug_annotations = args.iter().map(|arg| self.annotation(arg)).collect();
        let interned = InternedData {
            event_categories: std::mem::take(&mut self.categories.unwritten),
            event_names: std::mem::take(&mut self.names.unwritten),
            debug_annotation_names: std::mem::take(&mut self.arg_names.unwritten),
            debug_annotation_string_values: std::mem::take(&mut self.arg_texts.unwritten),
        };
        self.write(TracePacket {
            timestamp: Some(time as u64),
            track_event: Some(TrackEvent { track_uuid: uuid(track), debug_annotations, ..event }),
            interned_data: (interned.encoded_len() > 0).then_some(interned),
            ..TracePacket::default()
        })
    }

    fn write_labelled(&mut self, kind: i32, track: Track, time: Time, label: &Label<'_>) -> io::Result<()> {
        let event = TrackEvent {
            r#type: kind,
            category_iids: vec![self.categories.id(label.category)],
            name_iid: Some(self.names.id(label.name)),
            flow_ids: label.flows_out.to_vec(),
            terminating_flow_ids: label.flows_in.to_vec(),
            ..TrackEvent::default()
        };
        self.write_event(track, time, event, &label.args)
    }

    fn annotation(&mut self, (name, value): &Arg<'_>) -> DebugAnnotation {
        let mut annotation = DebugAnnotation { name_iid: Some(self.arg_names.id(name)), ..Default::default() };
        let item = |&number: &u64| DebugAnnotation { uint_value: Some(number), ..Default::default() };
        match value {
            Value::Number(number) => annotation.uint_value = Some(*number),
            Value::Numbers(numbers) => annotation.array_values = numbers.iter().map(item).collect(),
            Value::Text(text) => annotation.string_value_iid = Some(self.arg_texts.id(text)),
        }
        annotation
    }
}

impl<W: Write> Canvas for Perfetto<W> {
    fn declare(&mut self, track: Track, heading: Heading<'_>) -> io::Result<()> {
        let (Track { pid, id }, process) = (track, track.pid as u64);
        let mut it = TrackDescriptor { uuid: uuid(track), ..TrackDescriptor::default() };
        match heading {
            Heading::Process(name) => {
                (it.uuid, it.process) = (process, Some(ProcessDescriptor { pid, process_name: name.to_owned() }));
            }
            Heading::Thread(name) => it.thread = Some(ThreadDescriptor { pid, tid: id, thread_name: name.to_owned() }),
            // Perfetto shows siblings of one name as one track.
            Heading::Row { name, .. } => (it.name, it.parent_uuid) = (Some(name.to_owned()), Some(process)),
        }
        self.write(TracePacket { track_descriptor: Some(it), ..TracePacket::default() })
    }

    fn begin(&mut self, track: Track, time: Time, label: &Label<'_>) -> io::Result<()> {
        self.write_labelled(TYPE_SLICE_BEGIN, track, time, label)
    }

    fn end(&mut self, track: Track, time: Time, args: &[Arg<'_>]) -> io::Result<()> {
        self.write_event(track, time, TrackEvent { r#type: TYPE_SLICE_END, ..TrackEvent::default() }, args)
    }

    /// The end goes first. If it came after the start of a slice that begins at that very time, it would end that one.
    fn reserve(&mut self, track: Track, span: Span) -> io::Result<()> {
        if span.start < span.end { self.end(track, span.end, &[]) } else { Ok(()) }
    }

    fn slice(&mut self, track: Track, span: Span, label: &Label<'_>) -> io::Result<()> {
        if span.start < span.end {
            self.begin(track, span.start, label)
        } else {
            self.instant(track, span.start, label)
        }
    }

    fn instant(&mut self, track: Track, time: Time, label: &Label<'_>) -> io::Result<()> {
        self.write_labelled(TYPE_INSTANT, track, time, label)
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A process's own is its pid, and must differ from its main thread's.
fn uuid(track: Track) -> u64 {
    (1 << 27) + track.id as u64
}
