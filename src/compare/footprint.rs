//! What firmware takes of a microcontroller's flash and stack, leaving out its libraries.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection, SectionKind};
use rustc_hash::FxHashMap;

use super::build::Unit;
use super::report::Firmware;
use crate::toolchain::files;

pub fn measure(units: &[Unit], objects: &[PathBuf]) -> Result<Firmware> {
    let flash_bytes = objects.iter().map(|object| flash_bytes(object)).sum::<Result<_>>()?;
    Ok(Firmware { flash_bytes, stack_bytes: deepest_stack(&call_graph(units)) })
}

/// Code, constants, and the first values of variables.
fn flash_bytes(object: &Path) -> Result<u64> {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyString, Text, Tls};
    let bytes = files::read(object)?;
    let file = object::File::parse(&*bytes)
        .with_context(|| format!("cannot read {}", object.display()))?;
    let stored = file
        .sections()
        .filter(|each| matches!(each.kind(), Text | Data | ReadOnlyData | ReadOnlyString | Tls));
    Ok(stored.map(|section| section.size()).sum())
}

struct Node {
    frame_bytes: u64,
    /// Each callee, and whether the frame is still there when it runs.
    calls: Vec<(usize, bool)>,
}

fn call_graph(units: &[Unit]) -> Vec<Node> {
    let functions =
        || units.iter().flat_map(|unit| unit.functions.iter().map(|each| (unit.id, &each.code)));
    let (mut own, mut any) = (FxHashMap::default(), FxHashMap::default());
    for (place, (unit, code)) in functions().enumerate() {
        own.insert((unit, code.name.as_str()), place);
        any.entry(code.name.as_str()).or_insert(place);
    }
    let nodes = functions().map(|(unit, code)| {
        let calls = code.instructions().filter_map(|instruction| {
            let (mnemonic, name) =
                (instruction.text.split(' ').next()?, instruction.text.rsplit(' ').next()?);
            let callee = *own.get(&(unit, name)).or_else(|| any.get(name))?;
            // After `bl` may come a condition, but `ble`, `blo`, `bls` and `blt` are branches.
            let links = mnemonic == "call"
                || (mnemonic.starts_with("bl") && matches!(mnemonic.len(), 2 | 4));
            (links || mnemonic == "tail" || mnemonic.starts_with('b')).then_some((callee, links))
        });
        Node { frame_bytes: code.frame_bytes, calls: calls.collect() }
    });
    nodes.collect()
}

/// Along any chain of calls in which no function comes twice, as a depth-first search finds them.
fn deepest_stack(graph: &[Node]) -> u64 {
    let (mut is_seen, mut depths) = (vec![false; graph.len()], vec![0; graph.len()]);
    let mut pending = Vec::from_iter((0..graph.len()).rev().map(|root| (root, false)));
    while let Some((node, is_leaving)) = pending.pop() {
        let Node { frame_bytes, ref calls } = graph[node];
        if is_leaving {
            let below = calls
                .iter()
                .map(|&(callee, links)| depths[callee] + frame_bytes * u64::from(links));
            depths[node] = below.fold(frame_bytes, u64::max);
        } else if !std::mem::replace(&mut is_seen[node], true) {
            pending.push((node, true));
            pending.extend(calls.iter().map(|&(callee, _)| (callee, false)));
        }
    }
    depths.into_iter().max().unwrap_or(0)
}

#[test]
fn a_tail_call_frees_its_frame_and_recursion_counts_once() {
    let node = |frame_bytes, calls: &[(usize, bool)]| Node { frame_bytes, calls: calls.to_vec() };
    assert_eq!(
        deepest_stack(&[node(8, &[(1, true)]), node(100, &[(2, false)]), node(16, &[])]),
        108
    );
    assert_eq!(deepest_stack(&[node(8, &[(1, true)]), node(16, &[(0, true), (1, true)])]), 24);
}
