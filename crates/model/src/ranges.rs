//! Accesses and ranges of bytes, in words.

use std::ops::Range;

use crate::*;

impl Access {
    /// "reads", "may write", "writes some of".
    pub fn verb(&self) -> &'static str {
        let verbs = match self.assurance {
            Assurance::Every => ["reads", "writes", "reads and writes"],
            Assurance::Some => ["reads some of", "writes some of", "reads and writes some of"],
            Assurance::Maybe => ["may read", "may write", "may read and write"],
        };
        verbs[self.mode as usize]
    }
}

impl Model {
    /// An access's bytes, counted from the start of its own object and not of that object's root.
    pub fn own_region(&self, access: &Access) -> Region {
        access.region.counted_from(access.target.mem().map_or(0, |mem| self.mems[mem].offset_bytes))
    }

    /// A range of a target's root, as the target's user counts it.
    pub fn describe_range(&self, target: Target, range: &Range<u64>) -> String {
        let Some(mem) = target.mem().map(|mem| &self.mems[mem]) else {
            return format!("{} at {:#x}", text::counted(range.end - range.start, "byte"), range.start);
        };
        let pixel = |byte| Some(mem.pixel_at(byte)?.iter().map(u64::to_string).collect::<Vec<_>>().join(", "));
        match pixel(range.start).zip(range.end.checked_sub(1).and_then(pixel)) {
            Some((first, last)) if first == last => format!("pixel ({first})"),
            Some((first, last)) => format!("pixels ({first}) to ({last})"),
            None => format!(
                "bytes {}..{}",
                range.start.saturating_sub(mem.offset_bytes),
                range.end.saturating_sub(mem.offset_bytes)
            ),
        }
    }

    pub fn describe_bytes(&self, access: &Access) -> String {
        let span = self.describe_range(access.target, &access.region.span());
        let ([(rows, pitch), (slices, _)], run) = (access.region.strides(), access.region.run_bytes());
        match rows * slices {
            1 => span,
            _ if span.starts_with("pixel") => span,
            _ if access.argument.is_some() && slices == 1 => {
                format!("{run} of every {pitch} bytes in {}", &span["bytes ".len()..])
            }
            rows => format!("{rows} rows of {} within {span}", text::counted(run, "byte")),
        }
    }
}
