//! Reading Stacks, Secrets and ConfigMaps from files, with errors that point at the line.

mod file;
mod kustomize;
mod node;
mod objects;
mod spelling;

use std::path::PathBuf;

use anyhow::{Result, bail};
use furrow_api::{StackSet, Subject};

pub use self::file::{File, expand};
pub use self::objects::Object;
use self::objects::{Found, Mistake};
use crate::failure::hinted;

/// The most mistakes that are shown.
const MAX_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a directory of them, a kustomize directory, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    pub paths: Vec<PathBuf>,
}

/// An object, and where it was found.
pub struct InFile<T> {
    pub object: T,
    pub file: String,
    /// The folder that its relative paths start from.
    pub folder: PathBuf,
}

impl<T> InFile<T> {
    fn new(object: T, file: &File) -> Self {
        Self { object, file: file.name.clone(), folder: file.folder.clone() }
    }
}

/// What some files have that Furrow reads. Objects of other kinds are passed over.
#[derive(Default)]
pub struct Manifests {
    pub stacks: Vec<InFile<Subject>>,
    pub sets: Vec<InFile<StackSet>>,
    pub objects: Vec<Object>,
    pub policies: Vec<furrow_api::Policy>,
    /// The files that contain Secrets or ConfigMaps.
    pub object_files: Vec<String>,
    /// The file, and `kind/name`, of each object of Furrow's other kinds.
    pub others: Vec<(String, String)>,
}

impl File {
    /// Its documents, in YAML or JSON, that are not empty.
    pub fn documents(&self) -> Result<Vec<serde_json::Value>> {
        match node::parse(&self.text) {
            Ok(found) => Ok(found
                .iter()
                .map(|one| one.value.to_json())
                .filter(|one| !one.is_null())
                .collect()),
            Err((message, place)) => bail!(self.report(&message, place, false)),
        }
    }
}

/// The Stack or Release that a StackSet has made a manifest of.
pub fn stack(manifest: &serde_json::Value) -> Result<Subject> {
    objects::stack(manifest).map_err(|mistakes| refusal(manifest, &mistakes))
}

/// Fails if a manifest of any kind has mistakes.
pub fn check(manifest: &serde_json::Value) -> Result<()> {
    objects::read(manifest).map(drop).map_err(|mistakes| refusal(manifest, &mistakes))
}

fn refusal(manifest: &serde_json::Value, mistakes: &[Mistake]) -> anyhow::Error {
    let all = mistakes.iter().map(|Mistake { field, message }| format!("{field}: {message}"));
    anyhow::anyhow!("{}: {}", manifest["metadata"]["name"], Vec::from_iter(all).join("; "))
}

impl Manifests {
    /// Reads the files. If they have mistakes, it prints them and fails.
    pub fn read(files: &Files) -> Result<Self> {
        let (mut manifests, mut reports) = (Self::default(), Vec::new());
        for path in &files.paths {
            if let Some(folder) = kustomize::folder(path) {
                reports.extend(manifests.add(&kustomize::build(folder)?));
                continue;
            }
            for path in expand(std::slice::from_ref(path), &[])? {
                reports.extend(manifests.add(&File::read(&path)?));
            }
        }
        reports.iter().take(MAX_SHOWN).for_each(|report| anstream::eprintln!("{report}\n"));
        match reports.len() {
            0 if manifests.stacks.is_empty()
                && manifests.sets.is_empty()
                && manifests.others.is_empty() =>
            {
                let names: Vec<_> =
                    files.paths.iter().map(|path| path.display().to_string()).collect();
                let hint = "a Stack has apiVersion: furrow.dev/v1 and kind: Stack";
                Err(hinted(format!("there is no Stack in {}", names.join(", ")), hint))
            }
            0 => Ok(manifests),
            1 => bail!("the manifests have a mistake"),
            count => bail!("the manifests have {count} mistakes"),
        }
    }

    /// Takes in a file's objects, and returns a report of each mistake in it.
    fn add(&mut self, file: &File) -> Vec<String> {
        let documents = match node::parse(&file.text) {
            Ok(documents) => documents,
            Err((message, place)) => return vec![file.report(&message, place, false)],
        };
        let mut reports = Vec::new();
        for object in documents.iter().flat_map(objects::flatten) {
            let mistakes = match objects::read(&object.value.to_json()) {
                Ok(Some(Found::Stack(stack)))
                    if self.stacks.iter().any(|known| known.object.key() == stack.key()) =>
                {
                    vec![Mistake::new("metadata.name", "another Stack has this name")]
                }
                Ok(Some(Found::Stack(stack))) => {
                    self.stacks.push(InFile::new(*stack, file));
                    continue;
                }
                Ok(Some(Found::Set(set))) => {
                    self.sets.push(InFile::new(*set, file));
                    continue;
                }
                Ok(Some(Found::Object(object))) => {
                    self.objects.push(object);
                    self.object_files.push(file.name.clone());
                    continue;
                }
                Ok(Some(Found::Policy(policy))) => {
                    let name = policy.metadata.name.as_deref().unwrap_or_default();
                    self.others.push((file.name.clone(), format!("policy/{name}")));
                    self.policies.push(*policy);
                    self.object_files.push(file.name.clone());
                    continue;
                }
                Ok(Some(Found::Other(name))) => {
                    self.others.push((file.name.clone(), name));
                    continue;
                }
                Ok(None) => continue,
                Err(mistakes) => mistakes,
            };
            let quotable =
                object.value.field("kind").is_none_or(|kind| kind.value.to_json() != "Secret");
            reports.extend(mistakes.iter().map(|Mistake { field, message }| {
                let message =
                    if field.is_empty() { message.clone() } else { format!("{field}: {message}") };
                file.report(&message, Some(node::locate(object, field)), quotable)
            }));
        }
        reports
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STACK: &str = "apiVersion: furrow.dev/v1\nkind: Stack\nmetadata: {name: café}\nspec:\n  source:\n    inline: {main.tf: ''}\n";

    fn read(bytes: &[u8]) -> (Manifests, String) {
        let mut manifests = Manifests::default();
        let reports =
            manifests.add(&File::decode("stack.yaml".into(), PathBuf::new(), bytes).unwrap());
        (manifests, anstream::adapter::strip_str(&reports.join("\n")).to_string())
    }

    #[test]
    fn each_mistake_is_shown_on_its_line() {
        let unknown = STACK.replace("café", "a") + "  vars:\n    - name: size\n      valeu: 20\n";
        let wrong = STACK.replace("café", "b") + "  approval: Always\n";
        let secret =
            "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  key: not-base64!\n";
        insta::assert_snapshot!(read([STACK, &unknown, &wrong, secret].join("---\n").as_bytes()).1);
    }

    #[test]
    fn a_syntax_error_gives_its_place_and_quotes_no_line() {
        insta::assert_snapshot!(read(b"kind: Secret\nstringData:\n  key: \"hunter2\n  other: [").1);
    }

    #[test]
    fn a_syntax_error_names_a_no_break_space_beside_it() {
        for (text, line) in [("a:\u{a0}1\nb: 2\n", 1), ("a: 1\nb:\u{a0}2\nc: 3\n", 2)] {
            let report = read(text.as_bytes()).1;
            assert!(report.contains(&format!("line {line} has a no-break space")), "{report}");
        }
        let far = read("a: 1\u{a0}km\nb: 2\nc: d: e\n".as_bytes()).1;
        assert!(far.contains("not valid YAML") && !far.contains("no-break"), "{far}");
    }

    #[test]
    fn files_as_editors_save_them_read_like_clean_ones() {
        let clean = STACK.replace("café", "cafe").replace("''", "\"# é\"");
        let utf16: Vec<u8> =
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", clean.replace('\n', "\n  "));
        let expected = read(clean.as_bytes()).0.stacks.remove(0).object.spec;
        for bytes in [
            format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
            format!("---\n# only a comment\n---\n{clean}  vars:\n---\n").into_bytes(),
            format!("kind: Other\napiVersion: v1\n---\n\u{feff}{clean}").into_bytes(),
            list.into_bytes(),
            utf16,
        ] {
            let (manifests, report) = read(&bytes);
            assert_eq!(report, "");
            assert_eq!(manifests.stacks[0].object.spec, expected);
        }
    }

    #[test]
    fn a_file_past_a_limit_is_not_called_malformed() {
        let report = read("---\na: 1\n".repeat(1100).as_bytes()).1;
        assert!(report.contains("over the limit of 1024 documents"), "{report}");
    }

    #[test]
    fn definitions_and_requests_are_held_to_the_api_servers_patterns() {
        let (definition, request) = ("ResourceDefinition", "ResourceRequest");
        for (kind, name, spec, field) in [
            (request, "a", "type: acme/db, class: x-, id: A._b, workload: web", ""),
            (request, "A", "type: db", "metadata.name"),
            (request, "a", "type: a/b/c", "spec.type"),
            (request, "a", "type: db, class: Large", "spec.class"),
            (request, "a", "type: db, id: a..b", "spec.id"),
            (request, "a", "type: db, workload: -web", "spec.workload"),
            (request, "a", "type: db, secretName: my_db", "spec.secretName"),
            (definition, "a", "type: db, driver: Echo, criteria: [{}, {id: a.b}]", ""),
            (definition, "a", "type: DB, driver: Echo", "spec.type"),
            (
                definition,
                "a",
                "type: db, driver: Echo, criteria: [{id: _a}]",
                "spec.criteria[0].id",
            ),
        ] {
            let text = format!(
                "apiVersion: furrow.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
            );
            let report = read(text.as_bytes()).1;
            match field {
                "" => assert_eq!(report, ""),
                _ => assert!(report.contains(&format!("{field}: must be")), "{spec}: {report}"),
            }
        }
    }
}
