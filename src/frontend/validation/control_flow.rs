//! Which block of the output is which of the input, and where control may leave each.

use rustc_hash::FxHashMap;

use super::snapshot::{Block, BlockFlags, Flags, Instruction, Operand, Snapshot};

/// Of blocks on one edge. No allocator needs more than one or two.
const MAX_ADDED_IN_A_ROW: usize = 16;

pub struct ControlFlow {
    /// By block of the output. One that splits an edge has none.
    pub origins: Vec<Option<u32>>,
    /// The same for the first such block that control comes to from each.
    destinations: Vec<u32>,
}

impl ControlFlow {
    /// Blocks answer to each other by their places, or by their numbers if the output has more.
    pub fn of(before: &Snapshot, after: &Snapshot) -> Result<Self, String> {
        let by_number: FxHashMap<u32, u32> =
            before.blocks.iter().map(|block| block.number).zip(0..).collect();
        let origin = |(index, block): (u32, &Block)| match before.blocks.len() == after.blocks.len()
        {
            true => Some(index),
            false => by_number.get(&block.number).copied(),
        };
        let origins = Vec::from_iter((0..).zip(&after.blocks).map(origin));
        let destination = |start: u32| {
            let onward = |&index: &u32| match after.blocks[index as usize].successors[..] {
                [next] if fall_through(after, index) == Some(next) => Some(next),
                _ => None,
            };
            let mut chain = std::iter::successors(Some(start), onward).take(MAX_ADDED_IN_A_ROW);
            let found = chain.find_map(|index| origins[index as usize]);
            found.ok_or_else(|| format!("{} is new, and splits no edge", after.block_name(start)))
        };
        let destinations =
            (0..after.blocks.len() as u32).map(destination).collect::<Result<_, _>>()?;
        let this = Self { origins, destinations };
        if this.origins.first() != Some(&Some(0)) {
            return Err("the entry is another block".to_owned());
        }
        for (index, origin) in (0..).zip(&this.origins) {
            if !ends_in_order(&after.blocks[index as usize]) {
                return Err(format!("{} has code after a branch", after.block_name(index)));
            }
            if origin.is_some_and(|origin| !this.leads_alike(before, origin, after, index)) {
                return Err(format!("{} leads to other blocks", after.block_name(index)));
            }
        }
        let resolved =
            |table: &Vec<u32>| Vec::from_iter(table.iter().map(|&to| this.destination(to)));
        if !after.jump_tables.iter().map(resolved).eq(before.jump_tables.iter().cloned()) {
            return Err("a jump table has changed".to_owned());
        }
        Ok(this)
    }

    pub fn destination(&self, block: u32) -> u32 {
        self.destinations[block as usize]
    }

    /// Such a jump is a matter of layout, and may come or go.
    pub fn jump_target(instruction: &Instruction) -> Option<u32> {
        let is_bare =
            instruction.has(Flags::JUMP) && !instruction.operands.iter().any(Operand::is_use);
        named_blocks(instruction).next().filter(|_| is_bare)
    }

    fn leads_alike(&self, before: &Snapshot, origin: u32, after: &Snapshot, index: u32) -> bool {
        let (old, new) = (&before.blocks[origin as usize], &after.blocks[index as usize]);
        let sorted = |mut blocks: Vec<u32>| {
            blocks.sort_unstable();
            blocks.dedup();
            blocks
        };
        let (listed, onward) = (sorted(new.successors.clone()), fall_through(after, index));
        let terminators = new.instructions.iter().filter(|each| each.has(Flags::TERMINATOR));
        sorted(old.successors.clone())
            == sorted(listed.iter().map(|&to| self.destination(to)).collect())
            && fall_through(before, origin) == onward.map(|to| self.destination(to))
            && terminators.flat_map(named_blocks).all(|to| listed.binary_search(&to).is_ok())
            && old.flags.bits() == new.flags.bits()
    }
}

fn ends_in_order(block: &Block) -> bool {
    block.instructions.windows(2).all(|pair| {
        !pair[0].has(Flags::TERMINATOR)
            || (pair[1].has(Flags::TERMINATOR) && ControlFlow::jump_target(&pair[0]).is_none())
    })
}

fn named_blocks(instruction: &Instruction) -> impl Iterator<Item = u32> {
    instruction.operands.iter().filter_map(|operand| match operand {
        &Operand::Block(index) => Some(index),
        _ => None,
    })
}

/// Where control goes from the end of a block if no conditional branch is taken.
fn fall_through(function: &Snapshot, index: u32) -> Option<u32> {
    let block = &function.blocks[index as usize];
    let last = block.instructions.iter().find(|each| each.has(Flags::TERMINATOR | Flags::BARRIER));
    match last {
        Some(last) => ControlFlow::jump_target(last),
        None => Some(index + 1).filter(|next| block.successors.contains(next)),
    }
}

/// A way out of a block.
pub struct Exit {
    pub to: u32,
    /// Whether it leaves at [`early_exit`], and not at the end.
    pub is_early: bool,
}

/// The instruction from which control may leave in mid-block: by unwinding, or by `asm goto`.
pub fn early_exit<'a>(function: &Snapshot, block: &'a Block) -> Option<&'a Instruction> {
    let all = &block.instructions[..];
    let last = |opcode| all.iter().rposition(|each| each.opcode == opcode);
    let is_pad = |&to: &u32| function.blocks[to as usize].flags.contains(BlockFlags::LANDING_PAD);
    if !block.successors.iter().any(is_pad) {
        return Some(&all[last("INLINEASM_BR")?]);
    }
    all[..last("EH_LABEL")?]
        .iter()
        .rfind(|each| each.has(Flags::CALL) || each.opcode == "INLINEASM")
}

pub fn exits(function: &Snapshot, index: u32) -> Vec<Exit> {
    let block = &function.blocks[index as usize];
    let early = early_exit(function, block);
    let mut exits = Vec::new();
    for &to in &block.successors {
        let is_pad = function.blocks[to as usize].flags.contains(BlockFlags::LANDING_PAD);
        let is_early = early.is_some_and(|early| is_pad || named_blocks(early).any(|it| it == to));
        let is_branched_to = || {
            let terminators = block.instructions.iter().filter(|each| each.has(Flags::TERMINATOR));
            terminators
                .flat_map(named_blocks)
                .chain(fall_through(function, index))
                .any(|it| it == to)
        };
        exits.extend(is_early.then_some(Exit { to, is_early }));
        exits.extend(
            (!is_early || (!is_pad && is_branched_to())).then_some(Exit { to, is_early: false }),
        );
    }
    exits
}
