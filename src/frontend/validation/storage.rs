//! Registers, variables and slots as rows of bytes, so that one rule covers parts, pairs and tuples.
//!
//! A *cell* is a register that is no part of a wider one, tuples aside: `$rax`, `$zmm0`, `$z0`. Every
//! register is some bytes of some cells. LLVM's register units would not do, since `$eax` and `$rax`
//! have the same.

use smallvec::{SmallVec, smallvec};

use super::snapshot::{Class, Machine, Operand, Virtual};
use crate::frontend::target::Traits;
use crate::frontend::target::values::Values;

/// The most bytes that a value is counted as having. Each offset then fits in a `u128` as a bit.
pub const MAX_BYTES: u32 = 127;
/// Nothing tells the bytes of a wider register apart, unless they are a register too.
const MAX_OWN_BYTES: [u32; 2] = [16, 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Storage {
    Cell(u32),
    Virtual(u32),
    Slot(u32),
    /// What an instruction that is recomputed would give now.
    Expression(u32),
    /// Holds the sources of a copy whose ends overlap.
    Temporary,
    /// What another storage had when `setjmp` was called.
    Saved(u32),
    /// Takes the results that no register does.
    Nowhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub storage: Storage,
    pub start: u32,
    pub len: u32,
}

pub type Spans = SmallVec<[Span; 2]>;

/// The bytes that an operand names.
#[derive(Clone, Default)]
pub struct Extent {
    pub spans: Spans,
    /// Those that a write to it clears, as a write to `$eax` does the top of `$rax`.
    pub cleared: Spans,
}

pub struct RegisterFile<'a> {
    pub machine: &'a Machine,
    pub traits: &'static Traits,
    pub values: &'static Values,
    /// By register.
    spans: Vec<Spans>,
    widths: Vec<u32>,
}

impl Span {
    pub fn first(storage: Storage, len: u32) -> Self {
        Self { storage, start: 0, len }
    }

    pub fn end(self) -> u32 {
        self.start + self.len
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.storage == other.storage && self.start < other.end() && other.start < self.end()
    }

    pub fn contains(self, other: Self) -> bool {
        self.storage == other.storage && self.start <= other.start && other.end() <= self.end()
    }

    fn skip(self, bytes: u32) -> Self {
        Self { start: self.start + bytes, len: self.len - bytes, ..self }
    }
}

pub fn width(spans: &[Span]) -> u32 {
    spans.iter().map(|span| span.len).sum()
}

pub fn overlap(some: &[Span], others: &[Span]) -> bool {
    some.iter().any(|one| others.iter().any(|other| one.overlaps(*other)))
}

/// Each run of `spans`, with the bytes in the same place among `others` if those reach so far.
pub fn beside(spans: &[Span], others: &[Span]) -> SmallVec<[(Span, Option<Span>); 2]> {
    let (mut pairs, mut others) = (SmallVec::new(), others.iter().copied());
    let mut other = others.next();
    for mut span in spans.iter().copied() {
        while span.len > 0 {
            let len = other.map_or(span.len, |other| other.len.min(span.len));
            pairs.push((Span { len, ..span }, other.map(|other| Span { len, ..other })));
            span = span.skip(len);
            other = other
                .map(|other| other.skip(len))
                .filter(|it| it.len > 0)
                .or_else(|| others.next());
        }
    }
    pairs
}

pub fn prefix(spans: &[Span], bytes: u32) -> Spans {
    let pairs = beside(spans, &[Span::first(Storage::Nowhere, bytes)]).into_iter();
    pairs.filter_map(|(span, other)| other.map(|_| span)).collect()
}

impl<'a> RegisterFile<'a> {
    pub fn new(machine: &'a Machine, traits: &'static Traits) -> Self {
        let (count, values) = (machine.registers.len(), &traits.values);
        let mut this = Self {
            machine,
            traits,
            values,
            spans: vec![Spans::new(); count],
            widths: vec![0; count],
        };
        let mut narrowest_first = Vec::from_iter(0..count as u32);
        narrowest_first.sort_by_key(|&reg| machine.registers[reg as usize].parts.len());
        for &reg in &narrowest_first {
            let parts = this.cover(reg).map(|part| this.widths[part as usize]);
            this.widths[reg as usize] =
                parts.fold(this.own_bytes(reg), u32::saturating_add).min(1 << 16);
        }
        for &reg in narrowest_first.iter().rev() {
            let is_free = |reg: u32| this.spans[reg as usize].is_empty();
            let parts = &machine.registers[reg as usize].parts;
            if this.own_bytes(reg) > 0 && is_free(reg) && parts.iter().all(|part| is_free(part.1)) {
                this.place(reg, Span::first(Storage::Cell(reg), this.widths[reg as usize]));
            }
        }
        for reg in narrowest_first {
            if this.spans[reg as usize].is_empty() {
                let own = Some(Span::first(Storage::Cell(reg), this.own_bytes(reg)));
                let parts = this.cover(reg).flat_map(|part| this.spans[part as usize].clone());
                let all = parts.chain(own.filter(|own| own.len > 0));
                this.spans[reg as usize] = all.take(MAX_BYTES as usize + 1).collect();
            }
        }
        this
    }

    fn cover(&self, reg: u32) -> impl Iterator<Item = u32> + use<'a> {
        self.machine.registers[reg as usize].cover.iter().copied()
    }

    /// Those that are in none of its parts. A scalable register has more than its class admits.
    fn own_bytes(&self, reg: u32) -> u32 {
        let bytes = |reg: u32| self.machine.registers[reg as usize].bytes;
        let own =
            bytes(reg).saturating_sub(self.cover(reg).map(bytes).fold(0, u32::saturating_add));
        match self.cover(reg).count() {
            count @ (0 | 1) => own.clamp(1, MAX_OWN_BYTES[count]),
            // A tuple's slot may be padded.
            _ => 0,
        }
    }

    fn place(&mut self, reg: u32, span: Span) {
        self.spans[reg as usize] = smallvec![span];
        let mut start = span.start;
        for part in self.cover(reg) {
            let len = self.widths[part as usize];
            if self.spans[part as usize].is_empty() {
                self.place(part, Span { start, len, ..span });
            }
            start += len;
        }
    }

    pub fn spans(&self, reg: u32) -> &[Span] {
        &self.spans[reg as usize]
    }

    pub fn is_constant(&self, reg: u32) -> bool {
        self.machine.registers[reg as usize].is_constant
    }

    /// What LLVM calls the first `bytes` of `reg`.
    pub fn first_bytes(&self, reg: u32, bytes: u32) -> Spans {
        match bytes < self.machine.registers[reg as usize].bytes {
            true => prefix(self.spans(reg), bytes),
            false => self.spans[reg as usize].clone(),
        }
    }

    /// The bytes of a register that a value of `class` takes up.
    fn typical(&self, class: u32) -> Spans {
        let class = &self.machine.classes[class as usize];
        self.first_bytes(class.member, self.value_bytes(class))
    }

    pub fn value_bytes(&self, class: &Class) -> u32 {
        (self.values.narrow_class)(&class.name).unwrap_or(class.bytes)
    }

    pub fn whole(&self, register: Virtual) -> Span {
        Span::first(Storage::Virtual(register.number), width(&self.typical(register.class)))
    }

    pub fn part(&self, reg: u32, sub: u32) -> Option<u32> {
        let parts = &self.machine.registers[reg as usize].parts;
        if sub == 0 {
            Some(reg)
        } else {
            parts.iter().find(|part| part.0 == sub).map(|part| part.1)
        }
    }

    /// Empty for what is no register, or a part that does not exist.
    pub fn extent(&self, operand: &Operand) -> Extent {
        match *operand {
            Operand::Physical(reg, _) => self.of_register(reg),
            Operand::Virtual(register @ Virtual { sub: 0, .. }, _) => {
                Extent { spans: smallvec![self.whole(register)], cleared: Spans::new() }
            }
            Operand::Virtual(register, _) => self.of_part(register).unwrap_or_default(),
            _ => Extent::default(),
        }
    }

    fn of_register(&self, reg: u32) -> Extent {
        let spans = self.spans[reg as usize].clone();
        let rest = spans.iter().filter_map(|span| {
            let Storage::Cell(cell) = span.storage else { return None };
            let len = self.spans(cell).last()?.end().checked_sub(span.end())?;
            (len > 0 && span.len > self.values.widest_merging_write.into()).then_some(Span {
                start: span.end(),
                len,
                ..*span
            })
        });
        Extent { cleared: rest.collect(), spans }
    }

    /// A variable is laid out as any register of its class is.
    fn of_part(&self, register: Virtual) -> Option<Extent> {
        let member = self.machine.classes[register.class as usize].member;
        let (part, typical) =
            (self.of_register(self.part(member, register.sub)?), self.typical(register.class));
        let within = |span: &Span| {
            let place = typical.iter().position(|home| home.overlaps(*span))?;
            let home = typical[place];
            let start = width(&typical[..place]) + span.start.checked_sub(home.start)?;
            let len = span.end().min(home.end()) - span.start;
            Some(Span { storage: Storage::Virtual(register.number), start, len })
        };
        let [spans, cleared] =
            [part.spans, part.cleared].map(|all| all.iter().filter_map(within).collect());
        Some(Extent { spans, cleared })
    }

    /// The narrowest register that has all of `span`, or else the name of its storage.
    pub fn name(&self, span: Span) -> String {
        match span.storage {
            Storage::Cell(cell) => {
                let has = |&reg: &u32| self.spans(reg).iter().any(|own| own.contains(span));
                let candidates = (1..self.spans.len() as u32).filter(has);
                let reg = candidates.min_by_key(|&reg| self.widths[reg as usize]).unwrap_or(cell);
                format!("${}", self.machine.registers[reg as usize].name)
            }
            Storage::Virtual(number) => format!("%{number}"),
            Storage::Slot(index) => format!("%stack.{index}"),
            Storage::Expression(_) => "a recomputed value".to_owned(),
            Storage::Temporary | Storage::Saved(_) | Storage::Nowhere => "a temporary".to_owned(),
        }
    }
}
