//! The subset of YAML in which MIR function headers are written.
//!
//! A general YAML library copies every scalar, the body among them, and forgets where each came
//! from; this reader borrows, so that it is fast and a header can be edited in place. It takes block
//! and flow collections, plain, quoted and literal scalars, and comments. It rejects anchors, tags
//! and folded scalars, which llc never prints.

use std::borrow::Cow;
use std::str::FromStr;

use super::scan::{excerpt, range_in};
use crate::frontend::text::{Error, Result};

/// MIR itself nests five deep; the limit keeps hostile input from overflowing the stack.
const MAX_DEPTH: u32 = 32;

#[derive(Debug)]
pub struct Node<'a> {
    /// The source of the whole node, quotes and brackets included.
    pub text: &'a str,
    pub line: u32,
    value: Value<'a>,
}

#[derive(Debug)]
enum Value<'a> {
    Scalar(Cow<'a, str>),
    /// The lines under a `|`, still indented.
    Literal(&'a str),
    Sequence(Vec<Node<'a>>),
    Mapping(Vec<Entry<'a>>),
}

#[derive(Debug)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub line: u32,
    pub value: Node<'a>,
}

impl<'a> Node<'a> {
    /// The entries of a mapping. Any other node has none.
    pub fn entries(&self) -> &[Entry<'a>] {
        match &self.value {
            Value::Mapping(entries) => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn require(&self, key: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| Error::malformed(self.line, format!("`{key}` is missing")))
    }

    /// The scalar under `key`, unless it is omitted or empty, which MIR treats alike.
    pub fn string(&self, key: &str) -> Option<&str> {
        self.get(key)?.scalar().ok().map(Cow::as_ref).filter(|text| !text.is_empty())
    }

    /// Whether `key` is present and true.
    pub fn flag(&self, key: &str) -> bool {
        matches!(self.string(key), Some("true" | "True" | "TRUE" | "yes" | "Yes" | "on" | "On"))
    }

    /// The number under `key`, if the key is present.
    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        self.get(key).map(Node::to_number).transpose()
    }

    /// The items under `key`; none if the key is omitted.
    pub fn list(&self, key: &str) -> Result<&[Node<'a>]> {
        match self.get(key) {
            None => Ok(&[]),
            Some(Node { value: Value::Sequence(items), .. }) => Ok(items),
            Some(node) if node.text.is_empty() => Ok(&[]),
            Some(node) => Err(node.expected("a list")),
        }
    }

    pub fn scalar(&self) -> Result<&Cow<'a, str>> {
        match &self.value {
            Value::Scalar(text) => Ok(text),
            _ => Err(self.expected("a single value")),
        }
    }

    /// A scalar that needs no escapes, such as the name of a register or class.
    pub fn word(&self) -> Result<&'a str> {
        match self.scalar()? {
            Cow::Borrowed(text) => Ok(text),
            Cow::Owned(_) => Err(self.expected("a name")),
        }
    }

    pub fn to_number<T: FromStr>(&self) -> Result<T> {
        self.scalar()?.parse().map_err(|_| self.expected("a number"))
    }

    /// The lines of a `|` scalar, which start on the line after this node's.
    pub fn literal(&self) -> Result<&'a str> {
        match self.value {
            Value::Literal(lines) => Ok(lines),
            _ => Err(self.expected("`|` and indented lines")),
        }
    }

    pub fn expected(&self, what: &str) -> Error {
        Error::malformed(self.line, format!("expected {what}, found `{}`", excerpt(self.text)))
            .at(self.text)
    }
}

/// Parses one document, whose `text` starts at the beginning of line `line`.
pub fn parse(text: &str, line: u32) -> Result<Node<'_>> {
    let mut parser = Parser { text, position: 0, line, line_start: 0, depth: 0 };
    parser.skip_blank();
    let root = parser.block()?;
    parser.skip_blank();
    match parser.peek() {
        None => Ok(root),
        Some(_) => Err(parser.expected("`key: value`, indented like its neighbours")),
    }
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    line: u32,
    line_start: usize,
    depth: u32,
}

/// Inside brackets, a comma or a closing bracket ends a plain scalar.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Block,
    Flow,
}

impl<'a> Parser<'a> {
    fn block(&mut self) -> Result<Node<'a>> {
        if self.at_dash() {
            self.nested(Self::block_sequence)
        } else if self.key_length().is_some() {
            self.nested(Self::block_mapping)
        } else {
            self.inline(Context::Block)
        }
    }

    fn block_sequence(&mut self) -> Result<Node<'a>> {
        let (start, line, column) = (self.position, self.line, self.column());
        let (mut items, mut end) = (Vec::new(), start);
        while self.column() == column && self.at_dash() {
            self.position += 1;
            self.skip_blank();
            let item = self.block()?;
            end = range_in(self.text, item.text).end;
            items.push(item);
            self.skip_blank();
        }
        Ok(Node { text: &self.text[start..end], line, value: Value::Sequence(items) })
    }

    fn block_mapping(&mut self) -> Result<Node<'a>> {
        let (start, first_line, column) = (self.position, self.line, self.column());
        let (mut entries, mut end) = (Vec::new(), start);
        while self.column() == column && self.peek().is_some() {
            let line = self.line;
            let key = self.key(&entries)?;
            let value = self.block_value(column)?;
            end = range_in(self.text, value.text).end;
            entries.push(Entry { key, line, value });
            self.skip_blank();
        }
        Ok(Node { text: &self.text[start..end], line: first_line, value: Value::Mapping(entries) })
    }

    /// What follows the colon of a key that stands in `key_column`.
    fn block_value(&mut self, key_column: usize) -> Result<Node<'a>> {
        let (nothing, line) = (&self.rest()[..0], self.line);
        self.skip_blank();
        let column = self.column();
        match self.peek() {
            Some(b'|') if self.line == line => Ok(self.literal(key_column)),
            Some(_) if self.line == line => self.inline(Context::Block),
            Some(_) if column > key_column || (column == key_column && self.at_dash()) => {
                self.block()
            }
            _ => Ok(Node { text: nothing, line, value: Value::Scalar(nothing.into()) }),
        }
    }

    fn literal(&mut self, key_column: usize) -> Node<'a> {
        let (start, line) = (self.position, self.line);
        self.skip_line();
        let lines_start = self.position;
        loop {
            let indent = self.rest().bytes().take_while(|&byte| byte == b' ').count();
            match self.rest().as_bytes().get(indent) {
                Some(b'\n' | b'\r') => self.skip_line(),
                Some(_) if indent > key_column => self.skip_line(),
                _ => break,
            }
        }
        let value = Value::Literal(&self.text[lines_start..self.position]);
        Node { text: &self.text[start..self.position], line, value }
    }

    fn inline(&mut self, context: Context) -> Result<Node<'a>> {
        let (start, line) = (self.position, self.line);
        let value = match self.peek() {
            Some(b'[') => self.nested(Self::flow_sequence)?,
            Some(b'{') => self.nested(Self::flow_mapping)?,
            Some(b'\'') => Value::Scalar(self.single_quoted()?),
            Some(b'"') => Value::Scalar(self.double_quoted()?),
            None | Some(b'&' | b'*' | b'!' | b'>' | b'|') => return Err(self.expected("a value")),
            Some(_) => Value::Scalar(self.plain(context).into()),
        };
        Ok(Node { text: &self.text[start..self.position], line, value })
    }

    fn flow_sequence(&mut self) -> Result<Value<'a>> {
        let mut items = Vec::new();
        self.flow_items(b']', |parser| parser.inline(Context::Flow).map(|item| items.push(item)))?;
        Ok(Value::Sequence(items))
    }

    fn flow_mapping(&mut self) -> Result<Value<'a>> {
        let mut entries = Vec::new();
        self.flow_items(b'}', |parser| {
            let line = parser.line;
            let key = parser.key(&entries)?;
            parser.skip_blank();
            entries.push(Entry { key, line, value: parser.inline(Context::Flow)? });
            Ok(())
        })?;
        Ok(Value::Mapping(entries))
    }

    fn flow_items(
        &mut self,
        closer: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.position += 1;
        self.skip_blank();
        while self.peek() != Some(closer) {
            item(self)?;
            self.skip_blank();
            if self.peek() == Some(b',') {
                self.position += 1;
                self.skip_blank();
            } else if self.peek() != Some(closer) {
                return Err(self.expected(&format!("`,` or `{}`", char::from(closer))));
            }
        }
        self.position += 1;
        Ok(())
    }

    fn plain(&mut self, context: Context) -> &'a str {
        let rest = self.rest();
        let mut previous = b' ';
        let length = rest.bytes().position(|byte| {
            let starts_comment = byte == b'#' && previous.is_ascii_whitespace();
            let ends_item = context == Context::Flow && matches!(byte, b',' | b']' | b'}');
            previous = byte;
            byte == b'\n' || starts_comment || ends_item
        });
        let scalar = rest[..length.unwrap_or(rest.len())].trim_ascii_end();
        self.position += scalar.len();
        scalar
    }

    fn single_quoted(&mut self) -> Result<Cow<'a, str>> {
        let inner = self.quoted(b'\'', |rest| rest.starts_with(b"''"))?;
        Ok(if inner.contains('\'') { inner.replace("''", "'").into() } else { inner.into() })
    }

    fn double_quoted(&mut self) -> Result<Cow<'a, str>> {
        let inner = self.quoted(b'"', |rest| rest.starts_with(b"\\"))?;
        if !inner.contains('\\') {
            return Ok(inner.into());
        }
        let invalid =
            || Error::malformed(self.line, format!("bad escape in `{}`", excerpt(inner))).at(inner);
        unescape(inner).map(Cow::Owned).ok_or_else(invalid)
    }

    /// The text between a pair of `quote`s on one line. Every escape starts with two bytes.
    fn quoted(&mut self, quote: u8, at_escape: impl Fn(&[u8]) -> bool) -> Result<&'a str> {
        let rest = self.rest();
        let mut end = 1;
        loop {
            match rest.as_bytes().get(end) {
                None | Some(b'\n') => {
                    let cause = format!("the quote in `{}` is not closed", excerpt(rest));
                    return Err(Error::malformed(self.line, cause).at(rest));
                }
                Some(_) if at_escape(&rest.as_bytes()[end..]) => end += 2,
                Some(&byte) if byte == quote => break,
                Some(_) => end += 1,
            }
        }
        self.position += end + 1;
        Ok(&rest[1..end])
    }

    fn key(&mut self, earlier: &[Entry<'a>]) -> Result<&'a str> {
        let length = self.key_length().ok_or_else(|| self.expected("`key: value`"))?;
        let key = self.rest()[..length].trim_ascii_end();
        if earlier.iter().any(|entry| entry.key == key) {
            return Err(Error::malformed(self.line, format!("`{key}` is given twice")).at(key));
        }
        self.position += length + 1;
        Ok(key)
    }

    /// The distance to the colon, if a key starts here.
    fn key_length(&self) -> Option<usize> {
        let bytes = self.rest().as_bytes();
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        let word = bytes.iter().position(|byte| !is_word(byte))?;
        let length = word + bytes[word..].iter().position(|&byte| byte != b' ')?;
        let is_spaced = bytes.get(length + 1).is_none_or(u8::is_ascii_whitespace);
        (word > 0 && bytes[length] == b':' && is_spaced).then_some(length)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            let cause = format!("the header nests more than {MAX_DEPTH} deep");
            return Err(Error::malformed(self.line, cause));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Skips white space, line ends and comments.
    fn skip_blank(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t' | b'\r') => self.position += 1,
                Some(b'\n' | b'#') => self.skip_line(),
                _ => return,
            }
        }
    }

    fn skip_line(&mut self) {
        match memchr::memchr(b'\n', self.rest().as_bytes()) {
            Some(length) => {
                self.position += length + 1;
                self.line_start = self.position;
                self.line += 1;
            }
            None => self.position = self.text.len(),
        }
    }

    fn at_dash(&self) -> bool {
        matches!(self.rest().as_bytes(), [b'-', next, ..] if next.is_ascii_whitespace())
    }

    fn column(&self) -> usize {
        self.position - self.line_start
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            Some(_) => format!("`{}`", excerpt(self.rest())),
            None => "the end of the function".to_owned(),
        };
        Error::malformed(self.line, format!("expected {what}, found {found}")).at(self.rest())
    }
}

fn unescape(mut text: &str) -> Option<String> {
    let mut result = String::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        let coded = |digits: usize| {
            let code = u32::from_str_radix(escape.get(1..=digits)?, 16).ok()?;
            Some((char::from_u32(code)?, digits + 1))
        };
        let (character, length) = match escape.chars().next()? {
            'x' => coded(2)?,
            'u' => coded(4)?,
            'U' => coded(8)?,
            '0' => ('\0', 1),
            'a' => ('\u{7}', 1),
            'b' => ('\u{8}', 1),
            'v' => ('\u{b}', 1),
            'f' => ('\u{c}', 1),
            'e' => ('\u{1b}', 1),
            'N' => ('\u{85}', 1),
            '_' => ('\u{a0}', 1),
            'L' => ('\u{2028}', 1),
            'P' => ('\u{2029}', 1),
            'n' => ('\n', 1),
            'r' => ('\r', 1),
            't' => ('\t', 1),
            character @ ('"' | '\\' | '/' | ' ') => (character, 1),
            _ => return None,
        };
        result.push_str(plain);
        result.push(character);
        text = &escape[length..];
    }
    Some(result + text)
}
