//! Looks into the C text of a `-D` option.

use crate::words::character_constant;

/// Splits `text` into whole string and character literals, and single characters between them.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut characters = text.char_indices();
        let (_, first) = characters.next()?;
        if matches!(first, '"' | '\'') {
            let mut escaped = false;
            characters.find(|&(_, c)| {
                let closes = c == first && !escaped;
                escaped = c == '\\' && !escaped;
                closes
            });
        }
        let piece;
        (piece, text) = text.split_at(characters.offset());
        Some(piece)
    })
}

pub(crate) fn has_open_parenthesis(definition: &str) -> bool {
    let count = |wanted| pieces(definition).filter(|piece| *piece == wanted).count();
    count("(") > count(")")
}

/// A warning, if the single quotes that remain in `definition` may have been meant for a shell.
pub(crate) fn doubt(definition: &str) -> Option<String> {
    let (_, value) = definition.split_once('=')?;
    if let &[b'\'', digit @ b'0'..=b'9', b'\''] = value.as_bytes() {
        let number = digit - b'0';
        return Some(format!(
            "the quotes (') in `-D {definition}` make it a character, whose value is {digit}; drop them to get {number}"
        ));
    }
    let several = pieces(value).find(|piece| piece.starts_with('\'') && character_constant(piece).is_none())?;
    Some(format!("the quotes (') in `-D {definition}` make {several} a multi-character constant"))
}
