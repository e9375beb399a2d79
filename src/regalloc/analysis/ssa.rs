//! Rebuilds SSA form for code whose names have many writes.
//!
//! Each write makes a value, and so does each name that is live into a site: a φ, whose arguments
//! are the name's values at the ends of the predecessors. A write that keeps part of its register,
//! or is tied to a read, is tied to the value before it. A *web* is the values that φs and ties
//! connect. It is the least that can have a register of its own without new moves.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::liveness::Liveness;
use super::union_find::UnionFind;
use crate::regalloc::problem::{Access, Code, Location, Problem, SiteMap, Step, index};

index!(
    /// The result of one write or one φ.
    Value, "v"
);

pub struct Ssa<R> {
    pub code: Code<Value>,
    /// The name that each value was made from.
    pub names: PrimaryMap<Value, R>,
    /// Each φ with each of its arguments, and each tied write with its read.
    links: Vec<(Value, Value)>,
}

impl<R: EntityRef> Ssa<R> {
    pub fn of(problem: &Problem, code: &Code<R>) -> Self {
        let liveness = Liveness::of_registers(problem, code);
        let renamed = Code { slots: code.slots.clone(), ..Code::empty(problem) };
        let mut this = Self { code: renamed, names: PrimaryMap::new(), links: Vec::new() };
        let sites = code.sites();
        // A site's φs are numbered in the order of its live-in list.
        let mut first_phi: SiteMap<usize> = SiteMap::default();
        for &site in &sites {
            first_phi[site] = this.names.len();
            liveness.live_in(site).iter().for_each(|&name| _ = this.names.push(name));
        }
        let phis = |site| liveness.live_in(site).iter().zip((first_phi[site]..).map(Value::new));
        let mut current: SecondaryMap<R, Option<Value>> = SecondaryMap::new();
        for &site in &sites {
            phis(site).for_each(|(&name, phi)| current[name] = Some(phi));
            let steps = code[site].iter().map(|step| this.rename(problem, step, &mut current));
            this.code[site] = steps.collect();
            for next in code.successors(problem, site) {
                this.links
                    .extend(phis(next).filter_map(|(&name, phi)| Some((phi, current[name]?))));
            }
        }
        this
    }

    /// By value: the least value of its web.
    pub fn webs(&self) -> PrimaryMap<Value, Value> {
        let mut sets = UnionFind::new(self.names.len());
        for &(a, b) in &self.links {
            sets.unite(a.index(), b.index());
        }
        self.names.keys().map(|value| Value::new(sets.find(value.index()))).collect()
    }

    fn rename(
        &mut self,
        problem: &Problem,
        step: &Step<R>,
        current: &mut SecondaryMap<R, Option<Value>>,
    ) -> Step<Value> {
        let mut written: SmallVec<[(R, Value); 2]> = SmallVec::new();
        let mut values: SmallVec<[Option<Value>; 4]> = SmallVec::new();
        step.for_each_location(problem, |location, access| {
            let Location::Register(name) = location else { return values.push(None) };
            let known = match access {
                Access::Read => current[name],
                Access::Undef => None,
                _ => written.iter().find(|write| write.0 == name).map(|write| write.1),
            };
            let value = known.unwrap_or_else(|| self.names.push(name));
            if access.writes() {
                written.push((name, value));
            }
            self.links
                .extend(current[name].filter(|_| access == Access::Update).map(|v| (value, v)));
            values.push(Some(value));
        });
        if let Step::Inst { inst, commuted, .. } = *step {
            let ties = problem.insts[inst].ties(commuted);
            self.links.extend(ties.filter_map(|(write, read)| values[write].zip(values[read])));
        }
        for (name, value) in written {
            current[name] = Some(value);
        }
        let mut values = values.into_iter().flatten();
        step.map_registers(|_| values.next().expect("both visit a step's registers in one order"))
    }
}
