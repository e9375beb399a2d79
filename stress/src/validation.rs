//! Tries `regatta check` on a trial's program: on LLVM's allocation, and on damaged copies of it.

use std::fs;
use std::process::Command;

use anyhow::Result;
use fastrand::Rng;
use regatta_bench::{Proof, Verdicts};

use crate::damage::{self, Damage};
use crate::plan::Trial;
use crate::target::{Architecture, Level};
use crate::trial::{DIVIDER, Harness, Run, llc};

/// Most damages leave MIR that llc refuses, and so cannot be run.
const DRAWS_FOR_EACH_DAMAGE: usize = 8;
/// What keeps MIR text whole; see `docs/limits.md`.
const TEXT_FLAGS: [&str; 3] = [
    "-no-x86-call-frame-opt",
    "-riscv-vsetvl-after-rvv-regalloc=false",
    "-disable-postra-machine-licm",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consequence {
    PrintsTheSame,
    PrintsOtherwise,
}

pub struct Damaged {
    pub damage: Damage,
    pub consequence: Consequence,
    pub verdict: Proof,
}

impl Harness {
    /// The verdicts on what `allocator`, one of LLVM's, makes of the program, unless stock llc fails.
    pub fn check(&self, trial: &mut Trial, allocator: &str) -> Result<Option<Verdicts>> {
        trial.verifies = false;
        let run = self.start(trial)?;
        run.write_program(run.trial.seed)?;
        // At -O0 there is no choice.
        let allocator = if run.trial.level.flag == Level::O0.flag { "greedy" } else { allocator };
        let mut stock = llc(run.trial, "subject.ll", "/dev/null");
        stock.args((allocator != "greedy").then(|| format!("-regalloc={allocator}")));
        // An allocator that never ends must be found here, where there is a limit.
        if run
            .workspace
            .try_stock(stock.arg("-stop-before=prologepilog").arg("-filetype=null"))?
            .is_some()
        {
            return Ok(None);
        }
        let verdicts = run.check(&["subject.ll", "--allocator", allocator]);
        if !verdicts.as_ref().is_ok_and(|verdicts| verdicts.worst() == Proof::Proved) {
            self.keep(&run)?;
        }
        verdicts.map(Some)
    }

    /// Up to `count` damages to greedy's allocation that llc accepts. There are none unless the
    /// allocation itself comes through MIR text right, and is proved.
    pub fn damage(&self, trial: &mut Trial, count: usize) -> Result<Vec<Damaged>> {
        trial.verifies = false;
        let (run, mut damaged) = (self.start(trial)?, Vec::new());
        run.write_program(run.trial.seed)?;
        let stop = |input, output, flags: &[&str]| {
            let mut llc = llc(run.trial, input, output);
            run.workspace
                .try_stock(llc.args(TEXT_FLAGS).args(flags))
                .map(|failure| failure.is_none())
        };
        let is_whole = stop("subject.ll", "before.mir", &["-stop-before=greedy"])?
            && stop(
                "before.mir",
                "after.mir",
                &["-start-before=greedy", &format!("-stop-after={}", run.rewriter())],
            )?
            && run.compile_reference()?
            && run.consequence()? == Some(Consequence::PrintsTheSame)
            && run.check_files()? == Proof::Proved;
        if !is_whole {
            return Ok(damaged);
        }
        let (whole, mut rng) =
            (fs::read_to_string(run.workspace.path("after.mir"))?, Rng::with_seed(run.trial.seed));
        let draws =
            (0..count * DRAWS_FOR_EACH_DAMAGE).filter_map(|_| damage::inflict(&whole, &mut rng));
        for (damage, text) in draws {
            run.workspace.write("after.mir", text)?;
            let Some(consequence) = run.consequence()? else { continue };
            let verdict = run.check_files()?;
            damaged.push(Damaged { damage, consequence, verdict });
            if (consequence, verdict) == (Consequence::PrintsOtherwise, Proof::Proved) {
                run.workspace.write("whole.mir", &whole)?;
                self.keep(&run)?;
            }
            if damaged.len() == count {
                break;
            }
        }
        Ok(damaged)
    }
}

impl Run<'_> {
    fn check(&self, arguments: &[&str]) -> Result<Verdicts> {
        let mut check = Command::new(self.regatta);
        check.current_dir(self.workspace.path("")).args(["check", "--save-cases=."]);
        check.arg(format!("--llvm={}", self.trial.release)).args(arguments);
        let flags = self.trial.llc_flags().into_iter().map(|flag| match flag.starts_with("-O") {
            true => flag,
            false => format!("--llc-flag={flag}"),
        });
        self.workspace.record(check.args(flags))?;
        Verdicts::of(&mut check)
    }

    fn check_files(&self) -> Result<Proof> {
        Ok(self.check(&["--before", "before.mir", "--after", "after.mir"])?.worst())
    }

    fn rewriter(&self) -> &'static str {
        match self.trial.processor.architecture {
            Architecture::RiscV => "virtregrewriter,1",
            _ => "virtregrewriter",
        }
    }

    /// Of `after.mir` as it is now, unless llc refuses it.
    fn consequence(&self) -> Result<Option<Consequence>> {
        let mut llc = llc(self.trial, "after.mir", "subject.o");
        llc.args(TEXT_FLAGS).arg(format!("-start-after={}", self.rewriter()));
        if self.workspace.try_stock(&mut llc)?.is_some() {
            return Ok(None);
        }
        let ending = self.platform.execute(&self.workspace)?;
        let halves = ending.stdout.split_once(DIVIDER);
        let is_same =
            ending.failure.is_none() && halves.is_some_and(|(a, b)| a == b && !a.is_empty());
        Ok(Some(if is_same { Consequence::PrintsTheSame } else { Consequence::PrintsOtherwise }))
    }
}
