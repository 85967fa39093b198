"""Reads an export as another tool would, and prints what it found as JSON: read_export.py FORMAT FILE.

Perfetto's format is parsed by Perfetto's own definitions. Slices and flows are then put together by the rules of its
trace processor: events are sorted by time, ties keep the file's order, and an end closes its track's innermost slice.
"""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

Event = dict[str, Any]


def perfetto_events(path: Path) -> Iterator[Event]:
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "it has fields that Perfetto does not define"
    phases = {TrackEvent.TYPE_SLICE_BEGIN: "B", TrackEvent.TYPE_SLICE_END: "E", TrackEvent.TYPE_INSTANT: "i"}
    tracks, processes, texts = {}, {}, defaultdict(dict)

    def value(arg: Any) -> Any:
        if arg.HasField("string_value_iid"):
            return texts["debug_annotation_string_values"][arg.string_value_iid]
        return arg.uint_value if arg.HasField("uint_value") else [value(item) for item in arg.array_values]

    for packet in trace.packet:
        for field, items in packet.interned_data.ListFields():
            texts[field.name].update({it.iid: it.str.decode() if hasattr(it, "str") else it.name for it in items})
        if packet.HasField("track_descriptor"):
            it = packet.track_descriptor
            if it.HasField("process"):
                tracks[it.uuid] = processes[it.process.pid] = (it.process.pid, it.process.process_name)
            else:
                pid, above = processes[it.thread.pid] if it.HasField("thread") else tracks[it.parent_uuid]
                tracks[it.uuid] = (pid, f"{above} / {it.name or it.thread.thread_name}")
            continue
        it = packet.track_event
        pid, track = tracks[it.track_uuid]
        place = {"pid": pid, "tid": it.track_uuid, "track": track, "ts": packet.timestamp}
        yield place | {
            "ph": phases[it.type],
            "name": texts["event_names"].get(it.name_iid),
            "cat": "".join(texts["event_categories"][iid] for iid in it.category_iids),
            "args": {texts["debug_annotation_names"][arg.name_iid]: value(arg) for arg in it.debug_annotations},
        }
        yield from (place | {"ph": "f", "id": flow} for flow in it.terminating_flow_ids)
        yield from (place | {"ph": "s", "id": flow} for flow in it.flow_ids)


def chrome_events(path: Path) -> Iterator[Event]:
    names = {}
    for event in json.loads(path.read_bytes(), parse_float=Decimal)["traceEvents"]:
        pid, tid = event["pid"], event["tid"]
        if event["ph"] == "M":
            names[event["name"], tid] = event["args"].get("name")
            continue
        times = {key: event[key] * 1000 for key in ("ts", "dur") if key in event}
        assert all(time == int(time) for time in times.values()), event
        track = f"{names['process_name', pid]} / {names['thread_name', tid]}"
        yield event | {key: int(time) for key, time in times.items()} | {"track": track}


def assemble(events: Iterator[Event]) -> dict[str, list[Any]]:
    slices, flows, sources, stacks, latest = [], [], {}, defaultdict(list), {}
    for event in sorted(events, key=lambda event: event["ts"]):
        phase, time, track = event["ph"], event["ts"], event["tid"]
        stack = stacks[track]
        while stack and stack[-1]["dur"] is not None and stack[-1]["ts"] + stack[-1]["dur"] <= time:
            stack.pop()
        if phase == "s":
            sources[event["id"]] = latest[track]
        elif phase == "f":
            flows.append([sources.pop(event["id"]), latest[track]])
        elif phase == "E":
            ended = stack.pop()
            ended["dur"] = time - ended["ts"]
            ended["args"] |= event.get("args", {})
        else:
            latest[track] = len(slices)
            slices.append({"dur": None if phase == "B" else 0, "args": {}, "depth": len(stack)} | event)
            stack.append(slices[-1])
    return {"slices": slices, "flows": flows}


def read(kind: str, path: Path) -> Any:
    if kind == "csv":
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file, strict=True))
    return assemble(perfetto_events(path) if kind == "perfetto" else chrome_events(path))


if __name__ == "__main__":
    print(json.dumps(read(sys.argv[1], Path(sys.argv[2]))))
