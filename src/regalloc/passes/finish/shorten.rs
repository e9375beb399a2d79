//! Exchanges registers so that more instructions have their short form: on x86-64 no REX prefix, and on
//! RISC-V two bytes. It adds and removes no instruction.
//!
//! A step takes two areas. The webs in them that overlap form Kempe chains, and each chain is exchanged
//! if more instructions get shorter than longer.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use crate::regalloc::analysis::register_webs::{Mention, RegisterWebs, Web};
use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::frame::Usage;
use crate::regalloc::problem::{Allocation, AreaSet, Problem};

pub fn shorten(problem: &Problem, allocation: &mut Allocation) {
    let machine = &*problem.machine;
    if !problem.insts.values().any(|data| data.has_short_form) {
        return;
    }
    let mut search = Search::new(RegisterWebs::of(problem, allocation));
    let frame = Frame::of(problem, allocation);
    for pair in search.wanted_pairs() {
        if let Some(extent) = frame.extent(pair, &search.webs) {
            search.exchange(pair, extent);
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

/// How much of two areas may be exchanged at a time.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    AnyChain,
    AllOrNothing,
}

/// What must stay as it is for the prologue to cost what it does.
struct Frame {
    callee_saved: AreaSet,
    scratch: AreaSet,
    is_at_entry: bool,
}

impl Frame {
    fn of(problem: &Problem, allocation: &Allocation) -> Self {
        let areas = &problem.machine.areas;
        Self {
            callee_saved: areas.of_units(problem.callee_saved_units()),
            scratch: areas.of_units(problem.scratch_units()),
            is_at_entry: !Usage::of(problem, allocation).prologue().is_frameless(problem.entry()),
        }
    }

    fn extent(&self, pair: [usize; 2], webs: &RegisterWebs) -> Option<Extent> {
        let saved = pair.map(|area| self.callee_saved.contains(area));
        let needs_new_save =
            |&area: &usize| self.callee_saved.contains(area) && webs.segments[area].is_empty();
        match (saved[0] == saved[1], pair.iter().any(needs_new_save)) {
            _ if pair.iter().any(|&area| self.scratch.contains(area)) => None,
            (true, true) => Some(Extent::AllOrNothing),
            (is_alike, false) if is_alike || self.is_at_entry => Some(Extent::AnyChain),
            _ => None,
        }
    }
}

struct Search {
    webs: RegisterWebs,
    /// The short forms that name each web, as places in [`RegisterWebs::short_forms`].
    forms: SecondaryMap<Web, Vec<usize>>,
    /// In the step at hand, each web's place among those in the two areas.
    places: SecondaryMap<Web, Option<usize>>,
}

impl Search {
    fn new(webs: RegisterWebs) -> Self {
        let mut forms: SecondaryMap<Web, Vec<usize>> = SecondaryMap::with_capacity(webs.webs.len());
        for (form, mentions) in webs.short_forms.iter().enumerate() {
            for &Mention { web, .. } in &webs.mentions[mentions.clone()] {
                if forms[web].last() != Some(&form) {
                    forms[web].push(form);
                }
            }
        }
        Self { webs, forms, places: SecondaryMap::new() }
    }

    /// Each area that makes instructions long, the worst first, with each that would make some short.
    fn wanted_pairs(&self) -> Vec<[usize; 2]> {
        let mut wants = vec![(0, AreaSet::EMPTY); self.webs.segments.len()];
        for &Mention { web, short_in, .. } in
            self.webs.short_forms.iter().flat_map(|form| &self.webs.mentions[form.clone()])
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

    fn exchange(&mut self, pair @ [a, b]: [usize; 2], extent: Extent) {
        let Self { webs: RegisterWebs { webs, segments, mentions, short_forms }, forms, places } =
            self;
        let other = |area| a + b - area;
        let both: Vec<_> = segments[a]
            .iter()
            .merge_by(&segments[b], |x, y| x.0.start <= y.0.start)
            .cloned()
            .collect();
        let (mut members, mut chains, mut latest) = (Vec::new(), UnionFind::default(), None);
        for (time, web) in &both {
            let place = *places[*web].get_or_insert_with(|| {
                members.push(*web);
                chains.add()
            });
            if let Some((_, earlier)) =
                latest.filter(|&(end, _)| time.start < end || extent == Extent::AllOrNothing)
            {
                chains.unite(earlier, place);
            }
            latest = latest.max(Some((time.end, place)));
        }
        let chain_of: Vec<usize> = (0..members.len()).map(|place| chains.find(place)).collect();
        // By chain: how many more instructions would be short, unless it cannot be exchanged.
        let mut gains = vec![Some(0); members.len()];
        for (&web, &chain) in members.iter().zip(&chain_of) {
            gains[chain] = gains[chain].filter(|_| webs[web].reach.contains(other(webs[web].area)));
        }
        for (&web, &chain) in members.iter().zip(&chain_of) {
            let Some(gain) = &mut gains[chain] else { continue };
            let takes_part = |mention: &Mention| {
                places[mention.web].is_some_and(|place| chain_of[place] == chain)
            };
            for form in forms[web].iter().map(|&form| &mentions[short_forms[form].clone()]) {
                let is_short = |exchanged: bool| {
                    form.iter().all(|mention| {
                        let area = webs[mention.web].area;
                        mention.short_in.contains(if exchanged && takes_part(mention) {
                            other(area)
                        } else {
                            area
                        })
                    })
                };
                // A form is counted for the first of its webs in the chain.
                if form
                    .iter()
                    .find(|mention| takes_part(mention))
                    .is_some_and(|first| first.web == web)
                {
                    *gain += i32::from(is_short(true)) - i32::from(is_short(false));
                }
            }
        }
        for (&web, &chain) in members.iter().zip(&chain_of) {
            if gains[chain] > Some(0) {
                webs[web].area = other(webs[web].area);
            }
            places[web] = None;
        }
        if gains.iter().any(|&gain| gain > Some(0)) {
            pair.into_iter().for_each(|area| segments[area].clear());
            both.into_iter().for_each(|segment| segments[webs[segment.1].area].push(segment));
        }
    }
}
