//! Regatta's entry in a module's `llvm.ident`, which llc writes to the object's `.comment`.

use std::fmt::Write;

/// The lines of IR that add `text` as the node `number`. LLVM joins lists of the same name, so the
/// module's own stays as it is.
pub fn definition(number: u32, text: &str) -> [String; 2] {
    let mut escaped = String::new();
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => escaped.push(byte.into()),
            _ => _ = write!(escaped, "\\{byte:02X}"),
        }
    }
    [format!("!llvm.ident = !{{!{number}}}"), format!("!{number} = !{{!\"{escaped}\"}}")]
}

/// Whether `line`, which is trimmed, may be of a [`definition`].
pub fn is_definition(line: &str) -> bool {
    line.starts_with("!llvm.ident = ") || line.starts_with('!') && line.contains(" = !{!\"regatta ")
}
