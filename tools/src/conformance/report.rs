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

/// A row for each suite, and four columns for each named set of results. With a `revision`, only its results count. Any
/// test that one of the sets knows is otherwise not run.
pub fn table(mut devices: Vec<(String, Results)>, revision: Option<&str>) -> String {
    let known: BTreeSet<String> = devices.iter().flat_map(|(_, results)| results.0.keys().cloned()).collect();
    for (_, results) in &mut devices {
        results.0.retain(|_, record| revision.is_none_or(|revision| record.revision == revision));
    }
    let line = |title: &str, cells: &dyn Fn(&str, &Results) -> String| {
        let cells: String = devices.iter().map(|(device, results)| cells(device, results)).collect();
        format!("| {title} |{cells}\n")
    };
    let counts = |results: &Results, suite: Option<&str>| {
        let [passed, failed, skipped] = results.counts(suite);
        let all = known.iter().filter(|name| suite.is_none_or(|suite| suite_of(name) == suite)).count();
        format!(" {passed} | {failed} | {skipped} | {} |", all - passed - failed - skipped)
    };
    let mut table = line("Suite", &|device, _| format!(" {device}: passed | failed | skipped | not run |"));
    table += &line("---", &|_, _| " --: |".repeat(4));
    for suite in known.iter().map(|name| suite_of(name)).collect::<BTreeSet<_>>() {
        table += &line(&format!("`{suite}`"), &|_, results| counts(results, Some(suite)));
    }
    table + &line("All", &|_, results| counts(results, None))
}
