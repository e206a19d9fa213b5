//! Finding the paths that a module or a chart uses, and the digest of the files there.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::Reason;
use furrow_core::{Digest, Hasher, Problem};

use super::{CODE, ends_in, files_in, parent};
use crate::file::{File, Kind};
use crate::hcl::{Outline, Required};
use crate::snapshot::Snapshot;

/// What a module's text suggests that it reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It has no way to read a file, but for giving a provider a path that stays in its folder.
    #[default]
    Scope,
    /// It reads files, works out paths or runs programs.
    Unknown,
    /// It has a path that climbs out of a folder.
    Outside,
}

impl Reach {
    /// Guesses from a file's text what it reads. `in_calls` is how many of its `..` are in the `source` of module
    /// calls, where they are no sign of a read outside the folder.
    pub fn of(text: &str, in_calls: usize) -> Self {
        const SIGNS: [&str; 9] = [
            "path.cwd", "abspath", "dirname", "external", "local_", "command", "script", "kustom",
            "exec",
        ];
        let calls_a_file_function = text.match_indices("file").any(|(at, _)| {
            text[at..]
                .trim_start_matches(|c: char| c.is_ascii_alphanumeric())
                .trim_start()
                .starts_with('(')
        });
        // `description` is no script.
        let text = text.replace("description", "");
        if climbs(&text) > in_calls {
            Self::Outside
        } else if calls_a_file_function || SIGNS.iter().any(|sign| text.contains(sign)) {
            Self::Unknown
        } else {
            Self::Scope
        }
    }
}

fn climbs(text: &str) -> usize {
    text.matches("../").count() + text.matches("..\"").count()
}

pub(crate) struct Scope<'a> {
    pub snapshot: &'a Snapshot,
    pub paths: BTreeSet<String>,
    pub reach: Reach,
    /// Whether it is a chart's, whose templates count even where they are of Furrow's kinds.
    pub is_chart: bool,
    pub(super) required: BTreeMap<String, Required>,
}

impl<'a> Scope<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            paths: BTreeSet::new(),
            reach: Reach::Scope,
            is_chart: false,
            required: BTreeMap::new(),
        }
    }

    /// Adds a file or folder, and whatever the links in it lead to.
    pub fn add(&mut self, path: String) {
        let mut ahead = vec![path];
        while let Some(path) = ahead.pop() {
            if !self.paths.contains(&path) {
                let links = self.snapshot.under(&path).filter(|file| file.entry.kind == Kind::Link);
                ahead.extend(links.filter_map(|link| self.snapshot.resolve("", link.path)));
                self.paths.insert(path);
            }
        }
    }

    /// Adds the module in `root` and those that it calls, and returns the root's outlines.
    pub fn add_modules(&mut self, root: &str) -> Result<Vec<Option<Outline>>, Problem> {
        let (mut ahead, mut seen, mut outlines) =
            (vec![root.to_owned()], BTreeSet::new(), Vec::new());
        while let Some(folder) = ahead.pop() {
            if !seen.insert(folder.clone()) {
                continue;
            }
            self.add(folder.clone());
            for (path, file) in files_in(self.snapshot, &folder, &CODE) {
                // The engine takes any bytes in a comment, and refuses them elsewhere. In JSON it would replace them.
                // This text is only looked at, and the engine gets the bytes.
                let text = match path.ends_with(".json") {
                    true => file.text()?,
                    false => encoding_rs::UTF_8.decode(&file.read()?).0.into_owned(),
                };
                let outline = Outline::read(path, &text);
                self.required.extend(
                    outline.as_ref().map(|outline| (path.into(), outline.required.clone())),
                );
                match outline.as_ref().and_then(local_calls) {
                    Some(calls) => {
                        let in_calls = calls.iter().map(|call| climbs(&format!("{call}\""))).sum();
                        self.reach = self.reach.max(Reach::of(&text, in_calls));
                        // The engine joins the text before it follows any link.
                        let called =
                            calls.into_iter().filter_map(|call| furrow_core::joined(&folder, call));
                        ahead.extend(called.filter_map(|path| self.snapshot.resolve("", &path)));
                    }
                    None => self.add(String::new()),
                }
                if folder == root {
                    outlines.push(outline);
                }
            }
        }
        Ok(outlines)
    }

    pub fn digest(&self, folder: &str, var_files: &[String]) -> Result<Digest, Problem> {
        let files: BTreeMap<&str, File> = self
            .paths
            .iter()
            .flat_map(|path| self.snapshot.under(path))
            .map(|file| (file.path, file))
            .collect();
        let size = files.values().map(|file| file.entry.size).sum();
        if size > Snapshot::MAX_BYTES {
            return Err(too_large(size));
        }
        let mut hasher = Hasher::default();
        hasher.part(folder).part(var_files.join("\0"));
        let rests = files.values().map(|file| Ok((file, without_manifests(file, self.is_chart)?)));
        let rests: Vec<_> = rests.collect::<Result<_, Problem>>()?;
        let with_manifests: BTreeSet<&str> = rests
            .iter()
            .filter(|(_, rest)| rest.is_some())
            .map(|(file, _)| parent(file.path))
            .collect();
        for (file, rest) in rests {
            // An approval may be added to it as a patch.
            let kustomizes =
                is_kustomization(file.path) && with_manifests.contains(parent(file.path));
            match rest {
                _ if kustomizes => &mut hasher,
                Some(rest) if rest.trim().is_empty() => &mut hasher,
                Some(rest) => hasher.part(file.path).part("rest").part(rest),
                None => hasher
                    .part(file.path)
                    .part(format!("{:?}", file.entry.kind))
                    .part(file.digest()?.as_str()),
            };
        }
        Ok(hasher.digest())
    }
}

pub(crate) fn too_large(size: u64) -> Problem {
    let (size, limit) = (size >> 20, Snapshot::MAX_BYTES >> 20);
    let message = format!(
        "The files in use come to {size} MiB; the limit is {limit} MiB. Code, a hook or a variable with ../ in it, other than in a module's source, uses the whole source"
    );
    Problem::new(Reason::SourceRefused, message)
}

/// The local modules that a file calls; `None` if the source of one is computed.
fn local_calls(outline: &Outline) -> Option<Vec<&str>> {
    let calls: Vec<&str> = outline.calls.iter().map(Option::as_deref).collect::<Option<_>>()?;
    Some(
        calls
            .into_iter()
            .filter(|call| call.starts_with("./") || call.starts_with("../"))
            .collect(),
    )
}

pub(super) fn is_kustomization(path: &str) -> bool {
    ends_in(path, &["kustomization.yaml", "kustomization.yml"])
}

/// What is left of a YAML or JSON file without the documents that Furrow serves; `None` if it has none.
/// Were they hashed, the commit that approves a plan would change that plan's id.
pub(super) fn without_manifests(file: &File, in_chart: bool) -> Result<Option<String>, Problem> {
    // A chart may itself make objects of Furrow's kinds.
    let is_rendered =
        |part: &str| part == "templates" || part == "files" || part.starts_with("values");
    if (in_chart && file.path.split('/').any(is_rendered))
        || !ends_in(file.path, &[".yaml", ".yml", ".json"])
        || ends_in(file.path, &CODE)
        || file.entry.size > File::MAX_READ
    {
        return Ok(None);
    }
    let is_ours = |text: &str| {
        let after_key = text.split("apiVersion").skip(1);
        let mut versions =
            after_key.map(|rest| rest.trim_start_matches(['"', '\'', ':', ' ', '\t']));
        let groups = ["furrow.dev/", "infra.contrib.fluxcd.io/", "tf.galleybytes.com/"];
        versions.any(|version| groups.iter().any(|group| version.starts_with(group)))
            || text.contains("/spec/approvePlan")
    };
    // What is no text is no manifest, and a module may read it as bytes.
    let Ok(text) = furrow_core::decode(&file.read()?) else { return Ok(None) };
    Ok(is_ours(&text).then(|| text.split("\n---").filter(|document| !is_ours(document)).collect()))
}
