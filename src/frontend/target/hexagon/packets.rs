//! What a packet of Hexagon's may hold.
//!
//! LLVM's packetiser is shown each packet that is chosen. Where these rules allow more than its own
//! do, it splits the packet, and the region stays as it was.

use crate::frontend::target::Features;
use crate::frontend::target::vliw::{Encoding, Issue, Jump, OperandKind, Origin, Vliw};
use crate::regalloc::problem::packets::Demands;

pub const VLIW: Vliw = Vliw {
    // The small cores have other opcodes for the same work.
    is_modelled: |features| features.has("packets") && !features.has("tinycore"),
    capacities: [1, 1, 1, 1, 2, 2, 4, 2, 2, 1, 0, 0, 0, 0, 0, 0],
    all_slots: SLOT_SETS.len() - 1,
    issue,
    // From V60, a thread has every other cycle of the itineraries.
    cycles: |latency, features| if features.has("v60") { latency.div_ceil(2) } else { latency },
    stack_pointer: "r29",
    program_counter: "pc",
    sticky_flags: "usr_ovf",
};

/// The first resources. Instructions can be given slots if none of these sets is asked for too often.
const SLOT_SETS: [u64; 7] = [0b0001, 0b0010, 0b0100, 0b1000, 0b0011, 0b1100, ANY_SLOT];
const ANY_SLOT: u64 = 0b1111;
const SLOT_0: u64 = 0b0001;
/// What the end of a hardware loop takes in place of a slot.
const LOOP_END: u64 = 0b1_0000;
/// What bears no store beside it takes both.
const STORES: usize = 7;
/// What is not a plain jump takes both.
const JUMPS: usize = 8;
/// The start of a hardware loop, or a branch that may not be beside one.
const LOOP_START: usize = 9;

/// The place and width of a field in an opcode's flags.
#[derive(Clone, Copy)]
struct Field(u32, u32);

const IS_SOLO: Field = Field(7, 1);
const IS_PREDICATED: Field = Field(10, 1);
const IS_NEGATED: Field = Field(11, 1);
const HAS_NEW_PREDICATE: Field = Field(12, 1);
const WRITES_PREDICATE_LATE: Field = Field(13, 1);
const READS_NEW_VALUE: Field = Field(14, 1);
const OFFERS_NEW_VALUE: Field = Field(15, 1);
const NEW_VALUE_OPERAND: Field = Field(16, 3);
const CAN_STORE_NEW_VALUE: Field = Field(19, 1);
const IS_EXTENDABLE: Field = Field(23, 1);
const IS_EXTENDED: Field = Field(24, 1);
const EXTENDABLE_OPERAND: Field = Field(25, 3);
const IS_EXTENT_SIGNED: Field = Field(28, 1);
const EXTENT_BITS: Field = Field(29, 5);
const BARS_STORE_IN_SLOT_1: Field = Field(39, 1);
/// Among an operand's flags.
const HAS_EXTENDER: u32 = 0x80;

/// Frames, whose offsets the packetiser adjusts; locks and caches, which bear few companions.
const LEFT_TO_LLVM: [&str; 9] = [
    "S2_allocframe",
    "SAVE_",
    "RESTORE_",
    "EH_RETURN",
    "PS_call_instrprof",
    "Y2_",
    "Y4_",
    "Y5_",
    "A2_nop",
];

impl Field {
    fn of(self, encoding: &Encoding) -> usize {
        (encoding.flags >> self.0 & ((1 << self.1) - 1)) as usize
    }

    fn is_set(self, encoding: &Encoding) -> bool {
        self.of(encoding) != 0
    }
}

fn issue(encoding: &Encoding, features: &Features) -> Option<Issue> {
    let Encoding { opcode, loads, stores, is_call, is_terminator, .. } = *encoding;
    let is_special = LEFT_TO_LLVM.iter().any(|start| opcode.starts_with(start));
    let &[slots] = &encoding.stages[..] else { return None };
    if is_special || opcode.ends_with("_locked") || IS_SOLO.is_set(encoding) {
        return None;
    }
    let mut issue = Issue::default();
    if slots != LOOP_END {
        issue.demands = SLOT_SETS.contains(&slots).then(|| slot_demands(slots))?;
    }
    let extenders = slot_demands(ANY_SLOT).map(|it| it * u8::from(is_extended(encoding)));
    issue.demands.iter_mut().zip(extenders).for_each(|(sum, more)| *sum += more);
    let bars_stores = BARS_STORE_IN_SLOT_1.is_set(encoding) && slots == SLOT_0;
    issue.demands[STORES] = if bars_stores { 2 } else { stores.into() };
    // With any other target it is a tail call.
    let is_local = encoding.operands.iter().any(|it| matches!(it.kind, OperandKind::Block));
    issue.jump = match opcode {
        "J2_jumpt" | "J2_jumpf" if is_local => Some(Jump::First),
        "J2_jump" if is_local => Some(Jump::Second),
        _ => None,
    };
    let starts_loop = opcode.starts_with("J2_loop");
    if is_call || is_terminator {
        issue.demands[JUMPS] = if issue.jump.is_some() { 1 } else { 2 };
    }
    let is_plain_branch = issue.jump.is_some() || slots == LOOP_END;
    issue.demands[LOOP_START] =
        (starts_loop || ((is_call || is_terminator) && !is_plain_branch)).into();
    // A loop's start is near enough to its body only where it is.
    issue.is_fence = starts_loop;
    let is_plain_access = loads != stores && slots != SLOT_0 && !IS_PREDICATED.is_set(encoding);
    // Under QEMU 7, any other load misses the store if the last predicate in slot 1 failed.
    let increments = opcode.starts_with("L2_loadr") && opcode.ends_with("_pi");
    issue.can_keep_order = features.has("v65") && is_plain_access && (stores || increments);
    add_forwarding(&mut issue, encoding, features)?;
    Some(issue)
}

fn slot_demands(slots: u64) -> Demands {
    std::array::from_fn(|resource| {
        SLOT_SETS.get(resource).is_some_and(|set| slots & !set == 0).into()
    })
}

fn add_forwarding(issue: &mut Issue, encoding: &Encoding, features: &Features) -> Option<()> {
    let reads = || encoding.explicit().filter(|(_, operand)| !operand.is_def);
    if READS_NEW_VALUE.is_set(encoding) {
        issue.value = Some(NEW_VALUE_OPERAND.of(encoding));
        issue.forwarded.extend(issue.value);
    } else if CAN_STORE_NEW_VALUE.is_set(encoding) && features.has("nvs") {
        issue.value = reads().next_back().map(|(position, _)| position);
        issue.forwarding_demands[..2].copy_from_slice(&[1, 0]);
        issue.forwarding_demands[STORES] = 1;
    }
    issue.forwardable.extend(issue.value);
    // A jump that compares a new value has its condition in itself.
    if IS_PREDICATED.is_set(encoding) && !(encoding.is_terminator && issue.value.is_some()) {
        let (position, _) = reads().find(|(_, operand)| operand.is_predicate)?;
        issue.guard = Some((position, !IS_NEGATED.is_set(encoding)));
        issue.forwarded.extend(HAS_NEW_PREDICATE.is_set(encoding).then_some(position));
        issue.forwardable.extend((!encoding.is_call).then_some(position));
    }
    let has_one_result = encoding.explicit().filter(|(_, operand)| operand.is_def).count() == 1;
    for (position, result) in encoding.registers().filter(|(_, it)| it.is_def) {
        let is_offered = match result.is_predicate {
            true => has_one_result && !WRITES_PREDICATE_LATE.is_set(encoding),
            false => OFFERS_NEW_VALUE.is_set(encoding) && position == 0 && result.bytes == 4,
        };
        let is_sure = result.origin == Origin::Explicit && issue.guard.is_none();
        issue.forwardable.extend((is_offered && is_sure).then_some(position));
    }
    Some(())
}

/// Whether a constant takes a slot of its own.
fn is_extended(encoding: &Encoding) -> bool {
    let is_marked = encoding.operands.iter().any(|it| it.target_flags & HAS_EXTENDER != 0);
    let operand = encoding.operands.get(EXTENDABLE_OPERAND.of(encoding));
    let operand = operand.filter(|_| IS_EXTENDABLE.is_set(encoding) && !encoding.is_call);
    let bits = EXTENT_BITS.of(encoding);
    let is_too_wide = match operand.map(|operand| &operand.kind) {
        Some(&OperandKind::Immediate(value)) if IS_EXTENT_SIGNED.is_set(encoding) => {
            !matches!(value as i32 >> bits.saturating_sub(1), 0 | -1)
        }
        Some(&OperandKind::Immediate(value)) => value as u32 >> bits != 0,
        Some(OperandKind::Address) => true,
        _ => false,
    };
    IS_EXTENDED.is_set(encoding) || is_marked || is_too_wide
}
