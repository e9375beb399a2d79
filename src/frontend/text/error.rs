//! The one error type of the text front end, so that every failure names a file, a line and a cause.

use std::fmt;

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
}

impl Error {
    /// `line` counts from 1 at the top of the file.
    pub fn new(kind: ErrorKind, line: u32, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self(Box::new(Details { kind, file: None, line, function: None, cause, remedy: None }))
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

    /// The function and the cause, for a warning about text that the user never sees.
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
        let Details { file, line, remedy, .. } = &*self.0;
        match file {
            Some(file) => write!(f, "{file}:{line}: ")?,
            None => write!(f, "line {line}: ")?,
        }
        f.write_str(&self.summary())?;
        if let Some(remedy) = remedy {
            write!(f, "\n  help: {remedy}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
