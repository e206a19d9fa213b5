//! Following secrets through a module's code.
//!
//! The code is evaluated as the engine would evaluate it, but on [`Taint`]s in place of values. Each
//! variable, local, resource and output is worked out once, when something first refers to it. A module
//! or a resource with `for_each` is worked out apart for each key that the code names, so that one
//! secret entry does not hide the others. Whatever is not understood is secret if any of its operands
//! is. The engine's code and its inputs are never changed, so it plans just as it does alone.

mod expression;
mod functions;
mod instances;
mod resources;
mod types;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use self::expression::Evaluation;
use self::instances::{Bindings, Group, Repetition};
use super::code::{Attribute, Block, Code, Lines, Module};
use super::findings::{Findings, Place};
use super::taint::{Origin, Taint};
use super::{SecretInputs, SecretPaths};
use crate::formats::address::Address;
use crate::formats::hcl::with_stack;
use crate::value::Value;
use crate::{Json, Masker};

/// One instance of a resource or a data source, with its attributes. The type can't be printed.
pub struct Instance {
    pub(crate) address: Address,
    pub(crate) value: Value,
}

/// All that an analysis starts from.
pub(super) struct Facts<'a> {
    pub code: &'a Code,
    pub inputs: &'a SecretInputs,
    /// The variables that the engine is given.
    pub variables: &'a Json,
    pub recorded: &'a SecretPaths,
    pub instances: &'a [Instance],
    pub masker: &'a Masker,
    /// Reads a template, by its path from the root module.
    pub read: &'a (dyn Fn(&str) -> Option<String> + Sync),
}

/// The instances of a module that get the same arguments.
struct Scope<'a> {
    module: &'a Module,
    /// The calls that lead to it, such as `module.a`, each with the instances that it stands for.
    calls: Vec<(String, Group)>,
    caller: Option<Caller<'a>>,
}

struct Caller<'a> {
    scope: ScopeId,
    call: &'a Block,
    bindings: Bindings,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ScopeId(usize);

/// An address in one scope.
type Name = (ScopeId, String);

/// A module call, with a scope for each group of its instances.
struct Call {
    repetition: Repetition,
    scopes: Vec<Option<ScopeId>>,
}

struct Analysis<'a> {
    facts: &'a Facts<'a>,
    /// The instances, by the address of their block.
    instances: BTreeMap<String, Vec<&'a Instance>>,
    scopes: RefCell<Vec<Rc<Scope<'a>>>>,
    calls: RefCell<BTreeMap<Name, Rc<Call>>>,
    /// `None` while the value is being worked out.
    values: RefCell<BTreeMap<Name, Option<Rc<Taint>>>>,
    /// How many expressions have been evaluated.
    steps: Cell<usize>,
    findings: RefCell<Findings>,
}

pub(super) fn analyze(facts: &Facts) -> Findings {
    let run = || {
        let analysis = Analysis::new(facts);
        analysis.visit_all();
        Some(analysis.findings.into_inner())
    };
    with_stack(run).unwrap_or_else(|| {
        let analysis = Analysis::new(facts);
        analysis.hide_unvisited();
        analysis.findings.into_inner()
    })
}

impl<'a> Analysis<'a> {
    fn new(facts: &'a Facts<'a>) -> Self {
        let mut instances = BTreeMap::<_, Vec<_>>::new();
        for instance in facts.instances {
            instances.entry(instance.address.block()).or_default().push(instance);
        }
        let (scopes, calls, values, steps, findings) = Default::default();
        Self { facts, instances, scopes, calls, values, steps, findings }
    }

    fn visit_all(&self) {
        let Some(module) = self.facts.code.modules.get("") else { return self.hide_unvisited() };
        let root = self.add_scope(Scope { module, calls: Vec::new(), caller: None });
        // Visiting a scope adds those of the modules that it calls.
        let mut next = 0;
        while next < self.scopes.borrow().len() {
            self.visit(ScopeId(next));
            next += 1;
        }
        for address in module.blocks.keys().filter(|address| address.starts_with("output.")) {
            let taint = Taint::clone(&self.value(root, address));
            self.findings.borrow_mut().values.insert(address.clone(), taint);
        }
        if self.facts.code.modules.values().any(|module| !module.unreadable.is_empty()) {
            self.hide_unvisited();
        }
    }

    fn visit(&self, scope: ScopeId) {
        let module = self.scope(scope).module;
        for name in module.locals.keys() {
            self.value(scope, &format!("local.{name}"));
        }
        for (address, block) in &module.blocks {
            match block.kind.as_str() {
                "module" => drop(self.call(scope, address, block)),
                "variable" | "output" => {
                    self.value(scope, address);
                    self.visit_conditions(scope, block, &Bindings::new());
                }
                _ => self.visit_resource(scope, address, block),
            }
        }
        for block in &module.others {
            match block.kind.as_str() {
                "check" => self.visit_conditions(scope, block, &Bindings::new()),
                "provider" => drop(self.arguments(scope, block, &Bindings::new(), None)),
                _ => {}
            }
        }
    }

    /// Notes what the messages of a block's custom conditions are made of.
    fn visit_conditions(&self, scope: ScopeId, block: &Block, bindings: &Bindings) {
        for inner in &block.blocks {
            let Some(message) = inner.attribute("error_message") else {
                self.visit_conditions(scope, inner, bindings);
                continue;
            };
            let mut evaluation = Evaluation::new(self, scope, bindings);
            let message = evaluation.of(message);
            inner.attribute("condition").map(|condition| evaluation.of(condition));
            if let Some(place) = evaluation.into_place(&message) {
                self.note(&inner.lines, Place { message: Some(message), ..place });
            }
        }
    }

    /// Returns the taint to assume for code that can't be read, which may derive from any secret input.
    fn unknown(&self) -> Taint {
        self.facts.inputs.origin().map_or(Taint::Public, |origin| Taint::Secret(origin.derived()))
    }

    /// Nothing is known of the resources and the outputs that are in no code that could be read.
    fn hide_unvisited(&self) {
        let Taint::Secret(origin) = self.unknown() else { return };
        for file in self.facts.code.modules.values().flat_map(|module| &module.unreadable) {
            self.note(&Lines::whole(file), Place::of(origin.clone()));
        }
        self.findings.borrow_mut().unvisited = Taint::Secret(origin);
    }

    fn add_scope(&self, scope: Scope<'a>) -> ScopeId {
        let mut scopes = self.scopes.borrow_mut();
        scopes.push(Rc::new(scope));
        ScopeId(scopes.len() - 1)
    }

    fn scope(&self, id: ScopeId) -> Rc<Scope<'a>> {
        self.scopes.borrow()[id.0].clone()
    }

    fn note(&self, lines: &Lines, place: Place) {
        self.findings.borrow_mut().add_place(lines, place);
    }

    /// The taint of a variable, a local, a resource or an output, by its address in the module.
    fn value(&self, scope: ScopeId, address: &str) -> Rc<Taint> {
        let key = (scope, address.to_owned());
        if let Some(known) = self.values.borrow().get(&key) {
            // A value that depends on itself is an error of the module's, which the engine reports.
            return known.clone().unwrap_or_else(|| Rc::new(self.unknown()));
        }
        self.values.borrow_mut().insert(key.clone(), None);
        let taint = Rc::new(self.work_out(scope, address));
        self.values.borrow_mut().insert(key, Some(taint.clone()));
        taint
    }

    fn work_out(&self, scope: ScopeId, address: &str) -> Taint {
        let (module, none) = (self.scope(scope).module, Bindings::new());
        if let Some(local) = address.strip_prefix("local.").and_then(|name| module.locals.get(name))
        {
            return self.attribute(scope, local, &none, None);
        }
        let Some(block) = module.blocks.get(address) else {
            return if module.unreadable.is_empty() { Taint::Public } else { self.unknown() };
        };
        let name = block.labels.first().map_or("", String::as_str);
        let taint = match (block.kind.as_str(), block.attributes.get("value")) {
            ("variable", _) => self.variable(scope, name, block),
            ("output", Some(value)) => self.attribute(scope, value, &none, None),
            _ => return self.resource(scope, address, block),
        };
        match (block.is_sensitive(), taint.origin()) {
            (true, Some(origin)) => Taint::Secret(origin.marked()),
            (true, None) if taint != Taint::Absent => {
                Taint::Secret(Origin::new(format!("{} {name:?}", block.kind)).marked())
            }
            _ => taint,
        }
    }

    fn variable(&self, id: ScopeId, name: &str, declaration: &Block) -> Taint {
        let mut evaluation = Evaluation::new(self, id, &Bindings::new());
        let default = declaration.attribute("default").map(|default| evaluation.of(default));
        let given = match (&self.scope(id).caller, self.facts.variables.field(name)) {
            (Some(Caller { scope, call, bindings }), _) => {
                call.attributes.get(name).map(|given| self.attribute(*scope, given, bindings, None))
            }
            (None, _) if self.facts.inputs.variables.contains_key(name) => {
                self.facts.inputs.variables.get(name).cloned()
            }
            // A variable file may set it.
            (None, Json::Null) => Some(Taint::Public),
            (None, plain) => Some(Taint::from(plain)),
        };
        let replaces_null =
            declaration.attribute("nullable").is_some() && !declaration.is_set("nullable");
        let default = if given.is_none() || replaces_null { default } else { None };
        let taint = Taint::any_of(given.iter().chain(&default));
        if let Some(origin) = taint.origin() {
            self.note(&declaration.lines, Place::of(origin));
        }
        match declaration.attribute("type") {
            Some(kind) => evaluation.convert(&taint, kind),
            None => taint,
        }
    }

    /// Evaluates an attribute, and notes its place if it touches a secret. `resource` is the address
    /// of the block, if it is a resource's argument.
    fn attribute(
        &self,
        scope: ScopeId,
        attribute: &Attribute,
        bindings: &Bindings,
        resource: Option<&str>,
    ) -> Taint {
        let mut evaluation = Evaluation::new(self, scope, bindings);
        let mut taint = evaluation.of(&attribute.value);
        if let Some(origin) = self.facts.inputs.files.get(&attribute.lines.file) {
            taint = Taint::Secret(origin.clone());
        }
        if let Some(place) = evaluation.into_place(&taint) {
            let resources = BTreeSet::from_iter(resource.map(String::from));
            self.note(&attribute.lines, Place { resources, ..place });
        }
        taint
    }

    fn call(&self, scope: ScopeId, address: &str, block: &'a Block) -> Rc<Call> {
        let key = (scope, address.to_owned());
        if let Some(known) = self.calls.borrow().get(&key) {
            return known.clone();
        }
        // A call whose `count` depends on the call itself is an error, which the engine reports.
        let unfinished = Call { repetition: Repetition::single(), scopes: vec![None] };
        self.calls.borrow_mut().insert(key.clone(), Rc::new(unfinished));
        let (repetition, outer) = (self.repetition(scope, address, block), self.scope(scope));
        let names = outer.calls.iter().map(|(name, _)| name.as_str()).chain([address]);
        let names = Vec::from_iter(names.filter_map(|name| name.strip_prefix("module."))).join(".");
        let inner = |(group, bindings): &(Group, Bindings)| {
            let module = self.facts.code.modules.get(&names)?;
            let calls = [&outer.calls[..], &[(address.into(), group.clone())]].concat();
            let caller = Some(Caller { scope, call: block, bindings: bindings.clone() });
            Some(self.add_scope(Scope { module, calls, caller }))
        };
        let scopes = Vec::from_iter(repetition.groups.iter().map(inner));
        if scopes.contains(&None) {
            self.hide_unvisited();
        }
        let call = Rc::new(Call { repetition, scopes });
        self.calls.borrow_mut().insert(key, call.clone());
        call
    }

    /// The taint of a module call. With `only`, its other outputs are left out: two modules may each
    /// use an output of the other.
    fn module(&self, scope: ScopeId, address: &str, only: Option<&str>) -> Taint {
        let Some(block) = self.scope(scope).module.blocks.get(address) else {
            return self.unknown();
        };
        let call = self.call(scope, address, block);
        let outputs = |inner: &Option<ScopeId>| {
            let Some(inner) = *inner else { return self.unknown() };
            let module = self.scope(inner).module;
            let all = module.blocks.keys().filter_map(|address| address.strip_prefix("output."));
            let names = only.map_or_else(|| all.collect(), |name| vec![name]);
            let output = |name: &str| {
                (name.into(), Taint::clone(&self.value(inner, &format!("output.{name}"))))
            };
            let known = Taint::object(names.into_iter().map(output));
            if module.unreadable.is_empty() { known } else { known.join(&self.unknown()) }
        };
        call.repetition.collect(call.scopes.iter().map(outputs).collect())
    }
}
