//! Generated text marks each statement and value, so that a failing kernel can lose them one by one.

use std::fmt::Display;
use std::ops::Range;

const MARKS: [char; 4] = ['⟦', '⟧', '⟨', '⟩'];

pub fn statement(text: impl Display) -> String {
    format!("⟦{text}\n⟧")
}

pub fn value(text: impl Display) -> String {
    format!("⟨{text}⟩")
}

pub fn unmarked(text: &str) -> String {
    text.replace(MARKS, "")
}

struct Part {
    is_statement: bool,
    span: Range<usize>,
    /// The spans of those directly within it that are of its sort.
    inner: Vec<Range<usize>>,
}

/// In the order in which they begin.
fn parts(text: &str) -> Vec<Part> {
    let (mut found, mut unclosed) = (Vec::<Part>::new(), Vec::new());
    for (at, mark) in text.match_indices(MARKS) {
        if matches!(mark, "⟦" | "⟨") {
            unclosed.push(found.len());
            found.push(Part { is_statement: mark == "⟦", span: at..at, inner: Vec::new() });
        } else if let Some(closed) = unclosed.pop() {
            found[closed].span.end = at + mark.len();
            let Part { is_statement, ref span, .. } = found[closed];
            let span = span.clone();
            let around = unclosed.last().filter(|&&around| found[around].is_statement == is_statement);
            around.into_iter().for_each(|&around| found[around].inner.push(span.clone()));
        }
    }
    found
}

fn replaced(text: &str, span: Range<usize>, stand_in: &str) -> String {
    [&text[..span.start], stand_in, &text[span.end..]].concat()
}

/// The text with `part` gone, or with one or all of its own parts in its place, or with half of those gone.
fn without(text: &str, part: &Part) -> Vec<String> {
    let inner = part.inner.iter().map(|span| &text[span.clone()]);
    let in_place = |stand_in: &str| replaced(text, part.span.clone(), stand_in);
    if !part.is_statement {
        return ["1u"].into_iter().chain(inner).map(in_place).collect();
    }
    let mut smaller = vec![in_place("")];
    smaller.extend((inner.len() > 0).then(|| in_place(&inner.collect::<String>())));
    if part.inner.len() >= 8 {
        let lacking = |half: &[Range<usize>]| {
            half.iter().rev().fold(text.to_owned(), |text, span| replaced(&text, span.clone(), ""))
        };
        smaller.extend(part.inner.chunks(part.inner.len().div_ceil(2)).map(lacking));
    }
    smaller
}

/// A smaller text that still fails, and would not without any one of its parts.
pub fn shrunk(text: &str, mut fails: impl FnMut(&str) -> bool) -> String {
    let mut text = text.to_owned();
    loop {
        let (length, mut at, mut found) = (text.len(), 0, parts(&text));
        while let Some(part) = found.get(at) {
            match without(&text, part).into_iter().find(|smaller| fails(smaller)) {
                Some(smaller) => (found, text) = (parts(&smaller), smaller),
                None => at += 1,
            }
        }
        if text.len() == length {
            return text;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_fails_is_left() {
        let wrong = statement(format!("wrong = {};", value(format!("3 * {}", value("in[1]")))));
        let others: String = (0..20).map(|at| statement(format!("out[{at}] = 0;"))).collect();
        let whole = statement("first();") + &statement(format!("for (;;) {{ {others}{wrong} }}"));
        assert_eq!(unmarked(&shrunk(&whole, |text| text.contains("wrong"))), "wrong = 1u;\n");
        assert_eq!(unmarked(&shrunk(&whole, |text| text.contains("in[1]"))), "wrong = in[1];\n");
    }
}
