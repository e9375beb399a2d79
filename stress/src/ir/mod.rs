//! Random LLVM IR that is hard to allocate. It goes straight to llc, so no optimiser tidies it.
//!
//! A program is a few functions, each of which may call those before it. A function has a pool of
//! variables of mixed types, and blocks of statements that read and assign them, joined by a random
//! graph. Among the statements are the shapes that the program's features ask for. LLVM's `mem2reg`
//! then turns the variables into SSA values.
//!
//! Any two right compilations print the same checksums:
//! - shifts, divisors and addresses are masked into range, and every variable starts with a value;
//! - the bits of a NaN, which depend on the order of operands, never reach an integer or memory;
//! - each backward jump burns fuel, and without fuel control only goes forward.

mod arithmetic;
mod assembly;
mod atomics;
mod body;
mod calls;
mod control;
mod convert;
mod emitter;
mod flags;
mod frames;
mod freeze;
mod pads;
mod revisions;
mod runtime;
mod scalable;
mod setjmp;
mod shuffles;
mod signature;
#[cfg(test)]
mod tests;
mod tuples;
mod types;

use std::sync::Once;

use anyhow::{Context as _, Result, anyhow};
use fastrand::Rng;
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};

use self::body::Body;
use self::emitter::Emitter;
use self::runtime::Runtime;
use self::signature::Signature;
use self::types::Type;
use crate::feature::{Feature, Features};
use crate::target::{Level, Processor};

#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub seed: u64,
    pub processor: &'a Processor,
    pub level: Level,
    pub features: &'a Features,
}

/// One recipe gives two programs that compute the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Without flags, special conventions, tail calls, assembly or frames of variable size, any of
    /// which LLVM may get wrong.
    Reference,
    Subject,
}

impl Role {
    /// That of the function which the runtime calls.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reference => "reference",
            Self::Subject => "subject",
        }
    }
}

/// The text of a program.
pub fn build(recipe: Recipe, role: Role) -> Result<String> {
    let Recipe { seed, processor, features, .. } = recipe;
    let mut rng = Rng::with_seed(seed);
    let context = Context::create();
    let mut prelude = include_str!("runtime.ll").to_owned();
    if features.has(Feature::ScalableVectors) {
        prelude += include_str!("scalable.ll");
    }
    let module = parse(&context, &prelude)?;
    if let Some(personality) = module
        .get_function(runtime::PERSONALITIES[0])
        .filter(|_| processor.triple.contains("windows"))
    {
        personality.as_global_value().set_name(runtime::PERSONALITIES[1]);
    }
    let machine = machine(processor)?;
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    let emitter = Emitter::new(&context, &module);
    let runtime = Runtime::of(&emitter)?;

    // A guaranteed tail call needs the same signature on both sides.
    let shared = features.has(Feature::Musttail).then(|| Signature::modest(&mut rng, recipe));
    let count = if features.has(Feature::LargeFunctions) { 2 } else { rng.usize(3..=5) };
    let mut functions = Vec::new();
    for index in 0..count {
        let mut rng = rng.fork();
        let is_large = features.has(Feature::LargeFunctions) && (index == 1 || rng.bool());
        let mut palette = Type::palette(&mut rng, processor, if is_large { 2..7 } else { 0..3 });
        let signature = shared.clone();
        let signature = signature
            .unwrap_or_else(|| Signature::random(&mut rng, recipe, &mut palette, is_large));
        let function = signature.declare(&emitter, index, role);
        let body = Body::new(&runtime, recipe, role, rng, function, palette, is_large);
        functions.push(body.generate(&functions)?);
    }
    runtime.define_entry(role, &functions)?;

    module.verify().map_err(|message| anyhow!("the generator made invalid IR: {message}"))?;
    run_passes(&module, &machine, "always-inline,function(mem2reg)")?;
    flags::apply_basics(&module, recipe);
    if role == Role::Subject {
        flags::apply(&module, &machine, recipe)?;
    }
    Ok(module.to_string())
}

/// Makes a program of clang's IR, which must define nothing external but `int main(void)`.
pub fn adopt(text: &str, recipe: Recipe, role: Role) -> Result<String> {
    let context = Context::create();
    let module = parse(&context, text)?;
    let main = module.get_function("main").context("the program has no `main`")?;
    main.as_global_value().set_name(role.name());
    match role {
        Role::Reference => count_blocks(&Emitter::new(&context, &module))?,
        Role::Subject => flags::apply(&module, &machine(recipe.processor)?, recipe)?,
    }
    Ok(module.to_string())
}

/// Lets the runtime recognise an endless loop without a clock, and so alike on every machine.
fn count_blocks(emit: &Emitter) -> Result<()> {
    let ty = emit.context.void_type().fn_type(&[], false);
    let tick = emit.module.add_function("tick", ty, Some(Linkage::External));
    let blocks = emit.module.get_functions().flat_map(|function| function.get_basic_blocks());
    for terminator in blocks.filter_map(|block| block.get_terminator()) {
        emit.builder.position_before(&terminator);
        emit.builder.build_call(tick, &[], "")?;
    }
    Ok(())
}

/// For tests of the front ends, which want large functions and no flags.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub processor: &'a Processor,
    pub level: Level,
    /// Whether to leave out what MIR text cannot carry.
    pub fits_text: bool,
}

pub fn generate(seed: u64, Options { processor, level, fits_text }: Options) -> Result<String> {
    use Feature::{Asm, LandingPads, LargeFunctions, VariableFrames};
    let architecture = processor.architecture;
    let features = [LargeFunctions, VariableFrames, Asm, LandingPads].into_iter();
    let features = &features.filter(|f| !fits_text || f.fits_text(architecture)).collect();
    build(Recipe { seed, processor, level, features }, Role::Subject)
}

fn parse<'c>(context: &'c Context, text: &str) -> Result<Module<'c>> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), "random");
    context.create_module_from_ir(buffer).map_err(|message| anyhow!("{message}"))
}

fn machine(processor: &Processor) -> Result<TargetMachine> {
    static TARGETS: Once = Once::new();
    TARGETS.call_once(|| Target::initialize_all(&InitializationConfig::default()));
    let triple = TargetTriple::create(processor.triple);
    let target = Target::from_triple(&triple).map_err(|message| anyhow!("{message}"))?;
    let (level, model) = (OptimizationLevel::Default, CodeModel::Default);
    let machine = target.create_target_machine(&triple, "", "", level, RelocMode::PIC, model);
    machine.with_context(|| format!("LLVM has no machine for {triple}"))
}

fn run_passes(module: &Module, machine: &TargetMachine, passes: &str) -> Result<()> {
    let outcome = module.run_passes(passes, machine, PassBuilderOptions::create());
    outcome.map_err(|message| anyhow!("{message}"))
}
