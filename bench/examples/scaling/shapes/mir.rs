//! Writes x86-64 functions of any size as MIR, which spares a long wait for llc.
//!
//! Each keeps [`LIVE_VALUES`] values alive throughout, however long it is, as real code does.

use std::io::{Result, Write};

use super::{LIVE_VALUES, random};

const LOOP_DEPTH: usize = 4;
/// Instructions between two branches.
const RUN_LENGTH: usize = 20;
const FLAGS: &str = "implicit-def dead $eflags";
const STACK: &str = "implicit-def dead $rsp, implicit-def dead $eflags, implicit-def dead $ssp, \
                     implicit $rsp, implicit $ssp";

pub fn straight(out: &mut dyn Write, size: usize) -> Result<()> {
    function(out, None, |f| f.compute(size))
}

pub fn loops(out: &mut dyn Write, size: usize) -> Result<()> {
    function(out, None, |f| {
        while f.size < size {
            f.nest(LOOP_DEPTH)?;
        }
        Ok(())
    })
}

pub fn switch(out: &mut dyn Write, size: usize) -> Result<()> {
    let cases = (size / (RUN_LENGTH + 1)).max(1);
    function(out, Some(cases), |f| f.switch(cases))
}

fn function<W: Write>(
    out: W,
    cases: Option<usize>,
    body: impl Fn(&mut Function<W>) -> Result<()>,
) -> Result<()> {
    let random = random();
    let mut f = Function { out, random, values: Vec::new(), registers: 1, blocks: 1, size: 0 };
    f.header(cases)?;
    for _ in 0..LIVE_VALUES {
        let value = f.load()?;
        f.values.push(value);
    }
    body(&mut f)?;
    for value in f.values.clone() {
        f.store(value)?;
    }
    f.emit("RET 0")
}

struct Function<W> {
    out: W,
    random: fastrand::Rng,
    /// The virtual registers that are alive, besides `%0`, which points to memory.
    values: Vec<usize>,
    registers: usize,
    blocks: usize,
    size: usize,
}

impl<W: Write> Function<W> {
    /// Block 1 of a switch dispatches, and its cases follow.
    fn header(&mut self, cases: Option<usize>) -> Result<()> {
        writeln!(self.out, "---\nname: generated\ntracksRegLiveness: true")?;
        writeln!(self.out, "frameInfo:\n  adjustsStack: true\n  hasCalls: true")?;
        if let Some(cases) = cases {
            let blocks: Vec<_> = (2..2 + cases).map(|block| format!("'%bb.{block}'")).collect();
            writeln!(self.out, "jumpTable:\n  kind: block-address\n  entries:\n    - id: 0")?;
            writeln!(self.out, "      blocks: [ {} ]", blocks.join(", "))?;
        }
        writeln!(self.out, "body: |\n  bb.0:\n    liveins: $rdi")?;
        self.emit("%0:gr64 = COPY $rdi")
    }

    fn nest(&mut self, depth: usize) -> Result<()> {
        let counter = self.load()?;
        let header = self.block()?;
        self.compute(RUN_LENGTH)?;
        if depth > 1 {
            self.nest(depth - 1)?;
            self.compute(RUN_LENGTH)?;
        }
        self.emit(&format!("%{counter} = DEC64r %{counter}, implicit-def $eflags"))?;
        self.repeat(header)
    }

    fn switch(&mut self, cases: usize) -> Result<()> {
        let dispatch = self.block()?;
        let (first, latch) = (self.blocks, self.blocks + cases);
        let successors: Vec<_> = (first..latch).map(|block| format!("%bb.{block}")).collect();
        writeln!(self.out, "    successors: {}", successors.join(", "))?;
        let index = self.define("gr64_nosp", "MOV64rm %0, 1, $noreg, 0, $noreg :: (load (s64))")?;
        self.emit(&format!("JMP64m $noreg, 8, %{index}, %jump-table.0, $noreg"))?;
        let state = self.values.clone();
        for _ in 0..cases {
            self.block()?;
            self.compute(RUN_LENGTH - 5)?;
            let results = std::mem::replace(&mut self.values, state.clone());
            for (old, new) in state.iter().zip(results).filter(|&(&old, new)| old != new) {
                self.emit(&format!("%{old} = XOR64rr %{old}, %{new}, {FLAGS}"))?;
            }
            self.emit(&format!("JMP_1 %bb.{latch}"))?;
        }
        self.block()?;
        self.emit(&format!("TEST64rr %{0}, %{0}, implicit-def $eflags", state[0]))?;
        self.repeat(dispatch)
    }

    /// Ends a loop with a branch back to `header`.
    fn repeat(&mut self, header: usize) -> Result<()> {
        self.emit(&format!("JCC_1 %bb.{header}, 5, implicit $eflags"))?;
        self.block().map(drop)
    }

    /// At least `count` instructions. A new value replaces one that it was computed from.
    fn compute(&mut self, count: usize) -> Result<()> {
        let end = self.size + count;
        while self.size < end {
            let place = self.random.usize(..LIVE_VALUES);
            let (a, b) = (self.values[place], self.values[self.random.usize(..LIVE_VALUES)]);
            let new = match self.random.u8(..20) {
                0 => self.call(a, b)?,
                1..=3 => self.load()?,
                4..=5 => {
                    let constant = self.random.u16(..);
                    self.define("gr64", &format!("MOV64ri32 {constant}"))?
                }
                6..=9 => self.define("gr64", &format!("COPY %{b}"))?,
                10..=11 => {
                    self.store(a)?;
                    continue;
                }
                _ => {
                    self.emit(&format!("%{a} = ADD64rr %{a}, %{b}, {FLAGS}"))?;
                    continue;
                }
            };
            self.emit(&format!("%{new} = SUB64rr %{new}, %{a}, {FLAGS}"))?;
            self.values[place] = new;
        }
        Ok(())
    }

    fn call(&mut self, a: usize, b: usize) -> Result<usize> {
        self.emit(&format!("ADJCALLSTACKDOWN64 0, 0, 0, {STACK}"))?;
        self.emit(&format!("$rdi = COPY %{a}"))?;
        self.emit(&format!("$rsi = COPY %{b}"))?;
        self.emit(
            "CALL64pcrel32 &callee, csr_64, implicit $rsp, implicit $ssp, implicit $rdi, \
             implicit $rsi, implicit-def $rsp, implicit-def $ssp, implicit-def $rax",
        )?;
        self.emit(&format!("ADJCALLSTACKUP64 0, 0, {STACK}"))?;
        self.define("gr64", "COPY $rax")
    }

    fn load(&mut self) -> Result<usize> {
        let address = self.address();
        self.define("gr64", &format!("MOV64rm {address} :: (load (s64))"))
    }

    fn store(&mut self, value: usize) -> Result<()> {
        let address = self.address();
        self.emit(&format!("MOV64mr {address}, %{value} :: (store (s64))"))
    }

    fn address(&mut self) -> String {
        format!("%0, 1, $noreg, {}, $noreg", 8 * self.random.usize(..64))
    }

    fn define(&mut self, class: &str, operation: &str) -> Result<usize> {
        let register = self.registers;
        self.registers += 1;
        self.emit(&format!("%{register}:{class} = {operation}")).map(|()| register)
    }

    fn block(&mut self) -> Result<usize> {
        let block = self.blocks;
        self.blocks += 1;
        writeln!(self.out, "\n  bb.{block}:").map(|()| block)
    }

    fn emit(&mut self, instruction: &str) -> Result<()> {
        self.size += 1;
        writeln!(self.out, "    {instruction}")
    }
}
