//! Random LLVM IR that is hard to allocate. It goes straight to llc, so no optimiser tidies it.
//!
//! A program is a few functions, each of which may call those before it. A function has a pool of
//! variables of mixed types, and blocks of statements that read and assign them, joined by a random
//! graph. LLVM's `mem2reg` then turns the variables into SSA values.
//!
//! Any two right compilations print the same checksums:
//! - shifts, divisors and addresses are masked into range, and every variable starts with a value;
//! - the bits of a NaN, which depend on the order of operands, never reach an integer or memory;
//! - each backward jump burns fuel, and without fuel control only goes forward.

mod arithmetic;
mod body;
mod calls;
mod control;
mod convert;
mod emitter;
mod runtime;
#[cfg(test)]
mod tests;
mod tuples;
mod types;

use std::sync::Once;

use anyhow::{Context as _, Result, anyhow};
use fastrand::Rng;
use inkwell::OptimizationLevel;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetTriple};

use self::body::Body;
use self::emitter::Emitter;
use self::runtime::Runtime;
use crate::target::{Level, Processor};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub processor: &'a Processor,
    pub level: Level,
    /// Whether to leave out what MIR text cannot carry.
    pub fits_text: bool,
}

impl Options<'_> {
    /// Text loses the size of AArch64's jump tables in a function that has any.
    fn allows_assembly(&self) -> bool {
        !(self.fits_text && self.processor.triple.starts_with("aarch64"))
    }
}

/// The text of a whole program.
pub fn generate(seed: u64, options: Options) -> Result<String> {
    let mut rng = Rng::with_seed(seed);
    let context = Context::create();
    let module = runtime::parse(&context)?;
    let emitter = Emitter::new(&context, &module);
    let runtime = Runtime::of(&module)?;

    let unwinds = rng.bool() && !options.fits_text;
    let mut callees = Vec::from_iter(unwinds.then(|| runtime.thrower()));
    for index in 0..rng.usize(2..=3) {
        let body = Body::start(&emitter, &runtime, options, rng.fork(), index);
        callees.push(body.generate(&callees)?);
    }
    runtime.define_round(&emitter, &callees)?;

    set_attributes(&module, options, &mut rng);
    module.verify().map_err(|message| anyhow!("seed {seed} gives invalid IR: {message}"))?;
    promote_variables(&module, options.processor)?;
    Ok(module.to_string())
}

fn set_attributes(module: &Module, Options { processor, level, .. }: Options, rng: &mut Rng) {
    let context = module.get_context();
    if let Some(abi) = processor.abi {
        module.add_metadata_flag("target-abi", FlagBehavior::Error, context.metadata_string(abi));
    }
    for function in module.get_functions().filter(|f| f.count_basic_blocks() > 0) {
        let frame_pointer = if rng.u32(..4) == 0 { "all" } else { "none" };
        let settings = [
            ("target-cpu", processor.cpu),
            ("target-features", processor.features),
            ("frame-pointer", frame_pointer),
        ];
        let settings = settings.map(|(key, value)| context.create_string_attribute(key, value));
        let sizes = level.attributes.iter().map(|name| Attribute::get_named_enum_kind_id(name));
        for attribute in sizes.map(|kind| context.create_enum_attribute(kind, 0)).chain(settings) {
            function.add_attribute(AttributeLoc::Function, attribute);
        }
    }
}

fn promote_variables(module: &Module, processor: &Processor) -> Result<()> {
    static TARGETS: Once = Once::new();
    TARGETS.call_once(|| Target::initialize_all(&InitializationConfig::default()));
    let triple = TargetTriple::create(processor.triple);
    let target = Target::from_triple(&triple).map_err(|message| anyhow!("{message}"))?;
    let (level, model) = (OptimizationLevel::Default, CodeModel::Default);
    let machine = target.create_target_machine(&triple, "", "", level, RelocMode::PIC, model);
    let machine = machine.with_context(|| format!("LLVM has no machine for {triple}"))?;
    module.set_triple(&triple);
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    let promoted = module.run_passes("mem2reg", &machine, PassBuilderOptions::create());
    promoted.map_err(|message| anyhow!("{message}"))
}
