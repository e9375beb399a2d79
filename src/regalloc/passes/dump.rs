//! What each phase did, for people to read.

/// Collects named texts, or nothing at all, in which case none is even made.
#[derive(Default)]
pub struct Dump {
    files: Option<Vec<(&'static str, String)>>,
}

impl Dump {
    pub fn enabled() -> Self {
        Self { files: Some(Vec::new()) }
    }

    /// Adds a text under a file name, such as `split.txt`. A name may come more than once.
    pub fn add(&mut self, name: &'static str, text: impl FnOnce() -> String) {
        if let Some(files) = &mut self.files {
            files.push((name, text()));
        }
    }

    /// Adds to the latest text, if it has this name.
    pub fn append(&mut self, name: &'static str, text: impl FnOnce() -> String) {
        match self.files.as_mut().and_then(|files| files.last_mut()) {
            Some((last, earlier)) if *last == name => *earlier += &text(),
            _ => self.add(name, text),
        }
    }

    /// In the order in which they were made.
    pub fn into_files(self) -> Vec<(&'static str, String)> {
        self.files.unwrap_or_default()
    }
}
