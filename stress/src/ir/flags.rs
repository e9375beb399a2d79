//! Does to a module what clang's flags would: attributes, module flags and instrumentation.

use anyhow::Result;
use fastrand::Rng;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::llvm_sys::core::{LLVMGlobalSetMetadata, LLVMMDNodeInContext2, LLVMValueAsMetadata};
use inkwell::module::{FlagBehavior, Module};
use inkwell::targets::TargetMachine;
use inkwell::values::{AsValueRef, FunctionValue};

use super::{Recipe, run_passes};
use crate::feature::Feature;
use crate::pick;
use crate::target::Architecture;

/// The one type that KCFI knows every function and every indirect call by.
pub const KCFI_TYPE: u32 = 0x1234_5678;
/// LLVM's `UWTableKind::Async`.
const ASYNCHRONOUS: u64 = 2;

/// What `-march`, `-Os` and `-fno-exceptions` do.
pub fn apply_basics(module: &Module, Recipe { processor, level, features, .. }: Recipe) {
    if let Some(abi) = processor.abi {
        let abi = module.get_context().metadata_string(abi);
        module.add_metadata_flag("target-abi", FlagBehavior::Error, abi);
    }
    let functions = Functions(module);
    functions.set("target-cpu", processor.cpu);
    functions.set("target-features", processor.features);
    level.attributes.iter().for_each(|name| functions.mark(name));
    if !features.has(Feature::LandingPads) {
        functions.mark("nounwind");
    }
}

pub fn apply(module: &Module, machine: &TargetMachine, recipe: Recipe) -> Result<()> {
    let (rng, functions) = (&mut Rng::with_seed(!recipe.seed), Functions(module));
    let (architecture, mut passes) = (recipe.processor.architecture, Vec::new());
    for feature in recipe.features.iter() {
        match feature {
            // That instruction would undo the epilogue's restoring of wide registers.
            Feature::PreserveAll if architecture == Architecture::X86_64 => {
                functions.add_target_feature("-vzeroupper");
            }
            Feature::StackClash => functions.set("probe-stack", "inline-asm"),
            Feature::StackProtector => {
                functions.mark(pick::<&str>(rng, &["ssp", "sspstrong", "sspreq"]))
            }
            Feature::CfProtection => functions.protect_control_flow(architecture),
            Feature::BranchProtection => {
                functions.protect_branches(rng, recipe.features.has(Feature::LandingPads));
            }
            Feature::SaveRestore => functions.add_target_feature("+save-restore"),
            Feature::ShadowCallStack => {
                functions.mark("shadowcallstack");
                if architecture == Architecture::AArch64 {
                    functions.add_target_feature("+reserve-x18");
                }
            }
            Feature::ZeroCallUsedRegs => {
                let choice = [["used", "all"], ["", "-gpr"], ["", "-arg"]];
                let choice = choice.map(|words| *pick(rng, &words)).concat();
                functions.set("zero-call-used-regs", &choice);
            }
            Feature::FramePointer => {
                functions.set("frame-pointer", pick::<&str>(rng, &["all", "non-leaf"]))
            }
            Feature::StackRealign => functions.set("stackrealign", ""),
            Feature::UnwindTables => functions.set_number("uwtable", ASYNCHRONOUS),
            Feature::Mcount => {
                functions.set("instrument-function-entry-inlined", mcount(architecture));
                functions.set("frame-pointer", "all");
            }
            Feature::Fentry => functions.set("fentry-call", "true"),
            Feature::PatchableEntry => {
                functions.set("patchable-function-entry", &rng.u32(1..6).to_string());
            }
            Feature::Xray => functions.set("function-instrument", "xray-always"),
            Feature::Asan => {
                functions.mark("sanitize_address");
                passes.push("asan");
            }
            Feature::Tsan => {
                functions.mark("sanitize_thread");
                passes.push("function(tsan)");
            }
            Feature::BoundsChecks => passes.push("function(bounds-checking)"),
            Feature::SafeStack => functions.mark("safestack"),
            Feature::Kcfi => functions.declare_kcfi_type(),
            // It leaves alone a module that has debug information.
            Feature::Debug if module.get_global_metadata_size("llvm.dbg.cu") == 0 => {
                passes.push("debugify");
            }
            _ => {}
        }
    }
    passes.into_iter().try_for_each(|pass| run_passes(module, machine, pass))
}

/// The hook of `-pg`.
fn mcount(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::X86_64 | Architecture::I686 | Architecture::Hexagon => "mcount",
        Architecture::AArch64 | Architecture::RiscV | Architecture::Mips => "_mcount",
        Architecture::Arm => "llvm.arm.gnu.eabi.mcount",
    }
}

/// Those that a module defines.
struct Functions<'a, 'c>(&'a Module<'c>);

impl<'c> Functions<'_, 'c> {
    fn iter(&self) -> impl Iterator<Item = FunctionValue<'c>> {
        self.0.get_functions().filter(|function| function.count_basic_blocks() > 0)
    }

    fn add(&self, attribute: Attribute) {
        self.iter().for_each(|function| function.add_attribute(AttributeLoc::Function, attribute));
    }

    fn set(&self, key: &str, value: &str) {
        self.add(self.0.get_context().create_string_attribute(key, value));
    }

    fn mark(&self, name: &str) {
        self.set_number(name, 0);
    }

    fn set_number(&self, name: &str, number: u64) {
        let kind = Attribute::get_named_enum_kind_id(name);
        self.add(self.0.get_context().create_enum_attribute(kind, number));
    }

    fn add_target_feature(&self, feature: &str) {
        let key = "target-features";
        let old = self.iter().find_map(|f| f.get_string_attribute(AttributeLoc::Function, key));
        let old = old.map(|old| old.get_string_value().to_string_lossy().into_owned());
        let features = old.as_deref().filter(|old| !old.is_empty()).into_iter().chain([feature]);
        self.set(key, &Vec::from_iter(features).join(","));
    }

    fn set_module_flag(&self, key: &str) {
        let one = self.0.get_context().i32_type().const_int(1, false);
        self.0.add_basic_value_flag(key, FlagBehavior::Override, one);
    }

    /// QEMU 7 lacks RISC-V's shadow stack, but takes its landing pads for no-ops.
    fn protect_control_flow(&self, architecture: Architecture) {
        self.set_module_flag("cf-protection-branch");
        match architecture {
            Architecture::RiscV => self.add_target_feature("+experimental-zicfilp"),
            _ => self.set_module_flag("cf-protection-return"),
        }
    }

    /// `bti`, `gcs`, and `pac-ret` with any of `+leaf`, `+b-key` and `+pc`. GCC 12's unwinder
    /// does not know the last.
    fn protect_branches(&self, rng: &mut Rng, unwinds: bool) {
        let signs = rng.u32(..4) > 0;
        if signs {
            self.set("sign-return-address", pick::<&str>(rng, &["non-leaf", "all"]));
            self.set("sign-return-address-key", pick::<&str>(rng, &["a_key", "b_key"]));
        }
        let forms = [
            ("branch-protection-pauth-lr", signs && !unwinds && rng.bool()),
            ("branch-target-enforcement", !signs || rng.bool()),
            ("guarded-control-stack", rng.bool()),
        ];
        forms.into_iter().filter(|&(_, is_on)| is_on).for_each(|(key, _)| self.set(key, ""));
    }

    fn declare_kcfi_type(&self) {
        self.set_module_flag("kcfi");
        let context = self.0.get_context();
        let hash = context.i32_type().const_int(KCFI_TYPE.into(), false);
        let kind = context.get_kind_id("kcfi_type");
        // SAFETY: all are of one context. Inkwell would take the node for its one constant.
        self.iter().for_each(|function| unsafe {
            let mut operand = LLVMValueAsMetadata(hash.as_value_ref());
            let node = LLVMMDNodeInContext2(context.raw(), &raw mut operand, 1);
            LLVMGlobalSetMetadata(function.as_value_ref(), kind, node);
        });
    }
}
