//! Mends what editors and string concatenation leave in source text. Line and column numbers stay as they were.

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Drops trailing NULs, and byte-order marks outside string literals: a program joined from several files has one at
/// the start of each. Clang itself accepts CRLF and Latin-1 comments.
pub(crate) fn normalise(source: &[u8]) -> Vec<u8> {
    let mut rest = &source[..source.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let mut text = Vec::with_capacity(rest.len() + 1);
    let mut in_string = false;
    while let [byte, after @ ..] = rest {
        if !in_string && let Some(after_mark) = rest.strip_prefix(BYTE_ORDER_MARK) {
            rest = after_mark;
            continue;
        }
        match byte {
            b'"' if text.last() != Some(&b'\\') => in_string = !in_string,
            b'\n' => in_string = false,
            _ => {}
        }
        text.push(*byte);
        rest = after;
    }
    text.push(b'\n');
    text
}
