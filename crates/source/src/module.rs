//! What one root module uses of a snapshot.

mod reads;
mod required;
mod scope;

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::Reason;
use furrow_core::formats::hcl::CODE;
use furrow_core::terragrunt::Role;
use furrow_core::{Digest, Problem, Reads, Secrets};

pub use self::scope::Reach;
pub(crate) use self::scope::{Scope, too_large};
use crate::file::File;
use crate::hcl::{Declaration, Required, assignments};
use crate::snapshot::Snapshot;
use crate::sops;

const AUTO_LOADED: [&str; 4] =
    ["terraform.tfvars", "terraform.tfvars.json", ".auto.tfvars", ".auto.tfvars.json"];

/// A root module: its files and its variables. A chart is one that declares none.
#[derive(Clone, Debug)]
pub struct Module {
    /// Its folder in the snapshot.
    pub folder: String,
    /// Its folder, the local modules that it calls and its variable files, as paths in the
    /// snapshot. Where that can't be told, the empty path, which is all of it.
    pub scope: BTreeSet<String>,
    /// What its code suggests that it reads outside `scope`. This is a guess, so it is only used to add
    /// work or caution.
    pub reach: Reach,
    /// The paths outside `scope` that its plans were seen to read.
    pub reads: Reads,
    /// The digest of the files in scope, Furrow's own manifests aside.
    pub(crate) code: Digest,
    /// The digest of `code` and of what is found at the paths in `reads`.
    pub digest: Digest,
    /// The variables that it declares.
    pub variables: BTreeMap<String, Declaration>,
    /// The variable files that the spec names, in order.
    pub var_files: Vec<VarFile>,
    /// The values that its own files give to sensitive and ephemeral variables.
    pub secrets: Secrets,
    /// Whether it has OpenTofu encrypt the state.
    pub encrypts_state: bool,
    /// Whether all its code could be read, so that `variables` is complete.
    pub fully_read: bool,
    /// What its folder is to Terragrunt, if that runs it.
    pub terragrunt: Option<Role>,
    /// Each file of code that it and its local modules have, with the versions that it requires.
    pub(crate) required: BTreeMap<String, Required>,
}

/// A variable file.
#[derive(Clone, Debug)]
pub struct VarFile {
    /// Its path from the module's folder.
    pub name: String,
    /// Its text, if it is encrypted with SOPS.
    pub encrypted: Option<String>,
    /// Its text, if it is a chart's file of values and is not encrypted.
    pub plain: Option<String>,
    /// The variables that it sets, if it is not encrypted.
    pub sets: BTreeSet<String>,
}

impl Module {
    /// Reads the module at `path`, whose variable files are relative to it.
    pub(crate) fn read(
        snapshot: &Snapshot,
        path: &str,
        var_files: &[String],
    ) -> Result<Self, Problem> {
        let not_found = |message: String| Problem::new(Reason::PathNotFound, message);
        let terragrunt = snapshot.terragrunt_role(path);
        let folder = (snapshot.resolve("", path))
            .filter(|folder| {
                terragrunt.is_some()
                    || snapshot.file(folder).is_none() && snapshot.under(folder).next().is_some()
            })
            .ok_or_else(|| {
                not_found(format!("There is no folder {path:?} in the source. Check spec.path"))
            })?;
        if terragrunt.is_none() && files_in(snapshot, &folder, &CODE).is_empty() {
            let place =
                if folder.is_empty() { "the source's root".into() } else { format!("{path:?}") };
            let mut names = snapshot.under(&folder).filter(|file| parent(file.path) == folder);
            let advice = match names.find(|file| file.path.contains(".tf.")) {
                Some(file) => format!(
                    "The engine does not read {:?}. Commit what it renders to, or add an empty .tf file and render it in a beforeInit hook",
                    file.path
                ),
                None => "Check spec.path".into(),
            };
            return Err(not_found(format!("There are no .tf files in {place}. {advice}")));
        }
        let mut scope = Scope::new(snapshot);
        let (root, mut assigned) = (scope.add_modules(&folder)?, Vec::new());
        if let Some(role) = &terragrunt {
            // Only a runner can tell what Terragrunt reads.
            scope.reach = scope.reach.max(Reach::Unknown);
            if let Role::Generated(stack) = role {
                scope.add(stack.clone());
            }
        }
        for (_, file) in files_in(snapshot, &folder, &AUTO_LOADED) {
            let text = file.text()?;
            if sops::is_encrypted(&text) {
                let message = format!(
                    "The engine would load {:?} by its name, and find it encrypted. Rename it, and list it in spec.varFiles",
                    file.path
                );
                return Err(Problem::new(Reason::InvalidInput, message));
            }
            scope.reach = scope.reach.max(Reach::of(&text, 0));
            assigned.extend(assignments(&text));
        }
        let mut named = Vec::new();
        for name in var_files {
            let file = snapshot.resolve(&folder, name).and_then(|path| snapshot.file(&path)).ok_or_else(|| {
                not_found(format!("There is no variable file {name:?}. Check spec.varFiles, which is relative to spec.path"))
            })?;
            let text = file.text()?;
            scope.reach = scope.reach.max(Reach::of(&text, 0));
            let encrypted = sops::is_encrypted(&text).then(|| text.clone());
            let values = if encrypted.is_some() { Vec::new() } else { assignments(&text) };
            named.push(VarFile {
                name: name.clone(),
                encrypted,
                plain: None,
                sets: values.iter().map(|(name, _)| name.clone()).collect(),
            });
            assigned.extend(values);
            scope.add(file.path.into());
        }
        let mut variables = BTreeMap::<String, Declaration>::new();
        for (name, declared) in root.iter().flatten().flat_map(|outline| &outline.variables) {
            // An override file may repeat a variable to change one thing about it.
            let known = variables.entry(name.clone()).or_insert(*declared);
            known.sensitive |= declared.sensitive;
        }
        let defaults = root.iter().flatten().flat_map(|outline| outline.defaults.clone());
        let mut secrets = Secrets::default();
        for (name, value) in defaults.chain(assigned) {
            if variables.get(&name).is_some_and(Declaration::is_secret) {
                secrets.add_parts(&value);
            }
        }
        let digest = scope.digest(&folder, var_files)?;
        Ok(Self {
            folder,
            reach: scope.reach,
            reads: Reads::default(),
            code: digest.clone(),
            digest,
            variables,
            secrets,
            var_files: named,
            encrypts_state: root.iter().flatten().any(|outline| outline.encrypts_state),
            fully_read: terragrunt.is_none() && root.iter().all(Option::is_some),
            terragrunt,
            scope: scope.paths,
            required: scope.required,
        })
    }
}

/// The files directly in `folder` with one of the endings, by their own name and through any link.
fn files_in<'a>(
    snapshot: &'a Snapshot,
    folder: &str,
    endings: &[&str],
) -> Vec<(&'a str, File<'a>)> {
    (snapshot
        .under(folder)
        .filter(|file| parent(file.path) == folder && ends_in(file.path, endings)))
    .filter_map(|file| Some((file.path, snapshot.file(&snapshot.resolve("", file.path)?)?)))
    .collect()
}

fn ends_in(path: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.ends_with(ending))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

#[cfg(test)]
mod tests {
    use furrow_api::EngineName;

    use super::*;
    use crate::file::Kind;
    use crate::snapshot::Builder;

    fn snapshot(files: &[(&str, &str)]) -> Snapshot {
        let mut builder = Builder::new();
        for (path, text) in files {
            let (kind, content) =
                text.strip_prefix("->").map_or((Kind::Plain, *text), |target| (Kind::Link, target));
            builder.add(path.as_bytes(), kind, content.as_bytes()).unwrap();
        }
        builder.finish(Vec::new()).unwrap()
    }

    fn scope(files: &[(&str, &str)], var_files: &[String]) -> Vec<String> {
        Module::read(&snapshot(files), "./app/", var_files).unwrap().scope.into_iter().collect()
    }

    #[test]
    fn a_module_covers_its_calls_its_links_and_its_variable_files() {
        let files = [
            (
                "app/main.tf",
                "module \"a\" { source = \"../lib/a\" }\nmodule \"r\" { source = \"x/y/z\" }",
            ),
            ("app/linked.tf", "->../site/providers.tf"),
            ("app/loop", "->loop"),
            ("site/providers.tf", ""),
            ("lib/a/main.tf", "module \"b\" { source = \"../b\" }"),
            ("lib/b/main.tf", "module \"a\" { source = \"../a\" }"),
            ("env/prod.tfvars", ""),
            ("other/main.tf", ""),
        ];
        let expected = ["app", "env/prod.tfvars", "lib/a", "lib/b", "site/providers.tf"];
        assert_eq!(scope(&files, &["../env/prod.tfvars".into()]), expected);
    }

    #[test]
    fn code_that_cannot_be_read_covers_the_whole_source() {
        for code in ["module \"m\" { source = var.m }", "a {"] {
            assert!(scope(&[("app/main.tf", code)], &[]).contains(&String::new()), "{code}");
        }
    }

    #[test]
    fn code_suggests_how_far_it_reads() {
        for (code, variables, expected) in [
            ("module \"m\" { source = \"../lib\" }", "", Reach::Scope),
            ("locals { a = templatefile(var.a, {}) }", "", Reach::Unknown),
            ("data \"external\" \"a\" {}", "", Reach::Unknown),
            ("locals { a = file(\"${path.module}/../x\") }", "", Reach::Outside),
            ("", "settings = \"../shared/site.yaml\"", Reach::Outside),
        ] {
            let files = [("app/main.tf", code), ("app/terraform.tfvars", variables)];
            assert_eq!(
                Module::read(&snapshot(&files), "app", &[]).unwrap().reach,
                expected,
                "{code}"
            );
        }
    }

    #[test]
    fn the_digest_follows_just_what_a_read_would_find() {
        use furrow_core::Read::{Checked, Listed, Opened, Whole};
        let manifest = "apiVersion: furrow.dev/v1\nsize: 1\n";
        let before = [
            ("app/main.tf", ""),
            ("app/a.yaml", manifest),
            ("shared/a", "1"),
            ("link", "->shared"),
        ];
        let digest = |change: &[(&str, &str)], path, read| {
            let (files, mut reads) = (snapshot(&[&before, change].concat()), Reads::default());
            reads.add(path, read);
            let module = Module::read(&files, "app", &[]).unwrap();
            module.with_reads(&files, module.unaccounted(&files, &reads)).unwrap().digest
        };
        for (path, read, change, matters) in [
            ("shared/a", Opened, ("shared/a", "2"), true),
            ("shared/a", Opened, ("shared/b", ""), false),
            ("link/a", Opened, ("shared/a", "2"), true),
            ("link", Checked, ("link", "->others"), true),
            ("shared/a", Checked, ("shared/a", "2"), false),
            ("shared/a", Checked, ("shared/a", ""), true),
            ("shared/flag", Checked, ("shared/flag", ""), true),
            ("zones", Checked, ("zones/a", ""), true),
            ("shared", Listed, ("shared/a", "2"), false),
            ("shared", Listed, ("shared/b/c", ""), true),
            ("", Checked, ("README.md", ""), false),
            ("", Whole, ("README.md", ""), true),
            ("app/a.yaml", Checked, ("app/a.yaml", "apiVersion: furrow.dev/v1\nsize: 2\n"), false),
            ("app/a.yaml", Opened, ("app/a.yaml", "apiVersion: furrow.dev/v1\nsize: 2\n"), true),
            ("app/a.yaml", Opened, ("app/a.yaml", &format!("{manifest}approvePlan: a\n")), false),
        ] {
            let differs = digest(&[], path, read) != digest(&[change], path, read);
            assert_eq!(differs, matters, "{path} {read:?} {change:?}");
        }
    }

    #[test]
    fn approving_in_a_manifest_leaves_the_digest_alone_and_its_neighbours_do_not() {
        let digest = |approval: &str, other: &str| {
            let manifest = format!(
                "apiVersion: \"furrow.dev/v1\"\r\nspec: {approval}\r\n---\r\nother: {other}\r\n"
            );
            Module::read(&snapshot(&[("main.tf", ""), ("stack.yaml", &manifest)]), "", &[])
                .unwrap()
                .digest
        };
        assert_eq!(digest("{}", "1"), digest("{approvePlan: a}", "1"));
        assert_ne!(digest("{}", "1"), digest("{}", "2"));
    }

    #[test]
    fn approving_by_a_kustomize_patch_leaves_the_digest_alone() {
        let digest = |kustomization| {
            let files = [
                ("main.tf", ""),
                ("stack.yaml", "apiVersion: furrow.dev/v1"),
                ("kustomization.yaml", kustomization),
            ];
            Module::read(&snapshot(&files), "", &[]).unwrap().digest
        };
        assert_eq!(
            digest("resources: [stack.yaml]"),
            digest("patches: [{patch: 'path: /spec/approvePlan'}]")
        );
    }

    #[test]
    fn what_its_own_files_give_to_a_sensitive_variable_is_secret() {
        let files = [
            (
                "main.tf",
                "variable \"key\" {\n sensitive = true\n default = \"default\"\n}\nvariable \"plain\" {}",
            ),
            ("terraform.tfvars.json", r#"{"key": "in-json", "plain": "shown"}"#),
            ("prod.tfvars", "key = <<END\nin-heredoc\nEND\n"),
            ("unused.tfvars", "key = \"unused\""),
        ];
        let module = Module::read(&snapshot(&files), "", &["prod.tfvars".into()]).unwrap();
        assert_eq!(
            module.secrets.expose().collect::<Vec<_>>(),
            ["default", "in-heredoc\n", "in-json"]
        );
    }

    #[test]
    fn each_engine_gets_the_required_versions_of_the_files_that_it_reads() {
        let requiring = |text: &str| format!("terraform {{ required_version = \"{text}\" }}");
        let files = [
            ("main.tf", "module \"m\" { source = \"./m\" }"),
            ("versions.tf", &requiring("~> 1.5.0")),
            ("versions.tofu", &requiring("~> 1.9")),
            ("m/a_override.tf.json", r#"{"terraform": [{"required_version": "!= 1.5.1"}]}"#),
            ("m/main.tf", &requiring("< 1")),
        ];
        let module = Module::read(&snapshot(&files), "", &[]).unwrap();
        assert_eq!(
            module.required_version(EngineName::Terraform).to_string(),
            "~> 1.5.0, != 1.5.1"
        );
        assert_eq!(module.required_version(EngineName::OpenTofu).to_string(), "~> 1.9, != 1.5.1");
    }

    #[test]
    fn a_module_need_not_be_read_again_unless_one_of_its_files_or_any_link_has_changed() {
        let layout =
            crate::Layout { kind: Default::default(), path: "app".into(), files: Vec::new() };
        let call = ("app/main.tf", "module \"m\" { source = \"../lib\" }");
        let before = snapshot(&[call, ("other/main.tf", "")]);
        let module = layout.read(&before).unwrap();
        let stands = |more| layout.stands(&module, &before, &snapshot(&[call, more]));
        assert!(stands(("other/main.tf", "# new")));
        for change in [("app/more.tf", ""), ("lib/main.tf", ""), ("lib", "->other"), ("x", "->y")] {
            assert!(!stands(change), "{change:?}");
        }
    }

    #[test]
    fn a_module_that_is_only_a_template_is_told_so() {
        let problem = Module::read(&snapshot(&[("app/main.tf.tpl", "")]), "app", &[]).unwrap_err();
        assert!(problem.message.contains("does not read \"app/main.tf.tpl\""), "{problem}");
    }

    #[test]
    fn newer_opentofu_goes_by_tofu_files_and_language_blocks_alone() {
        let files = [
            ("main.tf", "terraform { required_version = \"1.5.7\" }"),
            ("own.tofu", "terraform { required_version = \"< 2\" }"),
        ];
        let module = Module::read(&snapshot(&files), "", &[]).unwrap();
        assert_eq!(module.required_by_newer_opentofu().to_string(), "< 2, >= 1.12");
        for file in [
            ("a.tf", "language {\n compatible_with {\n opentofu = \"~> 1.13\"\n }\n}"),
            ("a.tf.json", r#"{"language": {"compatible_with": {"opentofu": "~> 1.13"}}}"#),
        ] {
            let module = Module::read(&snapshot(&[file, files[0]]), "", &[]).unwrap();
            assert_eq!(
                module.required_version(EngineName::OpenTofu).to_string(),
                "~> 1.13, >= 1.12"
            );
        }
    }

    #[test]
    fn a_path_with_no_module_is_named() {
        let snapshot = snapshot(&[("app/main.tf", ""), ("docs/a.md", ""), ("out", "->/etc")]);
        for path in ["ap", "docs", "app/main.tf", "out"] {
            let problem = Module::read(&snapshot, path, &[]).unwrap_err();
            assert!(
                problem.reason == Reason::PathNotFound && problem.message.contains(path),
                "{problem}"
            );
        }
    }
}
