//! How often each block runs per call of its function. MIR records only branch probabilities.
//!
//! A block runs as often as control flows into it, which is one linear equation per block. LLVM
//! solves these loop by loop, and so must approximate a loop with several entries. Here each
//! strongly connected component is solved as a whole, which needs no loop structure: the result is
//! LLVM's on a reducible graph and still satisfies the equations on an irreducible one.

mod components;
mod flow;
mod magnitude;
#[cfg(test)]
mod tests;

use self::components::components_in_flow_order;
use self::flow::Network;
use self::magnitude::Magnitude;

/// How many times a loop without an exit is deemed to run, as in LLVM.
const ENDLESS_LOOP_TRIPS: f64 = 4096.0;

/// LLVM's least probability. It counts an edge that is "never" taken as taken this often, so that
/// cold blocks can still be compared with each other.
const LEAST_PROBABILITY: f64 = 1.0 / (1u64 << 31) as f64;

/// The frequency of each block, given its successors and their weights. Block 0 is entered once.
///
/// Weights count relative to the block's other weights; if all are 0 they count alike. The result
/// is 0 for an unreachable block, and between 2^-256 and 2^256 for any other.
pub fn block_frequencies(successors: &[Vec<(usize, u32)>]) -> Vec<f64> {
    let mut frequencies = vec![0.0; successors.len()];
    let mut inflow = vec![Magnitude::ZERO; successors.len()];
    if let Some(entry) = inflow.first_mut() {
        *entry = Magnitude::ONE;
    }
    // Each block's place in its component. No edge leads back to a component that is solved.
    let mut node_of = vec![None; successors.len()];

    for blocks in components_in_flow_order(successors) {
        for (node, &block) in blocks.iter().enumerate() {
            node_of[block] = Some(node);
        }
        let mut network = Network::new(blocks.iter().map(|&block| inflow[block]));
        let mut edges = blocks.iter().flat_map(|&block| &successors[block]);
        let is_endless = edges.all(|&(to, _)| node_of[to].is_some());
        for (from, &block) in blocks.iter().enumerate() {
            if successors[block].is_empty() {
                network.add_exit(from, Magnitude::ONE);
            }
            for (successor, probability) in probabilities(&successors[block]) {
                match node_of[successor] {
                    None => network.add_exit(from, probability),
                    // Pretend that each return to the header may end the loop instead.
                    Some(0) if is_endless => {
                        let leaving = 1.0 / ENDLESS_LOOP_TRIPS;
                        network.add_exit(from, probability * Magnitude::from(leaving));
                        network.add_edge(from, 0, probability * Magnitude::from(1.0 - leaving));
                    }
                    Some(to) => network.add_edge(from, to, probability),
                }
            }
        }
        for (&block, frequency) in blocks.iter().zip(network.solve()) {
            frequencies[block] = frequency.saturate();
            for (successor, probability) in probabilities(&successors[block]) {
                inflow[successor] += frequency * probability;
            }
        }
    }
    frequencies
}

fn probabilities(edges: &[(usize, u32)]) -> impl Iterator<Item = (usize, Magnitude)> {
    let total = edges.iter().map(|&(_, weight)| f64::from(weight)).sum::<f64>().max(1.0);
    let share =
        move |weight| if weight == 0 { LEAST_PROBABILITY } else { f64::from(weight) / total };
    let shares: f64 = edges.iter().map(|&(_, weight)| share(weight)).sum();
    edges
        .iter()
        .map(move |&(successor, weight)| (successor, Magnitude::from(share(weight) / shares)))
}
