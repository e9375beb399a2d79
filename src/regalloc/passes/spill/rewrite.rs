//! Puts the loads, stores and memory operands that were decided on into the draft.

use super::fold;
use crate::regalloc::analysis::timeline::{Moment, Timeline};
use crate::regalloc::passes::{Draft, Temp};
use crate::regalloc::problem::{Block, Edge, Location, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Action {
    pub place: Place,
    pub effect: Effect,
    pub temp: Temp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Moment(Moment),
    Edge(Edge),
}

/// In the order in which they happen at a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Load,
    StoreBefore,
    Delete,
    Fold,
    StoreAfter,
}

pub fn rewrite(draft: &mut Draft, timeline: &Timeline, mut actions: Vec<Action>) {
    actions.sort_unstable();
    let mut rest = &actions[..];
    for block in draft.problem.blocks.keys() {
        let exit = timeline.exit(block);
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|a| a.place <= Place::Moment(exit)));
        if !own.is_empty() {
            rewrite_block(draft, timeline, block, own);
        }
    }
    // On an edge the stores come first, to free registers for the loads.
    for effect in [Effect::StoreBefore, Effect::Load] {
        for action in rest.iter().filter(|action| action.effect == effect) {
            if let Place::Edge(edge) = action.place {
                let step = transfer(draft, action);
                draft.code.edges[edge].extend(step);
            }
        }
    }
}

fn rewrite_block(draft: &mut Draft, timeline: &Timeline, block: Block, mut actions: &[Action]) {
    let mut out = Vec::with_capacity(draft.code.blocks[block].len() + actions.len());
    for moment in timeline.moments_of(block) {
        let here = actions.iter().take_while(|a| a.place == Place::Moment(moment)).count();
        let own;
        (own, actions) = actions.split_at(here);
        let with = |effect| own.iter().filter(move |action| action.effect == effect);

        let loads: Vec<_> = with(Effect::Load).filter_map(|load| transfer(draft, load)).collect();
        // On the edge, a load can go straight to the register that the successor wants.
        let is_exit = moment == timeline.exit(block) && !loads.is_empty();
        match draft.problem.tail_edge(block).filter(|_| is_exit) {
            Some(edge) => draft.code.edges[edge] = loads,
            None => out.extend(loads),
        }
        out.extend(with(Effect::StoreBefore).filter_map(|store| transfer(draft, store)));
        if with(Effect::Delete).next().is_none() {
            out.extend_from_slice(timeline.steps(&draft.code, moment));
            with(Effect::Fold).for_each(|action| fold_last(draft, action, &mut out));
        }
        out.extend(with(Effect::StoreAfter).filter_map(|store| transfer(draft, store)));
    }
    draft.code.blocks[block] = out;
}

fn fold_last(draft: &mut Draft, action: &Action, out: &mut Vec<Step<Temp>>) {
    let (last, home) = (out.len() - 1, draft.home(action.temp));
    // A copy has no memory form. It vanishes instead, if the load can go to its destination.
    if !fold::apply(draft.problem, &mut out[last], action.temp, home) {
        out.splice(last..last, transfer(draft, &Action { effect: Effect::Load, ..*action }));
    }
}

fn transfer(draft: &mut Draft, &Action { effect, temp, .. }: &Action) -> Option<Step<Temp>> {
    let (class, home, register) = (draft.class(temp), draft.home(temp), Location::Register(temp));
    match effect {
        Effect::Load => Step::transfer(class, register, home),
        _ => Step::transfer(class, home, register),
    }
}
