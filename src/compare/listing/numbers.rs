//! The numbers that llc puts in sections of their own after each function.

/// The block frequency that `line` of an address map gives, if it gives one.
pub fn frequency(line: &str) -> Option<u64> {
    uleb128(line.strip_suffix(" basic block frequency")?)
}

/// It is written as a string if it takes more than one byte.
pub fn uleb128(line: &str) -> Option<u64> {
    let data = line.trim_ascii_start();
    if let Some(byte) = data.strip_prefix(".byte") {
        return byte.split_ascii_whitespace().next()?.parse().ok();
    }
    let bytes = unescape(data.split_once('"')?.1)?;
    Some(bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

/// The bytes before the closing quote.
fn unescape(string: &str) -> Option<Vec<u8>> {
    let mut rest = string.bytes();
    let mut bytes = Vec::new();
    loop {
        bytes.push(match rest.next()? {
            b'"' => return Some(bytes),
            b'\\' => match rest.next()? {
                first @ b'0'..=b'3' => {
                    let digits = [first, rest.next()?, rest.next()?];
                    u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?
                }
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                itself => itself,
            },
            plain => plain,
        });
    }
}
