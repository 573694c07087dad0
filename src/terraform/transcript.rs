//! What tofu printed. It is asked for JSON lines, which have no values of attributes in them and are not wrapped, so a
//! secret in one can be found again.

use serde_json::Value;

use crate::cluster::text;
use crate::process::Output;

#[derive(Clone)]
pub struct Warning {
    /// Of the resource that it is about, or empty.
    pub address: String,
    pub text: String,
}

#[derive(Default)]
pub struct Transcript {
    pub lines: Vec<String>,
    pub warnings: Vec<Warning>,
    pub errors: Vec<String>,
    /// There are errors, and each is at a place in a file.
    pub blames_files: bool,
}

impl Transcript {
    /// With `is_data`, the standard output is a document and is left out.
    pub fn of(output: &Output, is_data: bool) -> Self {
        let mut transcript = Self { blames_files: true, ..Self::default() };
        let printed = String::from_utf8_lossy(if is_data { &[] } else { &output.stdout });
        // `validate` prints one document, on many lines.
        let is_one = printed.starts_with("{\n");
        for line in printed.split(|c| c == '\n' && !is_one) {
            match serde_json::from_str::<Value>(line) {
                Ok(message) => transcript.add(&message),
                Err(_) => transcript.lines.push(line.to_owned()),
            }
        }
        let rest = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        transcript.blames_files &= !transcript.errors.is_empty();
        transcript.errors.extend((transcript.errors.is_empty() && !rest.is_empty()).then(|| rest.clone()));
        transcript.lines.push(rest);
        transcript.lines.retain(|line| !line.trim().is_empty());
        transcript
    }

    fn add(&mut self, message: &Value) {
        if let Some(all) = message["diagnostics"].as_array() {
            return all.iter().for_each(|diagnostic| self.diagnose(diagnostic));
        }
        if let Some(diagnostic) = message.get("diagnostic") {
            return self.diagnose(diagnostic);
        }
        let line = text(message, "/@message").to_owned();
        if message["@level"] == "error" {
            self.errors.push(line.clone());
            self.blames_files = false;
        }
        self.lines.push(line);
    }

    fn diagnose(&mut self, diagnostic: &Value) {
        let range = &diagnostic["range"];
        let place = range["filename"].as_str().map(|file| format!("{file}:{}", range["start"]["line"]));
        let parts = [
            place.as_deref().unwrap_or_default(),
            text(diagnostic, "/address"),
            text(diagnostic, "/summary"),
            text(diagnostic, "/detail"),
        ];
        let whole = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        if diagnostic["severity"] == "error" {
            self.blames_files &= place.is_some();
            self.lines.push(format!("Error: {whole}"));
            self.errors.push(whole);
        } else {
            self.lines.push(format!("Warning: {whole}"));
            self.warnings.push(Warning { address: text(diagnostic, "/address").to_owned(), text: whole });
        }
    }

    pub fn says(&self, words: &str) -> bool {
        self.errors.iter().any(|error| error.contains(words))
    }
}
