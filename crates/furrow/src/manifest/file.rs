//! A manifest's text, however it was saved.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use anyhow::{Context, Result, bail};
use furrow_core::NotText;

use super::node::Position;
use crate::terminal::plain;

const MAX_BYTES: u64 = 16 * 1024 * 1024;

pub struct File {
    pub name: String,
    /// The folder that its relative paths start from.
    pub folder: PathBuf,
    pub text: String,
}

/// The paths, with each folder replaced by the manifests directly in it, and the files that end in
/// one of `others`.
pub fn expand(paths: &[PathBuf], others: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries =
            std::fs::read_dir(path).with_context(|| format!("can't read {}", path.display()))?;
        let is_manifest = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            !name.starts_with('.')
                && [".yaml", ".yml", ".json"].iter().chain(others).any(|end| name.ends_with(end))
                && path.is_file()
        };
        let mut found: Vec<PathBuf> =
            entries.flatten().map(|entry| entry.path()).filter(is_manifest).collect();
        found.sort();
        files.extend(found);
    }
    Ok(files)
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let (mut bytes, piped) = (Vec::new(), path == Path::new("-"));
        let name = if piped { "standard input".into() } else { path.display().to_string() };
        let read = if piped {
            std::io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)
        } else {
            std::fs::File::open(path)
                .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        };
        read.with_context(|| format!("can't read {name}"))?;
        Self::decode(name, Path::new(".").join(path.parent().unwrap_or(Path::new(""))), &bytes)
    }

    pub fn decode(name: String, folder: PathBuf, bytes: &[u8]) -> Result<Self> {
        if bytes.len() as u64 > MAX_BYTES {
            bail!("{name} is over {} MiB, the limit for a manifest", MAX_BYTES >> 20);
        }
        let text = furrow_core::decode(bytes).map_err(|NotText { line }| {
            anyhow::anyhow!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8")
        })?;
        // Files that were joined with `cat` have a mark at the start of each.
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        Ok(Self { name, folder, text })
    }

    /// A mistake at a place. Its line is quoted only if `quotable`, since it may hold a secret.
    pub fn report(&self, message: &str, place: Option<Position>, quotable: bool) -> String {
        let title = Level::ERROR.primary_title(plain(message));
        let group = match place {
            Some(place) if quotable => {
                let snippet = Snippet::source(&self.text).path(&self.name);
                title.element(snippet.annotation(AnnotationKind::Primary.span(self.word_at(place))))
            }
            Some(Position { line, column }) => {
                title.element(Origin::path(&self.name).line(line).char_column(column))
            }
            None => title.element(Origin::path(&self.name)),
        };
        Renderer::styled().render(&[group])
    }

    fn word_at(&self, place: Position) -> Range<usize> {
        let before: usize =
            self.text.split_inclusive('\n').take(place.line.saturating_sub(1)).map(str::len).sum();
        let indent: usize = self.text[before..]
            .chars()
            .take(place.column.saturating_sub(1))
            .map(char::len_utf8)
            .sum();
        let start = before + indent;
        start..start + self.text[start..].find([':', ',', '}', ' ', '\n']).unwrap_or_default()
    }
}
