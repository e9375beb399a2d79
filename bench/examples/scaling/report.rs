//! Prints Markdown tables a shape at a time, since one may take minutes, and holds each ratio
//! against its limit.

use std::io::{self, Write};

use anyhow::{Result, anyhow};
use regatta_bench::{FrontEnd, OutOfTime, Usage};

const OVERHEAD: Limit = Limit { most: 2.0, against: "stock clang's" };
const GROWTH: Limit = Limit { most: 15.0, against: "its own at the smaller size" };

const QUANTITIES: [Quantity; 2] = [
    Quantity { name: "time", unit: "s", decimals: 3, of: |usage| usage.seconds },
    Quantity { name: "memory", unit: "MB", decimals: 0, of: |usage| usage.megabytes },
];

/// For one shape at one size.
pub struct Figures {
    pub own: Usage,
    /// The whole compile by stock clang and by Regatta, unless the shape is MIR.
    pub compiles: Option<[Usage; 2]>,
}

struct Limit {
    most: f64,
    against: &'static str,
}

struct Quantity {
    name: &'static str,
    unit: &'static str,
    decimals: usize,
    of: fn(Usage) -> f64,
}

pub struct Table {
    /// The labels, which are set to the left, come first.
    widths: Vec<usize>,
    labels: usize,
    pub failures: Vec<anyhow::Error>,
}

impl Table {
    /// Prints the headings. Each label has the width to which its cells are padded.
    pub fn begin(labels: &[(&str, usize)], via: FrontEnd) -> Result<Self> {
        let mut headings: Vec<_> =
            labels.iter().map(|&(heading, width)| format!("{heading:<width$}")).collect();
        headings.push("   Size".to_owned());
        if via == FrontEnd::Plugin {
            for Quantity { unit, .. } in QUANTITIES {
                headings.extend(["Clang", "Regatta"].map(|side| format!("{side}, {unit}")));
                headings.push(" Ratio".to_owned());
            }
        }
        for Quantity { unit, .. } in QUANTITIES {
            headings.extend([format!(" Own, {unit}"), "Growth".to_owned()]);
        }
        let widths = headings.iter().map(String::len).collect();
        let table = Self { widths, labels: labels.len(), failures: Vec::new() };
        let rule = |(index, &width): (usize, &usize)| {
            format!("|-{}{}", "-".repeat(width), if index < table.labels { '-' } else { ':' })
        };
        let rule: String = table.widths.iter().enumerate().map(rule).collect();
        writeln!(io::stdout(), "\n{}\n{rule}|", table.line(&headings))?;
        Ok(table)
    }

    /// Prints a line for each size.
    pub fn add(
        &mut self,
        labels: &[&str],
        sizes: [usize; 2],
        measured: [Result<Figures>; 2],
    ) -> Result<()> {
        let mut smaller = None;
        for (size, figures) in sizes.into_iter().zip(measured) {
            let mut cells: Vec<_> = labels.iter().map(|&label| label.to_owned()).collect();
            cells.push(size.to_string());
            let (name, mut problems) = (cells.join(", "), Vec::new());
            match figures {
                Ok(figures) => {
                    cells.extend(figures.cells(smaller.replace(figures.own), &mut problems));
                }
                Err(error) => {
                    cells.push(if error.is::<OutOfTime>() { "timeout" } else { "failed" }.into());
                    problems.push(error);
                }
            }
            self.failures.extend(problems.into_iter().map(|error| error.context(name.clone())));
            cells.resize(self.widths.len(), String::new());
            writeln!(io::stdout(), "{}", self.line(&cells))?;
        }
        Ok(())
    }

    fn line(&self, cells: &[String]) -> String {
        let pad = |(index, (cell, &width)): (usize, (&String, &usize))| match index < self.labels {
            true => format!("| {cell:<width$} "),
            false => format!("| {cell:>width$} "),
        };
        cells.iter().zip(&self.widths).enumerate().map(pad).collect::<String>() + "|"
    }
}

impl Figures {
    /// Adds each ratio that is too high to `problems`.
    fn cells(&self, smaller: Option<Usage>, problems: &mut Vec<anyhow::Error>) -> Vec<String> {
        let mut ratio = |quantity: &Quantity, [under, over]: [Usage; 2], limit: Limit| {
            let (Quantity { name, of, .. }, Limit { most, against }) = (quantity, limit);
            let ratio = of(over) / of(under);
            if ratio > most {
                problems.push(anyhow!("the {name} is {ratio:.2} times {against}, above {most}"));
            }
            format!("{ratio:.2}")
        };
        let mut cells = Vec::new();
        if let Some(compiles) = self.compiles {
            for quantity in &QUANTITIES {
                cells.extend(compiles.map(|usage| quantity.cell(usage)));
                cells.push(ratio(quantity, compiles, OVERHEAD));
            }
        }
        for quantity in &QUANTITIES {
            let growth = smaller.map(|smaller| ratio(quantity, [smaller, self.own], GROWTH));
            cells.extend([quantity.cell(self.own), growth.unwrap_or_default()]);
        }
        cells
    }
}

impl Quantity {
    fn cell(&self, usage: Usage) -> String {
        format!("{:.*}", self.decimals, (self.of)(usage))
    }
}
