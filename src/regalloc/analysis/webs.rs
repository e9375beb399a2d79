//! The webs of code whose names have many writes, found as if by rebuilding SSA form.
//!
//! Each write makes a value, and so does each name that is live into a site: a φ, whose arguments
//! are the name's values at the ends of the predecessors. A write that keeps part of its register,
//! or is tied to a read, is tied to the value before it. A *web* is the values that φs and ties
//! connect. It is the least that can have a register of its own without new moves.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::liveness::Liveness;
use super::union_find::UnionFind;
use crate::regalloc::problem::{Access, Code, Location, Problem, SiteMap, Step};

/// Of temporaries, or of slots.
pub struct Webs<T: EntityRef> {
    /// The name that each web was made from.
    pub names: PrimaryMap<T, T>,
    /// The web of each name in the code, step by step.
    pub of_mention: Vec<T>,
}

/// The result of one write or one φ.
type Value = usize;

struct Values<T: EntityRef> {
    names: Vec<T>,
    connected: UnionFind,
    current: SecondaryMap<T, Option<Value>>,
    of_mention: Vec<Value>,
}

impl<T: EntityRef> Webs<T> {
    /// `liveness` must leave no name out.
    pub fn of<R: Copy>(
        problem: &Problem,
        code: &Code<R>,
        liveness: &Liveness<T>,
        name: impl Fn(Location<R>) -> Option<T> + Copy,
    ) -> Self {
        let (sites, (names, connected, current, of_mention)) = (code.sites(), Default::default());
        let mut values = Values { names, connected, current, of_mention };
        // A site's φs are numbered in the order of its live-in list.
        let mut first_phi: SiteMap<Value> = SiteMap::default();
        for &site in &sites {
            first_phi[site] = values.names.len();
            liveness.live_in(site).iter().for_each(|&name| _ = values.add(name));
        }
        let phis = |site| liveness.live_in(site).iter().copied().zip(first_phi[site]..);
        for &site in &sites {
            phis(site).for_each(|(name, phi)| values.current[name] = Some(phi));
            code[site].iter().for_each(|step| values.step(problem, step, name));
            for next in code.successors(problem, site) {
                phis(next).for_each(|(name, phi)| values.connect(Some(phi), values.current[name]));
            }
        }
        let mut names = PrimaryMap::new();
        let mut of_value: Vec<T> = Vec::with_capacity(values.names.len());
        for (value, &name) in values.names.iter().enumerate() {
            let known = of_value.get(values.connected.find(value)).copied();
            of_value.push(known.unwrap_or_else(|| names.push(name)));
        }
        Self { names, of_mention: values.of_mention.iter().map(|&value| of_value[value]).collect() }
    }
}

impl<T: EntityRef> Values<T> {
    fn add(&mut self, name: T) -> Value {
        self.names.push(name);
        self.connected.add()
    }

    fn connect(&mut self, a: Option<Value>, b: Option<Value>) {
        if let (Some(a), Some(b)) = (a, b) {
            self.connected.unite(a, b);
        }
    }

    fn step<R: Copy>(
        &mut self,
        problem: &Problem,
        step: &Step<R>,
        name: impl Fn(Location<R>) -> Option<T>,
    ) {
        let mut written: SmallVec<[(T, Value); 2]> = SmallVec::new();
        let mut of_operand: SmallVec<[Option<Value>; 4]> = SmallVec::new();
        step.for_each_location(problem, |location, access| {
            let Some(name) = name(location) else { return of_operand.push(None) };
            let known = match access {
                Access::Read => self.current[name],
                Access::Undef => None,
                _ => written.iter().find(|write| write.0 == name).map(|write| write.1),
            };
            let value = known.unwrap_or_else(|| self.add(name));
            if access.writes() {
                written.push((name, value));
            }
            if access == Access::Update {
                self.connect(Some(value), self.current[name]);
            }
            of_operand.push(Some(value));
            self.of_mention.push(value);
        });
        if let Step::Inst { inst, commuted, .. } = *step {
            for (write, read) in problem.insts[inst].ties(commuted) {
                self.connect(of_operand[write], of_operand[read]);
            }
        }
        for &(name, value) in &written {
            self.current[name] = Some(value);
        }
    }
}
