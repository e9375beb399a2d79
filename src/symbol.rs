//! C++ and Rust symbols as their authors wrote them.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cpp_demangle::{DemangleOptions, Symbol};

/// In bytes. Back references let a short symbol stand for a name of gigabytes.
const LONGEST: usize = 16 * 1024;
/// A real symbol takes microseconds.
const DEADLINE: Duration = Duration::from_secs(2);
/// After this many missed deadlines, C++ symbols stay mangled.
const MOST_ABANDONED: usize = 2;

/// `symbol` itself if it is not mangled, or if its name is too long or too deep. Rust's hashes are
/// left out, so two symbols may have one name.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    demangle_with(symbol, DemangleOptions::new()).map_or(Cow::Borrowed(symbol), Cow::Owned)
}

/// What a user may call `symbol`, each once: itself, its demangled name, and that name without
/// parameters and return type.
pub fn spellings(symbol: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let options = [DemangleOptions::new(), DemangleOptions::new().no_params().no_return_type()];
    let mut names = Vec::from_iter(options.iter().filter_map(|&each| demangle_with(symbol, each)));
    names.dedup();
    [Cow::Borrowed(symbol)].into_iter().chain(names.into_iter().map(Cow::Owned))
}

fn demangle_with(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Both crates accept more, and would take C's `f` for the type `float`.
    if !(symbol.starts_with("_Z") || symbol.starts_with("_R")) || symbol.len() > LONGEST {
        return None;
    }
    let mut name = Bounded(String::new());
    // Rust's legacy symbols are valid C++ too, so Rust goes first.
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return write!(name, "{rust:#}").ok().map(|()| name.0);
    }
    let symbol = symbol.to_owned();
    within(DEADLINE, move || {
        Symbol::new(symbol).ok()?.structured_demangle(&mut name, &options).ok().map(|()| name.0)
    })
}

/// The C++ parser backtracks, for hours on `_Z1aIL1aIL…`, and has no way to be stopped. So it runs
/// on a thread that can be abandoned.
fn within(
    deadline: Duration,
    work: impl FnOnce() -> Option<String> + Send + 'static,
) -> Option<String> {
    static ABANDONED: AtomicUsize = AtomicUsize::new(0);
    if ABANDONED.load(Ordering::Relaxed) >= MOST_ABANDONED {
        return None;
    }
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    let result = receiver.recv_timeout(deadline);
    if result == Err(mpsc::RecvTimeoutError::Timeout) {
        ABANDONED.fetch_add(1, Ordering::Relaxed);
    }
    result.ok()?
}

/// Stops a demangler by failing at [`LONGEST`].
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        match self.0.len() + text.len() {
            ..=LONGEST => self.0.write_str(text),
            _ => Err(fmt::Error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_has_its_spellings() {
        for (symbol, names) in [
            ("_ZNK4pugi4node4nameEi", &["pugi::node::name(int) const", "pugi::node::name"][..]),
            ("_Z3maxIiET_S0_S0_", &["int max<int>(int, int)", "max<int>"]),
            ("_ZN4core3fmt5write17h0123456789abcdefE", &["core::fmt::write"]),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", &["core::fmt::write"]),
            ("_RNvNtCs1234_7mycrate3foo3bar", &["mycrate::foo::bar"]),
        ] {
            assert_eq!(Vec::from_iter(spellings(symbol)), [&[symbol], names].concat());
            assert_eq!(demangle(symbol), names[0]);
        }
    }

    #[test]
    fn other_names_are_unchanged() {
        for symbol in ["", "f", "main", "ZN1aE", "_Z", "_Reset", "_Z9f", "_Zé"] {
            assert_eq!(demangle(symbol), symbol);
            assert_eq!(Vec::from_iter(spellings(symbol)), [symbol]);
        }
    }

    #[test]
    fn a_name_that_is_too_long_or_too_deep_stays_mangled() {
        // Each parameter is a template of two of the last.
        let doubling = ('0'..='9').chain('A'..='Z').map(|last| format!("S_IS{last}_S{last}_E"));
        let doubling = format!("_Z1f1aIiiE{}", String::from_iter(doubling));
        for symbol in [doubling, format!("_Z1f{}i", "P".repeat(10_000))] {
            assert_eq!(demangle(&symbol), symbol);
        }
    }

    #[test]
    fn a_parser_that_does_not_end_is_abandoned() {
        let (_open, never) = mpsc::channel();
        assert_eq!(within(Duration::from_millis(1), move || never.recv().ok()), None);
        assert_eq!(demangle("_Z1fv"), "f()");
    }
}
