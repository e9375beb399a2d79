//! A pipelined loop's allocation, as a table and as a picture.

use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use svg::node::element::{Circle, Group, Line, Marker, Path, Rectangle, Style, Text, Title};
use svg::{Document, Node};

use super::terminal::table::{Cell, Table};
use crate::diagnostic::printable;
use crate::regalloc::loops::lora::meeting::MeetingGraph;
use crate::regalloc::loops::lora::{Instance, Loop, Solution};

/// Past this many bars or arrows, nothing could be made out.
const MAX_SHAPES: usize = 100_000;
const WIDTH: f64 = 800.0;
const MARGIN: f64 = 70.0;
const ROW: f64 = 22.0;
const STYLE: &str = "text { font: 12px sans-serif } .title { font-weight: bold } \
    .centred { text-anchor: middle } line { stroke: #bbb } .arc { fill: none; stroke: #555; marker-end: url(#tip) }";

pub fn table(body: &Loop, solution: &Solution) -> String {
    let mut text = format!("unroll: {}\n", solution.unroll);
    for (file, members) in body.files() {
        let (count, live) = (solution.registers[file], MeetingGraph::max_live(body, &members));
        text += &format!("{}: {count} registers, {live} live at once\n", printable(file));
    }
    let mut table = Table::default();
    table.row(["Lifetime", "File", "Start", "End"].into_iter().map(Cell::plain));
    for each in &body.lifetimes {
        table.row(
            [&each.name, &each.file, &each.start.to_string(), &each.end.to_string()]
                .into_iter()
                .map(Cell::plain),
        );
    }
    let turns = solution.assignment.chunks(solution.unroll as usize).map(|instances| {
        instances.iter().map(|instance| instance.register.to_string()).collect::<Vec<_>>().join(" ")
    });
    let last_column = ["Register in each iteration".to_owned()].into_iter().chain(turns);
    let rows = table.render(usize::MAX);
    text + "\n"
        + &rows
            .lines()
            .zip(last_column)
            .map(|(row, turns)| format!("{row}  {turns}\n"))
            .collect::<String>()
}

/// For each file: one iteration's lifetimes, the registers of the unrolled loop, and the meeting graph.
pub fn picture(body: &Loop, solution: &Solution) -> Result<String> {
    let mut canvas = Canvas { body, shapes: Group::new(), top: 0.0 };
    let instances: Vec<&[Instance]> =
        solution.assignment.chunks(solution.unroll as usize).collect();
    for (file, members) in body.files() {
        let graph = MeetingGraph::of(body, &members)?;
        let arrows: usize =
            graph.by_point(|node| node.from).iter().map(|nodes| nodes.len().pow(2)).sum();
        ensure!(
            arrows + solution.assignment.len() <= MAX_SHAPES,
            "a picture would have over {MAX_SHAPES} shapes"
        );
        canvas.title(format!("{file}: lifetimes, with an iteration every {} cycles", body.ii));
        canvas.lifetimes(&members);
        canvas.title(format!(
            "{file}: {} registers over {} iterations",
            solution.registers[file], solution.unroll
        ));
        canvas.registers(&members, &instances, solution.registers[file]);
        canvas.title(format!("{file}: meeting graph, with lengths; grey nodes are idle stretches"));
        canvas.meeting_graph(&graph);
    }
    let tip =
        Marker::new().set("id", "tip").set("viewBox", (0, 0, 8, 8)).set("refX", 8).set("refY", 4);
    let tip = tip.set("markerWidth", 8).set("markerHeight", 8).set("orient", "auto");
    let (width, height) = (WIDTH + 2.0 * MARGIN, canvas.top + ROW);
    let document = Document::new().set("viewBox", (0, 0, width, height)).set("width", width);
    let background =
        Rectangle::new().set("width", width).set("height", height).set("fill", "white");
    let document =
        document.add(Style::new(STYLE)).add(tip.add(Path::new().set("d", "M0,0 8,4 0,8z")));
    Ok(document.add(background).add(canvas.shapes).to_string() + "\n")
}

struct Canvas<'a> {
    body: &'a Loop,
    shapes: Group,
    /// Where the next part starts.
    top: f64,
}

impl Canvas<'_> {
    fn title(&mut self, title: String) {
        self.top += 2.0 * ROW;
        self.text(&title, (10.0, self.top - ROW / 2.0), "title");
    }

    fn lifetimes(&mut self, members: &[usize]) {
        let (ii, lifetimes) = (u64::from(self.body.ii), &self.body.lifetimes);
        let first =
            members.iter().map(|&at| u64::from(lifetimes[at].start) / ii).min().unwrap_or(0);
        let last =
            members.iter().map(|&at| u64::from(lifetimes[at].end).div_ceil(ii)).max().unwrap_or(1);
        for (row, &index) in (0..).zip(members) {
            let cycles =
                [lifetimes[index].start, lifetimes[index].end].map(|at| u64::from(at) - first * ii);
            self.bar(index, &lifetimes[index].name, row, cycles, last - first);
        }
        self.grid(first, last - first, members.len() as u32);
    }

    fn registers(&mut self, members: &[usize], instances: &[&[Instance]], count: u32) {
        let (ii, unroll) = (u64::from(self.body.ii), instances[0].len() as u64);
        for register in 0..count {
            self.text(
                &format!("r{register}"),
                (20.0, self.top + f64::from(register) * ROW + 15.0),
                "",
            );
        }
        for &index in members {
            let lifetime = &self.body.lifetimes[index];
            for Instance { name, iteration, register } in instances[index] {
                let start =
                    (u64::from(lifetime.start) + u64::from(*iteration) * ii) % (unroll * ii);
                let (end, label) = (start + lifetime.length(), format!("{name} #{iteration}"));
                self.bar(index, &label, *register, [start, end.min(unroll * ii)], unroll);
                if end > unroll * ii {
                    self.bar(index, &label, *register, [0, end - unroll * ii], unroll);
                }
            }
        }
        self.grid(0, unroll, count);
    }

    /// The nodes stand in a ring, in the order of each component's circuit. The other arcs are chords.
    fn meeting_graph(&mut self, graph: &MeetingGraph) {
        const NODE: f64 = 20.0;
        let order = graph.components().concat();
        let radius = (order.len() as f64 * NODE * 0.7).clamp(3.0 * NODE, WIDTH / 2.0);
        let centre = (MARGIN + WIDTH / 2.0, self.top + radius + 3.0 * NODE);
        let mut angles = vec![0.0; order.len()];
        (0..)
            .zip(&order)
            .for_each(|(place, &node)| angles[node] = TAU * f64::from(place) / order.len() as f64);
        let towards = |(x, y): (f64, f64), angle: f64, by: f64| {
            (round(x + by * angle.cos()), round(y + by * angle.sin()))
        };
        let starting = graph.by_point(|node| node.from);
        for (index, node) in graph.nodes.iter().enumerate() {
            let here = towards(centre, angles[index], radius);
            for &next in &starting[node.to] {
                let there = towards(centre, angles[next], radius);
                let heading = (there.1 - here.1).atan2(there.0 - here.0);
                let [(x0, y0), (x1, y1)] = match next == index {
                    true => [-0.5, 0.5].map(|turn| towards(here, angles[index] + turn, NODE)),
                    false => [towards(here, heading, NODE), towards(there, heading, -NODE)],
                };
                let shape = if next == index { "A14,14 0 1 1" } else { "L" };
                self.shapes.append(
                    Path::new()
                        .set("class", "arc")
                        .set("d", format!("M{x0},{y0} {shape} {x1},{y1}")),
                );
            }
        }
        for (node, &angle) in graph.nodes.iter().zip(&angles) {
            let (x, y) = towards(centre, angle, radius);
            let fill = node.lifetime.map_or("#e4e4e4".to_owned(), colour);
            self.shapes
                .append(Circle::new().set("cx", x).set("cy", y).set("r", NODE).set("fill", fill));
            let name = node.lifetime.map_or("", |index| &self.body.lifetimes[index].name);
            self.text(name, (x, y - 2.0), "centred");
            self.text(&node.length.to_string(), (x, y + 12.0), "centred");
        }
        self.top = centre.1 + radius + 2.0 * NODE;
    }

    /// `iterations` are what the whole width stands for.
    fn bar(&mut self, lifetime: usize, label: &str, row: u32, cycles: [u64; 2], iterations: u64) {
        let scale = WIDTH / (iterations * u64::from(self.body.ii)) as f64;
        let [left, right] = cycles.map(|cycle| round(MARGIN + cycle as f64 * scale));
        let top = self.top + f64::from(row) * ROW;
        let bar =
            Rectangle::new().set("x", left).set("y", top + 2.0).set("width", round(right - left));
        let bar = bar.set("height", ROW - 4.0).set("fill", colour(lifetime)).set("stroke", "#555");
        self.shapes.append(bar.add(Title::new(printable(label))));
        if right - left > 7.0 * label.len() as f64 {
            self.text(label, (left + 4.0, top + 15.0), "");
        }
    }

    /// Marks where iterations start, and ends a chart of `rows`.
    fn grid(&mut self, first: u64, iterations: u64, rows: u32) {
        let bottom = self.top + f64::from(rows) * ROW;
        for iteration in (0..=iterations).step_by(iterations.div_ceil(16) as usize) {
            let x = round(MARGIN + WIDTH * iteration as f64 / iterations as f64);
            self.shapes.append(
                Line::new().set("x1", x).set("x2", x).set("y1", self.top).set("y2", bottom),
            );
            let cycle = (first + iteration) * u64::from(self.body.ii);
            self.text(&cycle.to_string(), (x, bottom + 14.0), "centred");
        }
        self.top = bottom + ROW / 2.0;
    }

    fn text(&mut self, text: &str, (x, y): (f64, f64), class: &str) {
        self.shapes
            .append(Text::new(printable(text)).set("x", x).set("y", round(y)).set("class", class));
    }
}

/// The golden angle keeps neighbours apart.
fn colour(lifetime: usize) -> String {
    format!("hsl({}, 65%, 80%)", lifetime * 137 % 360)
}

/// Also hides the last bits of sines, which differ between machines.
fn round(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}
