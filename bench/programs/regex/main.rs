//! Compiles patterns that between them need each of regex's engines, and searches text with them.

#![no_main]

#[path = "../driver.rs"]
mod driver;

use std::fmt::Write;

use regex::{Regex, RegexSet};

use driver::{Checksum, Random};

const REFERENCE: [&str; 8] = [
    r"[a-z]+ing\b",
    r"(?i)stone|heart|north|rain|seat|tide",
    r"(\w+)@(\w+)\.(com|org|net)",
    r"(?m)^(\d+)\.(\d+)\.(\d+)\.(\d+) (GET|POST) (\S+)",
    r"\b\p{Greek}+\s+(\w+)\b",
    // Too many states for the lazy DFA's cache.
    r"[a-m][^\n]{14}[pbvk]\d",
    r"(?m)^(.*?)(t[aeiou]{2})(.*)$",
    r"(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)",
];

const TRAINING: [&str; 5] = [
    r"(?i)east|near|salt",
    r"\b(\w+)\s+(\d+)-",
    r"/([a-z]+)/([a-z]+)",
    r"[n-z].{9}[fg]\s",
    r"(?m)^([^e\n]*)e(.*)s$",
];

/// Prose, roughly, with addresses, dates, lines of a log and some words beyond ASCII.
fn make_text(random: &mut Random, size: usize) -> String {
    let mut text = String::new();
    while text.len() < size {
        let (word, number) = (random.word(), random.below(1 << 16));
        let (high, low) = (number >> 8, number & 255);
        match random.below(64) {
            0 => write!(text, "{word}@{}.{} ", random.word(), random.pick(&["com", "org", "io"])),
            1 => write!(text, "{}-{:02}-{:02} ", 1800 + high, 1 + low % 12, 1 + number % 28),
            2 => writeln!(text, "\n10.0.{high}.{low} GET /{word}/{}", random.word()),
            3 => write!(text, "{} ", random.pick(&["λόγος", "café", "Straße", "αρχή", "слово"])),
            4 => write!(text, "{word}{number} "),
            5..10 => writeln!(text, "{word}"),
            _ => write!(text, "{word} "),
        }
        .unwrap();
    }
    text
}

fn run(is_training: bool, random: &mut Random, checksum: &mut Checksum) {
    let (patterns, size) =
        if is_training { (&TRAINING[..], 200_000) } else { (&REFERENCE[..], 400_000) };
    let text = make_text(random, size);
    for pattern in patterns {
        let regex = Regex::new(pattern).unwrap();
        for captures in regex.captures_iter(&text) {
            captures.iter().flatten().for_each(|group| checksum.add(group.start() + group.len()));
        }
        checksum.add_bytes(regex.replace_all(&text, "<>").as_bytes());
    }
    let set = RegexSet::new(patterns).unwrap();
    for line in text.lines().step_by(8) {
        set.matches(line).iter().for_each(|pattern| checksum.add(pattern));
    }
}
