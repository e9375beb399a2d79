//! Shows the input in a message: the line at fault with the place marked, and names made harmless.

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use memchr::{memchr, memchr_iter, memrchr};

/// How many bytes of a long line are shown on each side of the mark, and of the mark itself.
const WINDOW: usize = 80;
/// How many lines are shown after a marked bracket that ends its line.
const INNER_LINES: usize = 4;

/// `text` with an escape for each character that could move the cursor or reorder the line.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\'' | '"' | '\\' => out.push(character),
            _ => out.extend(character.escape_debug()),
        }
    }
    out
}

/// `FILE:LINE: cause`, and below that the [`snippet`].
pub fn message(file: &str, source: &[u8], span: Range<usize>, cause: impl Display) -> String {
    format!("{file}:{}: {cause}{}", line_number(source, span.start), snippet(source, span))
}

/// Of the line that holds `offset`, counted from 1.
pub fn line_number(source: &[u8], offset: usize) -> usize {
    1 + memchr_iter(b'\n', &source[..offset]).count()
}

/// Where line `number` is, without its `\n`.
pub fn line_span(source: &[u8], number: usize) -> Option<Range<usize>> {
    let mut starts = [0].into_iter().chain(memchr_iter(b'\n', source).map(|end| end + 1));
    starts.nth(number.checked_sub(1)?).map(|start| line_around(source, start))
}

fn line_around(source: &[u8], offset: usize) -> Range<usize> {
    let start = memrchr(b'\n', &source[..offset]).map_or(0, |end| end + 1);
    start..memchr(b'\n', &source[offset..]).map_or(source.len(), |length| offset + length)
}

/// Lines to append to a message, which show the line where `span` starts and mark `span` in it.
/// They have no colour and are [`printable`]. A blank line has none.
pub fn snippet(source: &[u8], span: Range<usize>) -> String {
    let Range { mut start, end } = line_around(source, span.start);
    if start == 0 && source.starts_with("\u{feff}".as_bytes()) {
        start = '\u{feff}'.len_utf8();
    }
    let line = source[start..end].trim_ascii_end();
    if line.is_empty() {
        return String::new();
    }
    let indentation = line.len() - line.trim_ascii_start().len();
    let [from, to] = [span.start, span.end]
        .map(|offset| offset.saturating_sub(start).clamp(indentation, line.len()));

    // The window is cut first, so that only a few bytes of a huge line are escaped and measured.
    let to = to.min(from + WINDOW);
    let cuts = [from.saturating_sub(WINDOW), from, to, line.len().min(to + WINDOW)];
    let [left, from, to, right] = cuts.map(|cut| character_boundary(line, cut));
    let [before, marked, after] = [left..from, from..to, to..right].map(|part| shown(&line[part]));
    let [opening, closing] = [left > 0, right < line.len()].map(ellipsis);

    let mark = opening.len() + before.len();
    let mut text = [opening, &before, &marked, &after, closing].concat();
    if matches!(&*marked, "{" | "[") {
        // A bracket alone does not say which record is meant.
        let inside = source[end..span.end.max(end)].split(|&byte| byte == b'\n').skip(1);
        for line in inside.take(INNER_LINES).map(<[u8]>::trim_ascii_end) {
            let cut = character_boundary(line, line.len().min(WINDOW));
            text.extend(["\n", &shown(&line[..cut]), ellipsis(cut < line.len())]);
        }
    }
    let snippet = Snippet::source(text)
        .fold(false)
        .line_start(line_number(source, span.start))
        .annotation(AnnotationKind::Primary.span(mark..mark + marked.len()));
    let report = [Group::with_level(Level::ERROR).element(snippet)];
    format!("\n{}", Renderer::plain().term_width(usize::from(u16::MAX)).render(&report))
}

fn shown(text: &[u8]) -> String {
    printable(&String::from_utf8_lossy(text).replace('\t', "    "))
}

fn ellipsis(is_cut: bool) -> &'static str {
    if is_cut { "..." } else { "" }
}

/// `offset`, or the end of the UTF-8 character that it cuts.
fn character_boundary(bytes: &[u8], offset: usize) -> usize {
    offset + bytes[offset..].iter().take(3).take_while(|&byte| byte & 0xc0 == 0x80).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marking(source: &str, culprit: &str) -> String {
        let start = source.find(culprit).unwrap();
        message("f", source.as_bytes(), start..start + culprit.len(), "cause")
    }

    #[test]
    fn names_cannot_control_the_terminal() {
        assert_eq!(printable("a b'c\u{1b}[2J\n\u{202e}é"), r"a b'c\u{1b}[2J\n\u{202e}é");
    }

    #[test]
    fn the_mark_is_under_the_culprit_however_the_line_is_written() {
        for (source, number, line, marks) in [
            ("one\n  a bad b\nthree", 2, "  a bad b", "    ^^^"),
            ("one\r\n  a bad\r\n", 2, "  a bad", "    ^^^"),
            ("\u{feff}bad b", 1, "bad b", "^^^"),
            ("\ta\tbad", 1, "    a    bad", "         ^^^"),
            ("関数 bad", 1, "関数 bad", "     ^^^"),
            ("\u{1b}\r bad \u{202e}", 1, r"\u{1b}\r bad \u{202e}", "         ^^^"),
        ] {
            let expected = format!("f:{number}: cause\n  |\n{number} | {line}\n  | {marks}");
            assert_eq!(marking(source, "bad"), expected);
        }
    }

    #[test]
    fn only_the_first_line_of_a_span_is_shown_and_no_blank_one() {
        assert_eq!(marking("  a b\nc", "  a b\nc"), "f:1: cause\n  |\n1 |   a b\n  |   ^^^");
        assert_eq!(marking("a\n \r\nb", " \r"), "f:2: cause");
    }

    #[test]
    fn a_record_of_several_lines_is_shown_below_its_bracket() {
        let record = "{\r\n\ta: 1\r\n}";
        let expected = "f:1: cause\n  |\n1 | x: {\n  |    ^\n2 |     a: 1\n3 | }";
        let message = marking(&format!("x: {record},\r\nnext"), record);
        assert_eq!(message.trim_end_matches([' ', '|', '\n']), expected);
    }

    #[test]
    fn a_huge_line_is_shown_through_a_window() {
        let filler = "名".repeat(1_000_000);
        let shown = "名".repeat(WINDOW / 3);
        let message = marking(&format!("{filler}bad{filler}"), "bad");
        let indentation = " ".repeat(3 + 2 * (WINDOW / 3));
        assert!(message.ends_with(&format!("| ...{shown}bad{shown}名...\n  | {indentation}^^^")));
    }

    #[test]
    fn any_span_of_any_bytes_is_printable() {
        let pieces: [&[u8]; 9] =
            [b"a", b" ", b"\n", b"\r", b"\t", b"\x1b", b"\x80", b"\xe5\x90\x8d", b"\xef\xbb\xbf"];
        let mut random = fastrand::Rng::with_seed(0);
        let mut shown = 0;
        for _ in 0..5000 {
            let piece = |_| pieces[random.usize(..pieces.len())].to_vec();
            let source: Vec<u8> = (0..8).flat_map(piece).collect();
            let start = random.usize(..=source.len());
            let text = snippet(&source, start..random.usize(start..=source.len()));
            assert!(text.split('\n').all(|line| printable(line) == line), "{text:?}");
            shown += usize::from(text.contains('^'));
        }
        assert!(shown > 4000, "{shown}");
    }
}
