//! Functions' names: finding the one that a user means, and shortening them for tables.

use unicode_width::UnicodeWidthStr;

use super::Function;
use crate::diagnostic::printable;
use crate::symbol;

/// About the room that a table has for a name.
const NAME_WIDTH: usize = 36;
const MOST_SUGGESTIONS: usize = 3;
/// As a share of the characters that need no edit.
const LEAST_SIMILARITY: f64 = 0.6;

impl Function {
    /// Whether `name` is any of its [spellings](symbol::spellings).
    pub fn is_called(&self, name: &str) -> bool {
        symbol::spellings(&self.name).any(|spelling| spelling == name)
    }

    /// For a table. A long demangled name loses its parameters, and then its template arguments.
    pub(super) fn short_name(&self) -> String {
        let mut name = symbol::demangle(&self.name);
        if name == self.name {
            return name.into_owned();
        }
        if name.width() > NAME_WIDTH {
            name = symbol::spellings(&self.name).last().unwrap_or(name);
        }
        let elided = (name.width() > NAME_WIDTH).then(|| without_arguments(&name)).flatten();
        elided.unwrap_or_else(|| name.into_owned())
    }
}

/// `name` with `<…>` for each list of template arguments, if its brackets pair up.
fn without_arguments(name: &str) -> Option<String> {
    let (mut out, mut depth, mut previous) = (String::new(), 0, ' ');
    for character in name.chars() {
        // Not Rust's `<T as Trait>`, nor C++'s `operator<`.
        let follows_name =
            (previous.is_alphanumeric() || previous == '_') && !out.ends_with("operator");
        match character {
            '<' if depth > 0 => depth += 1,
            '<' if follows_name => {
                out += "<…>";
                depth = 1;
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => out.push(character),
            _ => {}
        }
        previous = character;
    }
    (depth == 0).then_some(out)
}

/// Says that `name` matches none of `symbols`, and suggests those that come nearest.
pub fn no_such_function<'a>(name: &str, symbols: impl Iterator<Item = &'a str>) -> String {
    let wanted = name.to_lowercase();
    let nearest_spelling = |symbol| {
        let scored = symbol::spellings(symbol).map(|each| (similarity(&wanted, &each), each));
        // A symbol holds its name's words too, but is no use to one who did not type it.
        let scored = scored.filter(|(_, each)| {
            each != symbol || name.starts_with('_') || symbol::demangle(symbol) == symbol
        });
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score >= LEAST_SIMILARITY)
    };
    let mut near = Vec::from_iter(symbols.filter_map(nearest_spelling));
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    near.dedup();
    let near = near.iter().take(MOST_SUGGESTIONS).map(|(_, each)| format!("`{}`", printable(each)));
    let advice = match Vec::from_iter(near).join(" or ") {
        near if near.is_empty() => "it may have been inlined".to_owned(),
        near => format!("did you mean {near}?"),
    };
    format!("nothing matched: there is no function `{}`; {advice}", printable(name))
}

/// From 0 to 1. A name that holds `wanted` is near, and the nearer the less else it holds.
fn similarity(wanted: &str, name: &str) -> f64 {
    let name = name.to_lowercase();
    let lengths = wanted.len().min(name.len()) as f64 / wanted.len().max(name.len()).max(1) as f64;
    if name.contains(wanted) {
        LEAST_SIMILARITY + (1.0 - LEAST_SIMILARITY) * lengths
    } else if lengths < LEAST_SIMILARITY {
        0.0
    } else {
        strsim::normalized_damerau_levenshtein(wanted, &name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::report::samples::{against_greedy, build};
    use crate::compare::report::{html, terminal};

    #[test]
    fn both_reports_take_any_spelling() {
        let mut comparison = against_greedy([build("best", None)]);
        comparison.functions[0].name = "_ZN3xml5parseEi".into();
        for (name, matches) in [
            ("_ZN3xml5parseEi", true),
            ("xml::parse(int)", true),
            ("xml::parse", true),
            ("xml", false),
        ] {
            let text = terminal::function(&comparison, name);
            assert_eq!(text.contains("xml::parse(int) in a.c"), matches, "{name}");
            let page = html::page(&comparison, Some(name)).unwrap();
            assert_eq!(page.contains(r#""chosen":0"#), matches, "{name}");
        }
    }

    #[test]
    fn only_template_arguments_are_elided() {
        for (name, short) in [
            ("std::map<int, less<int> >::operator<<", Some("std::map<…>::operator<<")),
            ("<Map<fn() -> u8> as Iterator>::next", Some("<Map<…> as Iterator>::next")),
            ("f<(1)<(2)>", None),
        ] {
            assert_eq!(without_arguments(name).as_deref(), short);
        }
    }

    #[test]
    fn near_names_are_suggested_once_and_demangled() {
        let symbols = ["main", "inflate", "inflate_fast", "_ZN3xml5parseEi", "_ZN3xml5parseEl"];
        for (name, advice) in [
            ("mian", "did you mean `main`?"),
            ("Inflat", "did you mean `inflate` or `inflate_fast`?"),
            ("parse", "did you mean `xml::parse`?"),
            ("_ZN3xml5parseE", "did you mean `_ZN3xml5parseEi` or `_ZN3xml5parseEl`?"),
            ("nothing", "it may have been inlined"),
        ] {
            let expected = format!("nothing matched: there is no function `{name}`; {advice}");
            assert_eq!(no_such_function(name, symbols.into_iter()), expected);
        }
    }
}
