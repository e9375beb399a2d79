//! Proves that nothing depends on more than the first bytes of a variable.

use cranelift_entity::SecondaryMap;

use super::{Fault, Prover, require};
use crate::regalloc::problem::{Access, Class, InstKind, Lanes, Var};

impl Prover<'_> {
    pub(super) fn narrowings(&self, narrowed: &[(Var, Class)]) -> Result<(), Fault> {
        let (problem, classes) = (self.problem, &self.problem.machine.classes);
        let mut new: SecondaryMap<Var, Option<Class>> = SecondaryMap::new();
        narrowed.iter().for_each(|&(var, class)| new[var] = Some(class));
        let size = |var: Var| classes[new[var].unwrap_or(problem.vars[var].class)].size;
        for (inst, data) in &problem.insts {
            for operand in &data.operands {
                let Some(class) = new[operand.var] else { continue };
                let is_alike = classes[class].order
                    == classes[problem.vars[operand.var].class].order
                    && operand.sub.is_none()
                    && !matches!(data.kind, InstKind::Constant(_));
                self.blame(inst, require(is_alike, "its variable cannot change its class"))?;
                let mut results = data.operands.iter().filter(|result| result.access.writes());
                let is_enough = match self.function.behaviours[inst].lanes {
                    _ if !operand.access.reads() => true,
                    _ if operand.access == Access::Update => false,
                    Lanes::All => false,
                    Lanes::First(bytes) => bytes <= size(operand.var),
                    Lanes::Parallel => {
                        data.fixed.is_empty()
                            && results.all(|result| {
                                result.sub.is_none() && size(result.var) <= size(operand.var)
                            })
                    }
                };
                self.blame(inst, require(is_enough, "it depends on more of its input"))?;
            }
        }
        Ok(())
    }
}
