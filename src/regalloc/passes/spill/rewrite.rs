//! Puts the loads, stores and memory operands that were decided on into the code.

use super::fold;
use crate::regalloc::analysis::slot_indexes::{SlotIndex, SlotIndexes};
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Block, Edge, Location, Step, Temp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Action {
    pub place: Place,
    pub effect: Effect,
    pub temp: Temp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    At(SlotIndex),
    Edge(Edge),
}

/// In the order in which they happen at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Load,
    StoreBefore,
    Delete,
    Fold,
    StoreAfter,
}

pub fn rewrite(vcode: &mut VCode, indexes: &SlotIndexes, mut actions: Vec<Action>) {
    actions.sort_unstable();
    let mut rest = &actions[..];
    for block in vcode.problem.blocks.keys() {
        let exit = indexes.exit(block);
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|a| a.place <= Place::At(exit)));
        if !own.is_empty() {
            rewrite_block(vcode, indexes, block, own);
        }
    }
    // On an edge the stores come first, to free registers for the loads.
    for effect in [Effect::StoreBefore, Effect::Load] {
        for action in rest.iter().filter(|action| action.effect == effect) {
            if let Place::Edge(edge) = action.place {
                let step = transfer(vcode, action);
                vcode.code.edges[edge].extend(step);
            }
        }
    }
}

fn rewrite_block(vcode: &mut VCode, indexes: &SlotIndexes, block: Block, mut actions: &[Action]) {
    let mut out = Vec::with_capacity(vcode.code.blocks[block].len() + actions.len());
    for at in indexes.of_block(block) {
        let here = actions.iter().take_while(|a| a.place == Place::At(at)).count();
        let own;
        (own, actions) = actions.split_at(here);
        let with = |effect| own.iter().filter(move |action| action.effect == effect);

        let loads: Vec<_> = with(Effect::Load).filter_map(|load| transfer(vcode, load)).collect();
        // On the edge, a load can go straight to the register that the successor wants.
        let is_exit = at == indexes.exit(block) && !loads.is_empty();
        match vcode.problem.tail_edge(block).filter(|_| is_exit) {
            Some(edge) => vcode.code.edges[edge] = loads,
            None => out.extend(loads),
        }
        out.extend(with(Effect::StoreBefore).filter_map(|store| transfer(vcode, store)));
        if with(Effect::Delete).next().is_none() {
            out.extend_from_slice(indexes.steps(&vcode.code, at));
            with(Effect::Fold).for_each(|action| fold_last(vcode, action, &mut out));
        }
        out.extend(with(Effect::StoreAfter).filter_map(|store| transfer(vcode, store)));
    }
    vcode.code.blocks[block] = out;
}

fn fold_last(vcode: &mut VCode, action: &Action, out: &mut Vec<Step<Temp>>) {
    let (last, memory) = (out.len() - 1, vcode.spill_location(action.temp));
    // A copy has no memory form. It vanishes instead, if the load can go to its destination.
    if !fold::apply(vcode.problem, &mut out[last], action.temp, memory) {
        out.splice(last..last, transfer(vcode, &Action { effect: Effect::Load, ..*action }));
    }
}

fn transfer(vcode: &mut VCode, &Action { effect, temp, .. }: &Action) -> Option<Step<Temp>> {
    let (class, memory, register) =
        (vcode.class(temp), vcode.spill_location(temp), Location::Register(temp));
    match effect {
        Effect::Load => Step::transfer(class, register, memory),
        _ => Step::transfer(class, memory, register),
    }
}
