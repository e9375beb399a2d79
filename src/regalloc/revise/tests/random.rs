//! Random functions, with the revisions that are proposed for them and with random ones.

use fastrand::Rng;

use super::Function;
use super::interpret::behaves_alike;
use crate::regalloc::allocators::DEFAULT;
use crate::regalloc::check;
use crate::regalloc::problem::{
    Access, Behaviour, Block, Effect, Extensions, Hoisting, Inst, InstKind, Lanes, Recomputation,
    Remat, Revision, Role, Snapshot, UpperHalf, Var,
};

/// What most of a function's instructions are.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Theme {
    Offsets,
    Flags,
    Sums,
    Products,
    Constants,
    Tuples,
    Vectors,
}

struct Generator {
    g: Function,
    rng: Rng,
    wide: Vec<Var>,
    narrow: [Var; 3],
    bytes: [Var; 2],
    vectors: [Var; 3],
    remats: [Remat; 2],
}

impl Generator {
    fn pick(&mut self, vars: impl Fn(&Self) -> &[Var]) -> Var {
        let index = self.rng.usize(..vars(self).len());
        vars(self)[index]
    }

    fn offset(&mut self) {
        let [a, b] = [(); 2].map(|()| self.pick(|this| &this.wide));
        let ([c, d], base) =
            ([(); 2].map(|()| self.pick(|this| &this.narrow)), self.pick(|this| &this.wide[..2]));
        let (g, rng) = (&mut self.g, &mut self.rng);
        let [new] = g.f.wide();
        let inst = match rng.u32(..12) {
            0..3 => g.op(Effect::Repeatable, &[new], &[base]),
            3 => g.low(UpperHalf::Extension, new, &[c]),
            4 => g.op(Effect::Loads, &[new], &[a]),
            5 => g.op(Effect::Computes, &[base], &[a, b]),
            6 => g.low(UpperHalf::Zeroed, c, &[d]),
            7 => g.low(UpperHalf::Extensible, c, &[if rng.bool() { a } else { d }]),
            8 => g.op(Effect::Barrier, &[], &[a]),
            _ => g.op(Effect::Stores, &[], &[a, b]),
        };
        self.wide.extend((g.f.problem.insts[inst].operands[0].var == new).then_some(new));
    }

    /// Arithmetic that may set the flags, and stores that read them.
    fn arithmetic(&mut self, flags: u32) {
        let [a, b, to] = [(); 3].map(|()| self.pick(|this| &this.wide));
        let (g, is_speculatable) = (&mut self.g, self.rng.u32(..8) > 0);
        let behaviour = match self.rng.u32(..8) {
            choice if choice < flags => {
                g.f.op_with(&[], &[a], "flags", Access::Read);
                Behaviour { effect: Effect::Stores, ..Behaviour::default() }
            }
            4.. => {
                g.f.op_with(&[to], &[a, b], "flags", Access::Write);
                Behaviour { is_speculatable, ..Behaviour::COMPUTES }
            }
            _ => {
                g.f.op(&[to], &[a]);
                Behaviour { is_speculatable, ..Behaviour::COMPUTES }
            }
        };
        g.describe(behaviour);
    }

    fn product(&mut self) {
        let [a, b, to] = [(); 3].map(|()| self.pick(|this| &this.wide));
        let g = &mut self.g;
        if self.rng.u32(..4) > 0 {
            g.f.op_with(&[], &[a], "r0", Access::Write).kind = InstKind::Copy;
            g.describe(Behaviour::COMPUTES);
        }
        g.f.op_with(&[to], &[b], "r0", Access::Read);
        g.describe(Behaviour { commutes_with_fixed: true, ..Behaviour::COMPUTES });
        g.op(Effect::Stores, &[], &[to]);
    }

    fn constant(&mut self) {
        let [a, b] = [(); 2].map(|()| self.pick(|this| &this.wide[..2]));
        let g = &mut self.g;
        match self.rng.u32(..8) {
            0..4 => {
                for var in [a, b] {
                    g.f.constant(var, self.remats[usize::from(self.rng.u32(..6) == 0)]);
                    g.describe(Behaviour::COMPUTES);
                }
            }
            4 => _ = g.op(Effect::Loads, &[a], &[a]),
            5 => _ = g.op(Effect::Stores, &[], &[a]),
            _ => {
                g.f.copy(a, b);
                g.describe(Behaviour::COMPUTES);
            }
        }
    }

    fn tuple(&mut self) {
        let (tuple, part, g) = (self.wide[0], self.bytes[self.rng.usize(..2)], &mut self.g);
        let sub = g.f.sub(if (part == self.bytes[0]) == (self.rng.u32(..8) > 0) {
            "low8"
        } else {
            "high8"
        });
        match self.rng.u32(..8) {
            0..3 => {
                let machine = &g.f.problem.machine;
                let allowed =
                    machine.select(g.f.class("wide"), |reg| machine.part(reg, Some(sub)).is_some());
                let to = &mut g.f.copy(tuple, part).operands[0];
                (to.access, to.sub, to.allowed) = (Access::Update, Some(sub), allowed);
                g.describe(Behaviour { fills_tuple: true, ..Behaviour::COMPUTES });
            }
            3 | 4 => _ = g.op(Effect::Loads, &[part], &[part]),
            5 => _ = g.op(Effect::Loads, &[tuple], &[]),
            6 => _ = g.op(Effect::Stores, &[], &[part]),
            _ => _ = g.op(Effect::Stores, &[], &[tuple]),
        }
    }

    fn vector(&mut self) {
        let [a, b] = [(); 2].map(|()| self.pick(|this| &this.vectors));
        let (lanes, effect, writes) = match self.rng.u32(..8) {
            0 => (Lanes::All, Effect::Stores, &[][..]),
            1..4 => (Lanes::First(8), Effect::Stores, &[][..]),
            4 => (Lanes::First(8), Effect::Computes, &[a][..]),
            _ => (Lanes::Parallel, Effect::Computes, &[a][..]),
        };
        self.g.f.op(writes, &[b]);
        self.g.describe(Behaviour { lanes, effect, ..Behaviour::default() });
    }
}

/// Straight runs of instructions in a tangle of blocks, with few registers.
fn random(rng: &mut Rng, theme: Theme) -> Function {
    let mut g = Function::new(4);
    let wide = g.f.wide::<4>().to_vec();
    let (narrow, bytes, vectors) = (
        [(); 3].map(|()| g.f.var("narrow")),
        [(); 2].map(|()| g.f.var("byte")),
        [(); 3].map(|()| g.f.var("quad")),
    );
    let remats = [(); 2].map(|()| g.f.remat(g.f.class("wide"), true));
    wide.iter().chain(&bytes).chain(&vectors).for_each(|&var| _ = g.op(Effect::Loads, &[var], &[]));
    narrow.iter().for_each(|&var| _ = g.low(UpperHalf::Zeroed, var, &[]));
    for name in ["flags", "r0"] {
        g.f.op_with(&[], &[], name, Access::Write);
        g.describe(Behaviour::COMPUTES);
    }
    let mut this = Generator { g, rng: rng.fork(), wide, narrow, bytes, vectors, remats };
    let count = rng.u32(1..5);
    for _ in 0..count {
        for _ in 0..rng.u32(..if theme == Theme::Offsets { 16 } else { 6 }) {
            match theme {
                Theme::Offsets => this.offset(),
                Theme::Flags => this.arithmetic(3),
                Theme::Sums => this.arithmetic(1),
                Theme::Products => this.product(),
                Theme::Constants => this.constant(),
                Theme::Tuples => this.tuple(),
                Theme::Vectors => this.vector(),
            }
        }
        this.g.f.block(1 << rng.u32(..6));
    }
    let Generator { mut g, mut wide, .. } = this;
    wide.retain(|_| theme == Theme::Offsets || rng.bool());
    wide.iter().for_each(|&var| _ = g.op(Effect::Stores, &[], &[var]));
    for from in 0..count {
        // Hoisting needs blocks that have one way in.
        let skips = theme == Theme::Sums && from + 2 <= count;
        let other = if skips {
            (from, rng.u32(from + 2..=count))
        } else {
            (from + 1, rng.u32(1..=from + 1))
        };
        g.f.edges(&[(from, from + 1), other]);
    }
    g
}

#[test]
fn revised_functions_do_what_they_did() {
    use Theme::*;
    let mut roles = Vec::new();
    for theme in [Offsets, Flags, Sums, Products, Constants, Tuples, Vectors] {
        for seed in 0..400 {
            let original = random(&mut Rng::with_seed(seed), theme);
            let function = original.revised();
            assert!(behaves_alike(&function, &original), "{theme:?}, seed {seed}");
            DEFAULT.allocate(&function.problem).unwrap();
            roles.extend(function.origins.values().map(|origin| origin.role));
        }
    }
    for role in [Role::Extended, Role::Dropped, Role::Repeated, Role::Snapshot] {
        assert!(roles.contains(&role), "no function has {role:?}");
    }
}

/// Tries a random revision on each of many functions. The checker must accept some and refuse some.
#[track_caller]
fn only_harmless_ones_are_accepted(
    theme: Theme,
    revision: fn(&mut Rng, &Function) -> Option<Revision>,
) {
    let mut verdicts = [0; 2];
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let original = random(&mut rng, theme);
        let Some(revision) = revision(&mut rng, &original) else { continue };
        let mut function = original.revisable();
        verdicts[usize::from(check::revise(&mut function, &revision).is_ok())] += 1;
        assert!(behaves_alike(&function, &original), "seed {seed}: {revision:?}");
    }
    assert!(verdicts.iter().all(|&count| count >= 10), "{verdicts:?}");
}

fn any_inst(rng: &mut Rng, g: &Function, test: fn(&Behaviour) -> bool) -> Option<Inst> {
    rng.choice(Vec::from_iter(
        g.f.problem.insts.keys().filter(|inst| test(&g.behaviours[inst.as_u32() as usize])),
    ))
}

/// An instruction that can be repeated, one of its variables, and some readers of that.
fn some_readers(rng: &mut Rng, g: &Function, operand: usize) -> Option<(Inst, Var, Vec<Inst>)> {
    let (insts, def) =
        (&g.f.problem.insts, any_inst(rng, g, |it| it.effect == Effect::Repeatable)?);
    let var = insts[def].operands[operand].var;
    let reads = |&inst: &Inst| {
        insts[inst].operands.iter().any(|o| (o.var, o.access) == (var, Access::Read))
    };
    let readers = Vec::from_iter(insts.keys().filter(reads).filter(|_| rng.bool()));
    (!readers.is_empty()).then_some((def, var, readers))
}

#[test]
fn orders() {
    for theme in [Theme::Offsets, Theme::Flags, Theme::Products] {
        only_harmless_ones_are_accepted(theme, |rng, g| {
            let block = Block::from_u32(rng.u32(..g.f.problem.blocks.len() as u32));
            let mut order = Vec::from_iter(g.f.problem.blocks[block].insts());
            let last = order.len().checked_sub(3)?;
            let (first, length) = (rng.usize(last.saturating_sub(4)..=last), rng.usize(2..=3));
            order[first..first + length].rotate_left(rng.usize(1..length));
            Some(Revision::Reorder(vec![(block, order)]))
        });
    }
}

#[test]
fn extensions() {
    only_harmless_ones_are_accepted(Theme::Offsets, |rng, g| {
        let relaxed = vec![any_inst(rng, g, |it| it.upper == UpperHalf::Extension)?];
        Some(Revision::Extensions(Extensions { relaxed, ..Extensions::default() }))
    });
    only_harmless_ones_are_accepted(Theme::Offsets, |rng, g| {
        let bypassed = vec![any_inst(rng, g, |it| it.upper == UpperHalf::Extension)?];
        Some(Revision::Extensions(Extensions { bypassed, ..Extensions::default() }))
    });
}

#[test]
fn snapshots_and_recomputations() {
    only_harmless_ones_are_accepted(Theme::Offsets, |rng, g| {
        let (_, var, readers) = some_readers(rng, g, 1)?;
        Some(Revision::Snapshots(vec![Snapshot { var, readers }]))
    });
    only_harmless_ones_are_accepted(Theme::Offsets, |rng, g| {
        let (def, _, readers) = some_readers(rng, g, 0)?;
        Some(Revision::Recompute(vec![Recomputation { def, readers: readers.into() }]))
    });
}

#[test]
fn hoistings() {
    only_harmless_ones_are_accepted(Theme::Sums, |rng, g| {
        let blocks = &g.f.problem.blocks;
        let from = rng.u32(..blocks.len() as u32 - 1);
        let [from, to] = [from, from + 1].map(|block| &blocks[Block::from_u32(block)]);
        let insts = Vec::from_iter(to.insts().take(3).filter(|_| rng.bool()));
        let before = from.insts().nth_back(rng.usize(..2))?;
        (!insts.is_empty()).then(|| Revision::Hoist(vec![Hoisting { insts, before }]))
    });
}

#[test]
fn commutations() {
    only_harmless_ones_are_accepted(Theme::Products, |rng, g| {
        Some(Revision::Commute(vec![any_inst(rng, g, |it| it.commutes_with_fixed)?]))
    });
}

#[test]
fn merges() {
    only_harmless_ones_are_accepted(Theme::Constants, |_, g| {
        Some(Revision::Merge(vec![g.f.problem.vars.keys().take(2).collect()]))
    });
}

#[test]
fn embeddings() {
    only_harmless_ones_are_accepted(Theme::Tuples, |rng, g| {
        let copies = (0..rng.u32(1..=2)).map(|_| any_inst(rng, g, |it| it.fills_tuple));
        Some(Revision::Embed(copies.collect::<Option<_>>()?))
    });
}

#[test]
fn narrowings() {
    only_harmless_ones_are_accepted(Theme::Vectors, |rng, g| {
        let vectors =
            g.f.problem.vars.iter().filter(|(_, var)| var.class == g.f.class("quad") && rng.bool());
        Some(Revision::Narrow(vectors.map(|(var, _)| (var, g.f.class("scalar"))).collect()))
    });
}
