//! The ways of compiling C to bitcode. Each gives the allocator a different kind of code.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Level {
    O1,
    O2,
    O3,
    Os,
    /// -O2 with AVX2 and BMI2, which the machine must have.
    #[value(name = "O2-v3")]
    O2V3,
}

impl Level {
    pub(crate) fn clang_flags(self) -> &'static [&'static str] {
        match self {
            Self::O1 => &["-O1"],
            Self::O2 => &["-O2"],
            Self::O3 => &["-O3"],
            Self::Os => &["-Os"],
            Self::O2V3 => &["-O2", "-march=x86-64-v3"],
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no level is hidden").get_name())
    }
}
