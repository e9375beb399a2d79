//! A finished placement of every contended value, opened for a solver to change.

use super::place::{Placer, Shape, fold_price};
use super::rewrite::{Action, Effect, Place, rewrite};
use super::room::Room;
use super::{ROUNDS, evict, fold, heaviest_first};
use crate::regalloc::analysis::lives::Lives;
use crate::regalloc::analysis::min_cut::{Choice, Network};
use crate::regalloc::analysis::timeline::Point;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::{Draft, Plan, Temp};

pub struct Placement<'a> {
    pub draft: &'a Draft<'a>,
    pub lives: &'a Lives<Temp>,
    /// The heaviest first.
    pub temps: Vec<Temp>,
    pub room: Room<'a>,
    /// For each of `temps`.
    pub actions: Vec<Vec<Action>>,
    placer: Placer<'a>,
    /// As it would be with nothing spilled.
    full: Room<'a>,
}

/// Like [`split`](super::split), but lets `refine` change what was decided.
pub fn split_refining(draft: &mut Draft, plan: &Plan, refine: impl FnOnce(&mut Placement)) {
    let lives = Lives::of(draft.problem, &draft.code, &draft.fixed);
    let full = Room::with_everything_resident(draft, &lives);
    let (mut room, mut temps) = (full.clone(), full.contended());
    evict::evict(draft, &lives, &mut room, &temps);
    heaviest_first(&lives, &mut temps);
    let (mut placer, mut actions) =
        (Placer::new(draft, &lives, plan), vec![Vec::new(); temps.len()]);
    for index in (0..ROUNDS).flat_map(|_| 0..temps.len()) {
        placer.place(temps[index], &mut room, &mut actions[index]);
    }
    let mut placement = Placement { draft, lives: &lives, temps, room, actions, placer, full };
    refine(&mut placement);
    let actions = placement.actions.concat();
    rewrite(draft, &lives.timeline, actions);
    draft.separate_webs();
}

impl Placement<'_> {
    pub fn is_contended(&self, bank: usize, point: Point) -> bool {
        self.full.free(bank, point) < 0
    }

    /// The choices of `temp` as if it had all the room, where `group` is being placed with it.
    pub fn formulate(&mut self, temp: Temp, group: &[Temp]) -> (&Network, Shape) {
        self.placer.formulate_freely(temp, &self.room, &self.full, group)
    }

    pub fn adopt(&mut self, index: usize, shape: &Shape, is_taken: impl Fn(Choice) -> bool) {
        self.actions[index] =
            self.placer.read_answer(self.temps[index], shape, &mut self.room, is_taken);
    }

    /// Of the loads, stores and memory operands of the value at `index`.
    pub fn price(&self, index: usize) -> Cost {
        let (draft, lives, temp) = (self.draft, self.lives, self.temps[index]);
        let price = |&Action { place, effect, .. }: &Action| {
            let (frequency, moment) = match place {
                Place::Moment(moment) => (lives.timeline.moments[moment].frequency, Some(moment)),
                Place::Edge(edge) => (draft.problem.edges[edge].frequency, None),
            };
            let mut stops = moment.into_iter().flat_map(|moment| lives.mentions(moment));
            frequency
                * match effect {
                    Effect::Load => fold::load_price(draft, temp),
                    Effect::StoreBefore | Effect::StoreAfter => Overhead::Spill.price(),
                    Effect::Fold => stops
                        .find(|&&stop| lives.stops[stop].name == temp)
                        .and_then(|&stop| fold_price(draft, lives, stop))
                        .unwrap_or(0),
                    Effect::Delete => 0,
                }
        };
        self.actions[index].iter().map(price).sum()
    }
}
