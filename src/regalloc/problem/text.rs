//! Names and listings for people, in the spelling of MIR: `%5`, `$eax`, `bb.3`.

use super::{Access, Code, InstKind, Location, Problem, Reg, Site, Step, Var};

impl Problem {
    pub fn var_name(&self, var: Var) -> String {
        format!("%{}", self.vars[var].label)
    }

    pub fn reg_name(&self, reg: Reg) -> String {
        format!("${}", self.machine.registers[reg].name)
    }

    pub fn location_name(&self, location: Location) -> String {
        match location {
            Location::Register(reg) => self.reg_name(reg),
            Location::Slot(slot) => slot.to_string(),
            Location::Constant(remat) => remat.to_string(),
        }
    }

    pub fn site_name(&self, site: Site) -> String {
        let name = |block| format!("bb.{}", self.blocks[block].label);
        match site {
            Site::Block(block) => name(block),
            Site::Edge(edge) => {
                format!("{} -> {}", name(self.edges[edge].from), name(self.edges[edge].to))
            }
        }
    }

    pub fn allocated_listing(&self, allocation: &Code<Reg>) -> String {
        self.listing(allocation, |reg| self.reg_name(reg))
    }

    /// All of `code`, whose registers `name` spells.
    pub fn listing<R: Copy>(&self, code: &Code<R>, name: impl Fn(R) -> String) -> String {
        let mut text = String::new();
        for site in code.sites() {
            let times = site.frequency(self) as f64 / Self::ENTRY_FREQUENCY as f64;
            text += &format!("{}: runs {times:.3}", self.site_name(site));
            if let Site::Block(block) = site {
                for &edge in &self.blocks[block].successors {
                    text += &format!(", to {}", self.site_name(Site::Block(self.edges[edge].to)));
                }
            }
            text.extend(
                code[site].iter().map(|step| format!("\n  {}", self.step_text(step, &name))),
            );
            text += "\n";
        }
        text
    }

    /// One line for `step`, whose registers `name` spells.
    pub fn step_text<R: Copy>(&self, step: &Step<R>, name: impl Fn(R) -> String) -> String {
        let place = |location| match location {
            Location::Register(reg) => name(reg),
            Location::Slot(slot) => slot.to_string(),
            Location::Constant(remat) => remat.to_string(),
        };
        match *step {
            Step::Inst { inst, ref locations, commuted } => {
                let data = &self.insts[inst];
                let variables = data.operands.iter().zip(locations).map(|(operand, &location)| {
                    let sub = operand.sub.map(|sub| &self.machine.sub_indices[sub].name);
                    let sub = sub.map_or(String::new(), |name| format!(".{name}"));
                    let var = self.var_name(operand.var);
                    (operand.access, format!("{var}{sub}@{}", place(location)))
                });
                let fixed = data.fixed.iter().map(|fixed| (fixed.access, self.reg_name(fixed.reg)));
                let operands: Vec<(Access, String)> = variables.chain(fixed).collect();
                let list = |writes: bool| {
                    let side = operands.iter().filter(|(access, _)| access.writes() == writes);
                    side.map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(", ")
                };
                let action = match data.kind {
                    InstKind::Copy => "copy".to_owned(),
                    InstKind::Constant(remat) => remat.to_string(),
                    InstKind::Plain if data.clobbers.is_some() => "call".to_owned(),
                    InstKind::Plain if commuted => "commuted".to_owned(),
                    InstKind::Plain => "op".to_owned(),
                };
                let writes = list(true);
                let equals = if writes.is_empty() { "" } else { " = " };
                format!("{inst}: {writes}{equals}{action} {}", list(false)).trim_end().to_owned()
            }
            Step::Move { to, from, .. } => format!("{} = move {}", name(to), name(from)),
            Step::Swap { a, b, .. } => format!("swap {}, {}", name(a), name(b)),
            Step::Spill { to, from, .. } => format!("{to} = spill {}", name(from)),
            Step::Reload { to, from, .. } => format!("{} = reload {from}", name(to)),
            Step::Recompute { remat, to, .. } => format!("{} = recompute {remat}", name(to)),
        }
    }
}
