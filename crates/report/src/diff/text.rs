//! A comparison as text.

use std::io::{self, Write};

use clscope_check::{Evidence, Finding};
use clscope_model::{Model, text};

use super::Diff;
use super::times::{Change, Row, Side};

impl Diff<'_> {
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        write_table(out, ["launches", "kernel"], &self.kernels)?;
        write_table(out, ["commands", "transfer"], &self.transfers)?;
        self.came.iter().try_for_each(|finding| write_finding(out, "new", &self.new.verdict.model, finding))?;
        self.went.iter().try_for_each(|finding| write_finding(out, "gone", &self.old.verdict.model, finding))?;

        let [old, new] = self.durations_ns().map(text::duration);
        writeln!(out, "the whole run, with the host's time and start-up: {old} → {new}")?;
        let count = |change| self.rows().filter(|row| row.change == change).count();
        let (slower, faster) = (count(Change::Slower), count(Change::Faster));
        let (came, went, stayed) = (self.came.len(), self.went.len(), self.stayed.len());
        writeln!(out, "{slower} slower, {faster} faster; findings: {came} new, {went} gone, {stayed} as before")?;
        match &self.gate {
            Some(gate) if gate.passed => {
                writeln!(
                    out,
                    "passed: no kernel or transfer is more than {}% slower beyond noise, and no error is new",
                    gate.percent
                )
            }
            Some(gate) => gate.failures.iter().try_for_each(|failure| writeln!(out, "failed: {failure}")),
            None => Ok(()),
        }
    }
}

fn write_table(out: &mut impl Write, [counted, named]: [&str; 2], rows: &[Row<'_>]) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut line = |[change, percent, median, count, total, name]: [&str; 6]| {
        writeln!(out, "{change:<7} {percent:>8}  {median:^19}  {count:^17}  {total:^19}  {name}")
    };
    line(["", "", "typical", counted, "total", named])?;
    for row in rows {
        let pair = |width: usize, show: fn(&Side) -> Option<String>| {
            let [old, new] = [&row.old, &row.new].map(|side| side.as_ref().and_then(show).unwrap_or("-".to_owned()));
            format!("{old:>width$} → {new:<width$}")
        };
        let change = match row.change {
            Change::Slower => "slower",
            Change::Faster => "faster",
            Change::New => "new",
            Change::Gone => "gone",
            Change::Untimed => "untimed",
            Change::Same if row.percent.is_some_and(|percent| percent.abs() >= 0.5) => "noise",
            Change::Same => "same",
        };
        let percent = row.percent.map_or(String::new(), |percent| format!("{percent:+.1}%"));
        line([
            change,
            &percent,
            &pair(8, |side| side.typical_ns.or(side.median_ns).map(duration)),
            &pair(7, |side| Some(side.count.to_string())),
            &pair(8, |side| (side.timed > 0).then(|| duration(side.total_ns))),
            &format!("{}{}", row.name, if row.resized { " (at other sizes)" } else { "" }),
        ])?;
    }
    writeln!(out)
}

fn write_finding(out: &mut impl Write, change: &str, model: &Model, finding: &Finding) -> io::Result<()> {
    writeln!(out, "{change:<7} {}[{}]: {}", finding.severity.name(), finding.rule.id(), finding.message)?;
    for Evidence { call, origin, .. } in finding.sites.iter().take(2) {
        let place = model.sites.at(*origin);
        writeln!(out, "{:10}{}{place}", "", call.api.name())?;
    }
    writeln!(out)
}

fn duration(ns: u64) -> String {
    text::duration(ns.try_into().unwrap_or(i64::MAX))
}
