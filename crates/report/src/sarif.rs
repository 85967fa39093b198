//! Findings as SARIF 2.1.0, for code-scanning services and editors.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{MAIN_SEPARATOR, Path};

use clscope_check::{Evidence, Finding, Rule, Severity};
use clscope_model::Model;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::identity::Fingerprints;
use crate::json::{Coverage, Outcome};
use crate::{Verdict, write_json};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const BASE_ID: &str = "SRCROOT";

/// Files under `base` are named relative to it, which is how services find them in a checkout.
pub fn write(out: &mut impl Write, verdict: &Verdict, base: &Path) -> io::Result<()> {
    let rule = |rule: &Rule| {
        json!({
            "id": rule.id(),
            "shortDescription": {"text": rule.summary()},
            "help": {"text": rule.summary(), "markdown": rule.page()},
            "defaultConfiguration": {"level": level(rule.severity())},
        })
    };
    let mut seen = HashMap::new();
    let results = verdict.findings.iter().map(|finding| {
        // Findings at lines that read the same are numbered, since a service would take them for one.
        let hash = Fingerprints::of(&verdict.model, finding).path.unwrap_or_default();
        let number = *seen.entry(hash.clone()).and_modify(|count| *count += 1).or_insert(1);
        result(&verdict.model, finding, &format!("{hash}:{number}"), base)
    });
    let caveats = verdict.caveats.iter().map(|text| json!({"level": "warning", "message": message(text)}));
    let ending =
        [verdict.outcome(), verdict.coverage_line()].map(|text| json!({"level": "note", "message": message(&text)}));
    let run = json!({
        "tool": {"driver": {
            "name": "clscope",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Rule::ALL.iter().map(rule).collect::<Vec<_>>(),
        }},
        "originalUriBaseIds": {BASE_ID: {"uri": uri(&base.join("").to_string_lossy())}},
        "invocations": [{
            "executionSuccessful": verdict.is_whole(),
            "toolExecutionNotifications": caveats.chain(ending).collect::<Vec<_>>(),
        }],
        "results": results.collect::<Vec<_>>(),
        "properties": {
            "complete": verdict.model.is_complete(),
            "suppressed": verdict.suppressed,
            "in_baseline": verdict.in_baseline,
            "outcome": Outcome::of(&verdict.model),
            "coverage": Coverage::of(&verdict.coverage),
        },
    });
    write_json(
        out,
        &json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}),
    )
}

fn level(severity: Severity) -> &'static str {
    if severity == Severity::Advice { "note" } else { severity.name() }
}

fn result(model: &Model, finding: &Finding, fingerprint: &str, base: &Path) -> Value {
    let mut locations = finding.sites.iter().enumerate().map(|(id, site)| location(model, id, site, base));
    let notes: String =
        finding.notes.iter().cloned().chain(finding.when(model)).map(|note| format!("\nNote: {note}")).collect();
    // Services show a related location only where the message links to it.
    let links = finding.sites.iter().enumerate().skip(1).map(|(id, site)| {
        let call = format!("{}{}", site.call.api.name(), model.sites.at(site.origin));
        format!("\nSee also: [{}]({id}) {}", plain(&call), plain(&site.label))
    });
    let text = plain(&format!("{}{notes}\nFix: {}", finding.message, finding.fix)) + &links.collect::<String>();
    json!({
        "ruleId": finding.rule.id(),
        "ruleIndex": finding.rule as usize,
        "level": level(finding.severity),
        "message": {"text": text},
        "partialFingerprints": {"clscopeCalls/v1": fingerprint},
        "occurrenceCount": finding.count.max(1),
        "locations": Vec::from_iter(locations.next()),
        "relatedLocations": locations.collect::<Vec<_>>(),
        "properties": {"certainty": finding.certainty.name()},
    })
}

fn location(model: &Model, id: usize, evidence: &Evidence, base: &Path) -> Value {
    let in_kernel = evidence.kernel_line(model).zip(evidence.kernel_file(model));
    let in_kernel = in_kernel.map_or(String::new(), |(line, file)| format!(", at {file}:{}", line.number));
    let label = format!("{} {}{in_kernel}", evidence.call.api.name(), evidence.label);
    let mut location = json!({"id": id, "message": message(&label)});
    let Some(site) = evidence.origin.map(|site| model.sites.site(site)) else { return location };
    let path = site.0.file.as_ref().unwrap_or(&site.0.module);
    let artifact = match Path::new(path).strip_prefix(base) {
        Ok(relative) => {
            json!({"uri": uri(&relative.to_string_lossy().replace(MAIN_SEPARATOR, "/")), "uriBaseId": BASE_ID})
        }
        Err(_) => json!({"uri": uri(path)}),
    };
    location["physicalLocation"] = json!({"artifactLocation": artifact});
    if site.0.line > 0 {
        location["physicalLocation"]["region"] = json!({"startLine": site.0.line});
    }
    if let Some(function) = &site.0.function {
        location["logicalLocations"] = json!([{"fullyQualifiedName": function, "kind": "function"}]);
    }
    location
}

fn message(text: &str) -> Value {
    json!({"text": plain(text)})
}

/// In SARIF brackets make links and braces make placeholders, and a trace's text must stay text.
fn plain(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

fn uri(path: &str) -> String {
    if let [drive, b':', b'/' | b'\\', ..] = path.as_bytes() {
        return format!(
            "file:///{}:{}",
            char::from(*drive),
            utf8_percent_encode(&path[2..].replace('\\', "/"), ESCAPED_IN_PATHS)
        );
    }
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_PATHS))
}
