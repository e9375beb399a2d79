//! The one error type of the text front end, so that every failure names a file, a line and a cause.

use std::fmt;
use std::ops::Range;

use crate::diagnostic;

pub type Result<T> = std::result::Result<T, Error>;

/// Who is at fault, which decides whether a driver may hand the work to greedy instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not valid MIR.
    Malformed,
    /// The module would not survive being written as text, whoever allocates it.
    LostInText,
    /// Regatta cannot allocate this, but greedy may, from the same text.
    Unsupported,
    /// A bug in Regatta, such as an allocation that the checker rejects. Never papered over.
    Internal,
}

/// Boxed, so that the reader's many `Result`s stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    file: Option<String>,
    line: u32,
    function: Option<String>,
    cause: String,
    remedy: Option<String>,
    /// The addresses of the text at fault, so that an error need not borrow the source.
    culprit: Option<Range<usize>>,
    snippet: String,
}

impl Error {
    /// `line` counts from 1 at the top of the file.
    pub fn new(kind: ErrorKind, line: u32, cause: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            file: None,
            line,
            function: None,
            cause: cause.into(),
            remedy: None,
            culprit: None,
            snippet: String::new(),
        }))
    }

    pub fn malformed(line: u32, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Malformed, line, cause)
    }

    pub fn lost_in_text(line: u32, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::LostInText, line, cause)
    }

    pub fn unsupported(line: u32, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, line, cause)
    }

    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    /// Names the text at fault, which is a slice of the error's line in the source.
    pub fn at(mut self, culprit: &str) -> Self {
        let start = culprit.as_ptr().addr();
        self.0.culprit = Some(start..start + culprit.len());
        self
    }

    /// Shows the error's line of `source` below the message. The mark is under what [`Self::at`]
    /// named if that starts in the line, and otherwise under the whole line.
    pub fn with_source(mut self, source: &str) -> Self {
        let (source, base) = (source.as_bytes(), source.as_ptr().addr());
        if let Some(line) = diagnostic::line_span(source, self.0.line as usize) {
            let culprit = (self.0.culprit.take())
                .filter(|culprit| (base + line.start..=base + line.end).contains(&culprit.start))
                .map(|culprit| culprit.start - base..culprit.end - base);
            self.0.snippet = diagnostic::snippet(source, culprit.unwrap_or(line));
        }
        self
    }

    pub fn in_function(mut self, name: &str) -> Self {
        self.0.function = Some(name.to_owned());
        self
    }

    pub fn is_in_function(&self) -> bool {
        self.0.function.is_some()
    }

    pub fn in_file(mut self, file: &str) -> Self {
        self.0.file = Some(file.to_owned());
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The function and the cause in one line, for a warning about text that the user never sees.
    pub fn summary(&self) -> String {
        match &self.0.function {
            Some(function) => format!("in function `{function}`: {}", self.0.cause),
            None => self.0.cause.clone(),
        }
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { file, line, remedy, snippet, .. } = &*self.0;
        match file {
            Some(file) => write!(f, "{file}:{line}: ")?,
            None => write!(f, "line {line}: ")?,
        }
        f.write_str(&self.summary())?;
        if let Some(remedy) = remedy {
            write!(f, "\n  help: {remedy}")?;
        }
        f.write_str(snippet)
    }
}

impl std::error::Error for Error {}
