//! Reads `@file` arguments as LLVM's tools do.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::llvm::joined;
use super::pipes;

/// Replaces each `@file` by the words in it. As in LLVM, it stays if there is no such file.
pub fn expand(arguments: &[OsString]) -> Result<Vec<OsString>> {
    expand_within(arguments, &[], |_| true)
}

/// The same for a look at another tool's arguments, which must leave its pipes unread.
pub fn expand_files(arguments: &[OsString]) -> Result<Vec<OsString>> {
    expand_within(arguments, &[], Path::is_file)
}

fn expand_within(
    arguments: &[OsString],
    open: &[&Path],
    may_read: fn(&Path) -> bool,
) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    for argument in arguments {
        let Some(path) = named_by(argument).filter(|path| may_read(path)) else {
            expanded.push(argument.clone());
            continue;
        };
        ensure!(!open.contains(&path), "{} includes itself", path.display());
        let words = fs::read(path).map_err(Into::into).and_then(|bytes| split(&bytes));
        let words = words.with_context(|| format!("cannot read {}", path.display()))?;
        expanded.extend(expand_within(&words, &[open, &[path]].concat(), may_read)?);
    }
    Ok(expanded)
}

/// Arguments that mean the same however many tools read them, though a response file be a pipe.
///
/// A file that cannot be read is left for the tool to complain of.
pub fn rereadable(arguments: &[OsString]) -> Result<Vec<OsString>> {
    rereadable_within(arguments, &[])
}

fn rereadable_within(arguments: &[OsString], open: &[&Path]) -> Result<Vec<OsString>> {
    let substitute = |argument: &OsString| -> Result<Option<PathBuf>> {
        let Some(path) = named_by(argument).filter(|path| !open.contains(path)) else {
            return Ok(None);
        };
        let Ok(bytes) = fs::read(path) else { return Ok(None) };
        let words = split(&bytes).unwrap_or_default();
        let inner = rereadable_within(&words, &[open, &[path]].concat())?;
        let copy = match inner == words {
            true => (!pipes::is_rereadable(path)).then_some(bytes),
            false => Some(join(&inner)),
        };
        copy.as_deref().map(pipes::hold).transpose()
    };
    let each = |argument| Ok(substitute(argument)?.map_or(argument.clone(), |to| joined("@", to)));
    arguments.iter().map(each).collect()
}

fn named_by(argument: &OsStr) -> Option<&Path> {
    let path = Path::new(OsStr::from_bytes(argument.as_bytes().strip_prefix(b"@")?));
    path.exists().then_some(path)
}

fn split(bytes: &[u8]) -> Result<Vec<OsString>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        Ok(tokenize(String::from_utf16(&units)?.as_bytes()))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => Ok(tokenize(rest)),
    }
}

/// Unlike a shell, LLVM knows no comments, drops empty words, and escapes within single quotes.
fn tokenize(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), Vec::new(), None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words
        .into_iter()
        .chain([word])
        .filter(|word| !word.is_empty())
        .map(OsString::from_vec)
        .collect()
}

fn join(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.extend(word.as_bytes().iter().flat_map(|&byte| [b'\\', byte]));
        text.push(b'\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_llvm_splits_them() {
        let words = split(b"\xef\xbb\xbf-a\r#b\t'c \\' d'e \"\" f\\ g\r\n\"h").unwrap();
        assert_eq!(words, ["-a", "#b", "c ' de", "f g", "h"]);
        assert_eq!(split(&join(&words)).unwrap(), words);
        assert_eq!(split(b"\xff\xfea\0 \0\xe9\0").unwrap(), ["a", "é"]);
    }
}
