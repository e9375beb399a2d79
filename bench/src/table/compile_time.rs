//! The tables of compile times.

use std::fmt;

use super::{column, geometric_mean, names_with_mean, with_mean, write_table};

/// Processor seconds for one file.
pub struct CompileTime {
    pub name: String,
    pub clang: f64,
    pub regatta: f64,
}

pub struct CompileTimes {
    /// Each program's name and files, or `None` where one failed.
    pub programs: Vec<(String, Option<Vec<CompileTime>>)>,
    /// Whether each program also gets a table of its files.
    pub with_files: bool,
}

/// A figure for a program, from its files.
type Figure = fn(&[CompileTime]) -> f64;

const FILES: Figure = |files| files.len() as f64;
const CLANG: Figure = |files| files.iter().map(|file| file.clang).sum();
const REGATTA: Figure = |files| files.iter().map(|file| file.regatta).sum();
const RATIO: Figure = |files| REGATTA(files) / CLANG(files);
/// Counts a small file as much as a large one, and so shows the cost of starting.
const RATIO_BY_FILE: Figure = |files| {
    let ratios: Vec<_> = files.iter().map(|file| file.regatta / file.clang).collect();
    geometric_mean(&ratios)
};

impl fmt::Display for CompileTimes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (program, files) in &self.programs {
            if let (Some(files), true) = (files, self.with_files) {
                write_files(f, program, files)?;
            }
        }
        self.write_programs(f)?;
        let (Some(total), Some(by_file)) = (self.worst(RATIO), self.worst(RATIO_BY_FILE)) else {
            return Ok(());
        };
        writeln!(f, "\nThe worst program is {total}, and file by file {by_file}.")
    }
}

impl CompileTimes {
    fn write_programs(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let amounts = |heading, figure, decimals| {
            let cells = self.each(figure).map(|amount| amount.map(|x| format!("{x:.decimals$}")));
            column(heading, cells.chain([Some(String::new())]))
        };
        let ratios = |heading, figure| with_mean(heading, self.each(figure).collect());
        let names = self.programs.iter().map(|(name, _)| name.as_str());
        let columns = [
            names_with_mean("Program", names),
            amounts("Files", FILES, 0),
            amounts("Clang, s", CLANG, 2),
            amounts("Regatta, s", REGATTA, 2),
            ratios("Ratio", RATIO),
            ratios("File by file", RATIO_BY_FILE),
        ];
        write_table(f, &columns)
    }

    /// `None` if a program failed, since that one might have been the worst.
    fn worst(&self, figure: Figure) -> Option<String> {
        let ratios: Vec<_> = self.each(figure).collect::<Option<_>>()?;
        let (ratio, (name, _)) =
            ratios.iter().zip(&self.programs).max_by(|(a, _), (b, _)| a.total_cmp(b))?;
        Some(format!("{name} at {ratio:.2}"))
    }

    fn each(&self, figure: Figure) -> impl Iterator<Item = Option<f64>> {
        self.programs.iter().map(move |(_, files)| files.as_deref().map(figure))
    }
}

fn write_files(f: &mut fmt::Formatter, program: &str, files: &[CompileTime]) -> fmt::Result {
    let figures = |heading, figure: Figure| {
        column(heading, files.chunks(1).map(|file| Some(format!("{:.3}", figure(file)))))
    };
    let columns = [
        column(&format!("File of {program}"), files.iter().map(|file| Some(file.name.clone()))),
        figures("Clang, s", CLANG),
        figures("Regatta, s", REGATTA),
        figures("Ratio", RATIO),
    ];
    write_table(f, &columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ratio_of_totals_weighs_files_by_their_time() {
        let file = |clang, regatta| CompileTime { name: String::new(), clang, regatta };
        let programs = vec![
            ("even".to_owned(), Some(vec![file(2.0, 3.0)])),
            ("skewed".to_owned(), Some(vec![file(9.0, 9.0), file(1.0, 4.0)])),
        ];
        let mut times = CompileTimes { programs, with_files: false };
        assert_eq!(times.worst(RATIO).unwrap(), "even at 1.50");
        assert_eq!(times.worst(RATIO_BY_FILE).unwrap(), "skewed at 2.00");
        times.programs.push(("broken".to_owned(), None));
        assert_eq!(times.worst(RATIO), None);
    }
}
