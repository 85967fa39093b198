//! The log of a build that succeeded warns of something that changes results, or would have if the driver had kept it.

use clscope_model::text;

use super::*;
use crate::{Evidence, Mark, words};

const CL_BUILD_SUCCESS: i32 = 0;
const MAX_WARNINGS_SHOWN: usize = 5;
const MAX_WARNING_BYTES: usize = 300;
/// Parts of Clang's warnings, which nearly every runtime's compiler is built on.
const SERIOUS: &[&str] = &[
    "format specifies type",
    "conversions than data arguments",
    "changes value from",
    "out of range value",
    "overflow in expression",
    "shift count",
    "by zero is undefined",
    "is past the end of the array",
    "is before the beginning of the array",
    "uninitialized",
    "does not return a value",
    "control reaches end of non-void",
    "control may reach end of non-void",
    "unsequenced modification",
    "result of an assignment as a condition",
    "comparison result unused",
    "has lower precedence than ==",
    "has lower precedence than !=",
    "statement has empty body",
    "loop has empty body",
    "absolute value function",
    "address of stack memory",
    "will return size of",
    "magnitude of floating-point constant too",
    "integer to pointer conversion",
    "pointer to integer conversion",
    "excess elements in",
    "is always true",
    "is always false",
];

#[derive(Default)]
pub struct BuildWarning;

/// "line 3: …". The file is mostly a temporary one of the runtime's.
fn serious_warning(line: &str) -> Option<String> {
    let (before, after) = line.split_once("warning: ").filter(|_| SERIOUS.iter().any(|part| line.contains(part)))?;
    // PoCL puts the word before the place, and the others put it after.
    let (place, message) =
        if before.trim().is_empty() { after.split_once(": ").unwrap_or(("", after)) } else { (before, after) };
    let number = place.split([':', ' ']).find(|part| part.parse::<u32>().is_ok());
    let message = text::clipped(message.trim(), MAX_WARNING_BYTES);
    Some(number.map_or(message.clone(), |number| format!("line {number}: {message}")))
}

impl Detector for BuildWarning {
    fn shape(&mut self, context: &mut Context<'_>, command: &Arc<Command>) {
        let (model, Some(launch)) = (context.model, command.launch()) else { return };
        let function = &model.functions[launch.function];
        let Some((misprint, line)) = function.code.as_ref().and_then(|code| code.misprint.as_ref()) else { return };
        let Some(program) = model.kernels[launch.kernel].program.map(|id| &model.programs[id]) else { return };
        if program.builds.iter().any(|build| build.log.lines().any(|line| serious_warning(line).is_some())) {
            return;
        }
        context.report(Sighting::of_kernel(Rule::BuildWarning, command), || {
            let line = function.line(*line).cloned();
            let mark = line.map(|line| Mark { line, verb: "calls".to_owned(), name: "printf".to_owned() });
            let launch = Evidence { mark, ..words::command(command, "launches it") };
            Wording {
                message: format!("a `printf` in {} gives {}", words::name(model, command), text::name(misprint)),
                fix: "cast the argument, or change the format to fit it".to_owned(),
                notes: vec!["compilers warn of this, but the log of this build does not show it".to_owned()],
                sites: [launch]
                    .into_iter()
                    .chain(program.built_by.map(|call| words::call(call, "builds it")))
                    .collect(),
                racers: None,
            }
        });
    }

    fn conclude(&self, context: &mut Context<'_>, _: bool) {
        for (_, program) in context.model.programs.iter() {
            let logs = program.builds.iter().filter(|build| build.status == CL_BUILD_SUCCESS).map(|build| &build.log);
            let mut found = logs.map(|log| log.lines().filter_map(serious_warning).collect::<Vec<_>>());
            let Some((call, mut warnings)) = program.built_by.zip(found.find(|warnings| !warnings.is_empty())) else {
                continue;
            };
            warnings.dedup();
            context.report(Sighting::at_call(Rule::BuildWarning, &call), || Wording {
                message: format!(
                    "the build succeeded, and its log has {} of something that can change results",
                    text::counted(warnings.len() as u64, "warning")
                ),
                fix: "mend what the log names, and build with -Werror so that the next one is seen".to_owned(),
                notes: warnings.into_iter().take(MAX_WARNINGS_SHOWN).collect(),
                sites: vec![words::call(call, "builds the program")],
                racers: None,
            });
        }
    }
}
