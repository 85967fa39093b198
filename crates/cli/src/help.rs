//! The first page of `--help`, which groups the commands by job. clap can only list them in one block.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::args::Cli;

const GROUPS: &[(&str, &[&str])] = &[
    ("Find a bug", &["check", "confirm", "explain"]),
    ("Record and watch", &["run", "record", "view"]),
    ("Find where the time goes", &["stats", "diff", "export"]),
    ("Look at calls and values", &["dump", "values", "replay", "extract"]),
    ("Record on another machine", &["shim", "finish"]),
    ("Get started", &["demo", "doctor", "completions"]),
];

const EXAMPLES: &str = "Examples:
  clscope demo                     See it find a race
  clscope check -- ./app           Check a program that was built with -g
  clscope check --deep -- ./app    Also find the launch that made a wrong value
  clscope help check               Show one command's flags";

pub fn command() -> Command {
    let command = Cli::command();
    let (heading, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut groups = String::new();
    for (job, names) in GROUPS {
        _ = writeln!(groups, "\n{heading}{job}:{heading:#}");
        for found in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = found.get_about().unwrap_or_default();
            _ = writeln!(groups, "  {literal}{:<11}{literal:#}  {about}", found.get_name());
        }
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{groups}\n{options}\n\n{EXAMPLES}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let command = Cli::command();
        let mut shown: Vec<_> =
            command.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        shown.sort();
        grouped.sort();
        assert_eq!(shown, grouped);
    }
}
