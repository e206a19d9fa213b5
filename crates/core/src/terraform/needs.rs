//! What a tree of modules asks of `init`.
//!
//! The engine is the judge of the code. Whatever can't be read here only costs a shortcut.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::expr::Expression;
use hcl_edit::structure::Block;
use hcl_edit::visit::{Visit, visit_expr};

use crate::formats::hcl::{parse_body, with_stack};
use crate::{Digest, Hasher};

const MOST_FOLDERS: usize = 1000;
/// What the modules declare.
#[derive(Default)]
pub struct Needs {
    /// Each backend, requirement, call and use of a provider, as text.
    facts: BTreeSet<String>,
    /// Whether any of those depends on a variable, a local or a function.
    is_computed: bool,
    /// The types of the providers, such as `aws`.
    pub providers: BTreeSet<String>,
}

/// Finds out whether an expression refers to a variable or a local, or calls a function.
#[derive(Default)]
struct Computation {
    is_found: bool,
}

impl Visit for Computation {
    fn visit_expr(&mut self, node: &Expression) {
        self.is_found |= match node {
            Expression::Variable(name) => ["var", "local"].contains(&name.as_str()),
            Expression::FuncCall(_) => true,
            _ => false,
        };
        visit_expr(self, node);
    }
}

fn root(expression: &Expression) -> Option<&str> {
    match expression {
        Expression::Traversal(path) => path.expr.as_variable().map(|name| name.as_str()),
        other => other.as_variable().map(|name| name.as_str()),
    }
}

/// What one module declares. Providers go by their local names.
#[derive(Default)]
struct Module {
    facts: Vec<String>,
    is_computed: bool,
    calls: Vec<String>,
    used: BTreeSet<String>,
    types: BTreeMap<String, String>,
}

impl Module {
    fn add(&mut self, file: &str, block: &Block) {
        let label = block.labels.first().map_or("", |label| label.as_str());
        let value = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
        match block.ident.as_str() {
            "terraform" => {
                let mut computation = Computation::default();
                computation.visit_body(&block.body);
                self.is_computed |= computation.is_found;
                self.facts.push(format!("{file} {}", block.body));
                let required = block.body.get_blocks("required_providers");
                for attribute in required.flat_map(|block| block.body.attributes()) {
                    let mut fields =
                        attribute.value.as_object().into_iter().flat_map(|object| object.iter());
                    let source = fields.find(|(key, _)| {
                        key.as_ident().is_some_and(|key| key.as_str() == "source")
                    });
                    let kind =
                        source.and_then(|(_, source)| source.expr().as_str()?.rsplit('/').next());
                    let name = attribute.key.as_str();
                    self.types.insert(name.into(), kind.unwrap_or(name).to_lowercase());
                    self.used.insert(name.into());
                }
            }
            "module" => {
                let settings = [value("source"), value("version")];
                self.is_computed |= settings.iter().flatten().any(|value| value.as_str().is_none());
                let [source, version] = settings.map(|value| value.and_then(Expression::as_str));
                self.facts.push(format!("{file} {label} {source:?} {version:?}"));
                self.calls.extend(source.filter(|source| source.starts_with('.')).map(Into::into));
            }
            "provider" => {
                self.facts.extend(value("version").map(|version| format!("{label} {version}")));
                self.used.insert(label.into());
            }
            "resource" | "data" | "ephemeral" | "action" => {
                let implied = label.split('_').next().unwrap_or(label);
                self.used.insert(value("provider").and_then(root).unwrap_or(implied).into());
            }
            "check" => block.body.get_blocks("data").for_each(|data| self.add(file, data)),
            "locals" | "variable" | "output" | "moved" => {}
            other => self.facts.push(format!("{other} {label} {}", block.body)),
        }
    }
}

/// `relative` joined to `base`, both of which may climb.
fn joined(base: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in base.split('/').chain(relative.split('/')).filter(|part| !matches!(*part, "" | "."))
    {
        match parts.last() {
            Some(last) if part == ".." && *last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

impl Needs {
    /// Reads the root module, whose folder is the empty path, those in `fetched`, and the local ones
    /// that they call. `code` gives the names and texts of a folder's files of code.
    pub fn read(
        fetched: &[String],
        code: impl Fn(&str) -> Option<Vec<(String, String)>>,
    ) -> Option<Self> {
        let mut ahead =
            Vec::from_iter(fetched.iter().map(|folder| joined("", folder)).chain([String::new()]));
        let (mut needs, mut seen) = (Self::default(), BTreeSet::new());
        while let Some(folder) = ahead.pop() {
            if !seen.insert(folder.clone()) {
                continue;
            }
            let mut module = Module::default();
            for (name, text) in code(&folder).filter(|_| seen.len() <= MOST_FOLDERS)? {
                with_stack(|| {
                    let body = parse_body(&text).ok().filter(|_| !name.ends_with(".json"))?;
                    body.blocks().for_each(|block| module.add(&name, block));
                    Some(())
                })?;
            }
            ahead.extend(module.calls.iter().map(|call| joined(&folder, call)));
            needs.add(&folder, &module);
        }
        Some(needs)
    }

    fn add(&mut self, folder: &str, module: &Module) {
        let kind = |name: &String| module.types.get(name).unwrap_or(name).clone();
        self.facts
            .extend(module.facts.iter().chain(&module.used).map(|fact| format!("{folder} {fact}")));
        self.is_computed |= module.is_computed;
        // The provider `terraform` is built into the engine, so it is left out.
        self.providers.extend(module.used.iter().map(kind).filter(|kind| kind != "terraform"));
    }

    /// While this stays the same, so does what `init` would do. `None` if that can't be told.
    pub fn of_init(&self) -> Option<Digest> {
        (!self.is_computed)
            .then(|| self.facts.iter().fold(&mut Hasher::default(), Hasher::part).digest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOT: &str = "module \"m\" { source = \"../m\" }\nresource \"aws_vpc\" \"a\" {}\n";

    fn needs(root: &str, called: &str) -> Needs {
        let code = |folder: &str| {
            let text = if folder == "../m" { called.into() } else { format!("{ROOT}{root}") };
            Some(vec![("main.tf".into(), text)])
        };
        Needs::read(&[], code).unwrap()
    }

    #[test]
    fn init_is_asked_for_only_by_a_backend_a_call_or_a_provider() {
        let plain = needs("", "").of_init();
        assert!(plain.is_some());
        for code in ["resource \"aws_subnet\" \"b\" { a = 1 }", "output \"o\" { value = var.v }"] {
            assert_eq!(needs(code, "").of_init(), plain, "{code}");
        }
        for code in [
            "data \"local_file\" \"f\" {}",
            "resource \"aws_subnet\" \"b\" { provider = other.east }",
            "check \"c\" {\n data \"http\" \"h\" {}\n}",
            "module \"r\" { source = \"a/b/c\" }",
            "terraform {\n backend \"s3\" {}\n}",
            "import { to = random_id.a }",
        ] {
            assert!(
                needs(code, "").of_init() != plain && needs("", code).of_init() != plain,
                "{code}"
            );
        }
        for code in
            ["module \"r\" { source = var.s }", "terraform {\n backend \"s3\" { key = local.k }\n}"]
        {
            assert_eq!(needs(code, "").of_init(), None, "{code}");
        }
    }
}
