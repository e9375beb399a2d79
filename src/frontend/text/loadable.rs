//! Any allocator's MIR, as llc can load it for `regatta check`.

use rustc_hash::FxHashMap;

use super::print::Splice;
use super::syntax::Module;
use super::syntax::scan::{strip_comment, take_number};
use super::{Error, Result, repair};

pub struct Loadable {
    /// With the lines of the original.
    pub text: String,
    /// By name.
    pub functions: FxHashMap<String, Outline>,
}

/// What is lost of a function in loading it.
pub struct Outline {
    pub line: u32,
    /// llc numbers the blocks afresh.
    pub block_numbers: Vec<u32>,
    pub tracks_liveness: bool,
}

impl Loadable {
    /// llc refuses a whole file over one read of a register that is not live, and that is just what a
    /// wrong allocation has. So code that `is_allocated` is made to claim nothing of liveness.
    pub fn of(text: &str, is_allocated: bool) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let (mut splice, mut functions) = (Splice::new(text), FxHashMap::default());
        for document in Module::split(text)?.documents {
            repair::make_readable(document.text, &mut splice);
            let lines = || document.text.lines().map(str::trim_ascii);
            let setting = lines().find_map(|line| line.strip_prefix("tracksRegLiveness:"));
            let claim = setting.and_then(|value| strip_comment(value).split('#').next());
            let claim = claim.map(str::trim_ascii).filter(|value| *value == "true");
            if let Some(claim) = claim.filter(|_| is_allocated) {
                splice.replace(claim, "false");
            }
            let labels = lines().filter_map(|line| take_number(line.strip_prefix("bb.")?));
            let outline = Outline {
                line: document.line,
                block_numbers: labels.map(|(number, _)| number).collect(),
                tracks_liveness: claim.is_some(),
            };
            functions.insert(document.name()?, outline);
        }
        if functions.is_empty() {
            return Err(Error::malformed(1, "the file has no machine function"));
        }
        Ok(Self { text: splice.finish(), functions })
    }
}
