//! The part of a function that one model covers, and where values are at its borders.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::check::{Content, Need, Proved, Summary};
use crate::regalloc::problem::{Block, Edge, Inst, Location, Problem, Reg, Site, UnitSet, index};

const MAX_PAIRS: usize = 40_000;

index!(
    /// One value's place where fragments meet, which the model chooses.
    Congruence, "congruence"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// As the code outside the region has it.
    Pinned(Location),
    Open(Congruence),
}

pub struct CongruenceData {
    pub content: Content,
    /// Registers that an edge destroys.
    pub lost: Vec<Reg>,
}

/// Where something is at the entry or exit of a fragment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Held<T> {
    pub what: T,
    pub place: Place,
}

pub type Border = Vec<Held<Content>>;

/// A block, a run of one, or an edge.
pub struct Fragment {
    pub site: Site,
    /// In their present order.
    pub insts: Vec<Inst>,
    /// The places of those in the block's order, and of its steps in the block's.
    pub span: Range<usize>,
    pub steps: Range<usize>,
    pub entry: Border,
    pub exit: Border,
    /// The fixed units that are read later.
    pub fixed_out: UnitSet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Its optimum is the function's.
    Whole,
    /// Its solutions fit the code around it.
    Part,
    /// One block with free borders. Its optimum is a bound for that block.
    Relaxed,
}

pub struct Region {
    pub scope: Scope,
    pub fragments: Vec<Fragment>,
    pub congruences: PrimaryMap<Congruence, CongruenceData>,
    /// Edges that will have no code, since a block at one end can take it.
    pub bare_edges: Vec<Edge>,
}

fn pinned(summary: &Summary) -> impl Iterator<Item = Held<Content>> {
    let held = |need: &Need| Held { what: need.content, place: Place::Pinned(need.location) };
    summary.needs.iter().map(held)
}

fn contents(summary: &Summary) -> BTreeSet<Content> {
    summary.needs.iter().map(|need| need.content).collect()
}

fn is_critical(problem: &Problem, edge: Edge) -> bool {
    let data = &problem.edges[edge];
    data.splittable && problem.tail_edge(data.from).is_none() && !problem.head_takes_code(data.to)
}

impl Fragment {
    /// With no borders yet.
    fn of(problem: &Problem, proved: &Proved, site: Site) -> Self {
        let (insts, after): (Vec<Inst>, _) = match site {
            Site::Block(block) => (
                proved.allocation().insts(problem, block).collect(),
                proved.needs_before(problem, block, None).fixed,
            ),
            Site::Edge(edge) => (Vec::new(), proved.needs_at_entry(problem.edges[edge].to).fixed),
        };
        let (span, steps) = (0..insts.len(), 0..proved.allocation()[site].len());
        Self { site, insts, span, steps, entry: Vec::new(), exit: Vec::new(), fixed_out: after }
    }
}

impl Region {
    pub fn whole(problem: &Problem, proved: &Proved) -> Self {
        let blocks = problem.blocks.keys().collect();
        Self { scope: Scope::Whole, ..Self::of_blocks(problem, proved, &blocks) }
    }

    /// A block's entry is open if all the edges to it are inside.
    pub fn of_blocks(problem: &Problem, proved: &Proved, blocks: &BTreeSet<Block>) -> Self {
        let mut borders = Borders::default();
        let (mut fragments, mut bare_edges) = (Vec::new(), Vec::new());
        let is_open = |block| problem.predecessors(block).all(|from| blocks.contains(&from));
        let entry = |borders: &mut Borders, block| -> Border {
            let needs = &proved.needs_at_entry(block);
            match blocks.contains(&block) && is_open(block) {
                true => borders.open(Point::Entry(block), contents(needs)),
                false => pinned(needs).collect(),
            }
        };
        for &block in blocks {
            let mut exit = Vec::new();
            for &edge in &problem.blocks[block].successors {
                let data = &problem.edges[edge];
                if !blocks.contains(&data.to) {
                    exit.extend(pinned(&proved.needs_along(problem, edge)));
                    continue;
                }
                let (target, needed) =
                    (entry(&mut borders, data.to), contents(&proved.needs_at_entry(data.to)));
                if is_critical(problem, edge) {
                    let start = borders.open(Point::Exit(block), needed);
                    exit.extend(&start);
                    let empty = Fragment::of(problem, proved, Site::Edge(edge));
                    fragments.push(Fragment { entry: start, exit: target, ..empty });
                    continue;
                }
                bare_edges.push(edge);
                if is_open(data.to) {
                    let lost =
                        data.clobbers.map_or(&[][..], |set| &problem.clobber_sets[set].registers);
                    let start = borders.open(Point::Exit(block), needed);
                    borders.join(&start, &target, lost);
                    exit.extend(start);
                } else {
                    exit.extend(target);
                }
            }
            let whole = Fragment::of(problem, proved, Site::Block(block));
            fragments.push(Fragment { entry: entry(&mut borders, block), exit, ..whole });
        }
        let congruences = borders.settle(&mut fragments);
        Self { scope: Scope::Part, fragments, congruences, bare_edges }
    }

    /// About the instructions at `span` in the order of `block`. It is cut only before one that is
    /// kept, and that code may precede.
    pub fn window(problem: &Problem, proved: &Proved, block: Block, span: Range<usize>) -> Self {
        let whole = Fragment::of(problem, proved, Site::Block(block));
        let steps = &proved.allocation().blocks[block];
        let mut places = whole.insts.iter().enumerate();
        let cuts: Vec<(usize, usize)> = (steps.iter().enumerate())
            .filter_map(|(index, step)| {
                let inst = step.inst()?;
                let (place, _) = places.find(|&(_, &other)| other == inst)?;
                let is_joined = index == 0 || steps[index - 1].is_joined_to(step, problem);
                (!is_joined && !step.is_terminator(problem)).then_some((place, index))
            })
            .collect();
        let cut = |place| cuts.iter().copied().find(|cut| cut.0 >= place);
        let (start, end) = (cut(span.start).filter(|_| span.start > 0), cut(span.end));
        let start = start.or(cuts.last().copied().filter(|_| span.start > 0));
        let needs =
            |cut: Option<(usize, usize)>| proved.needs_before(problem, block, cut.map(|c| c.1));
        let entry = match start {
            Some(_) => pinned(&needs(start)).collect(),
            None => pinned(&proved.needs_at_entry(block)).collect(),
        };
        let after = needs(end);
        let (start, end) =
            (start.unwrap_or((0, 0)), end.unwrap_or((whole.span.end, whole.steps.end)));
        let fragment = Fragment {
            insts: whole.insts[start.0..end.0].to_vec(),
            span: start.0..end.0,
            steps: start.1..end.1,
            entry,
            exit: pinned(&after).collect(),
            fixed_out: after.fixed,
            ..whole
        };
        let (congruences, bare_edges) = Default::default();
        Self { scope: Scope::Part, fragments: vec![fragment], congruences, bare_edges }
    }

    /// What the block does not name can wait in memory for nothing, and is left out.
    pub fn relaxed(problem: &Problem, proved: &Proved, block: Block) -> Self {
        let whole = Fragment::of(problem, proved, Site::Block(block));
        let mut named = BTreeSet::new();
        for data in whole.insts.iter().map(|&inst| &problem.insts[inst]) {
            named.extend(data.operands.iter().map(|operand| Content::Var(operand.var)));
        }
        let is_named =
            |content: &Content| matches!(content, Content::Constant(_)) || named.contains(content);
        let mut borders = Borders::default();
        let mut open = |point, needs: &Summary| {
            borders.open(point, contents(needs).into_iter().filter(is_named))
        };
        let entry = open(Point::Entry(block), &proved.needs_at_entry(block));
        let mut exit = Vec::new();
        for &edge in &problem.blocks[block].successors {
            exit.extend(open(Point::Exit(block), &proved.needs_at_entry(problem.edges[edge].to)));
        }
        let mut fragments = vec![Fragment { entry, exit, ..whole }];
        let congruences = borders.settle(&mut fragments);
        Self { scope: Scope::Relaxed, fragments, congruences, bare_edges: Vec::new() }
    }

    /// Whether its model, which pairs the values of each fragment, is small enough to build.
    pub fn is_tractable(&self) -> bool {
        let open = |border: &Border| {
            border.iter().filter(|held| matches!(held.place, Place::Open(_))).count()
        };
        let values = |fragment: &Fragment| {
            fragment.insts.len() + open(&fragment.entry).max(open(&fragment.exit))
        };
        self.fragments.iter().map(|fragment| values(fragment).max(1).pow(2)).sum::<usize>()
            <= MAX_PAIRS
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    Entry(Block),
    Exit(Block),
}

/// Gives each content at each open point a congruence, and later merges those that edges join.
#[derive(Default)]
struct Borders {
    congruences: PrimaryMap<Congruence, CongruenceData>,
    known: BTreeMap<(Point, Content), Congruence>,
    joined: Vec<[Congruence; 2]>,
}

impl Borders {
    fn open(&mut self, point: Point, contents: impl IntoIterator<Item = Content>) -> Border {
        let place = |content| {
            let new = || self.congruences.push(CongruenceData { content, lost: Vec::new() });
            let congruence = *self.known.entry((point, content)).or_insert_with(new);
            Held { what: content, place: Place::Open(congruence) }
        };
        contents.into_iter().map(place).collect()
    }

    fn join(&mut self, from: &Border, to: &Border, lost: &[Reg]) {
        for (from, to) in from.iter().zip(to) {
            if let (Place::Open(from), Place::Open(to)) = (from.place, to.place) {
                self.joined.push([from, to]);
                self.congruences[to].lost.extend(lost);
            }
        }
    }

    fn settle(self, fragments: &mut [Fragment]) -> PrimaryMap<Congruence, CongruenceData> {
        let mut sets = UnionFind::new(self.congruences.len());
        self.joined.iter().for_each(|[a, b]| sets.unite(a.index(), b.index()));
        let (mut congruences, mut renamed) =
            (PrimaryMap::<Congruence, CongruenceData>::new(), BTreeMap::new());
        for (old, CongruenceData { content, lost }) in self.congruences {
            let new = || congruences.push(CongruenceData { content, lost: Vec::new() });
            let new = *renamed.entry(sets.find(old.index())).or_insert_with(new);
            congruences[new].lost.extend(lost);
        }
        for border in
            fragments.iter_mut().flat_map(|fragment| [&mut fragment.entry, &mut fragment.exit])
        {
            for Held { place, .. } in border.iter_mut() {
                if let Place::Open(congruence) = place {
                    *congruence = renamed[&sets.find(congruence.index())];
                }
            }
            border.sort_unstable();
            border.dedup();
        }
        congruences
    }
}
