//! Parameters, results and calling conventions.

use fastrand::Rng;
use inkwell::module::Linkage;
use inkwell::types::BasicType;

use super::calls::Callee;
use super::emitter::Emitter;
use super::types::Type;
use super::{Recipe, Role};
use crate::feature::{CONVENTIONS, Feature};
use crate::target::Architecture;
use crate::{one_in, pick};

/// The numbers are those of LLVM's `CallingConv.h`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    C = 0,
    Fast = 8,
    PreserveMost = 14,
    PreserveAll = 15,
    Swift = 16,
    Tail = 18,
    PreserveNone = 21,
    StdCall = 64,
    FastCall = 65,
    Win64 = 79,
    VectorPcs = 97,
}

#[derive(Clone)]
pub struct Signature {
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
    pub convention: Convention,
}

impl Signature {
    /// Adds to `palette` any type that the parameters are aimed at.
    pub fn random(rng: &mut Rng, recipe: Recipe, palette: &mut Vec<Type>, is_large: bool) -> Self {
        if CONVENTIONS.iter().any(|&feature| recipe.features.has(feature)) && !one_in(rng, 3) {
            return Self::modest(rng, recipe);
        }
        let count = rng.u32(..if is_large { 12 } else { 5 });
        let mut parameters: Vec<Type> = (0..count).map(|_| *pick(rng, palette)).collect();
        if recipe.features.has(Feature::Shuffles) {
            // No convention has registers for more than eight.
            let vector = Type::for_shuffles(rng, recipe.processor);
            parameters.extend(vec![vector; rng.usize(8..13)]);
            palette.push(vector);
        }
        let convention = *pick(rng, &[Convention::C, Convention::Fast]);
        // Clearing the x87 stack would push a result off it.
        let is_safe =
            |&ty: &Type| ty != Type::X87 || !recipe.features.has(Feature::ZeroCallUsedRegs);
        Self { parameters, result: Some(*pick(rng, palette)).filter(is_safe), convention }
    }

    /// One that every convention can take, and with which every target can make a tail call.
    pub fn modest(rng: &mut Rng, recipe: Recipe) -> Self {
        let word = Type::int(recipe.processor.word_bits);
        let most = match recipe.processor.architecture {
            Architecture::I686 | Architecture::Arm => 3,
            // Two words for each `double`.
            _ if recipe.processor.word_bits == 32
                && recipe.processor.architecture == Architecture::RiscV =>
            {
                3
            }
            _ => 6,
        };
        let types = [word, word, Type::I32, Type::float(64)];
        let convention = convention(rng, recipe);
        // RISC-V's `preserve_most` restores the register that holds the result.
        let may_return = (recipe.processor.architecture, convention)
            != (Architecture::RiscV, Convention::PreserveMost);
        Self {
            parameters: (0..rng.u32(..=most)).map(|_| *pick(rng, &types)).collect(),
            result: (rng.bool() && may_return).then_some(word),
            convention,
        }
    }

    pub fn declare<'c>(self, emit: &Emitter<'_, 'c>, index: usize, role: Role) -> Callee<'c> {
        let types: Vec<_> = self.parameters.iter().map(|&ty| emit.ty(ty).into()).collect();
        let ty = match self.result {
            Some(result) => emit.ty(result).fn_type(&types, false),
            None => emit.context.void_type().fn_type(&types, false),
        };
        let function = emit.module.add_function(&format!("f{index}"), ty, Some(Linkage::Internal));
        function.set_call_conventions(match role {
            Role::Reference => Convention::C,
            Role::Subject => self.convention,
        } as u32);
        Callee { function, signature: self, unwinds: false }
    }
}

fn convention(rng: &mut Rng, Recipe { processor, features, .. }: Recipe) -> Convention {
    use Convention::{
        C, Fast, FastCall, PreserveAll, PreserveMost, PreserveNone, StdCall, Swift, Tail,
        VectorPcs, Win64,
    };
    let feature = CONVENTIONS.into_iter().find(|&feature| features.has(feature));
    let choice: &[Convention] = match (feature, processor.architecture) {
        (None, _) => &[C, Fast],
        (Some(Feature::PreserveMost), _) => &[PreserveMost],
        (Some(Feature::PreserveAll), _) => &[PreserveAll],
        (Some(Feature::PreserveNone), _) => &[PreserveNone],
        (_, Architecture::I686) => &[StdCall, FastCall, Tail],
        // LLVM fails on a tail call under the other two, or its verifier does.
        _ if features.has(Feature::Musttail) => &[Swift, Tail],
        (_, Architecture::X86_64) => &[Swift, Tail, Win64],
        _ => &[Swift, Tail, VectorPcs],
    };
    *pick(rng, choice)
}
