//! Which of a region's values may move to other registers.

use rustc_hash::FxHashMap;

use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::problem::Reg;
use crate::regalloc::problem::packets::{Access, Processor, Region};

/// Operands that must share a register, and whose value is born and dies in the region.
pub struct Web {
    pub original: Reg,
    pub candidates: Vec<Reg>,
}

pub struct Webs {
    pub all: Vec<Web>,
    /// By operation and operand. `None` keeps its register.
    pub of_operand: Vec<Vec<Option<usize>>>,
}

/// The set that is joined by whatever is live across a border.
const PINNED: usize = 0;

impl Webs {
    /// A web that names both a pair and its half stays where it is.
    pub fn of(processor: &Processor, region: &Region) -> Self {
        let (mut sets, mut holders) = (UnionFind::new(1), FxHashMap::default());
        let mut nodes: Vec<Vec<usize>> = Vec::new();
        for data in &region.operations {
            let own = Vec::from_iter(data.operands.iter().map(|_| sets.add()));
            for (operand, &node) in data.operands.iter().zip(&own) {
                operand.tied_to.inspect(|&write| sets.unite(node, own[write]));
                if operand.access != Access::Write || data.guard.is_some() {
                    for unit in processor.units[operand.register].iter() {
                        sets.unite(node, holders.get(&unit).copied().unwrap_or(PINNED));
                    }
                }
            }
            for (operand, &node) in data.operands.iter().zip(&own) {
                if operand.access != Access::Read {
                    holders.extend(processor.units[operand.register].iter().map(|it| (it, node)));
                }
            }
            nodes.push(own);
        }
        for unit in region.live_out.iter() {
            holders.get(&unit).inspect(|&&node| sets.unite(node, PINNED));
        }

        let mut found: FxHashMap<usize, Web> = FxHashMap::default();
        let operands = region.operations.iter().flat_map(|data| &data.operands);
        for (operand, &node) in operands.zip(nodes.iter().flatten()) {
            let class = operand.class.map_or(&[][..], |class| &processor.classes[class]);
            let new = || Web { original: operand.register, candidates: class.to_vec() };
            let web = found.entry(sets.find(node)).or_insert_with(new);
            let is_whole = web.original == operand.register;
            web.candidates.retain(|reg| is_whole && class.contains(reg));
        }
        found.retain(|&set, web| set != PINNED && web.candidates.contains(&web.original));
        let (mut all, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut number = |&node: &usize| {
            let set = sets.find(node);
            if let Some(web) = found.remove(&set) {
                numbers.insert(set, all.len());
                all.push(web);
            }
            numbers.get(&set).copied()
        };
        let of_operand = nodes.iter().map(|own| own.iter().map(&mut number).collect()).collect();
        Self { all, of_operand }
    }
}
