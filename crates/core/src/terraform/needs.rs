//! What a tree of modules asks of `init`, and how it configures its providers.
//!
//! The engine is the judge of the code. Whatever can't be read here only costs a shortcut.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::expr::{Expression, TraversalOperator};
use hcl_edit::structure::{Block, Body};
use hcl_edit::visit::{Visit, visit_expr};

use crate::formats::hcl::with_stack;
use crate::{Digest, Hasher};

const MOST_FOLDERS: usize = 1000;
/// The starts of the names of functions that can give another result with the same code and variables.
const UNSTEADY: [&str; 6] =
    ["file", "templatefile", "timestamp", "plantimestamp", "uuid", "bcrypt"];

/// What the modules declare.
#[derive(Default)]
pub struct Needs {
    /// Each backend, requirement, call and use of a provider, as text.
    facts: BTreeSet<String>,
    /// Whether any of those depends on a variable, a local or a function.
    is_computed: bool,
    /// The types of the providers, such as `aws`.
    pub providers: BTreeSet<String>,
    /// The types that have more than one configuration, or one that may change by itself.
    unsteady: BTreeSet<String>,
}

/// What an expression refers to.
#[derive(Default)]
struct References {
    roots: BTreeSet<String>,
    locals: BTreeSet<String>,
    /// A provider's function has the empty name.
    functions: BTreeSet<String>,
}

impl Visit for References {
    fn visit_expr(&mut self, node: &Expression) {
        match node {
            Expression::Variable(name) => drop(self.roots.insert(name.as_str().into())),
            Expression::FuncCall(call) => {
                let is_own = call.name.namespace.is_empty();
                self.functions.insert(if is_own { call.name.name.as_str() } else { "" }.into());
            }
            Expression::Traversal(path) if root(node) == Some("local") => {
                if let Some(TraversalOperator::GetAttr(name)) =
                    path.operators.first().map(|one| one.value())
                {
                    self.locals.insert(name.as_str().into());
                }
            }
            _ => {}
        }
        visit_expr(self, node);
    }
}

impl References {
    fn of(body: &Body) -> Self {
        let mut references = Self::default();
        references.visit_body(body);
        references
    }

    /// Whether its value follows from the code and the variables alone.
    fn is_steady(&self, locals: &BTreeMap<String, Vec<Self>>) -> bool {
        let (mut ahead, mut seen) = (vec![self], BTreeSet::new());
        while let Some(one) = ahead.pop() {
            let varies = |name: &String| {
                name.is_empty() || UNSTEADY.iter().any(|start| name.starts_with(start))
            };
            let is_known =
                |root: &String| ["var", "local", "path", "terraform"].contains(&root.as_str());
            if one.functions.iter().any(varies) || !one.roots.iter().all(is_known) {
                return false;
            }
            let new = one.locals.iter().filter(|name| seen.insert(*name));
            ahead.extend(new.filter_map(|name| locals.get(name)).flatten());
        }
        true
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
    /// With `None` for one that has an alias.
    configurations: Vec<(String, Option<References>)>,
    locals: BTreeMap<String, Vec<References>>,
}

impl Module {
    fn add(&mut self, file: &str, block: &Block) {
        let label = block.labels.first().map_or("", |label| label.as_str());
        let value = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
        match block.ident.as_str() {
            "terraform" => {
                let references = References::of(&block.body);
                self.is_computed |= !references.functions.is_empty()
                    || ["var", "local"].iter().any(|root| references.roots.contains(*root));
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
                let references = value("alias").is_none().then(|| References::of(&block.body));
                self.configurations.push((label.into(), references));
                self.used.insert(label.into());
            }
            "resource" | "data" | "ephemeral" | "action" => {
                let implied = label.split('_').next().unwrap_or(label);
                self.used.insert(value("provider").and_then(root).unwrap_or(implied).into());
            }
            "check" => block.body.get_blocks("data").for_each(|data| self.add(file, data)),
            "locals" => {
                for attribute in block.body.attributes() {
                    let mut references = References::default();
                    references.visit_expr(&attribute.value);
                    self.locals.entry(attribute.key.as_str().into()).or_default().push(references);
                }
            }
            "variable" | "output" | "moved" => {}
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
                    let body: Body = text.parse().ok().filter(|_| !name.ends_with(".json"))?;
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
        // That one is built in.
        self.providers.extend(module.used.iter().map(kind).filter(|kind| kind != "terraform"));
        let mut configured = BTreeSet::new();
        for (name, references) in &module.configurations {
            let is_steady = references.as_ref().is_some_and(|one| one.is_steady(&module.locals));
            if !(configured.insert(kind(name)) && folder.is_empty() && is_steady) {
                self.unsteady.insert(kind(name));
            }
        }
    }

    /// While this stays the same, so does what `init` would do. `None` if that can't be told.
    pub fn of_init(&self) -> Option<Digest> {
        (!self.is_computed)
            .then(|| self.facts.iter().fold(&mut Hasher::default(), Hasher::part).digest())
    }

    /// Whether the provider of this type has one configuration in the whole tree, which follows from
    /// the code and the variables alone.
    pub fn is_steady(&self, provider: &str) -> bool {
        self.providers.contains(provider) && !self.unsteady.contains(provider)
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

    #[test]
    fn a_provider_is_steady_with_one_configuration_that_follows_from_code_and_variables() {
        let block = |body: &str| format!("provider \"aws\" {{\n{body}\n}}\n");
        let through = |value: &str| {
            block("region = local.a") + &format!("locals {{\n a = local.b\n b = {value}\n}}")
        };
        for code in [String::new(), block("region = lower(var.r)"), through("\"${var.r}-1\"")] {
            assert!(needs(&code, "").is_steady("aws"), "{code}");
        }
        let renamed = "terraform {\n required_providers {\n two = { source = \"hashicorp/aws\" }\n }\n}\nprovider \"two\" {}\n";
        for code in [
            block("alias = \"east\""),
            block("") + renamed,
            block("token = file(\"t\")"),
            block("assume_role { role_arn = module.m.role }"),
            through("data.vault_aws_access_credentials.c.token"),
        ] {
            assert!(!needs(&code, "").is_steady("aws"), "{code}");
        }
        assert!(!needs("", &block("")).is_steady("aws"));
    }
}
