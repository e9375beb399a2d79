//! Turns a seed into a trial: what program to make, and how to build it.

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use regatta_bench::SOLVERS;

use crate::feature::{Feature, Features};
use crate::target::{Architecture, Level, Processor, System, TARGETS, Target};
use crate::{one_in, pick};

/// Those that are drawn unless others are named. Only the first has a text front end.
pub const RELEASES: [u32; 2] = [19, 22];
const DEFAULT_ALLOCATOR: &str = "best";
const PASSES: [&str; 5] = ["cleaning", "folding", "rematerialisation", "splitting", "all"];
/// MIPS's atomic operations on bytes take this many registers at once.
const FEWEST_REGISTERS_FOR_ATOMICS: u32 = 12;
const FEWEST_REGISTERS_FOR_TUPLES: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Generator {
    /// Regatta's own, of LLVM IR
    Ir,
    /// Csmith, of C
    Csmith,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrontEnd {
    Text,
    Plugin,
    /// Regatta's choice: text, unless it refuses the program.
    Automatic,
}

/// What trials are drawn from. An empty choice of generators, targets or releases stands for all.
#[derive(Default)]
pub struct Plan {
    pub allocators: Vec<String>,
    pub generators: Vec<Generator>,
    pub targets: Vec<&'static Target>,
    pub releases: Vec<u32>,
    /// Every trial has all of these.
    pub features: Vec<Feature>,
    /// For `best` and the solvers.
    pub effort: Option<u32>,
}

#[derive(Clone)]
pub struct Trial {
    pub seed: u64,
    pub generator: Generator,
    /// Without one, Regatta chooses by the level.
    pub names_allocator: bool,
    pub allocator: String,
    pub effort: Option<u32>,
    pub target: &'static Target,
    pub processor: &'static Processor,
    pub release: u32,
    pub features: Features,
    pub front_end: FrontEnd,
    pub level: Level,
    pub is_position_independent: bool,
    pub max_registers: Option<u32>,
    pub unroll_loops: Option<u32>,
    pub without: Option<&'static str>,
    /// Whether LLVM's machine verifier runs after every pass.
    pub verifies: bool,
}

impl Generator {
    fn supports(self, feature: Feature) -> bool {
        // The C library does not keep the register that points to a shadow call stack.
        self == Self::Ir || (feature.is_flag() && feature != Feature::ShadowCallStack)
    }
}

impl Plan {
    /// Narrowing the allocators changes only that choice, so a failure can be tried with another.
    pub fn trial(&self, seed: u64) -> Result<Trial> {
        let mut rng = Rng::with_seed(seed);
        let (generator, target, release) = self.setting(&mut rng)?;
        let architecture = target.architecture();
        let features = Features::choose(&mut rng.fork(), &self.features, |feature| {
            feature.exists(target, release) && generator.supports(feature)
        });
        let processor = processor(&mut rng.fork(), target, &features);

        let allocator = self.allocator(&mut rng.fork());
        let is_solver = SOLVERS.contains(&&*allocator);
        let is_default = allocator == DEFAULT_ALLOCATOR;
        let is_one_algorithm = !is_solver && !is_default;

        let level = *pick(&mut rng, &Level::ALL);
        let is_optimised = !one_in(&mut rng, 12);
        let may_be_text = target.has_text && release == RELEASES[0] && is_optimised;
        let front_end = match rng.bool() && may_be_text {
            false => FrontEnd::Plugin,
            true if features.iter().all(|f| f.fits_text(architecture)) => FrontEnd::Text,
            true => FrontEnd::Automatic,
        };
        let fewest_registers = fewest_registers(processor, &features);
        Ok(Trial {
            seed,
            generator,
            allocator,
            target,
            processor,
            release,
            front_end,
            level: if is_optimised { level } else { Level::O0 },
            is_position_independent: match (rng.bool(), target.system) {
                (_, System::Firmware) => false,
                (_, System::Windows) => true,
                (drawn, _) => drawn,
            },
            max_registers: fewest_registers
                .map(|fewest| fewest + rng.u32(..7))
                .filter(|_| one_in(&mut rng, 3)),
            unroll_loops: Some(rng.u32(2..9)).filter(|_| one_in(&mut rng, 3) && !is_solver),
            without: Some(*pick(&mut rng, &PASSES))
                .filter(|_| one_in(&mut rng, 4) && is_one_algorithm),
            verifies: one_in(&mut rng, 2),
            names_allocator: one_in(&mut rng, 4) || !is_default,
            effort: match is_solver {
                _ if self.effort.is_some() && !is_one_algorithm => self.effort,
                // At 0 the solver does not run, and at 2 the function is revised for it.
                true => Some(*pick(&mut rng, &[0, 0, 0, 0, 0, 0, 1, 2])),
                false => Some(rng.u32(..6)).filter(|_| one_in(&mut rng, 3) && is_default),
            },
            features,
        })
    }

    /// A generator, a target and a release that have the plan's features between them.
    fn setting(&self, rng: &mut Rng) -> Result<(Generator, &'static Target, u32)> {
        fn allows<T: PartialEq>(choice: &[T], item: &T) -> bool {
            choice.is_empty() || choice.contains(item)
        }
        let names: Vec<_> = self.targets.iter().map(|target| target.name).collect();
        let releases = if self.releases.is_empty() { &RELEASES[..] } else { &self.releases };
        let mut settings = Vec::new();
        // Csmith's programs cost more, and few of them have much pressure.
        for (generator, share) in [(Generator::Ir, 30), (Generator::Csmith, 1)] {
            for (target, release) in
                TARGETS.iter().flat_map(|t| releases.iter().map(move |&r| (t, r)))
            {
                let architecture = target.architecture();
                let has = |&f: &Feature| f.exists(target, release) && generator.supports(f);
                if allows(&self.generators, &generator)
                    && allows(&names, &target.name)
                    && self.features.iter().all(has)
                    && (generator, architecture) != (Generator::Csmith, Architecture::Hexagon)
                {
                    let count = share * weight(target, release);
                    settings.extend(std::iter::repeat_n((generator, target, release), count));
                }
            }
        }
        ensure!(!settings.is_empty(), "no generator, target and release allow all that is asked");
        Ok(*pick(&mut rng.fork(), &settings))
    }

    /// The default one has half of the trials, and the solvers, which are slow, have few.
    fn allocator(&self, rng: &mut Rng) -> String {
        let share = |name: &str| match name {
            DEFAULT_ALLOCATOR => 3 * self.allocators.len(),
            _ if SOLVERS.contains(&name) => 1,
            _ => 4,
        };
        let names = self.allocators.iter().flat_map(|name| vec![name; share(name)]);
        pick(rng, &names.collect::<Vec<_>>()).to_string()
    }
}

/// One that this machine lacks gives way to the one before it.
fn processor(rng: &mut Rng, target: &Target, features: &Features) -> &'static Processor {
    let lacks_vectors = target.processors[0].vector_bits.is_empty();
    let first = usize::from(features.has(Feature::Shuffles) && lacks_vectors);
    let processors = &target.processors[first..=rng.usize(first..target.processors.len())];
    processors.iter().rfind(|processor| processor.runs_here()).unwrap_or(&processors[0])
}

/// The least `--max-registers` that is sure to be feasible, if any is.
fn fewest_registers(processor: &Processor, features: &Features) -> Option<u32> {
    // A jump must then go through one of a few registers, which the limit may take away.
    let has_fussy_jumps = features.has(Feature::Musttail)
        || (features.has(Feature::CfProtection) && processor.architecture == Architecture::RiscV);
    if has_fussy_jumps || features.has(Feature::TightAsm) {
        None
    } else if features.has(Feature::Atomics) {
        Some(processor.fewest_registers.max(FEWEST_REGISTERS_FOR_ATOMICS))
    } else if features.has(Feature::Shuffles) && processor.architecture == Architecture::AArch64 {
        // A table lookup takes a tuple of four.
        Some(processor.fewest_registers.max(FEWEST_REGISTERS_FOR_TUPLES))
    } else {
        Some(processor.fewest_registers)
    }
}

/// More trials go where there is more to try.
fn weight(target: &Target, release: u32) -> usize {
    let for_features = match target.architecture() {
        _ if !target.has_text => 1,
        Architecture::X86_64 => 3,
        Architecture::AArch64 | Architecture::RiscV => 2,
        _ => 1,
    };
    for_features * if target.has_text && release == RELEASES[0] { 3 } else { 2 }
}

impl Trial {
    /// For `regatta llc`.
    pub fn regatta_options(&self) -> Vec<String> {
        let mut options = vec!["--strict".into(), format!("--llvm={}", self.release)];
        options.extend(self.names_allocator.then(|| format!("--allocator={}", self.allocator)));
        match self.front_end {
            FrontEnd::Text => options.push("--via=text".into()),
            FrontEnd::Plugin => options.push("--via=plugin".into()),
            FrontEnd::Automatic => {}
        }
        options.extend(self.effort.map(|level| format!("--effort={level}")));
        options.extend(self.max_registers.map(|count| format!("--max-registers={count}")));
        options.extend(self.unroll_loops.map(|times| format!("--unroll-loops={times}")));
        options.extend(self.without.map(|pass| format!("--without={pass}")));
        options
    }

    pub fn llc_flags(&self) -> Vec<String> {
        let model = if self.is_position_independent { "pic" } else { "static" };
        let mut flags = vec![
            self.level.llc_flag().into(),
            format!("-mcpu={}", self.processor.cpu),
            format!("-mattr={}", self.processor.features),
            format!("-relocation-model={model}"),
            "-filetype=obj".into(),
        ];
        if self.processor.architecture == Architecture::Hexagon {
            // lld lacks some of the relocations for small data.
            flags.push("-hexagon-small-data-threshold=0".into());
            // Before allocation, the pipeliner can leave a use that no definition dominates.
            flags.push("-enable-pipeliner=0".into());
        }
        flags.extend(self.verifies.then(|| "-verify-machineinstrs".into()));
        flags
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { seed, generator, target, level, .. } = self;
        let options = self.regatta_options().join(" ");
        write!(formatter, "seed {seed} ({generator:?}, {} {} {options};", target.name, level.flag)?;
        self.features.iter().try_for_each(|feature| write!(formatter, " {feature}"))?;
        write!(formatter, ")")
    }
}
