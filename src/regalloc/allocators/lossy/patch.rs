//! Adds spill code to an interference graph without knowing what is live around it.
//!
//! Whatever is live at a point was live after the nearest write before it in the block, or else at
//! the block's start. The first build remembers, for each temporary, all that is live after any of
//! its writes: its *definition edges*. A new temporary is set against all of those. That loses
//! precision where a temporary has several writes, or a value has died in between.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::passes::VCode;
use crate::regalloc::passes::assign::graph::{Builder, Findings, Graph};
use crate::regalloc::problem::{Problem, Site, Step, Temp};

/// What the first build leaves for the patches.
pub struct Memory {
    liveness: Liveness<Temp>,
    definition_edges: SecondaryMap<Temp, Vec<Temp>>,
}

pub fn build(vcode: &VCode) -> (Graph, Memory) {
    let liveness = Liveness::of_registers(vcode.problem, &vcode.code);
    let mut definition_edges: SecondaryMap<Temp, Vec<Temp>> = SecondaryMap::new();
    let mut graph = Graph::default();
    let mut builder = Builder::new(vcode, &mut graph, Findings::all());
    for site in vcode.code.sites() {
        builder.site(site, liveness.live_out(site), |step, live| {
            for temp in written(vcode.problem, step) {
                let edges = &mut definition_edges[temp];
                // Only when it would grow, so that many writes cost no more than a few.
                if edges.len() + live.len() > edges.capacity() {
                    edges.sort_unstable();
                    edges.dedup();
                    edges.reserve(edges.len());
                }
                edges.extend(live);
            }
        });
    }
    (graph, Memory { liveness, definition_edges })
}

impl Memory {
    /// Brings `graph` up to date with `vcode`, in which `spills` have just been spilled.
    pub fn patch(&self, vcode: &VCode, graph: &mut Graph, spills: &[Vec<Temp>]) {
        for &temp in spills.iter().flatten() {
            graph.nodes[temp].is_used = false;
            graph.nodes[temp].preferences.clear();
        }
        let first_new = Temp::new(graph.nodes.len());
        let mut sites = vcode.code.sites();
        sites.retain(|&site| vcode.code[site].iter().any(|s| names_from(vcode, s, first_new)));
        let mut builder = Builder::new(vcode, graph, Findings::EDGES);
        for &site in &sites {
            self.add_local_facts(vcode, &mut builder, site, first_new);
        }
        for &site in &sites {
            self.add_guessed_edges(vcode, graph, site, first_new);
        }
    }

    /// What the new temporaries' own steps demand, and their edges to other unspillable ones. These
    /// must be exact, since no spill could make up for a needless edge.
    fn add_local_facts(&self, vcode: &VCode, builder: &mut Builder, site: Site, first_new: Temp) {
        let spill_temp = |temp: Temp| vcode.temps[temp].is_unspillable.then_some(temp);
        let live_out: Vec<_> =
            self.liveness.live_out(site).iter().flat_map(|&t| spill_temp(t)).collect();
        builder.live.reset(&live_out);
        let mut fixed_live = vcode.fixed.live_out(site);
        for step in vcode.code[site].iter().rev() {
            if names_from(vcode, step, first_new)
                || builder.live.members().iter().any(|&temp| temp >= first_new)
            {
                let step = step.map_registers(|temp| builder.graph().leader(temp));
                builder.step(&step, fixed_live, site.frequency(vcode.problem));
            }
            builder
                .live
                .step_back(vcode.problem, step, |location| spill_temp(location.register()?));
            vcode.fixed.step_back(step, &mut fixed_live);
        }
    }

    fn add_guessed_edges(&self, vcode: &VCode, graph: &mut Graph, site: Site, first_new: Temp) {
        let is_spillable = |temp: &Temp| !vcode.temps[*temp].is_unspillable;
        let mut maybe_live = self.liveness.live_in(site);
        for step in &vcode.code[site] {
            let written = written(vcode.problem, step);
            if let Some(temp) = written.iter().copied().find(is_spillable) {
                maybe_live = &self.definition_edges[temp];
            }
            for new in written.into_iter().filter(|&temp| temp >= first_new) {
                for other in maybe_live.iter().copied().filter(is_spillable) {
                    if graph.nodes[other].is_used {
                        graph.separate(&vcode.problem.machine, new, graph.leader(other));
                    }
                }
            }
        }
    }
}

fn written(problem: &Problem, step: &Step<Temp>) -> SmallVec<[Temp; 2]> {
    let mut written = SmallVec::new();
    step.for_each_location(problem, |location, access| {
        written.extend(location.register().filter(|_| access.writes()));
    });
    written
}

/// Whether `step` names `first` or a later temporary.
fn names_from(vcode: &VCode, step: &Step<Temp>, first: Temp) -> bool {
    step.names_register(vcode.problem, |temp| temp >= first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::passes::spill::spill_everywhere;
    use crate::regalloc::testing::random;

    #[test]
    fn a_patched_graph_has_all_the_edges_of_a_rebuilt_one_and_sometimes_more() {
        let mut needless_edges = 0;
        for seed in 0..300 {
            let problem = random::problem(seed);
            let mut vcode = VCode::new(&problem);
            let (mut patched, memory) = build(&vcode);
            for stride in [3, 2] {
                let spillable = patched.used().filter(|&temp| patched.nodes[temp].is_spillable());
                let spills: Vec<_> = spillable.step_by(stride).map(|temp| vec![temp]).collect();
                spill_everywhere(&mut vcode, &spills);
                memory.patch(&vcode, &mut patched, &spills);
                let rebuilt = Graph::of(&vcode);
                for a in rebuilt.used() {
                    assert!((patched.nodes[a].allowed - rebuilt.nodes[a].allowed).is_empty());
                    for b in rebuilt.used() {
                        assert!(patched.interfere(a, b) || !rebuilt.interfere(a, b), "seed {seed}");
                        needless_edges +=
                            usize::from(patched.interfere(a, b) && !rebuilt.interfere(a, b));
                    }
                }
            }
        }
        assert!(needless_edges > 0);
    }
}
