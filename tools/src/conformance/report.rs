//! Results as JUnit XML and as a Markdown table.

use std::collections::BTreeSet;

use super::results::{Outcome, Results, suite_of};

/// A failure is what the baseline objects to; one that it expects counts as skipped, with its reason.
pub fn junit(run: &Results, baseline: &Results) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    for suite in run.suites() {
        let (mut cases, mut tests, mut failures, mut skipped) = (String::new(), 0, 0, 0);
        for (name, record) in run.0.iter().filter(|(name, _)| suite_of(name) == suite) {
            let verdict = if let Some(objection) = baseline.objection(name, record.outcome) {
                failures += 1;
                format!("<failure message=\"{objection}\">{}</failure>", escape(&record.note))
            } else if record.outcome == Outcome::Pass {
                String::new()
            } else {
                skipped += 1;
                let reason = baseline.0.get(name).map_or("", |expected| &expected.note);
                format!("<skipped message=\"{}\"/>", escape(reason))
            };
            tests += 1;
            let test = escape(name.split_once('/').map_or(name, |(_, test)| test));
            let time = record.seconds;
            cases += &format!(
                "    <testcase classname=\"{suite}\" name=\"{test}\" time=\"{time:.1}\">{verdict}</testcase>\n"
            );
        }
        xml += &format!(
            "  <testsuite name=\"{suite}\" tests=\"{tests}\" failures=\"{failures}\" skipped=\"{skipped}\">\n"
        );
        xml += &(cases + "  </testsuite>\n");
    }
    xml + "</testsuites>\n"
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

/// A row for each suite, and three columns for each named set of results.
pub fn table(devices: &[(String, Results)]) -> String {
    let line = |title: &str, cells: &dyn Fn(&str, &Results) -> String| {
        let cells: String = devices.iter().map(|(device, results)| cells(device, results)).collect();
        format!("| {title} |{cells}\n")
    };
    let counts = |results: &Results, suite: Option<&str>| match results.counts(suite) {
        [0, 0, 0] => " not run | | |".to_owned(),
        [passed, failed, skipped] => format!(" {passed} | {failed} | {skipped} |"),
    };
    let mut table = line("Suite", &|device, _| format!(" {device}: passed | failed | skipped |"));
    table += &line("---", &|_, _| " --: | --: | --: |".into());
    for suite in devices.iter().flat_map(|(_, results)| results.suites()).collect::<BTreeSet<_>>() {
        table += &line(&format!("`{suite}`"), &|_, results| counts(results, Some(suite)));
    }
    table + &line("All", &|_, results| counts(results, None))
}
