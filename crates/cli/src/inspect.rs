//! `stats` and `dump`, which only print what is in a trace.

use anyhow::Result;
use clscope_capture::Source;
use clscope_model::Summary;
use clscope_report::dump::Dump;
use clscope_report::stats::Stats;
use clscope_time::Analyst;
use clscope_timeline::Timeline;

use crate::args::{Format, InspectArgs};
use crate::console::{note_window, print, warn};
use crate::reading::fold;

pub fn stats(args: &InspectArgs) -> Result<()> {
    let (mut summary, mut timeline, mut analyst) = (Summary::default(), Timeline::default(), Analyst::default());
    let model =
        fold(Source::open_all(&args.traces)?, &mut (&mut summary, &mut (&mut timeline, &mut analyst)), |_| false);
    timeline.settle();
    analyst.finish(&model);
    warn(&model.caveats());
    note_window(&model);
    let stats = Stats::new(&model, &summary, &timeline, &analyst);
    print(|out| if args.format == Format::Json { stats.write_json(out) } else { stats.write_text(out) })
}

pub fn dump(args: &InspectArgs) -> Result<()> {
    let source = Source::open_all(&args.traces)?;
    print(|out| {
        let mut dump = Dump::new(out, args.format == Format::Json);
        let model = fold(source, &mut dump, Dump::has_failed);
        dump.finish(&model).inspect(|()| warn(&model.caveats()))
    })
}
