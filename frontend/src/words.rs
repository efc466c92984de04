//! Splits a string of build options into words.
//!
//! The specification defines only double quotes around paths, and applications rely on more. These are not quite a
//! shell's rules, since values are C text and paths may be Windows's:
//! - Double quotes group and are removed; `\"` is a literal quote, except in a path, which may end in a backslash.
//! - Single quotes group and are removed, but stay around one character, inside a C string, and as a path's apostrophe.
//! - A backslash before a space outside quotes joins two words. Every other backslash stands for itself.

/// The options whose value is a path.
pub(crate) const PATH_OPTIONS: [&str; 3] = ["-I", "-isystem", "-include"];

/// What an option's earlier words leave to its later ones.
#[derive(Default)]
struct Splitter {
    in_path: bool,
    /// Between two `\"`.
    in_string: bool,
}

pub(crate) fn split(text: &str) -> Result<Vec<String>, String> {
    let mut words: Vec<String> = Vec::new();
    let mut splitter = Splitter::default();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let bare = rest.trim_start_matches(['"', '\'']);
        if is_option(bare) {
            splitter = Splitter { in_path: PATH_OPTIONS.iter().any(|flag| bare.starts_with(flag)), in_string: false };
        }
        let (word, after) = splitter.next_word(rest, words.last().is_some_and(|word| is_flag(word)))?;
        words.push(word);
        rest = after.trim_start();
    }
    Ok(words)
}

/// Tells an option from more of a value, such as `-1`.
pub(crate) fn is_option(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '-'))
}

/// Whether `word` is an option whose value is yet to come.
fn is_flag(word: &str) -> bool {
    matches!(word, "-D" | "-U") || PATH_OPTIONS.contains(&word)
}

impl Splitter {
    fn next_word<'a>(&mut self, text: &'a str, follows_flag: bool) -> Result<(String, &'a str), String> {
        let mut word = String::new();
        let (mut open_quote, mut follows_quote) = (None, false);
        let mut rest = text;
        while let Some(c) = rest.chars().next() {
            let mut taken = c.len_utf8();
            let after = &rest[taken..];
            let starts_value = word.is_empty() && follows_flag || is_flag(&word);
            let closes = open_quote == Some(c);
            match (c, open_quote) {
                _ if closes => open_quote = None,
                (_, None) if c.is_whitespace() => break,
                ('\\', None) if after.starts_with(' ') && !(self.in_path && after.trim_start().starts_with('-')) => {
                    word.push(' ');
                    taken += 1;
                }
                ('\\', None | Some('"')) if after.starts_with('"') && !self.in_path => {
                    self.in_string ^= true;
                    word.push('"');
                    taken += 1;
                }
                ('\\', None) if after.starts_with('\'') && !self.in_path => {
                    word.push('\'');
                    taken += 1;
                }
                ('"', None) => open_quote = Some(c),
                ('\'', None) if starts_value || follows_quote && !self.in_string => open_quote = Some(c),
                ('\'', None) if self.in_string || self.in_path && !quotes_folder(&word, after) => word.push(c),
                ('\'', None) if let Some(length) = character_constant(rest).filter(|_| !self.in_path) => {
                    word.push_str(&rest[..length]);
                    taken = length;
                }
                ('\'', None) => open_quote = Some(c),
                _ => word.push(c),
            }
            follows_quote = closes;
            rest = &rest[taken..];
        }
        match open_quote {
            Some(quote) => Err(format!("the quote ({quote}) in `{text}` is not closed")),
            None => Ok((word, rest)),
        }
    }
}

/// Whether a single quote between these two parts of a path surrounds whole names, which an apostrophe does not.
fn quotes_folder(before: &str, after: &str) -> bool {
    let ends_name = |rest: &str| rest.chars().next().is_none_or(|c| c == '/' || c.is_whitespace());
    (before.is_empty() || before.ends_with('/')) && after.split_once('\'').is_some_and(|(_, rest)| ends_name(rest))
}

/// The length of the one-character constant, such as `' '`, `'\"'` or `'\x41'`, that `text` starts with.
pub(crate) fn character_constant(text: &str) -> Option<usize> {
    let inside = match text.as_bytes().strip_prefix(b"'")? {
        [b'\\', b'x', rest @ ..] => 2 + rest.iter().take_while(|digit| digit.is_ascii_hexdigit()).count(),
        [b'\\', b'0'..=b'7', rest @ ..] => 2 + rest.iter().take(2).take_while(|digit| digit.is_ascii_digit()).count(),
        [b'\\', ..] => 2,
        [b'\'', ..] => return None,
        _ => 1,
    };
    (text.as_bytes().get(inside + 1) == Some(&b'\'')).then_some(inside + 2)
}
