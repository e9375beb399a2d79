mod interpret;
mod random;

use super::revise;
use crate::regalloc::allocators::DEFAULT;
use crate::regalloc::check;
use crate::regalloc::problem::{
    Behaviour, Effect, Extensions, Halves, Inst, InstKind, Problem, Revisable, Revision, Role,
    UpperHalf, Var,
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
        self.behaviours.push(Behaviour { effect, ..Behaviour::default() });
        self.f.problem.insts.keys().next_back().unwrap()
    }

    /// Gives a behaviour to the instruction that the builder has just added.
    fn describe(&mut self, behaviour: Behaviour) {
        self.behaviours.push(behaviour);
        assert_eq!(self.behaviours.len(), self.f.problem.insts.len());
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
        revise(&mut function, true).unwrap();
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
