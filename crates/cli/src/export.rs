//! `export`, and the care of the file that it writes.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clscope_capture::{Output, Source, file_beside};
use clscope_check::Suppressions;
use clscope_report::export::{Canvas, Chrome, Csv, Drawing, Export, Perfetto};
use clscope_trace::file;

use crate::args::{ExportArgs, ExportFormat};
use crate::check::judge_beside;
use crate::inspect::{fold, warn};
use crate::print;

pub fn export(args: &ExportArgs) -> Result<()> {
    let ExportArgs { traces, format, output } = args;
    let source = Source::open_all(traces)?;
    let write = |out: &mut dyn Write| write(source, *format, out);
    if output == "-" {
        let is_binary = *format == ExportFormat::Perfetto;
        ensure!(!(is_binary && io::stdout().is_terminal()), "Perfetto's format is binary; name a file with -o");
        return print(|out| write(out));
    }
    let written = if Output::is_stream(output) {
        File::options().write(true).open(output).and_then(|mut stream| write(&mut stream))
    } else {
        // A link is written through, as the shell's `>` would.
        let path = fs::canonicalize(output).or_else(|_| std::path::absolute(output))?;
        ensure!(
            !is_recording(&path, traces),
            "{} holds a trace, and is left as it is; give -o another name",
            output.display()
        );
        replace(&path, write)
    };
    written
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
        .with_context(|| format!("cannot write {}", output.display()))
}

fn write(source: Source, format: ExportFormat, out: &mut dyn Write) -> io::Result<()> {
    let out = BufWriter::with_capacity(1 << 16, out);
    match format {
        ExportFormat::Perfetto => draw(source, Perfetto::new(out)),
        ExportFormat::Chrome => draw(source, Chrome::new(out)?),
        ExportFormat::Csv => {
            let mut export = Export::new(Csv::new(out)?);
            let model = fold(source, &mut export, Export::has_failed);
            export.finish(&model, &[]).inspect(|()| warn(&model.caveats()))
        }
    }
}

fn draw(source: Source, canvas: impl Canvas) -> io::Result<()> {
    let mut export = Export::new(Drawing::new(canvas));
    let (verdict, _) = judge_beside(source, &Suppressions::default(), &mut export, Export::has_failed);
    export.finish(&verdict.model, &verdict.findings).inspect(|()| warn(&verdict.caveats))
}

/// Going by content finds the input under any name, and also spares the first of the files in `-o rank*.clscope`.
fn is_recording(path: &Path, inputs: &[PathBuf]) -> bool {
    let is_its_folder = |input: &PathBuf| fs::canonicalize(input).is_ok_and(|input| path.starts_with(input));
    File::open(path).is_ok_and(|file| file::Reader::new(file).is_ok() || inputs.iter().any(is_its_folder))
}

/// Leaves `path` as it was unless all goes well.
fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // The slow part goes to a file with no name, so that Ctrl+C leaves nothing behind.
    let mut draft = tempfile::tempfile_in(folder)?;
    write(&mut draft)?;
    draft.rewind()?;
    let mut named = file_beside(path)?;
    if let Ok(old) = fs::metadata(path) {
        named.as_file().set_permissions(old.permissions())?;
    }
    io::copy(&mut draft, named.as_file_mut())?;
    named.persist(path).map(drop).map_err(|failure| failure.error)
}
