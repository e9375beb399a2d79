use std::fmt::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use super::block_frequencies;

type Graph = Vec<Vec<(usize, u32)>>;

#[test]
fn weights_are_relative_and_unreachable_blocks_never_run() {
    let graph = [
        vec![(1, 1), (2, 2), (2, 1)],
        vec![(3, 0), (4, 0)],
        vec![],
        vec![],
        vec![],
        vec![(5, 1), (1, 1)],
    ];
    assert_eq!(block_frequencies(&graph), [1.0, 0.25, 0.75, 0.125, 0.125, 0.0]);
    assert_eq!(block_frequencies(&[]), [0.0; 0]);
}

#[test]
fn reducible_graphs_agree_with_llvm() {
    let endless_nest =
        vec![vec![(1, 3), (4, 1)], vec![(2, 1)], vec![(2, 7), (3, 1)], vec![(1, 1)], vec![]];
    let exit_never_taken = vec![vec![(1, 1)], vec![(1, 1), (2, 0)], vec![]];
    let mut graphs = vec![endless_nest, exit_never_taken];
    let mut random = fastrand::Rng::with_seed(1);
    graphs.extend((0..200).map(|_| structured_graph(&mut random, 60)));
    for (graph, expected) in graphs.iter().zip(frequencies_from_llvm(&graphs)) {
        assert_close(&block_frequencies(graph), &expected, 1e-3);
    }
}

/// LLVM shares a loop's mass among its entries by guess, but is right where they are alike.
#[test]
fn symmetric_irreducible_graphs_agree_with_llvm() {
    let two_entries =
        vec![vec![(1, 1), (2, 1)], vec![(2, 7), (3, 1)], vec![(1, 7), (3, 1)], vec![]];
    let graphs = [two_entries, threaded_interpreter(5, 3), threaded_interpreter(60, 10)];
    for (graph, expected) in graphs.iter().zip(frequencies_from_llvm(&graphs)) {
        assert_close(&block_frequencies(graph), &expected, 1e-3);
    }
}

#[test]
fn irreducible_graphs_satisfy_the_flow_equations() {
    let mut random = fastrand::Rng::with_seed(2);
    for blocks in (3..100).chain([3000]) {
        assert_flow_is_conserved(&tangled_graph(&mut random, blocks));
    }
}

#[test]
fn a_dense_loop_with_a_rare_exit_converges() {
    let mut graph = threaded_interpreter(300, 1);
    let mut random = fastrand::Rng::with_seed(3);
    for (_, weight) in graph.iter_mut().flatten().filter(|(successor, _)| *successor <= 300) {
        *weight = random.u32(1..10_000_000);
    }
    assert_flow_is_conserved(&graph);
}

#[test]
fn a_deep_nest_saturates_inside_and_is_exact_outside() {
    // Headers are blocks 1 to `depth`; latches follow, from the innermost out.
    let depth = 25_000;
    let mut graph: Graph = (0..=depth).map(|block| vec![(block + 1, 1)]).collect();
    graph.extend((1..=depth).map(|level| vec![(depth + 1 - level, 31), (depth + level + 1, 1)]));
    graph.push(vec![]);
    let frequencies = timed(&graph);
    assert_close(&frequencies[..4], &[1.0, 32.0, 1024.0, 32768.0], 1e-9);
    assert_close(&frequencies[2 * depth..], &[32.0, 1.0], 1e-9);
    assert_eq!(frequencies[depth], 2f64.powi(256));
}

#[test]
fn huge_graphs_are_solved_quickly() {
    let cases = 50_000;
    let mut switch = vec![vec![(1, 1)], (2..cases + 3).map(|case| (case, 1)).collect()];
    switch.extend(vec![vec![(1, 1)]; cases]);
    switch.push(vec![]);
    assert_flow_is_conserved(&switch);
    assert_flow_is_conserved(&structured_graph(&mut fastrand::Rng::with_seed(4), 50_000));
}

/// Grows a graph by splitting blocks into sequences, branches, loops, and loops with a `break`.
fn structured_graph(random: &mut fastrand::Rng, blocks: usize) -> Graph {
    let mut graph = vec![vec![(1, 1)], vec![]];
    while graph.len() < blocks {
        let (head, body, tail) = (random.usize(1..graph.len()), graph.len(), graph.len() + 1);
        let (from_head, from_body) = match random.u8(..4) {
            0 => (vec![body], vec![tail]),
            1 => (vec![body, tail], vec![tail]),
            2 => (vec![body], vec![head, tail]),
            _ => (vec![body, tail], vec![head, tail]),
        };
        let mut weigh = |blocks: Vec<usize>| {
            blocks.into_iter().map(|block| (block, random.u32(1..20))).collect()
        };
        let from_tail = std::mem::replace(&mut graph[head], weigh(from_head));
        graph.extend([weigh(from_body), from_tail]);
    }
    graph
}

/// A chain to the exit, from each block of which control may also go anywhere.
fn tangled_graph(random: &mut fastrand::Rng, blocks: usize) -> Graph {
    let edges = |block| {
        [block + 1, random.usize(1..blocks), random.usize(1..blocks)]
            .map(|to| (to, random.u32(1..20)))
    };
    (0..blocks - 1).map(edges).map(Vec::from).chain([vec![]]).collect()
}

/// Every handler jumps to every handler with weight 1, or leaves.
fn threaded_interpreter(handlers: usize, exit_weight: u32) -> Graph {
    let dispatch = || (1..=handlers).map(|handler| (handler, 1));
    let mut graph = vec![dispatch().collect()];
    graph.extend(vec![dispatch().chain([(handlers + 1, exit_weight)]).collect(); handlers]);
    graph.push(vec![]);
    graph
}

fn frequencies_from_llvm(graphs: &[Graph]) -> Vec<Vec<f64>> {
    let module: String =
        graphs.iter().enumerate().map(|(number, graph)| function_ir(number, graph)).collect();
    let file = tempfile::NamedTempFile::with_suffix(".ll").unwrap();
    std::fs::write(&file, module).unwrap();
    let output = Command::new("opt-19")
        .args(["-disable-output", "-passes=print<block-freq>"])
        .arg(file.path())
        .output()
        .expect("opt-19 is installed");
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{report}");
    let frequency =
        |line: &str| Some(line.split_once("float = ")?.1.split_once(',')?.0.parse().unwrap());
    let functions = report.split("block-frequency-info:").skip(1);
    let frequencies: Vec<_> =
        functions.map(|function| function.lines().filter_map(frequency).collect()).collect();
    assert_eq!(frequencies.len(), graphs.len());
    frequencies
}

fn function_ir(number: usize, graph: &Graph) -> String {
    let mut ir = format!("define void @f{number}(i32 %x) {{\n");
    for (block, edges) in graph.iter().enumerate() {
        let Some(((default, _), others)) = edges.split_first() else {
            writeln!(ir, "b{block}: ret void").unwrap();
            continue;
        };
        let cases: Vec<_> = others
            .iter()
            .zip(0..)
            .map(|((to, _), case)| format!("i32 {case}, label %b{to}"))
            .collect();
        let weights: Vec<_> = edges.iter().map(|(_, weight)| format!("i32 {weight}")).collect();
        let (cases, weights) = (cases.join(" "), weights.join(", "));
        writeln!(ir, "b{block}: switch i32 %x, label %b{default} [{cases}], !prof !{{!\"branch_weights\", {weights}}}")
            .unwrap();
    }
    ir + "}\n"
}

/// The limit is far above what linear work takes on a busy machine, and far below quadratic.
fn timed(graph: &Graph) -> Vec<f64> {
    let start = Instant::now();
    let frequencies = block_frequencies(graph);
    assert!(
        start.elapsed() < Duration::from_secs(10),
        "{} blocks took {:?}",
        graph.len(),
        start.elapsed()
    );
    frequencies
}

/// Each block runs as often as it is entered, and the function returns once.
fn assert_flow_is_conserved(graph: &Graph) {
    let frequencies = timed(graph);
    let mut entered = vec![0.0; graph.len()];
    entered[0] = 1.0;
    for (edges, frequency) in graph.iter().zip(&frequencies) {
        let total: f64 = edges.iter().map(|&(_, weight)| f64::from(weight)).sum();
        for &(successor, weight) in edges {
            entered[successor] += frequency * f64::from(weight) / total;
        }
    }
    assert_close(&frequencies, &entered, 1e-8);
    let returns = graph
        .iter()
        .zip(frequencies)
        .filter(|(edges, _)| edges.is_empty())
        .map(|(_, frequency)| frequency);
    assert_close(&[returns.sum()], &[1.0], 1e-8);
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (block, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance * expected,
            "block {block}: {actual}, not {expected}"
        );
    }
}
