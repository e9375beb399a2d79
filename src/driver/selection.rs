//! Which functions `--only` and `--function` mean. Both take any of a symbol's [`spellings`].

use wildmatch::WildMatch;

use super::{ModuleReport, Options};
use crate::symbol::spellings;

impl Options {
    /// Whether `--only` lets Regatta have the function `symbol`. Annotations may overrule it.
    pub fn selects(&self, symbol: &str) -> bool {
        self.only.is_empty() || self.patterns().any(|pattern| matches(pattern, symbol))
    }

    /// Whether `--function` names the function `symbol`, or is not given.
    pub fn inspects(&self, symbol: &str) -> bool {
        let is_named = |name: &str| self.functions.iter().any(|given| given == name);
        self.functions.is_empty() || spellings(symbol).any(|name| is_named(&name))
    }

    /// A warning for each pattern of `--only` that matches no function of a whole program.
    pub fn unmatched_patterns<'a>(
        &self,
        modules: impl IntoIterator<Item = &'a ModuleReport>,
    ) -> Vec<String> {
        let mut unmatched: Vec<&str> = self.patterns().collect();
        for module in modules {
            // Stock llc does not say which functions it compiled.
            if module.fallback.is_some() {
                return Vec::new();
            }
            for function in &module.functions {
                unmatched.retain(|pattern| !matches(pattern, &function.name));
            }
        }
        let warning = |pattern| {
            format!("no function matches `{pattern}` of `--only`; it may have been inlined")
        };
        unmatched.into_iter().map(warning).collect()
    }

    /// Without the empty one, which only says that annotations are to choose.
    fn patterns(&self) -> impl Iterator<Item = &str> {
        self.only.iter().map(String::as_str).filter(|pattern| !pattern.is_empty())
    }
}

fn matches(pattern: &str, symbol: &str) -> bool {
    let pattern = WildMatch::new(pattern);
    spellings(symbol).any(|name| pattern.matches(&name))
}
