//! Names and numbers, made fit for a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::diagnostic::printable;

/// `text`, printable and at most `width` columns wide.
pub fn fit(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let mut used = 0;
    let kept = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used < width
    });
    kept.chain(['…']).collect()
}

/// `text`, printable and whole, in lines of at most `width` columns.
pub fn wrapped(text: &str, width: usize) -> String {
    let (mut out, mut used) = (String::new(), 0);
    for word in printable(text).split(' ') {
        if used > 0 {
            let fits = used + 1 + word.width() <= width;
            out.push(if fits { ' ' } else { '\n' });
            used = if fits { used + 1 } else { 0 };
        }
        for character in word.chars() {
            let columns = character.width().unwrap_or(0);
            if used + columns > width {
                out.push('\n');
                used = 0;
            }
            out.push(character);
            used += columns;
        }
    }
    out + "\n"
}

pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// In full, with commas between the thousands.
pub fn grouped(number: f64, decimals: usize) -> String {
    let mut text = format!("{number:.decimals$}");
    let point = text.find('.').unwrap_or(text.len());
    for at in (1..point).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// In at most five characters.
pub fn compact(number: f64) -> String {
    let (mut scaled, mut units) = (number, ["", "k", "M", "G", "T", "P", "E"].as_slice());
    while scaled >= 999.5 && number >= 9999.5 && units.len() > 1 {
        (scaled, units) = (scaled / 1000.0, &units[1..]);
    }
    let decimals = match scaled {
        _ if number < 9999.5 && number.fract() == 0.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{scaled:.decimals$}{}", units[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_take_two_columns() {
        assert_eq!(fit("関数の名前", 6), "関数…");
    }

    #[test]
    fn lines_break_between_words_if_they_can() {
        assert_eq!(wrapped("a bcd ef ghijklm\n", 5), "a bcd\nef\nghijk\nlm\\n\n");
    }

    #[test]
    fn numbers_are_grouped_or_shortened() {
        assert_eq!([0.0, 999.0, 1234567.0].map(|n| grouped(n, 0)), ["0", "999", "1,234,567"]);
        assert_eq!(grouped(123456.78, 1), "123,456.8");
        let numbers = [7.0, 0.126, 9999.0, 12345.0, 999_600.0, 1.5e9];
        assert_eq!(numbers.map(compact), ["7", "0.13", "9999", "12.3k", "1.00M", "1.50G"]);
    }
}
