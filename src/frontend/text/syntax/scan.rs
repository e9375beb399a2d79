//! Slicing helpers that respect quotes, brackets and comments, shared by the MIR and IR readers.

use std::borrow::Cow;
use std::ops::Range;

/// Where `part`, which must be a slice of `whole`, lies in it.
pub fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    debug_assert!(start + part.len() <= whole.len(), "`{part}` is not a slice of this text");
    start..start + part.len()
}

pub fn count_newlines(text: &str) -> u32 {
    // A module is shorter than 4 GiB, so the count fits.
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

/// `text` cut to a length that suits an error message.
pub fn excerpt(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    match line.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

/// Splits `text` before its first byte that `accept` rejects. `accept` must take ASCII only.
pub fn take_while(text: &str, accept: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !accept(byte)).unwrap_or(text.len()))
}

/// Splits off a leading keyword, opcode or unquoted name.
pub fn take_identifier(text: &str) -> (&str, &str) {
    take_while(text, |b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-' | b'.' | b'$'))
}

/// Splits off a leading name, which keeps its quotes if it has them.
pub fn take_name(text: &str) -> (&str, &str) {
    match text.strip_prefix('"').and_then(|rest| rest.find('"')) {
        Some(length) => text.split_at(length + 2),
        None => take_identifier(text),
    }
}

/// Splits off a leading decimal number.
pub fn take_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = take_while(text, |byte| byte.is_ascii_digit());
    Some((digits.parse().ok()?, rest))
}

/// Splits `(inside)rest` into `inside` and `rest`.
pub fn take_parenthesised(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('(')?;
    let (end, _) = Punctuation::new(inner).find(|&(_, byte)| byte == b')')?;
    Some((&inner[..end], &inner[end + 1..]))
}

/// The items of a comma-separated list, trimmed. Blank text has none.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let commas = Punctuation::new(text).filter(|&(_, byte)| byte == b',').map(|(at, _)| at);
    let last = (!text.trim_ascii().is_empty()).then_some(text.len());
    let mut start = 0;
    commas.chain(last).map(move |end| {
        let item = text[start..end].trim_ascii();
        start = end + 1;
        item
    })
}

/// The name that LLVM spells as `name`: without quotes, and with `\XX` escapes resolved.
pub fn unquote(name: &str) -> Cow<'_, str> {
    let name = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(name);
    if !name.contains('\\') {
        return Cow::Borrowed(name);
    }
    let mut bytes = Vec::with_capacity(name.len());
    let mut rest = name;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let coded = escape.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(coded.unwrap_or(b'\\'));
        rest = match coded {
            Some(_) => &escape[2..],
            None => escape.strip_prefix('\\').unwrap_or(escape),
        };
    }
    bytes.extend_from_slice(rest.as_bytes());
    Cow::Owned(String::from_utf8_lossy(&bytes).into_owned())
}

/// Yields the position of each of `, = : ; @ { )` outside quotes, parentheses and `/* */`.
pub struct Punctuation<'a> {
    bytes: &'a [u8],
    position: usize,
    depth: usize,
}

impl<'a> Punctuation<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), position: 0, depth: 0 }
    }

    /// Whether a quote, parenthesis or comment is open at the point reached.
    pub fn is_unclosed(&self) -> bool {
        self.depth > 0
    }

    fn skip_past(&mut self, closer: &[u8]) {
        let rest = &self.bytes[self.position..];
        match rest.windows(closer.len()).position(|window| window == closer) {
            Some(offset) => self.position += offset + closer.len(),
            None => (self.position, self.depth) = (self.bytes.len(), self.depth + 1),
        }
    }
}

impl Iterator for Punctuation<'_> {
    type Item = (usize, u8);

    fn next(&mut self) -> Option<Self::Item> {
        while let Some(&byte) = self.bytes.get(self.position) {
            self.position += 1;
            match byte {
                b'"' => self.skip_past(b"\""),
                b'/' if self.bytes.get(self.position) == Some(&b'*') => self.skip_past(b"*/"),
                b'(' => self.depth += 1,
                b')' if self.depth > 0 => self.depth -= 1,
                b',' | b'=' | b':' | b';' | b'@' | b'{' | b')' if self.depth == 0 => {
                    return Some((self.position - 1, byte));
                }
                _ => {}
            }
        }
        None
    }
}

/// `line` without its `;` comment and outer white space.
pub fn strip_comment(line: &str) -> &str {
    let has_semicolon = memchr::memchr(b';', line.as_bytes()).is_some();
    let comment = has_semicolon.then(|| Punctuation::new(line).find(|&(_, byte)| byte == b';'));
    line[..comment.flatten().map_or(line.len(), |(at, _)| at)].trim_ascii()
}
