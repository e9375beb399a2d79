//! Chooses packets, has LLVM form them, and proves what it has formed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::LastRound;
use crate::driver::Round;
use crate::driver::cache::Entry;
use crate::driver::stats::PacketStats;
use crate::frontend::packets::finished::{Finished, Formed, Proposal};
use crate::frontend::packets::{Source, lower};
use crate::regalloc::check::packets::check;
use crate::regalloc::packets::{self, Packing};
use crate::regalloc::problem::packets::Code;

const REJECTED: &str = "the checker rejected its packets, which is a bug in Regatta";

/// Packets that LLVM has yet to form.
pub struct Choice {
    code: Code,
    sources: Vec<Source>,
    packing: Packing,
}

impl LastRound {
    pub fn choose(&mut self, finished: &Finished) -> Result<Option<Choice>> {
        let start = Instant::now();
        let Some((code, sources)) = lower(finished, &self.subtarget, &self.allowed) else {
            return Ok(None);
        };
        let packing = match self.driver.allocator.runs_a_solver() {
            true => self.solve(&code)?,
            false => {
                packets::pack_quickly(&code, self.driver.options.effort()).context(REJECTED)?
            }
        };
        self.time_spent += start.elapsed();
        Ok(Some(Choice { code, sources, packing }))
    }

    fn solve(&self, code: &Code) -> Result<Packing> {
        let options = &self.driver.options;
        let entry = options.cache.as_ref().map(|cache| Entry::of(cache, &self.driver, code));
        let entry = entry.transpose()?;
        if let Some(packing) = entry.as_ref().and_then(Entry::read) {
            return Ok(packing);
        }
        let mut parameters = options.parameters(None);
        let left =
            |limit: Duration| limit.saturating_sub(self.time_spent).max(Round::Last.share(limit));
        parameters.limits.time_limit = parameters.limits.time_limit.map(left);
        let packing = packets::pack(code, parameters).context(REJECTED)?;
        entry.iter().try_for_each(|entry| entry.write(&packing))?;
        Ok(packing)
    }

    pub fn propose(&self, Choice { code, sources, packing }: &Choice) -> Vec<Proposal> {
        let all = sources.iter().zip(&code.regions).zip(&packing.plans);
        all.filter_map(|((source, region), plan)| {
            Some(source.propose(&self.subtarget.info, (&code.processor, region), plan.as_ref()?))
        })
        .collect()
    }

    /// Returns whether each proposal is kept. A region whose packets LLVM would not form stays as it was.
    pub fn conclude(
        &self,
        name: &str,
        choice: Choice,
        formed: &[Vec<Formed>],
    ) -> Result<(Vec<bool>, PacketStats)> {
        let Choice { code, sources, mut packing } = choice;
        let all = sources.iter().zip(&code.regions).zip(&mut packing.plans);
        let mut is_kept = Vec::new();
        for (((source, region), plan), formed) in all.filter(|it| it.1.is_some()).zip(formed) {
            *plan =
                plan.take().and_then(|plan| source.read(&self.subtarget, region, &plan, formed));
            plan.iter().try_for_each(|it| check(&code.processor, region, it)).context(REJECTED)?;
            is_kept.push(plan.is_some());
        }
        let refused = is_kept.iter().filter(|&&is_kept| !is_kept).count();
        let stats =
            PacketStats { bound: packing.bound(&code), stalls: packing.stalls(&code), refused };
        self.show(name, &stats.bound);
        Ok((is_kept, stats))
    }
}
