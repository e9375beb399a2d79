//! The webs of allocated code: the stays of a value in one area that edges, ties and vanishing copies
//! connect. A web can go to another area, as a whole, without any new move.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fixed_liveness::FixedLiveness;
use super::registers::{self, LiveUnits};
use super::union_find::UnionFind;
use crate::regalloc::problem::{
    Access, Allocation, AreaSet, Class, Clobbers, InstKind, Location, Problem, Reg, RegMask, Site,
    SiteMap, Step, SubIndex, UnitSet, index,
};

index!(
    /// One value's time in one area.
    Web, "web"
);

pub struct WebData {
    pub area: usize,
    /// The areas that all its operands accept, and that nothing destroys while it is live.
    pub reach: AreaSet,
}

/// A register that a step names.
#[derive(Clone, Copy)]
pub struct Mention {
    pub web: Web,
    pub class: Class,
    /// The areas in which the step would name a short register.
    pub short_in: AreaSet,
}

#[derive(Default)]
pub struct RegisterWebs {
    /// Only those that a segment names are in use.
    pub webs: PrimaryMap<Web, WebData>,
    /// By area: when it is taken and by what, in order. Time runs backwards through each site.
    pub segments: Vec<Vec<(Range<u32>, Web)>>,
    /// Site by site, from the last step to the first.
    pub mentions: Vec<Mention>,
    /// For each step, in the order of the mentions.
    pub steps: Vec<StepWebs>,
}

pub struct StepWebs {
    pub mentions: Range<usize>,
    /// The ends of a move, which vanishes if they are in one area.
    pub ends: Option<[Web; 2]>,
}

/// What a step asks of a register that it names.
type Demand = (Class, RegMask, Option<SubIndex>);
/// The webs that are live at one end of a site, by area.
type Boundary = SmallVec<[(u8, Web); 16]>;

struct Builder<'a> {
    problem: &'a Problem,
    out: RegisterWebs,
    connected: UnionFind,
    /// The areas whose last segment has yet to end.
    open: AreaSet,
    time: u32,
    /// The reach of a mention, and where it is short.
    known: FxHashMap<(Reg, Demand), [AreaSet; 2]>,
    clobbered: SecondaryMap<Clobbers, AreaSet>,
}

impl RegisterWebs {
    pub fn of(problem: &Problem, allocation: &Allocation) -> Self {
        let areas = &problem.machine.areas;
        let out = Self { segments: vec![Vec::new(); areas.units.len()], ..Self::default() };
        let (connected, open, time, known, mut clobbered): (_, _, _, _, SecondaryMap<_, _>) =
            Default::default();
        for (clobbers, set) in &problem.clobber_sets {
            clobbered[clobbers] = areas.of_registers(set.registers.iter().copied());
        }
        let mut builder = Builder { problem, out, connected, open, time, known, clobbered };
        let (variables, fixed) = (LiveUnits::of(problem, allocation), FixedLiveness::of(problem));
        let (sites, mut ends) = (allocation.sites(), SiteMap::<[Boundary; 2]>::default());
        for &site in &sites {
            let live = [variables.after(problem, site), fixed.live_out(site)];
            ends[site] = builder.site(&allocation[site], live, &fixed);
        }
        for &site in &sites {
            for &(area, web) in allocation.successors(problem, site).flat_map(|next| &ends[next][0])
            {
                if let Some(&(_, earlier)) = ends[site][1].iter().find(|end| end.0 == area) {
                    builder.connected.unite(earlier.index(), web.index());
                }
            }
        }
        for edge in problem.edges.values() {
            if let Some(clobbers) = edge.clobbers {
                ends[Site::Block(edge.to)][0].iter().for_each(|&(_, web)| {
                    builder.out.webs[web].reach -= builder.clobbered[clobbers]
                });
            }
        }
        builder.finish()
    }
}

impl Builder<'_> {
    /// Returns what is live at the start and at the end.
    fn site(
        &mut self,
        steps: &[Step],
        [mut live, mut live_fixed]: [UnitSet; 2],
        fixed: &FixedLiveness,
    ) -> [Boundary; 2] {
        let areas = &self.problem.machine.areas;
        areas.of_units(live | live_fixed).iter().for_each(|area| _ = self.web(area));
        let at_end = self.boundary();
        for step in steps.iter().rev() {
            let after = live | live_fixed;
            live = registers::before(self.problem, step, live);
            fixed.step_back(step, &mut live_fixed);
            self.step(step, after, live | live_fixed);
        }
        let at_start = self.boundary();
        self.close(self.open);
        [at_start, at_end]
    }

    fn boundary(&mut self) -> Boundary {
        self.open.iter().map(|area| (area as u8, self.web(area))).collect()
    }

    /// The web that is in `area` now. One starts if there is none.
    fn web(&mut self, area: usize) -> Web {
        if !self.open.contains(area) {
            self.open |= AreaSet::only(area);
            self.connected.add();
            let web = self.out.webs.push(WebData { area, reach: AreaSet::ALL });
            self.out.segments[area].push((self.time..self.time, web));
        }
        self.out.segments[area].last().expect("an open area has a segment").1
    }

    /// Ends the segments in `areas`, and lets time pass.
    fn close(&mut self, areas: AreaSet) {
        self.time += 1;
        for area in (areas & self.open).iter() {
            self.out.segments[area].last_mut().expect("an open area has a segment").0.end =
                self.time;
        }
        self.open -= areas;
    }

    fn step(&mut self, step: &Step, after: UnitSet, before: UnitSet) {
        let (problem, machine) = (self.problem, &*self.problem.machine);
        let data = step.inst().map(|inst| &problem.insts[inst]);
        let (named, is_identity) = (named(problem, step), step.is_identity(problem));
        let areas = |reg: Reg| machine.areas.of_register[reg];
        // A result can have another area than an input that it follows, unless something binds the two.
        let (mut fresh, mut bound, mut written) = (AreaSet::EMPTY, AreaSet::EMPTY, UnitSet::EMPTY);
        let mut webs: SmallVec<[Option<Web>; 4]> = SmallVec::new();
        for &(reg, access, _, is_bound) in &named {
            webs.push(access.writes().then(|| self.enter(reg)));
            if is_bound {
                bound |= areas(reg);
            } else if access.writes() {
                (fresh, written) = (fresh | areas(reg), written | machine.units(reg));
            }
        }
        let fixed = data.map_or(&[][..], |data| &data.fixed);
        let mut ends: SmallVec<[Web; 2]> = SmallVec::new();
        for operand in fixed.iter().filter(|operand| operand.access.writes()) {
            ends.extend(self.pin(operand.reg));
            if is_identity || operand.early || operand.access == Access::Update {
                bound |= areas(operand.reg);
            } else {
                (fresh, written) =
                    (fresh | areas(operand.reg), written | machine.units(operand.reg));
            }
        }
        let is_whole = |&area: &usize| !(after - written).overlaps(machine.areas.units[area]);
        self.close((fresh - bound).iter().filter(is_whole).collect());
        if let Some(clobbers) = data.and_then(|data| data.clobbers) {
            for area in self.open.iter() {
                let web = self.web(area);
                self.out.webs[web].reach -= self.clobbered[clobbers];
            }
        }
        let first = self.out.mentions.len();
        let mut touched = fresh | bound;
        for (&(reg, _, demand, _), web) in named.iter().zip(webs) {
            let web = web.unwrap_or_else(|| self.enter(reg));
            let [reach, short_in] =
                *self.known.entry((reg, demand)).or_insert_with(|| options(problem, reg, demand));
            self.out.webs[web].reach &= reach;
            self.out.mentions.push(Mention { web, class: demand.0, short_in });
            touched |= areas(reg);
        }
        for operand in fixed.iter().filter(|operand| !operand.access.writes()) {
            ends.extend(self.pin(operand.reg));
            touched |= areas(operand.reg);
        }
        let mentions = first..self.out.mentions.len();
        let is_move = !is_identity
            && data.map_or(matches!(step, Step::Move { .. }), |data| data.kind == InstKind::Copy);
        ends.extend(self.out.mentions[mentions.clone()].iter().map(|mention| mention.web));
        let ends = ends[..].try_into().ok().filter(|_| is_move);
        self.out.steps.push(StepWebs { mentions, ends });
        self.close(
            touched.iter().filter(|&area| !before.overlaps(machine.areas.units[area])).collect(),
        );
    }

    /// The web that `reg` is in. The other areas of a tuple get webs that cannot move.
    fn enter(&mut self, reg: Reg) -> Web {
        let mut areas = self.problem.machine.areas.of_register[reg].iter();
        let first = self.web(areas.next().expect("an allocatable register has an area"));
        for area in areas {
            let web = self.web(area);
            self.out.webs[web].reach = AreaSet::EMPTY;
        }
        first
    }

    /// The web that the fixed register `reg` is in, if a variable could have that. It cannot move.
    fn pin(&mut self, reg: Reg) -> Option<Web> {
        let web =
            (!self.problem.machine.areas.of_register[reg].is_empty()).then(|| self.enter(reg))?;
        self.out.webs[web].reach = AreaSet::EMPTY;
        Some(web)
    }

    fn finish(self) -> RegisterWebs {
        let Self { mut out, mut connected, .. } = self;
        let mut whole = |web: Web| Web::new(connected.find(web.index()));
        for web in out.webs.keys() {
            let reach = out.webs[web].reach;
            out.webs[whole(web)].reach &= reach;
        }
        out.segments.iter_mut().flatten().for_each(|(_, web)| *web = whole(*web));
        out.mentions.iter_mut().for_each(|mention| mention.web = whole(mention.web));
        let ends = out.steps.iter_mut().flat_map(|step| step.ends.iter_mut().flatten());
        ends.for_each(|web| *web = whole(*web));
        out
    }
}

/// The registers that `step` names, each with whether its area must be the same before and after.
fn named(problem: &Problem, step: &Step) -> SmallVec<[(Reg, Access, Demand, bool); 4]> {
    let (machine, is_identity) = (&*problem.machine, step.is_identity(problem));
    let whole = |class| (class, machine.all(class), None);
    let demand = match *step {
        Step::Inst { inst, ref locations, commuted } => {
            let data = &problem.insts[inst];
            let operands = data.operands.iter().zip(locations).enumerate();
            let registers = operands.filter_map(|(index, (operand, location))| {
                let is_bound = is_identity
                    || operand.early
                    || (data.merges && locations.iter().all(|other| other == location))
                    || operand.access == Access::Update
                    || data.ties(commuted).any(|(write, _)| write == index);
                let demand = (problem.vars[operand.var].class, operand.allowed, operand.sub);
                Some((location.register()?, operand.access, demand, is_bound))
            });
            return registers.collect();
        }
        Step::Recompute { remat, .. } => {
            (problem.remats[remat].class, problem.remats[remat].allowed, None)
        }
        Step::Move { class, .. }
        | Step::Swap { class, .. }
        | Step::Spill { class, .. }
        | Step::Reload { class, .. } => whole(class),
    };
    let mut named = SmallVec::new();
    step.for_each_location(problem, |location, access| {
        if let Location::Register(reg) = location {
            named.push((reg, access, demand, is_identity || access == Access::Update));
        }
    });
    named
}

/// The areas to which a mention of `reg` can go, and those in which it is short.
fn options(problem: &Problem, reg: Reg, (class, allowed, sub): Demand) -> [AreaSet; 2] {
    let machine = &*problem.machine;
    let bank = machine.areas.banks[machine.areas.of_class[class].bank];
    let passing = |test: &dyn Fn(Reg) -> bool| {
        bank.iter()
            .filter(|&area| machine.in_other_area(class, reg, area).is_some_and(test))
            .collect()
    };
    let is_short =
        |reg| machine.part(reg, sub).is_some_and(|part| machine.registers[part].is_short);
    [passing(&|reg| machine.is_among(class, allowed, reg)), passing(&is_short)]
}
