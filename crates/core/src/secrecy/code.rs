//! A module's code, as the engine would load it: in either syntax, and with its override files merged.

mod json;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::{Span, structure};
use serde::{Deserialize, Serialize};

use crate::formats::hcl::{parse_body, with_stack};

/// The root module and all that it calls. It may have secrets, so the type can't be printed.
#[derive(Default)]
pub struct Code {
    /// Each module by the names of the calls that lead to it, with dots between them.
    pub(super) modules: BTreeMap<String, Arc<Module>>,
}

/// The files of one folder.
#[derive(Default)]
pub(super) struct Module {
    /// Its folder, as the engine names it in `path.module`.
    pub folder: String,
    /// The blocks that have an address, such as `var.a`, `output.b`, `module.c` or `data.d.e`.
    pub blocks: BTreeMap<String, Block>,
    pub locals: BTreeMap<String, Attribute>,
    /// The other blocks, such as `provider` and `import`.
    pub others: Vec<Block>,
    /// The files that can't be parsed.
    pub unreadable: Vec<String>,
    /// The path and the text of each file.
    files: Vec<File>,
}

/// Some lines of a file, which is named as the engine names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Lines {
    pub file: String,
    pub first: u32,
    pub last: u32,
}

#[derive(Clone)]
pub(super) struct Attribute {
    pub value: Expression,
    pub lines: Lines,
}

#[derive(Clone)]
pub(super) struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub attributes: BTreeMap<String, Attribute>,
    pub blocks: Vec<Block>,
    pub lines: Lines,
}

/// The name and the text of a file of code.
pub type File = (String, String);

impl Code {
    /// Parses modules, each given by the names of its calls and by its folder. `files` gives the files
    /// of code that the engine loads from a folder.
    pub fn read(modules: Vec<(String, String)>, files: impl Fn(&str) -> Vec<File> + Sync) -> Self {
        let read = || {
            let (mut code, mut parsed) = (Self::default(), BTreeMap::new());
            for (calls, folder) in modules {
                let parse = || Arc::new(Module::read(&folder, files(&folder)));
                code.modules
                    .insert(calls, parsed.entry(folder.clone()).or_insert_with(parse).clone());
            }
            Some(code)
        };
        with_stack(read).unwrap_or_default()
    }

    /// The path and the text of each file.
    pub(super) fn files(&self) -> BTreeMap<&str, &str> {
        let files = self.modules.values().flat_map(|module| &module.files);
        files.map(|(path, text)| (path.as_str(), text.as_str())).collect()
    }

    /// Whether the root module declares this variable `sensitive` or `ephemeral`.
    pub(super) fn is_sensitive(&self, variable: &str) -> bool {
        let block =
            self.modules.get("").and_then(|root| root.blocks.get(&format!("var.{variable}")));
        block.is_some_and(Block::is_sensitive)
    }
}

impl Lines {
    pub fn whole(file: &str) -> Self {
        Self { file: file.into(), first: 0, last: u32::MAX }
    }

    pub fn has(&self, file: &str, line: u32) -> bool {
        self.file == file && (self.first..=self.last).contains(&line)
    }
}

impl Module {
    fn read(folder: &str, mut files: Vec<File>) -> Self {
        let mut module = Self { folder: folder.into(), ..Self::default() };
        files.sort_by_key(|(name, _)| (crate::formats::hcl::is_override(name), name.clone()));
        for (name, text) in files {
            let path = if folder == "." { name } else { format!("{folder}/{name}") };
            let blocks = match path.ends_with(".json") {
                true => json::blocks(&path, &text),
                false => parse_body(&text).ok().map(|body| Source::new(&path, &text).blocks(&body)),
            };
            match blocks {
                Some(blocks) => blocks.into_iter().for_each(|block| module.add(block)),
                None => module.unreadable.push(path.clone()),
            }
            module.files.push((path, text));
        }
        module
    }

    fn add(&mut self, mut block: Block) {
        let labels = block.labels.join(".");
        let address = match block.kind.as_str() {
            "locals" => return self.locals.extend(block.attributes),
            "resource" => labels,
            "variable" => format!("var.{labels}"),
            kind @ ("output" | "module" | "data" | "ephemeral" | "action") => {
                format!("{kind}.{labels}")
            }
            _ => {
                // A `check` block may have a data source of its own.
                let sources =
                    Vec::from_iter(block.blocks.extract_if(.., |inner| inner.kind == "data"));
                sources.into_iter().for_each(|source| self.add(source));
                return self.others.push(block);
            }
        };
        match self.blocks.get_mut(&address) {
            Some(base) => base.override_with(block),
            None => drop(self.blocks.insert(address, block)),
        }
    }
}

impl Block {
    pub fn attribute(&self, name: &str) -> Option<&Expression> {
        self.attributes.get(name).map(|attribute| &attribute.value)
    }

    /// Whether the attribute is set to anything but `false`.
    pub fn is_set(&self, name: &str) -> bool {
        self.attribute(name).is_some_and(|value| value.as_bool() != Some(false))
    }

    pub fn is_sensitive(&self) -> bool {
        self.is_set("sensitive") || self.is_set("ephemeral")
    }

    pub fn nested<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Self> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    /// The kind of block that it makes, which a `dynamic` block has as its label.
    pub fn generated_kind(&self) -> &str {
        self.labels.first().filter(|_| self.kind == "dynamic").unwrap_or(&self.kind)
    }

    fn override_with(&mut self, other: Self) {
        let is_replaced = |own: &Self| {
            own.kind != "lifecycle"
                && other.blocks.iter().any(|new| new.generated_kind() == own.generated_kind())
        };
        self.blocks.retain(|own| !is_replaced(own));
        self.blocks.extend(other.blocks);
        self.attributes.extend(other.attributes);
    }
}

/// A file in the native syntax.
struct Source<'a> {
    path: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    fn new(path: &'a str, text: &str) -> Self {
        Self { path, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    fn lines(&self, span: Option<Range<usize>>) -> Lines {
        let line = |at: usize| self.line_ends.partition_point(|end| *end < at) as u32 + 1;
        span.map_or(Lines::whole(self.path), |span| Lines {
            file: self.path.into(),
            first: line(span.start),
            last: line(span.end.saturating_sub(1)),
        })
    }

    fn blocks(&self, body: &structure::Body) -> Vec<Block> {
        let attribute = |written: &structure::Attribute| {
            let lines = self.lines(written.span());
            (written.key.as_str().into(), Attribute { value: written.value.clone(), lines })
        };
        let block = |written: &structure::Block| Block {
            kind: written.ident.as_str().into(),
            labels: written.labels.iter().map(|label| label.as_str().into()).collect(),
            attributes: written.body.attributes().map(attribute).collect(),
            blocks: self.blocks(&written.body),
            lines: self.lines(written.span()),
        };
        body.blocks().map(block).collect()
    }
}
