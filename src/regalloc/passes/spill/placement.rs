//! A finished placement of every contended value, opened for a solver to change.

use super::evict::{Foresight, evict};
use super::place::{Choices, Layout, Placer, fold_price};
use super::pressure::Pressure;
use super::rewrite::{Action, Effect, Place, rewrite};
use super::{fold, heaviest_first};
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::analysis::min_cut::{Choice, Network};
use crate::regalloc::analysis::slot_indexes::ProgramPoint;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::Temp;

pub struct Placement<'a> {
    pub vcode: &'a VCode<'a>,
    pub intervals: &'a LiveIntervals,
    /// The heaviest first.
    pub temps: Vec<Temp>,
    pub pressure: Pressure<'a>,
    /// For each of `temps`.
    pub actions: Vec<Vec<Action>>,
    placer: Placer<'a>,
    /// As it would be with nothing spilled.
    full: Pressure<'a>,
}

/// Like [`split`](super::split), but lets `refine` change what was decided.
pub fn split_refining(
    vcode: &mut VCode,
    options: &PassOptions,
    refine: impl FnOnce(&mut Placement),
) {
    let intervals = vcode.intervals();
    let full = Pressure::unspilled(vcode, &intervals);
    let (mut pressure, mut temps) = (full.clone(), full.contended());
    evict(vcode, &intervals, &Foresight::of(vcode, &intervals), &mut pressure, &temps);
    heaviest_first(&intervals, &mut temps);
    let layout = Layout::of(vcode);
    let mut placer = Placer::new(vcode, &intervals, &layout, options);
    let mut actions = vec![Vec::new(); temps.len()];
    placer.place_all(&temps, &mut pressure, &mut actions);
    let mut placement =
        Placement { vcode, intervals: &intervals, temps, pressure, actions, placer, full };
    refine(&mut placement);
    let actions = placement.actions.concat();
    rewrite(vcode, &intervals.indexes, actions);
    vcode.separate_webs();
}

impl Placement<'_> {
    pub fn is_contended(&self, bank: usize, point: ProgramPoint) -> bool {
        self.full.free(bank, point) < 0
    }

    /// The choices of `temp` as if it had every register, where `group` is being placed with it.
    pub fn formulate(&mut self, temp: Temp, group: &[Temp]) -> (&Network, Choices) {
        self.placer.formulate_freely(temp, &self.pressure, &self.full, group)
    }

    pub fn adopt(&mut self, index: usize, choices: &Choices, is_taken: impl Fn(Choice) -> bool) {
        self.actions[index] =
            self.placer.read_answer(self.temps[index], choices, &mut self.pressure, is_taken);
    }

    /// Of the loads, stores and memory operands of the value at `index`.
    pub fn price(&self, index: usize) -> Cost {
        let (vcode, intervals, temp) = (self.vcode, self.intervals, self.temps[index]);
        let price = |&Action { place, effect, .. }: &Action| {
            let (frequency, at) = match place {
                Place::At(at) => (intervals.frequency(at), Some(at)),
                Place::Edge(edge) => (vcode.problem.edges[edge].frequency, None),
            };
            let mut uses = at.into_iter().flat_map(|at| intervals.mentions(at));
            let own = uses.find(|&&pos| intervals[pos].temp == temp);
            let each = match effect {
                Effect::Load => fold::load_price(vcode, temp),
                Effect::StoreBefore | Effect::StoreAfter => Overhead::Spill.price(),
                Effect::Fold => own.and_then(|&pos| fold_price(vcode, intervals, pos)).unwrap_or(0),
                Effect::Delete => 0,
            };
            frequency * each
        };
        self.actions[index].iter().map(price).sum()
    }
}
