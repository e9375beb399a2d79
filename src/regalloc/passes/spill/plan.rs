//! Spill code that has been decided on, but not yet inserted.

use std::cell::OnceCell;

use super::evict::{Foresight, evict};
use super::heaviest_first;
use super::place::{Layout, Placer};
use super::pressure::Pressure;
use super::pricing::{self, Auction};
use super::rewrite::{Action, rewrite};
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::Temp;

/// Makes plans for one function, and keeps the analyses that they share.
pub struct Splitter<'a> {
    pub vcode: &'a VCode<'a>,
    pub intervals: &'a LiveIntervals,
    /// The [shared constants](super::share_constants), which are placed even if they fit.
    shared: Vec<Temp>,
    unspilled: Pressure<'a>,
    foresight: OnceCell<Foresight>,
    layout: OnceCell<Layout>,
}

#[derive(Clone)]
pub struct SpillPlan {
    pub(super) actions: Vec<Action>,
    /// Whether any value was placed anew.
    splits: bool,
    /// By bank: how many callee-saved areas it needs, besides those that the input writes.
    pub saves: Vec<usize>,
}

impl<'a> Splitter<'a> {
    /// `intervals` must be those of `vcode`.
    pub fn new(vcode: &'a VCode, intervals: &'a LiveIntervals, shared: Vec<Temp>) -> Self {
        let unspilled = Pressure::unspilled(vcode, intervals);
        let (foresight, layout) = Default::default();
        Self { vcode, intervals, shared, unspilled, foresight, layout }
    }

    /// Shares out the registers by [eviction](super::evict).
    pub fn by_next_use(&self, options: &PassOptions) -> SpillPlan {
        let (vcode, intervals) = (self.vcode, self.intervals);
        let mut pressure = self.pressure(options);
        let mut temps = pressure.contended();
        if !temps.is_empty() {
            let foresight = self.foresight.get_or_init(|| Foresight::of(vcode, intervals));
            temps = evict(vcode, intervals, foresight, &mut pressure, &temps);
        }
        self.add_shared(&mut temps);
        let mut actions = vec![Vec::new(); temps.len()];
        if !temps.is_empty() {
            self.placer(options).place_all(&temps, &mut pressure, &mut actions);
        }
        SpillPlan {
            actions: actions.concat(),
            splits: !temps.is_empty(),
            saves: pressure.saves(&options.withheld),
        }
    }

    /// Shares them out by [price](super::pricing), unless that would take too long.
    pub fn by_price(&self, options: &PassOptions, limits: pricing::Limits) -> Option<SpillPlan> {
        let mut pressure = self.pressure(options);
        let mut temps = pressure.contended();
        self.add_shared(&mut temps);
        let mut placer = self.placer(options);
        let actions =
            Auction::open(&mut placer, &pressure, &temps, limits)?.run(&placer, &mut pressure);
        Some(SpillPlan {
            actions,
            splits: !temps.is_empty(),
            saves: pressure.saves(&options.withheld),
        })
    }

    fn pressure(&self, options: &PassOptions) -> Pressure<'a> {
        let mut pressure = self.unspilled.clone();
        pressure.withhold(&options.withheld);
        pressure
    }

    fn placer<'s>(&'s self, options: &'s PassOptions) -> Placer<'s> {
        let layout = self.layout.get_or_init(|| Layout::of(self.vcode));
        Placer::new(self.vcode, self.intervals, layout, options)
    }

    /// Also sorts.
    fn add_shared(&self, temps: &mut Vec<Temp>) {
        let missing = Vec::from_iter(self.shared.iter().filter(|temp| !temps.contains(temp)));
        temps.extend(missing);
        heaviest_first(self.intervals, temps);
    }
}

impl SpillPlan {
    /// `vcode` must be a copy of the one that the plan is for.
    pub fn carry_out(&self, vcode: &mut VCode, intervals: &LiveIntervals, options: &PassOptions) {
        if self.splits {
            rewrite(vcode, &intervals.indexes, self.actions.clone());
            vcode.separate_webs();
        }
        vcode.fixed.withhold(&options.withheld);
    }
}
