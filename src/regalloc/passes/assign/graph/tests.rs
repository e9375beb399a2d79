use super::colourability::Colourability;
use super::*;
use crate::regalloc::cost::Overhead;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem::{Access, InstKind, Problem};
use crate::regalloc::testing::Builder;

fn t(number: u32) -> Temp {
    Temp::from_u32(number)
}

fn vcode(f: &Builder) -> VCode<'_> {
    VCode::new(&f.problem)
}

fn graph(f: &Builder) -> Graph {
    Graph::of(&vcode(f))
}

fn edges(f: &Builder) -> Vec<[u32; 2]> {
    let mut edges = Vec::from_iter(graph(f).edges.iter().map(|&(a, b)| [a, b].map(Temp::as_u32)));
    edges.sort_unstable();
    edges
}

#[test]
fn values_interfere_if_one_is_written_while_the_other_is_live_and_their_classes_alias() {
    let mut f = Builder::new(4);
    let [a, b, c, vector] = ["wide", "byte", "wide", "quad"].map(|class| f.var(class));
    [a, b, vector].iter().for_each(|&var| _ = f.op(&[var], &[]));
    f.op(&[c], &[a]);
    f.op(&[], &[b, c, vector]);
    assert_eq!(edges(&f), [[0, 1], [1, 2]]);
}

#[test]
fn the_ends_of_a_move_do_not_interfere_although_both_live_on() {
    let mut f = Builder::new(4);
    let [a, b] = f.wide();
    f.op(&[a], &[]);
    f.copy(b, a);
    f.op(&[], &[a, b]);
    assert!(edges(&f).is_empty());
    assert!(
        matches!(graph(&f).affinities[..], [Affinity { ends, is_move: true, .. }] if ends == [t(1), t(0)])
    );
}

#[test]
fn an_early_clobber_interferes_with_an_input_that_dies() {
    let mut f = Builder::new(4);
    let [a, b] = f.wide();
    f.op(&[a], &[]);
    f.op(&[b], &[a]).operands[0].early = true;
    assert_eq!(edges(&f), [[0, 1]]);
}

#[test]
fn a_value_that_lives_through_a_call_is_allowed_only_what_the_call_keeps() {
    let mut f = Builder::new(4);
    let vars = ["wide", "double", "quad"].map(|class| f.var(class));
    f.op(&vars, &[]);
    f.call();
    f.op(&[], &vars);
    let allowed =
        graph(&f).nodes.values().map(|node| node.allowed.iter().collect()).collect::<Vec<Vec<_>>>();
    assert_eq!(allowed, [vec![2, 3], vec![2], vec![]]);
}

#[test]
fn a_spill_cost_counts_each_access_as_often_as_it_runs() {
    let mut f = Builder::new(4);
    let [a] = f.wide();
    f.op(&[a], &[]);
    f.block(10);
    f.op(&[], &[a]);
    f.edges(&[(0, 1), (1, 1)]);
    let once = Problem::ENTRY_FREQUENCY;
    assert_eq!(
        graph(&f).nodes[t(0)].spill_cost,
        Overhead::Spill.at(once) + Overhead::Reload.at(10 * once)
    );
}

#[test]
fn colourability_counts_the_registers_that_neighbours_can_deny() {
    // Two wide registers, with two bytes in each.
    let mut f = Builder::new(2);
    _ = ["wide", "byte", "quad"].map(|class| f.var(class));
    let test = Colourability::new(&f.problem.machine, &graph(&f));
    let is_colourable = |class, neighbours: &[&str]| {
        let mut degrees = test.no_neighbours();
        neighbours.iter().for_each(|name| *test.count(&mut degrees, f.class(name)) += 1);
        test.is_colourable(f.class(class), f.problem.machine.all(f.class(class)), &degrees)
    };
    assert!(is_colourable("byte", &["byte"; 3]) && is_colourable("byte", &["wide", "byte"]));
    assert!(!is_colourable("byte", &["wide"; 2]) && !is_colourable("wide", &["byte"; 2]));
    assert!(is_colourable("wide", &["quad"; 9]));
}

/// On two registers: the paths 0–1–2 and 3–4–5, and a copy from 2 to 3.
fn two_paths() -> Builder {
    let mut f = Builder::new(2);
    let vars: [_; 6] = f.wide();
    f.op(&[vars[0]], &[]);
    for pair in vars.windows(2) {
        if pair[0] == vars[2] {
            f.copy(pair[1], pair[0]);
        } else {
            f.op(&[pair[1]], &[]);
            f.op(&[], pair);
        }
    }
    f
}

#[test]
fn briggs_test_refuses_a_merge_until_simplifying_has_lowered_the_neighbours_degrees() {
    let f = two_paths();
    let merges = |rule, simplifies: bool| {
        let mut graph = graph(&f);
        let mut reducer = Reducer::new(&f.problem.machine, &mut graph);
        while simplifies && reducer.simplify() {}
        reducer.coalesce_all(rule);
        graph.leader(t(2)) == graph.leader(t(3))
    };
    assert!(merges(Coalescing::Aggressive, false));
    assert!(!merges(Coalescing::Briggs, false));
    assert!(merges(Coalescing::Briggs, true));
}

/// Three values that are live at once on two registers. The second is read least.
fn clique() -> Builder {
    let mut f = Builder::new(2);
    let [a, b, c] = f.wide();
    [a, b, c].iter().for_each(|&var| _ = f.op(&[var], &[]));
    [a, c, a, c, b].iter().for_each(|&var| _ = f.op(&[], &[var]));
    f
}

#[test]
fn when_simplifying_blocks_the_cheapest_node_is_the_spill_candidate() {
    let (f, mut graph) = (clique(), graph(&clique()));
    let mut reducer = Reducer::new(&f.problem.machine, &mut graph);
    assert!(!reducer.simplify());
    assert_eq!(reducer.take_significant(), Some(t(1)));
    assert!(reducer.simplify());
}

/// Colours the temporaries in the order of their numbers.
fn in_order(f: &Builder) -> String {
    let allocation = until_coloured(vcode(f), &mut Dump::default(), |vcode, graph, colours| {
        select(vcode, graph, graph.used(), colours)
    });
    f.show(&allocation.unwrap())
}

#[test]
fn select_takes_the_register_that_saves_a_copy_and_leaves_it_to_a_neighbour_that_wants_it() {
    let mut f = Builder::new(4);
    let [a, b] = f.wide();
    f.op(&[a, b], &[]);
    f.op(&[], &[a]);
    f.op_with(&[], &[b], "r0", Access::Write).kind = InstKind::Copy;
    f.op_with(&[], &[], "r0", Access::Read);
    assert_eq!(in_order(&f), "0 r1 r0; 1 r1; 2 r0; 3");
}

#[test]
fn select_prefers_a_register_that_the_prologue_need_not_save() {
    let mut f = Builder::new(4);
    let [a] = f.wide();
    f.op(&[a], &[]);
    f.problem.frame.callee_saved = vec![f.reg("r0")];
    assert_eq!(in_order(&f), "0 r1");
}

#[test]
fn a_node_with_no_register_is_spilled_and_its_spill_code_evicts_the_cheapest_neighbour() {
    let (f, mut colours) = (clique(), Colours::new());
    let mut vcode = vcode(&f);
    let mut spills = |vcode: &VCode| {
        let graph = Graph::of(vcode);
        colours.clear();
        select(vcode, &graph, graph.used(), &mut colours).unwrap()
    };
    assert_eq!(spills(&vcode), [[t(2)]]);
    vcode.temps[t(2)].is_unspillable = true;
    assert_eq!(spills(&vcode), [[t(1)]]);
}
