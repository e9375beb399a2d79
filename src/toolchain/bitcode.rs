//! Finds bitcode among a linker's inputs. A linker may compile it without being told of LTO:
//! lld always does, and GNU ld does if LLVM's plugin is installed for it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{ReadCache, ReadRef};

use super::pipes;

/// Plain, and in Darwin's wrapper.
const MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
/// A linker script is short, and anything longer is some other file.
const LONGEST_SCRIPT: u64 = 1 << 20;
/// Ends a script that names itself.
const DEEPEST_SCRIPT: usize = 4;

/// Whether a linker's `arguments` name bitcode: as a file, in a library or through a script.
pub fn is_linked_by(arguments: &[OsString]) -> bool {
    let (mut directories, mut inputs, mut is_static) = (Vec::new(), Vec::new(), false);
    let mut words = arguments.iter().map(|word| word.as_bytes());
    while let Some(word) = words.next() {
        let (word, attached) = in_short_form(word);
        let mut value = || attached.or_else(|| words.next());
        match word {
            b"-o" | b"-plugin" | b"-dynamic-linker" => _ = value(),
            b"-static" | b"-Bstatic" => is_static = true,
            b"-Bdynamic" => is_static = false,
            b"-L" => directories.extend(value().map(path)),
            b"-l" => inputs.extend(value().map(|name| ([word, name].concat(), is_static))),
            b"-T" => inputs.extend(value().map(|script| (script.to_vec(), is_static))),
            _ => inputs.push((word.to_vec(), is_static)),
        }
    }
    inputs.sort();
    inputs.dedup();
    let search = Search { directories };
    inputs.iter().any(|(input, is_static)| search.leads_to_bitcode(input, *is_static, 0))
}

/// Parts an option for a directory, a library or a script from a value that is attached to it.
fn in_short_form(word: &[u8]) -> (&[u8], Option<&[u8]>) {
    for (short, long) in [("-L", "--library-path"), ("-l", "--library"), ("-T", "--script")] {
        let rest = word.strip_prefix(long.as_bytes()).map(|r| r.strip_prefix(b"=").unwrap_or(r));
        if let Some(value) = rest.or(word.strip_prefix(short.as_bytes())) {
            return (short.as_bytes(), Some(value).filter(|value| !value.is_empty()));
        }
    }
    (word, None)
}

struct Search<'a> {
    directories: Vec<&'a Path>,
}

impl Search<'_> {
    fn leads_to_bitcode(&self, input: &[u8], is_static: bool, depth: usize) -> bool {
        let found = match input {
            [b'-', b'l', b':', name @ ..] => self.find(&[name]),
            [b'-', b'l', name @ ..] => {
                let [archive, shared] = [&b".a"[..], b".so"].map(|x| [b"lib", name, x].concat());
                self.find(&[if is_static { &archive } else { &shared }, &archive])
            }
            _ if pipes::is_rereadable(path(input)) => Some(path(input).to_owned()),
            _ => self.find(&[input]).filter(|_| depth > 0),
        };
        let Some(found) = found else { return false };
        let Ok(file) = File::open(&found) else { return false };
        let data = &ReadCache::new(file);
        let is_bitcode_at = |at| data.read_bytes_at(at, 4).is_ok_and(|head| MAGIC.contains(&head));
        if let Ok(archive) = ArchiveFile::parse(data) {
            return archive.members().map_while(Result::ok).any(|member| match member.is_thin() {
                true => {
                    let member = found.with_file_name(path(member.name()));
                    depth < DEEPEST_SCRIPT
                        && self.leads_to_bitcode(member.as_os_str().as_bytes(), true, depth + 1)
                }
                false => is_bitcode_at(member.file_range().0),
            });
        }
        is_bitcode_at(0)
            || depth < DEEPEST_SCRIPT
                && script_words(data).any(|word| self.leads_to_bitcode(word, is_static, depth + 1))
    }

    fn find(&self, names: &[&[u8]]) -> Option<PathBuf> {
        let candidates = self.directories.iter();
        let mut candidates = candidates.flat_map(|at| names.iter().map(|name| at.join(path(name))));
        candidates.find(|candidate| candidate.is_file())
    }
}

/// The words that could name files, if `data` is a script such as `INPUT(a.o -lb)`.
fn script_words<'a>(data: impl ReadRef<'a>) -> impl Iterator<Item = &'a [u8]> {
    let is_object = data.read_bytes_at(0, 4) == Ok(b"\x7fELF");
    let length = data.len().ok().filter(|&length| !is_object && length <= LONGEST_SCRIPT);
    let text = length.and_then(|length| data.read_bytes_at(0, length).ok()).unwrap_or_default();
    let words = text.split(|byte| byte.is_ascii_whitespace() || b"(),\"".contains(byte));
    words.skip_while(|word| !matches!(*word, b"INPUT" | b"GROUP")).filter(|word| !word.is_empty())
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
