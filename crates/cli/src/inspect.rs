//! Reading a trace, and the commands that only print what is in it.

use anyhow::Result;
use clscope_capture::Source;
use clscope_model::{Model, Observer, Summary};
use clscope_report::dump::Dump;
use clscope_report::stats::Stats;
use clscope_time::Analyst;
use clscope_timeline::Timeline;

use crate::args::{Format, InspectArgs};
use crate::{print, say};

/// Folds a trace as far as it is sound, or until `is_enough`.
pub fn fold<O: Observer>(source: Source, observer: &mut O, is_enough: impl Fn(&O) -> bool) -> Model {
    let mut model = Model::default();
    for block in source.blocks() {
        match block {
            Ok(block) => model.fold_block(&block, observer),
            Err(damage) => model.damage = Some(damage.to_string()),
        }
        if model.damage.is_some() || is_enough(observer) {
            break;
        }
    }
    model
}

pub fn warn(caveats: &[String]) {
    caveats.iter().for_each(|caveat| say(format_args!("warning: {caveat}")));
}

pub fn note_window(model: &Model) {
    model.window_note().inspect(|note| say(format_args!("note: {note}")));
}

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
