//! Exchanges registers so that code takes fewer bytes: on x86-64 no REX prefix, and on RISC-V and
//! Thumb-2 two bytes in place of four. It adds no instruction, and for the size goal removes moves.
//!
//! A step takes two areas. The webs in them that overlap form Kempe chains, and each chain is exchanged
//! if that saves bytes.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use smallvec::SmallVec;

use crate::regalloc::analysis::register_webs::{Mention, RegisterWebs, Web};
use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::cost::bytes;
use crate::regalloc::frame::Usage;
use crate::regalloc::problem::{Allocation, AreaSet, Goal, Problem, ShortForm, Sizes};

/// For the size goal. Settling brings like code to like registers, which is what the outliner and tail
/// merging look for.
const SWEEPS: [Ties; 3] = [Ties::Stay, Ties::Settle, Ties::Settle];

pub fn shorten(problem: &Problem, allocation: &mut Allocation) {
    let (machine, is_for_size) = (&*problem.machine, problem.goal == Goal::Size);
    if !is_for_size && problem.insts.values().all(|data| data.short_form.is_empty()) {
        return;
    }
    let (mut search, frame) = (Search::new(problem, allocation), Frame::of(problem, allocation));
    for &ties in &SWEEPS[..if is_for_size { SWEEPS.len() } else { 1 }] {
        let pairs = if is_for_size { search.possible_pairs() } else { search.wanted_pairs() };
        for pair in pairs {
            if let Some(terms) = frame.terms(pair, &search.webs) {
                search.exchange(pair, terms, ties);
            }
        }
    }
    let RegisterWebs { webs, mentions, .. } = search.webs;
    let mut mentions = mentions.into_iter();
    for site in allocation.sites() {
        for step in allocation[site].iter_mut().rev() {
            step.rename_registers(|reg| {
                let Mention { web, class, .. } =
                    mentions.next().expect("each register is a mention");
                match machine.areas.of_register[reg].contains(webs[web].area) {
                    true => reg,
                    false => machine
                        .in_other_area(class, reg, webs[web].area)
                        .expect("it is within reach"),
                }
            });
        }
    }
}

/// What becomes of a chain whose exchange would neither save nor cost.
#[derive(Clone, Copy)]
enum Ties {
    Stay,
    /// It is exchanged if more instructions then name the area that comes first.
    Settle,
}

/// On what terms two areas may be exchanged.
#[derive(Clone, Copy, PartialEq)]
enum Terms {
    AnyChain,
    AllOrNothing,
    /// Any chain, if together they save more than this: the price of a new save.
    Toll(i32),
}

/// What must stay as it is for the prologue to cost what it does.
struct Frame {
    callee_saved: AreaSet,
    barred: AreaSet,
    is_at_entry: bool,
    /// The callee-saved areas that may come into use, and the bytes for each.
    on_offer: AreaSet,
    toll: i32,
}

impl Frame {
    fn of(problem: &Problem, allocation: &Allocation) -> Self {
        let (machine, prologue) = (&*problem.machine, Usage::of(problem, allocation).prologue());
        let short = problem.frame.callee_saved.iter().copied().filter(|&reg| {
            problem.goal == Goal::Size && prologue.saves > 0 && machine.registers[reg].is_short
        });
        Self {
            callee_saved: machine.areas.of_units(problem.callee_saved_units()),
            barred: machine.areas.of_units(
                problem.scratch_units() | machine.units_of(&problem.frame.outliner_links),
            ),
            is_at_entry: !prologue.is_frameless(problem.entry()),
            on_offer: machine.areas.of_registers(short),
            toll: machine.sizes.save.into(),
        }
    }

    fn terms(&self, pair: [usize; 2], webs: &RegisterWebs) -> Option<Terms> {
        let saved = pair.map(|area| self.callee_saved.contains(area));
        let is_new =
            |&area: &usize| self.callee_saved.contains(area) && webs.segments[area].is_empty();
        match (saved[0] == saved[1], pair.into_iter().find(is_new)) {
            _ if pair.iter().any(|&area| self.barred.contains(area)) => None,
            (true, Some(_)) => Some(Terms::AllOrNothing),
            (false, Some(new)) if self.is_at_entry && self.on_offer.contains(new) => {
                Some(Terms::Toll(self.toll))
            }
            (is_alike, None) if is_alike || self.is_at_entry => Some(Terms::AnyChain),
            _ => None,
        }
    }
}

/// A step whose bytes depend on its registers.
struct Form {
    mentions: Range<usize>,
    short: ShortForm,
    has_short_fixed_registers: bool,
    /// Of a move, under the size goal.
    ends: Option<[Web; 2]>,
}

struct Search {
    webs: RegisterWebs,
    sizes: Sizes,
    forms: Vec<Form>,
    /// The places in `forms` of those that name each web.
    forms_of: SecondaryMap<Web, SmallVec<[u32; 4]>>,
    /// How many steps name each web.
    weights: SecondaryMap<Web, i32>,
    /// In the step at hand, each web's place among those in the two areas.
    places: SecondaryMap<Web, Option<usize>>,
}

impl Search {
    fn new(problem: &Problem, allocation: &Allocation) -> Self {
        let webs = RegisterWebs::of(problem, allocation);
        let (mut forms, mut forms_of) = (Vec::new(), SecondaryMap::<Web, SmallVec<_>>::new());
        let steps = allocation.sites().into_iter().flat_map(|site| allocation[site].iter().rev());
        for (step, own) in steps.zip(&webs.steps).filter(|(step, _)| !step.is_identity(problem)) {
            let form = Form {
                mentions: own.mentions.clone(),
                short: bytes::short_form(problem, step),
                has_short_fixed_registers: bytes::has_short_fixed_registers(problem, step),
                ends: own.ends.filter(|_| problem.goal == Goal::Size),
            };
            if form.short.is_empty() && form.ends.is_none() {
                continue;
            }
            let place = forms.len() as u32;
            for &Mention { web, .. } in &webs.mentions[own.mentions.clone()] {
                if forms_of[web].last() != Some(&place) {
                    forms_of[web].push(place);
                }
            }
            forms.push(form);
        }
        let mut weights = SecondaryMap::new();
        webs.mentions.iter().for_each(|mention| weights[mention.web] += 1);
        let (sizes, places) = (problem.machine.sizes, SecondaryMap::new());
        Self { webs, sizes, forms, forms_of, weights, places }
    }

    /// Each area that makes instructions long, the worst first, with each that would make some short.
    fn wanted_pairs(&self) -> Vec<[usize; 2]> {
        let mut wants = vec![(0, AreaSet::EMPTY); self.webs.segments.len()];
        let forms = self.forms.iter().filter(|form| form.has_short_fixed_registers);
        for &Mention { web, short_in, .. } in
            forms.flat_map(|form| &self.webs.mentions[form.mentions.clone()])
        {
            let data = &self.webs.webs[web];
            if !short_in.contains(data.area) {
                let (count, better) = &mut wants[data.area];
                (*count, *better) = (*count + 1, *better | (short_in & data.reach));
            }
        }
        let worst_first = wants.into_iter().enumerate().sorted_by_key(|&(_, (count, _))| -count);
        worst_first
            .flat_map(|(area, (_, better))| better.iter().map(move |other| [area, other]))
            .collect()
    }

    /// Each two areas between which some web could move, unless it would go to a later one that
    /// is idle and no shorter.
    fn possible_pairs(&self) -> Vec<[usize; 2]> {
        let RegisterWebs { webs, segments, mentions, .. } = &self.webs;
        let used: AreaSet =
            (0..segments.len()).filter(|&area| !segments[area].is_empty()).collect();
        let mut partners = vec![AreaSet::EMPTY; segments.len()];
        for &Mention { web, short_in, .. } in mentions {
            let area = webs[web].area;
            partners[area] |= webs[web].reach & (used | short_in | AreaSet::before(area));
        }
        let pairs = partners.iter().enumerate().flat_map(|(area, others)| {
            let others = others.iter().filter(move |&other| other != area);
            others.map(move |other| [area.min(other), area.max(other)])
        });
        pairs.sorted().dedup().collect()
    }

    fn exchange(&mut self, pair @ [a, b]: [usize; 2], terms: Terms, ties: Ties) {
        let segments = &self.webs.segments;
        let both = segments[a].iter().merge_by(&segments[b], |x, y| x.0.start <= y.0.start);
        let both: Vec<_> = both.cloned().collect();
        let members = self.chains(&both, terms);
        let (mut taken, mut saved) = (Vec::new(), 0);
        // One at a time, since an instruction may name two chains.
        for chain in members.chunk_by(|x, y| x.0 == y.0) {
            let webs = || chain.iter().map(|&(_, web)| web);
            let data = &self.webs.webs;
            if !webs().all(|web| data[web].reach.contains(a + b - data[web].area)) {
                continue;
            }
            let breaks_tie = match ties {
                _ if terms != Terms::AnyChain => false,
                Ties::Stay => false,
                Ties::Settle => {
                    let sign = |web: Web| if data[web].area == a.min(b) { -1 } else { 1 };
                    webs().map(|web| sign(web) * self.weights[web]).sum::<i32>() > 0
                }
            };
            let forms = webs().flat_map(|web| self.forms_of[web].iter().copied());
            let mut forms: SmallVec<[u32; 32]> = forms.collect();
            if chain.len() > 1 {
                forms.sort_unstable();
                forms.dedup();
            }
            let before = self.bytes(&forms);
            self.flip(webs(), pair);
            let gain = before - self.bytes(&forms);
            if gain > 0 || (gain == 0 && breaks_tie) {
                saved += gain;
                taken.extend(webs());
            } else {
                self.flip(webs(), pair);
            }
        }
        if matches!(terms, Terms::Toll(toll) if saved <= toll) {
            self.flip(taken.drain(..), pair);
        }
        if !taken.is_empty() {
            let RegisterWebs { webs, segments, .. } = &mut self.webs;
            pair.into_iter().for_each(|area| segments[area].clear());
            both.into_iter().for_each(|segment| segments[webs[segment.1].area].push(segment));
        }
    }

    fn flip(&mut self, webs: impl Iterator<Item = Web>, [a, b]: [usize; 2]) {
        webs.for_each(|web| self.webs.webs[web].area = a + b - self.webs.webs[web].area);
    }

    /// The webs of `segments`, each after the number of its chain, and sorted.
    fn chains(&mut self, segments: &[(Range<u32>, Web)], terms: Terms) -> Vec<(usize, Web)> {
        let (mut members, mut chains, mut latest) = (Vec::new(), UnionFind::default(), None);
        for (time, web) in segments {
            let place = *self.places[*web].get_or_insert_with(|| {
                members.push((members.len(), *web));
                chains.add()
            });
            if let Some((_, earlier)) =
                latest.filter(|&(end, _)| time.start < end || terms == Terms::AllOrNothing)
            {
                chains.unite(earlier, place);
            }
            latest = latest.max(Some((time.end, place)));
        }
        for (place, web) in &mut members {
            (*place, self.places[*web]) = (chains.find(*place), None);
        }
        members.sort_unstable();
        members
    }

    /// What `forms` take as the webs now lie, beyond the least that they could.
    fn bytes(&self, forms: &[u32]) -> i32 {
        let area = |web: Web| self.webs.webs[web].area;
        let bytes = |form: &Form| {
            let mentions = &self.webs.mentions[form.mentions.clone()];
            let is_short = form.has_short_fixed_registers
                && mentions.iter().all(|each| each.short_in.contains(area(each.web)));
            let shares = |index: usize| {
                mentions.get(index).is_some_and(|input| area(input.web) == area(mentions[0].web))
            };
            let is_long = !form.short.is_empty() && !form.short.applies(is_short, shares);
            let long = i32::from(self.sizes.long) * i32::from(is_long);
            match form.ends {
                Some([to, from]) if area(to) == area(from) => 0,
                Some(_) => i32::from(self.sizes.copy) + long,
                None => long,
            }
        };
        forms.iter().map(|&form| bytes(&self.forms[form as usize])).sum()
    }
}
