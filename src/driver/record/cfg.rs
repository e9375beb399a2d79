//! A function's control-flow graph, for Graphviz.

use crate::regalloc::problem::{Frequency, Problem, Site};

/// Hotter blocks are darker, and edges that take no code are dashed.
pub fn dot(problem: &Problem) -> String {
    let times = |frequency: Frequency| frequency as f64 / Problem::ENTRY_FREQUENCY as f64;
    let hottest = problem.blocks.values().map(|block| block.frequency).max().unwrap_or(0).max(1);
    let mut text = format!(
        "digraph cfg {{\n  label=\"{}\"\n  labelloc=t\n  node [shape=box, style=filled]\n",
        escaped(&problem.name)
    );
    for (block, data) in &problem.blocks {
        text += &format!(
            "  {block} [label=\"{}\\n{} instructions\\nruns {:.3}\", fillcolor=\"0.08 {:.2} 1\"]\n",
            problem.site_name(Site::Block(block)),
            data.insts.len(),
            times(data.frequency),
            0.7 * (data.frequency as f64 / hottest as f64).sqrt(),
        );
    }
    for edge in problem.edges.values() {
        let style = if edge.splittable { "" } else { ", style=dashed" };
        let label = times(edge.frequency);
        text += &format!("  {} -> {} [label=\"{label:.3}\"{style}]\n", edge.from, edge.to);
    }
    text + "}\n"
}

/// `name` as the inside of a quoted label, where Graphviz reads both escapes and HTML entities.
fn escaped(name: &str) -> String {
    let mut text = String::new();
    for character in name.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            '&' => text += "&amp;",
            _ if character.is_control() => text += &format!("\\{}", character.escape_default()),
            _ => text.push(character),
        }
    }
    text
}
