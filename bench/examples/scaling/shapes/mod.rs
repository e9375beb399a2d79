//! Generated functions of any size, in shapes that could make an allocator or its checker grow
//! faster than its input. One shape at one size is always the same text.

mod cpp;
mod length;
mod mir;
mod pressure;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use clap::builder::PossibleValue;
use fastrand::Rng;
use regatta_bench::FrontEnd;

/// Well above the 15 registers that x86-64 has.
const LIVE_VALUES: usize = 24;
/// Functions that the optimiser cannot see into.
const OPAQUE: &str = "typedef unsigned long u; u ext(u); void put(u);";

type Generator = fn(&mut dyn Write, usize) -> io::Result<()>;

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    /// The base size, at ten times which stock clang still takes only seconds.
    pub size: usize,
    extension: &'static str,
    generate: Generator,
    about: &'static str,
}

#[rustfmt::skip]
const SHAPES: &[Shape] = &[
    shape("straight",      "mir", 20_000, mir::straight,           "One block of N instructions"),
    shape("loops",         "mir", 20_000, mir::loops,              "N instructions in a series of loop nests, each four deep"),
    shape("switch",        "mir", 20_000, mir::switch,             "N instructions in a loop around one jump table"),
    shape("checks",        "cpp",    100, cpp::checks,             "A unit test of N comparisons, each with temporaries to clean up"),
    shape("table",         "cpp",    100, cpp::table,              "An initialiser of N entries that have destructors"),
    shape("scopes",        "cpp",    100, cpp::scopes,             "N nested scopes, each with a destructor"),
    shape("handlers",      "cpp",     24, cpp::handlers,           "N nested try blocks"),
    shape("unwind",        "cpp",    100, cpp::unwind,             "N calls in one try block, whose handler reads what they assign"),
    shape("wide",          "c",      150, pressure::wide,          "N values that live across N calls and branches"),
    shape("registrations", "c",      200, pressure::registrations, "N calls whose constants recur"),
    shape("cases",         "c",      200, pressure::cases,         "A loop around N cases, whose constants LLVM hoists on AArch64"),
    shape("fields",        "c",      100, pressure::fields,        "A loop that merges N fields, whose addresses LLVM hoists"),
    shape("fft",           "c",      128, pressure::fft,           "One block with N values live at once, through four stages of butterflies"),
    shape("ladder",        "c",      150, pressure::ladder,        "N acquisitions, and a ladder of gotos that undoes them"),
    shape("arguments",     "c",      300, pressure::arguments,     "One call with N arguments"),
    shape("diamonds",      "c",      100, pressure::diamonds,      "A loop in which N values, each from a phi, live to the end"),
    shape("ifs",           "c",      100, pressure::ifs,           "N nested ifs, each with an else"),
    shape("nest",          "c",       24, pressure::nest,          "N nested loops"),
    shape("rotation",      "c",      100, pressure::rotation,      "A loop whose N phis form one cycle"),
    shape("widths",        "c",      150, pressure::widths,        "N values of every width and register file, live across calls"),
    shape("buffers",       "c",      150, pressure::buffers,       "N arrays on the stack, whose addresses live across calls"),
    shape("interpreter",   "c",      100, length::interpreter,     "N handlers, threaded by computed gotos"),
    shape("lexer",         "c",      200, length::lexer,           "An irreducible state machine of N states"),
    shape("exits",         "c",      300, length::exits,           "N checks that each may return early"),
    shape("passes",        "c",      100, length::passes,          "N small loops in a row"),
    shape("merges",        "c",      100, length::merges,          "A loop around N cases, which meet in many phis"),
    shape("rounds",        "c",      500, length::rounds,          "N unrolled rounds of a hash, in one block"),
    shape("selects",       "c",      300, length::selects,         "N comparisons and carries in one block, which compete for the flags"),
    shape("assembly",      "c",      300, length::assembly,        "N inline assembly statements, with tied and early-clobber operands"),
    shape("setjmp",        "c",      300, length::setjmp,          "N calls, with a setjmp before every eighth"),
    shape("variables",     "c",      100, length::variables,       "N named copies of live values, for a debugger to find"),
    shape("functions",     "c",      500, length::functions,       "N tiny functions"),
];

const fn shape(
    name: &'static str,
    extension: &'static str,
    size: usize,
    generate: Generator,
    about: &'static str,
) -> Shape {
    Shape { name, size, extension, generate, about }
}

impl Shape {
    pub fn front_end(&self) -> FrontEnd {
        if self.extension == "mir" { FrontEnd::Text } else { FrontEnd::Plugin }
    }

    /// Returns the file's path.
    pub fn write(&self, size: usize, directory: &Path) -> Result<PathBuf> {
        let path = directory.join(format!("{}-{size}.{}", self.name, self.extension));
        let write = || {
            let mut out = BufWriter::new(File::create(&path)?);
            (self.generate)(&mut out, size)?;
            out.flush()
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

impl ValueEnum for Shape {
    fn value_variants<'a>() -> &'a [Self] {
        SHAPES
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let Self { name, size, extension, about, .. } = self;
        Some(PossibleValue::new(name).help(format!("{about} (.{extension}, N = {size})")))
    }
}

fn random() -> Rng {
    Rng::with_seed(1)
}

/// A function of `u *a`, in which [`LIVE_VALUES`] values are alive across `body`.
fn with_live_values(
    out: &mut dyn Write,
    body: impl Fn(&mut dyn Write, &mut Rng) -> io::Result<()>,
) -> io::Result<()> {
    writeln!(out, "{OPAQUE}\nvoid f(u *a) {{")?;
    define_values(out, LIVE_VALUES)?;
    body(out, &mut random())?;
    store_values(out, LIVE_VALUES)?;
    writeln!(out, "}}")
}

fn operands<const N: usize>(random: &mut Rng) -> [usize; N] {
    [(); N].map(|()| random.usize(..LIVE_VALUES))
}

/// Declares `v0`, `v1` and so on.
fn define_values(out: &mut dyn Write, count: usize) -> io::Result<()> {
    (0..count).try_for_each(|i| writeln!(out, "u v{i} = ext({i});"))
}

/// Keeps `v0`, `v1` and so on alive up to here.
fn store_values(out: &mut dyn Write, count: usize) -> io::Result<()> {
    (0..count).try_for_each(|i| writeln!(out, "a[{i}] = v{i};"))
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}
