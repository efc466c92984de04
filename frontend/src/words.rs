//! Splits a string of build options into words.
//!
//! The specification defines only double quotes around paths, and applications rely on more. These are not a shell's
//! rules, since values are C text and paths may be Windows's:
//! - Double quotes group and are removed; `\"` is a literal quote, except in a path, which may end in a backslash.
//! - Single quotes group and are removed at the start of a value; later ones are C's character constants.
//! - A backslash before a space outside quotes joins two words. Every other backslash stands for itself.

pub(crate) fn split(text: &str) -> Result<Vec<String>, String> {
    let mut words: Vec<String> = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let is_path = words.last().is_some_and(|word| word == "-I") || rest.trim_start_matches('"').starts_with("-I");
        let (word, after) = next_word(rest, is_path)?;
        words.push(word);
        rest = after.trim_start();
    }
    Ok(words)
}

fn next_word(text: &str, is_path: bool) -> Result<(String, &str), String> {
    let mut word = String::new();
    let mut open_quote = None;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let mut taken = c.len_utf8();
        let after = &rest[taken..];
        match (c, open_quote) {
            (_, None) if c.is_whitespace() => break,
            ('\\', None) if after.starts_with(' ') && !(is_path && after.trim_start().starts_with('-')) => {
                word.push(' ');
                taken += 1;
            }
            ('\\', None | Some('"')) if after.starts_with('"') && !is_path => {
                word.push('"');
                taken += 1;
            }
            ('"', None) => open_quote = Some(c),
            ('\'', None) if matches!(word.as_str(), "" | "-I" | "-D") => open_quote = Some(c),
            ('\'', None) if let Some(length) = character_constant(rest) => {
                word.push_str(&rest[..length]);
                taken = length;
            }
            _ if open_quote == Some(c) => open_quote = None,
            _ => word.push(c),
        }
        rest = &rest[taken..];
    }
    match open_quote {
        Some(quote) => Err(format!("the quote ({quote}) in `{text}` is not closed")),
        None => Ok((word, rest)),
    }
}

/// The length of the one-character constant, such as `' '` or `'\"'`, that `text` starts with.
fn character_constant(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'\'', b'\\', _, b'\'', ..] => Some(4),
        [b'\'', _, b'\'', ..] => Some(3),
        _ => None,
    }
}
