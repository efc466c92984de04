//! Reads the tokens of one line of LLVM text.

use super::Result;

/// Always stands on a token or at the end: every step skips the spaces after what it takes.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.trim_ascii_start() }
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.rest.bytes().next().unwrap_or(0)
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        taken
    }

    /// Takes `punctuation` if it comes next.
    pub fn eat(&mut self, punctuation: &str) -> bool {
        let found = self.rest.starts_with(punctuation);
        if found {
            self.take(punctuation.len());
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub fn unexpected(&self, wanted: &str) -> String {
        format!("expected {wanted} in clang's output at `{:.60}`", self.rest)
    }

    /// The keyword, number or unquoted name that comes next; empty if none does.
    pub fn peek_word(&self) -> &'a str {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+');
        &self.rest[..self.rest.bytes().take_while(in_word).count()]
    }

    pub fn word(&mut self) -> &'a str {
        self.take(self.peek_word().len())
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    /// Takes words as long as they are among `words`.
    pub fn skip_words(&mut self, words: &[&str]) {
        while words.contains(&self.peek_word()) {
            self.word();
        }
    }

    pub fn number(&mut self) -> Result<u64> {
        let before = *self;
        self.word().parse().map_err(|_| before.unexpected("a number"))
    }

    /// Takes a string and returns its inside, still escaped.
    pub fn quoted(&mut self) -> Result<&'a str> {
        let length = self.rest.strip_prefix('"').and_then(|inside| inside.find('"'));
        let length = length.ok_or_else(|| self.unexpected("a string"))?;
        Ok(&self.take(length + 2)[1..=length])
    }

    /// Takes `%name` or `@name` and returns the name, still escaped.
    pub fn name(&mut self, sigil: &str) -> Result<&'a str> {
        self.expect(sigil)?;
        if self.peek() == b'"' { self.quoted() } else { Ok(self.word()) }
    }

    /// Takes a balanced pair of parentheses, if one comes next.
    pub fn skip_parentheses(&mut self) {
        if self.peek() == b'(' {
            let mut depth = 0;
            let end = self.rest.bytes().position(|byte| {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                depth == 0
            });
            self.take(end.map_or(self.rest.len(), |end| end + 1));
        }
    }

    /// Steps through a list that ends in `close`: true while another element follows.
    pub fn list_continues(&mut self, close: &str) -> Result<bool> {
        if self.rest.is_empty() {
            return Err(self.unexpected(&format!("`{close}`")));
        }
        self.eat(",");
        Ok(!self.eat(close))
    }

    /// A cursor just after the next occurrence of `text` in this line.
    pub fn after(&self, text: &str) -> Option<Self> {
        self.rest.split_once(text).map(|(_, after)| Self::new(after))
    }

    /// The `align N` that trails an instruction or a variable.
    pub fn alignment(&self) -> Result<Option<u32>> {
        self.after(", align ").map(|mut at| Ok(at.number()?.min(1 << 31) as u32)).transpose()
    }
}

/// Resolves LLVM's escapes, `\\` and `\XX`.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut at = 0;
    while let Some(&byte) = text.as_bytes().get(at) {
        let code = || u8::from_str_radix(text.get(at + 1..at + 3)?, 16).ok();
        let (byte, length) = if byte == b'\\' { code().map_or((byte, 2), |code| (code, 3)) } else { (byte, 1) };
        bytes.push(byte);
        at += length;
    }
    bytes
}
