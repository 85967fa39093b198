//! `doctor --self-test`: checks on one device that clscope is invisible, takes true times, raises no false alarm, and
//! can replay. Each check runs the commands that a user would.

use clscope_model::text::counted;
use serde_json::Value;

use super::examiner::{Examiner, Failure, Tracing};
use super::workload::Observations;
use super::{Health, bad};

/// The account's compute time may differ from the kernels' total by this share, since it is on the host's clock.
const ACCOUNT_TOLERANCE: f64 = 0.1;

/// `question` makes a probe run the workload on the device that `doctor` lists as `number`.
pub fn examine(examiner: &Examiner, question: &[&str], number: u64) -> Vec<(&'static str, Health)> {
    let failed = |failure: Failure| bad(failure, "");
    let bare: Observations = match examiner.ask(question, Tracing::Off) {
        Ok(bare) => bare,
        Err(failure) => return vec![("self-test", bad(format!("it fails even without clscope: {failure}"), ""))],
    };
    let mut results = match examiner.ask::<Observations>(question, Tracing::On) {
        Ok(traced) => vec![
            ("invisibility", invisibility(&bare, &traced)),
            ("times", examiner.read("stats", &[]).map_or_else(failed, |stats| times(&stats, traced.kernels_ns))),
            ("findings", examiner.read("check", &[]).map_or_else(failed, |report| findings(&report))),
        ],
        Err(failure) => vec![("invisibility", bad(format!("it runs bare, but under clscope {failure}"), ""))],
    };
    let replayed = examiner
        .ask::<Observations>(question, Tracing::WithContents)
        .and_then(|_| examiner.read("replay", &["--device", &number.to_string()]));
    results.push(("replay", replayed.map_or_else(failed, |report| replay(&report))));
    results
}

fn invisibility(bare: &Observations, traced: &Observations) -> Health {
    let differences: Vec<_> = (bare.answers.iter().zip(traced.answers.values()))
        .filter(|((_, bare), traced)| bare != traced)
        .map(|((question, bare), traced)| format!("{question} is {traced} traced, and {bare} bare"))
        .collect();
    match differences.is_empty() {
        true => Health::Good(format!("{} are the same traced as bare", counted(bare.answers.len() as u64, "answer"))),
        false => bad(differences.join("; "), ""),
    }
}

fn times(stats: &Value, own_ns: u64) -> Health {
    let number = |value: &Value| value.as_u64().unwrap_or(0);
    let [commands, timed] = [&stats["commands"], &stats["commands_timed"]].map(number);
    let [kernels_ns, compute_ns] = [&stats["kernels"][0]["total_ns"], &stats["accounts"][0]["compute_ns"]].map(number);
    let notes: String = stats["driver_notes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(|note| format!("; {note}"))
        .collect();
    if timed < commands {
        bad(format!("only {timed} of {commands} commands have times{notes}"), "")
    } else if kernels_ns != own_ns {
        bad(format!("the kernels took {kernels_ns} ns by the trace, and {own_ns} ns by their own events{notes}"), "")
    } else if compute_ns.abs_diff(kernels_ns) as f64 > ACCOUNT_TOLERANCE * kernels_ns as f64 {
        bad(format!("the kernels took {kernels_ns} ns, but the account has {compute_ns} ns of compute{notes}"), "")
    } else {
        Health::Good(format!("all {commands} commands have times, and the kernels' match their own events{notes}"))
    }
}

fn findings(report: &Value) -> Health {
    match report["findings"].as_array().into_iter().flatten().find(|finding| finding["severity"] != "advice") {
        Some(finding) => bad(format!("a correct program got {}: {}", finding["rule"], finding["message"]), ""),
        None if report["coverage"]["launches"] != report["coverage"]["launches_with_code"] => {
            bad("the kernel's code was not read", "")
        }
        None => Health::Good("a correct program has none".to_owned()),
    }
}

fn replay(report: &Value) -> Health {
    match (report["first_difference"]["message"].as_str(), report["results_compared"].as_u64().unwrap_or(0)) {
        (Some(difference), _) => bad(difference, ""),
        (None, 0) => bad("no result was compared", ""),
        (None, count) => Health::Good(format!("{} came out the same", counted(count, "result"))),
    }
}
