//! Reads the facts from which llc will work out the reserved registers when it resumes.

use crate::frontend::target::Architecture;
use crate::frontend::target::conventions::FunctionAttributes;
use crate::frontend::text::Result;
use crate::frontend::text::syntax::{Function, Module};

pub fn attributes(
    module: &Module,
    architecture: Architecture,
    function: &Function,
) -> Result<FunctionAttributes> {
    let ir = &function.ir;
    let attribute_wants_frame_pointer = match ir.attribute("frame-pointer") {
        None | Some("none") => false,
        Some("non-leaf") => function.frame_flag("hasCalls"),
        Some(_) => true,
    };
    let builtin_wants_frame_pointer = ["isFrameAddressTaken", "hasStackMap", "hasPatchPoint"]
        .iter()
        .any(|key| function.frame_flag(key))
        || ["callsUnwindInit", "callsEHReturn", "hasEHFunclets"]
            .iter()
            .any(|k| function.header.flag(k));
    let stated = function.frame_field("maxAlignment").map(|field| field.to_number()).transpose()?;
    let alignments = function.stack.iter().map(|object| object.alignment).chain(stated);
    let stack_alignment = module.ir.flag("override-stack-alignment").and_then(|n| n.parse().ok());
    // LLVM prints all ones for a size that it has not computed.
    let call_frame = function.frame_field("maxCallFrameSize").map(|field| field.to_number());
    Ok(FunctionAttributes {
        architecture,
        call_frame_size: call_frame.transpose()?.filter(|&size| size < u64::from(u32::MAX)),
        hardens_loads: ir.has("speculative_load_hardening"),
        cpu: ir.attribute("target-cpu").unwrap_or_default().to_owned(),
        features: ir.attribute("target-features").unwrap_or_default().to_owned(),
        calling_convention: ir.calling_convention().to_owned(),
        wants_frame_pointer: attribute_wants_frame_pointer || builtin_wants_frame_pointer,
        has_dynamic_stack: function.frame_flag("hasOpaqueSPAdjustment")
            || function.stack.iter().any(|object| object.kind == "variable-sized"),
        forces_realignment: ir.has("stackrealign") || ir.has("alignstack"),
        max_alignment: alignments.max().unwrap_or(1),
        stack_alignment: stack_alignment.filter(|&alignment| alignment != 0),
    })
}
