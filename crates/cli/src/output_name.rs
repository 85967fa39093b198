//! The escapes in `-o`, which give each rank of a parallel job a trace of its own.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

pub fn expand(template: OsString) -> Result<PathBuf> {
    if !template.as_encoded_bytes().contains(&b'%') {
        return Ok(template.into());
    }
    let mut rest = template.to_str().context("a name with % in it must be UTF-8")?;
    let mut name = OsString::new();
    while let Some((text, escape)) = rest.split_once('%') {
        name.push(text);
        let mut letters = escape.chars();
        let letter = letters.next();
        rest = letters.as_str();
        match letter {
            Some('%') => name.push("%"),
            Some('p') => name.push(std::process::id().to_string()),
            Some('q') => {
                let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
                let (variable, after) = braced
                    .filter(|(variable, _)| !variable.is_empty())
                    .context("%q takes the name of a variable in braces, as in %q{SLURM_PROCID}")?;
                let value = std::env::var_os(variable).with_context(|| {
                    format!(
                        "the variable {variable} is not set; if a launcher sets it, put that first: mpirun clscope …"
                    )
                })?;
                ensure!(!value.is_empty(), "the variable {variable} is empty");
                name.push(value);
                rest = after;
            }
            other => bail!(
                "%{} is not an escape; there are %p for the pid, %q{{VAR}} for a variable, and %% for %",
                String::from_iter(other)
            ),
        }
    }
    name.push(rest);
    Ok(name.into())
}
