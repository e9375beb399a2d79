use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use fastrand::Rng;
use rustc_hash::FxBuildHasher;

use super::revise;
use crate::regalloc::allocators::DEFAULT;
use crate::regalloc::check;
use crate::regalloc::problem::{
    Access, Behaviour, Block, Effect, Extensions, Halves, Inst, InstKind, Problem, Recomputation,
    Revisable, Revision, Role, Snapshot, UpperHalf, Var,
};
use crate::regalloc::testing::Builder;

/// A function whose instructions have behaviours.
struct Function {
    f: Builder,
    behaviours: Vec<Behaviour>,
}

impl Function {
    fn new(registers: usize) -> Self {
        Self { f: Builder::new(registers), behaviours: Vec::new() }
    }

    fn op(&mut self, effect: Effect, writes: &[Var], reads: &[Var]) -> Inst {
        self.f.op(writes, reads);
        self.behaviours.push(Behaviour { effect, upper: UpperHalf::Unknown });
        self.f.problem.insts.keys().next_back().unwrap()
    }

    /// An instruction that names only lower halves.
    fn low(&mut self, upper: UpperHalf, to: Var, reads: &[Var]) -> Inst {
        let inst = self.op(Effect::Computes, &[to], reads);
        self.behaviours.last_mut().unwrap().upper = upper;
        let (wide, low, problem) = (self.f.class("wide"), self.f.sub("low32"), &mut self.f.problem);
        for operand in &mut problem.insts[inst].operands {
            operand.sub = (problem.vars[operand.var].class == wide).then_some(low);
        }
        if upper == UpperHalf::Extensible {
            problem.insts[inst].kind = InstKind::Copy;
        }
        inst
    }

    fn revisable(&self) -> Revisable<'_> {
        let f = &self.f;
        let halves =
            Halves { narrow: f.class("narrow"), wide: f.class("wide"), low: f.sub("low32") };
        Revisable::new(&f.problem, self.behaviours.iter().copied().collect(), Some(halves))
    }

    fn revised(&self) -> Revisable<'_> {
        let mut function = self.revisable();
        revise(&mut function).unwrap();
        function
    }

    fn refusal(&self, revision: Revision) -> String {
        check::revise(&mut self.revisable(), &revision).unwrap_err().to_string()
    }
}

fn slots(problem: &Problem) -> usize {
    DEFAULT.allocate(problem).unwrap().allocation().slots.len()
}

#[test]
fn offsets_are_added_again_even_if_the_base_is_overwritten() {
    let mut g = Function::new(4);
    let ([base], sums) = (g.f.wide(), g.f.wide::<8>());
    g.op(Effect::Loads, &[base], &[]);
    sums.iter().for_each(|&sum| _ = g.op(Effect::Repeatable, &[sum], &[base]));
    g.op(Effect::Computes, &[base], &[base]);
    g.f.block(10);
    sums.iter().chain([&base]).for_each(|&sum| _ = g.op(Effect::Stores, &[], &[sum]));
    g.f.edges(&[(0, 1), (1, 1)]);
    assert!(slots(&g.f.problem) >= 5);
    // Those that were forecast to have registers are left alone.
    assert!(slots(&g.revised().problem) <= 2);
}

#[test]
fn loads_are_put_next_to_their_readers_only_where_registers_are_short() {
    for registers in [4, 24] {
        let mut g = Function::new(registers);
        let ([sum], terms) = (g.f.wide(), g.f.wide::<8>());
        terms.iter().chain([&sum]).for_each(|&term| _ = g.op(Effect::Loads, &[term], &[]));
        terms.iter().for_each(|&term| _ = g.op(Effect::Computes, &[sum], &[sum, term]));
        g.op(Effect::Stores, &[], &[sum]);
        assert_eq!(slots(&g.f.problem) > 0, registers == 4);
        assert_eq!(g.revised().is_revised(), registers == 4);
        assert_eq!(slots(&g.revised().problem), 0);
    }
}

#[test]
fn an_extension_in_a_loop_moves_to_the_truncation_before_it() {
    let mut g = Function::new(4);
    let ([whole, extended], index) = (g.f.wide(), g.f.var("narrow"));
    g.op(Effect::Loads, &[whole], &[]);
    g.low(UpperHalf::Extensible, index, &[whole]);
    g.f.block(10);
    let extension = g.low(UpperHalf::Extension, extended, &[index]);
    g.op(Effect::Stores, &[], &[extended]);
    g.low(UpperHalf::Zeroed, index, &[index]);
    g.f.edges(&[(0, 1), (1, 1)]);
    let roles = Vec::from_iter(g.revised().origins.values().map(|origin| origin.role));
    assert_eq!(roles, [Role::Kept, Role::Extended, Role::Dropped, Role::Kept, Role::Kept]);
    let relaxed = Extensions { relaxed: vec![extension], ..Extensions::default() };
    assert!(g.refusal(Revision::Extensions(relaxed)).contains("may have an upper half"));
}

/// Straight runs of instructions in a tangle of blocks, with few registers.
fn random(rng: &mut Rng) -> Function {
    let mut g = Function::new(4);
    let (mut wide, narrow) = (g.f.wide::<4>().to_vec(), [(); 3].map(|()| g.f.var("narrow")));
    wide.iter().for_each(|&var| _ = g.op(Effect::Loads, &[var], &[]));
    narrow.iter().for_each(|&var| _ = g.low(UpperHalf::Zeroed, var, &[]));
    let count = rng.u32(1..5);
    for _ in 0..count {
        for _ in 0..rng.u32(..16) {
            let [a, b] = [(); 2].map(|()| wide[rng.usize(..wide.len())]);
            let ([c, d], base) = ([(); 2].map(|()| narrow[rng.usize(..3)]), wide[rng.usize(..2)]);
            let [new] = g.f.wide();
            match rng.u32(..12) {
                0..3 => _ = g.op(Effect::Repeatable, &[new], &[base]),
                3 => _ = g.low(UpperHalf::Extension, new, &[c]),
                4 => _ = g.op(Effect::Loads, &[new], &[a]),
                5 => _ = g.op(Effect::Computes, &[base], &[a, b]),
                6 => _ = g.low(UpperHalf::Zeroed, c, &[d]),
                7 => _ = g.low(UpperHalf::Extensible, c, &[if rng.bool() { a } else { d }]),
                8 => _ = g.op(Effect::Barrier, &[], &[a]),
                _ => _ = g.op(Effect::Stores, &[], &[a, b]),
            }
            let last = g.f.problem.insts.values().next_back().unwrap();
            wide.extend((last.operands[0].var == new).then_some(new));
        }
        g.f.block(1 << rng.u32(..6));
    }
    wide.iter().for_each(|&var| _ = g.op(Effect::Stores, &[], &[var]));
    (0..count).for_each(|from| g.f.edges(&[(from, from + 1), (from + 1, rng.u32(1..=from + 1))]));
    g
}

/// Runs the function along one path, and sums up what it has done to memory.
fn run(function: &Revisable, original: &Function, seed: u64) -> u64 {
    fn mix(parts: impl Hash) -> u64 {
        FxBuildHasher.hash_one(parts)
    }
    const LOW: u64 = u32::MAX as u64;
    let (problem, halves) = (&*function.problem, function.halves.unwrap());
    let (mut rng, mut block, mut memory) = (Rng::with_seed(seed), problem.entry(), 0);
    let mut registers: BTreeMap<Var, u64> = BTreeMap::new();
    for _ in 0..20 {
        for inst in problem.blocks[block].insts() {
            let (data, origin) = (&problem.insts[inst], function.origins[inst]);
            let source = &original.f.problem.insts[origin.inst];
            let reads = data.operands.iter().enumerate().filter(|(_, o)| o.access == Access::Read);
            let inputs = Vec::from_iter(reads.map(|(index, operand)| {
                // A copy may vanish, and then the upper half stays.
                let is_low = data.kind == InstKind::Plain
                    && halves.is_low(&original.f.problem, &source.operands[index]);
                registers[&operand.var] & if is_low { LOW } else { u64::MAX }
            }));
            let Behaviour { effect, upper } = function.behaviours[inst];
            let value = match (effect, upper) {
                _ if data.kind == InstKind::Copy => inputs[0],
                (_, UpperHalf::Extension) => inputs[0],
                (_, UpperHalf::Zeroed) => mix((origin.inst, inputs)) & LOW,
                (Effect::Repeatable | Effect::Computes, _) => mix((origin.inst, inputs)),
                _ => mix((origin.inst, inputs, memory)),
            };
            if let Effect::Stores | Effect::Barrier = effect {
                memory = value;
            }
            registers
                .extend(data.operands.iter().filter(|o| o.access.writes()).map(|o| (o.var, value)));
        }
        let Some(&edge) = rng.choice(&problem.blocks[block].successors) else { break };
        block = problem.edges[edge].to;
    }
    memory
}

fn behaves_alike(function: &Revisable, original: &Function) -> bool {
    (0..8).all(|path| run(function, original, path) == run(&original.revisable(), original, path))
}

#[test]
fn revised_functions_do_what_they_did() {
    let mut roles = Vec::new();
    for seed in 0..400 {
        let original = random(&mut Rng::with_seed(seed));
        let function = original.revised();
        assert!(behaves_alike(&function, &original), "seed {seed}");
        DEFAULT.allocate(&function.problem).unwrap();
        roles.extend(function.origins.values().map(|origin| origin.role));
    }
    for role in [Role::Extended, Role::Dropped, Role::Repeated, Role::Snapshot] {
        assert!(roles.contains(&role), "no function has {role:?}");
    }
}

#[test]
fn the_checker_accepts_no_revision_that_changes_a_result() {
    // For each kind of revision: how many were refused, and how many made.
    let mut verdicts = [[0; 2]; 5];
    for seed in 0..4000 {
        let mut rng = Rng::with_seed(seed);
        let original = random(&mut rng);
        let (problem, kind) = (&original.f.problem, rng.usize(..5));
        let wanted = |&inst: &Inst| match (kind, original.behaviours[inst.as_u32() as usize]) {
            (1 | 2, behaviour) => behaviour.upper == UpperHalf::Extension,
            (_, behaviour) => behaviour.effect == Effect::Repeatable,
        };
        let Some(def) = rng.choice(Vec::from_iter(problem.insts.keys().filter(wanted))) else {
            continue;
        };
        let block = Block::from_u32(rng.u32(..problem.blocks.len() as u32));
        let mut order = Vec::from_iter(problem.blocks[block].insts());
        let var = problem.insts[def].operands[usize::from(kind == 3)].var;
        let reads = |&inst: &Inst| {
            problem.insts[inst].operands.iter().any(|o| (o.var, o.access) == (var, Access::Read))
        };
        let readers = Vec::from_iter(problem.insts.keys().filter(reads).filter(|_| rng.bool()));
        let revision = match kind {
            0 if order.len() > 2 => {
                let first = rng.usize(..order.len() - 2);
                order.swap(first, first + rng.usize(1..=2));
                Revision::Reorder(vec![(block, order)])
            }
            1 => Revision::Extensions(Extensions { relaxed: vec![def], ..Extensions::default() }),
            2 => Revision::Extensions(Extensions { bypassed: vec![def], ..Extensions::default() }),
            3 if !readers.is_empty() => Revision::Snapshots(vec![Snapshot { var, readers }]),
            4 if !readers.is_empty() => {
                Revision::Recompute(vec![Recomputation { def, readers: readers.into() }])
            }
            _ => continue,
        };
        let mut function = original.revisable();
        verdicts[kind][usize::from(check::revise(&mut function, &revision).is_ok())] += 1;
        assert!(behaves_alike(&function, &original), "seed {seed}: {revision:?}");
    }
    assert!(verdicts.as_flattened().iter().all(|&count| count >= 10), "{verdicts:?}");
}
