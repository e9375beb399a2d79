//! Code on one line, so that a test can state what goes into a pass and what comes out.
//!
//! | Text            | Means                                                              |
//! |-----------------|--------------------------------------------------------------------|
//! | `2 r0 r1`       | The third instruction, with those locations; `2~` if it is commuted |
//! | `wide r0 s1`    | A transfer of that class, destination first                        |
//! | `s0`, `c0`      | A slot, and a constant; `c0!` is its quiet form                    |
//! | `v0`, `v0'`     | A temporary of the first variable, and an unspillable one          |
//! | `;`, a bar      | Between steps, and between blocks                                  |
//! | `0>2: …`        | After the blocks: the steps on an edge                             |

use super::Builder;
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Allocation, Block, Code, Inst, Location, Remat, Site, Slot, Step};

impl Builder {
    pub fn steps(&self, text: &str) -> Vec<Step> {
        let location = |word: &&str| match (&word[..1], word[1..].trim_end_matches('!').parse()) {
            ("s", Ok(number)) => Location::Slot(Slot::from_u32(number)),
            ("c", Ok(number)) => Location::Constant(Remat::from_u32(number)),
            _ => Location::Register(self.reg(word)),
        };
        let step = |line: &str| {
            let words: Vec<&str> = line.split_whitespace().collect();
            let locations: Vec<Location> = words[1..].iter().map(location).collect();
            if let Ok(inst) = words[0].parse().map(Inst::from_u32) {
                return Step::Inst { inst, locations: locations.into(), commuted: false };
            }
            let mut step =
                Step::transfer(self.class(words[0]), locations[0], locations[1]).unwrap();
            if let Step::Recompute { quiet, .. } = &mut step {
                *quiet = line.ends_with('!');
            }
            step
        };
        text.split(';').map(str::trim).filter(|line| !line.is_empty()).map(step).collect()
    }

    /// It has three slots, each large enough for any class.
    pub fn allocation(&self, text: &str) -> Allocation {
        let mut allocation = Allocation::empty(&self.problem);
        for _ in 0..3 {
            allocation.add_slot(&self.problem, self.class("quad"));
        }
        for (block, text) in (0..).zip(text.split('|')) {
            let (site, text) = match text.split_once(':') {
                Some((ends, text)) => {
                    let mut edges = self.problem.edges.keys().map(Site::Edge);
                    (edges.find(|&edge| self.label(edge).starts_with(ends.trim())).unwrap(), text)
                }
                None => (Site::Block(Block::from_u32(block)), text),
            };
            allocation[site] = self.steps(text);
        }
        allocation
    }

    pub fn show(&self, allocation: &Allocation) -> String {
        self.show_with(allocation, |reg| self.problem.machine.registers[reg].name.clone())
    }

    pub fn show_virtual(&self, vcode: &VCode) -> String {
        self.show_with(&vcode.code, |temp| {
            let data = &vcode.temps[temp];
            format!("v{}{}", data.var.as_u32(), if data.is_unspillable { "'" } else { "" })
        })
    }

    fn show_with<R: Copy>(&self, code: &Code<R>, name: impl Fn(R) -> String) -> String {
        let class = |class| self.problem.machine.classes[class].name.clone();
        let step = |step: &Step<R>| {
            let mut text = match *step {
                Step::Inst { inst, commuted, .. } => {
                    format!("{}{}", inst.as_u32(), if commuted { "~" } else { "" })
                }
                Step::Swap { .. } => "swap".to_owned(),
                _ => class(step.as_transfer(&self.problem).unwrap().0),
            };
            step.for_each_location(&self.problem, |location, _| {
                text += &match location {
                    Location::Register(reg) => format!(" {}", name(reg)),
                    Location::Slot(slot) => format!(" s{}", slot.as_u32()),
                    Location::Constant(remat) => format!(" c{}", remat.as_u32()),
                }
            });
            text + if matches!(step, Step::Recompute { quiet: true, .. }) { "!" } else { "" }
        };
        let site =
            |site| self.label(site) + &Vec::from_iter(code[site].iter().map(step)).join("; ");
        Vec::from_iter(code.sites().into_iter().map(site)).join(" | ")
    }

    fn label(&self, site: Site) -> String {
        let Site::Edge(edge) = site else { return String::new() };
        let data = &self.problem.edges[edge];
        format!("{}>{}: ", data.from.as_u32(), data.to.as_u32())
    }
}
