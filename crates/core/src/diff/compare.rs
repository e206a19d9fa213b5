//! Walking the two sides of a change, and making a field of each difference.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{FieldPath, Step};

use super::alignment::{Match, align};
use super::identity::{self, Frequencies};
use super::lines::{self, Line, LineKind};
use super::print::{self, WIDTH};
use super::{Element, Field, Shown, Value, document};
use crate::secrecy::Sides;
use crate::value::{Concealer, is_token};
use crate::{Json, Masker};

/// Documents in the strings of documents are followed down to this many steps, since that recurses.
const MAX_DEPTH: usize = 64;
/// Two strings that together are longer are shown one above the other.
const LONG_TEXT: usize = 100;

/// How to compare two values.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    /// Finds the secrets that no mark tells of.
    pub masker: &'a Masker,
    /// The engine's paths to the values that force a replacement.
    pub forcing: &'a [Json],
    /// Whether the elements of a list go by their `name`, as in `containers[web]`, if all have one.
    pub by_name: bool,
    /// Tells which inputs the hidden values come from.
    pub sides: Option<&'a Sides>,
}

impl<'a> Comparison<'a> {
    /// Creates a comparison in which no field forces a replacement, and list elements are named by their index.
    pub fn new(masker: &'a Masker) -> Self {
        Self { masker, forcing: &[], by_name: false, sides: None }
    }

    /// The fields that differ.
    pub fn fields(self, before: &Value, after: &Value) -> Vec<Field> {
        let mut walk = Walk {
            comparison: self,
            concealer: Concealer::new(self.masker),
            path: FieldPath::default(),
            in_document: false,
            entered: Vec::new(),
            fields: Vec::new(),
        };
        let (before, after) = (walk.concealer.conceal(before), walk.concealer.conceal(after));
        walk.compare(walk.present(Some(&before)), walk.present(Some(&after)));
        walk.fields
    }

    /// The fields in which two concealed sides differ, each hidden one with the input that it comes from.
    pub fn of_sides(self, sides: &'a Sides) -> Vec<Field> {
        Self { sides: Some(sides), ..self }.fields(&sides.before, &sides.after)
    }

    /// The unchanged attributes that tell which resource it is.
    pub fn identity(self, before: &Value, after: &Value) -> String {
        let mut concealer = Concealer::new(self.masker);
        identity::of_resource(&concealer.conceal(before), &concealer.conceal(after))
    }
}

struct Walk<'a> {
    comparison: Comparison<'a>,
    concealer: Concealer<'a>,
    path: FieldPath,
    /// Whether the path has gone into a string. There, `null` is a value like any other.
    in_document: bool,
    /// The elements on the path that have no field yet.
    entered: Vec<Element>,
    fields: Vec<Field>,
}

type Side<'a> = Option<&'a Value>;

impl Walk<'_> {
    fn present<'v>(&self, value: Side<'v>) -> Side<'v> {
        value.filter(|value| self.in_document || **value != Value::Null)
    }

    fn at(&mut self, step: Step, visit: impl FnOnce(&mut Self)) {
        self.path.0.push(step);
        visit(self);
        self.path.0.pop();
    }

    fn compare(&mut self, before: Side, after: Side) {
        use Value::{List, Map, Text};
        // A resource that is created or deleted is shown attribute by attribute. A part of a JSON or YAML
        // document that is added or removed is shown as one value.
        let is_spread = |value: &Value| !self.in_document && !value.is_empty();
        match (before, after) {
            _ if before == after => {}
            (Some(Map(old)), Some(Map(new))) => self.maps(old, new),
            (Some(all @ Map(old)), None) if is_spread(all) => self.maps(old, &BTreeMap::new()),
            (None, Some(all @ Map(new))) if is_spread(all) => self.maps(&BTreeMap::new(), new),
            (Some(List(old)), Some(List(new))) => self.lists(old, new),
            (Some(all @ List(items)), None) | (None, Some(all @ List(items)))
                if is_spread(all)
                    && items
                        .iter()
                        .all(|item| matches!(item, Map(fields) if !fields.is_empty())) =>
            {
                self.spread(items, before.is_some())
            }
            (Some(Text(old)), Some(Text(new))) => self.texts(old, new),
            _ => self.whole(before, after),
        }
    }

    fn maps(&mut self, before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) {
        for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let (old, new) = (self.present(before.get(key)), self.present(after.get(key)));
            self.at(Step::Key(key.clone()), |walk| walk.compare(old, new));
        }
    }

    /// The elements of a list that comes or goes.
    fn spread(&mut self, items: &[Value], is_removed: bool) {
        let names = self.names(items);
        for (index, item) in items.iter().enumerate() {
            let step =
                names.as_ref().map_or(Step::Index(index), |all| Step::Named(all[index].into()));
            let (before, after) = if is_removed { (Some(item), None) } else { (None, Some(item)) };
            self.at(step, |walk| walk.compare(before, after));
        }
    }

    fn names<'v>(&self, items: &'v [Value]) -> Option<Vec<&'v str>> {
        if !self.comparison.by_name {
            return None;
        }
        let name = |item: &'v Value| match item.field("name") {
            Value::Text(name) => Some(name.as_str()),
            _ => None,
        };
        let names: Vec<&str> = items.iter().map(name).collect::<Option<_>>()?;
        (BTreeSet::from_iter(&names).len() == names.len()).then_some(names)
    }

    fn lists(&mut self, before: &[Value], after: &[Value]) {
        if before.iter().chain(after).all(is_scalar) {
            return self.scalars(before, after);
        }
        if let Some((olds, news)) = self.names(before).zip(self.names(after)) {
            return self.named_elements((before, &olds), (after, &news));
        }
        let frequencies = Frequencies::of(after);
        for found in align(before, after) {
            match found {
                Match::Removed(old) => {
                    self.at(Step::Index(old), |walk| walk.whole(Some(&before[old]), None))
                }
                Match::Added(new) => {
                    self.at(Step::Index(new), |walk| walk.whole(None, Some(&after[new])))
                }
                Match::Paired { old, new, moved } if moved || before[old] != after[new] => {
                    let identity = frequencies.identity(&before[old], &after[new]);
                    self.at(Step::Index(new), |walk| {
                        let moved_from = moved.then_some(old);
                        let element = Element { path: walk.written_path(), moved_from, identity };
                        walk.element(element, &before[old], &after[new]);
                    });
                }
                Match::Paired { .. } => {}
            }
        }
    }

    fn element(&mut self, element: Element, before: &Value, after: &Value) {
        let (count, depth) = (self.fields.len(), self.entered.len());
        let (is_moved, path) = (element.moved_from.is_some(), element.path.clone());
        if is_moved || !element.identity.is_empty() {
            self.entered.push(element);
        }
        self.compare(Some(before), Some(after));
        // When one element of a set changes, older providers turn `""` into `null` in the other elements. Those
        // get no heading, or they would look as changed as the element that really changes.
        let fields = &mut self.fields[count..];
        if !is_moved && fields.iter().all(Field::is_empty_value) {
            fields.iter_mut().for_each(|field| field.elements.retain(|one| one.path != path));
        }
        if is_moved && self.fields.len() == count {
            self.push(Field { note: Some("only its place changes".into()), ..Field::default() });
        }
        if self.fields.len() == count {
            self.entered.truncate(depth);
        }
    }

    fn named_elements(&mut self, before: (&[Value], &[&str]), after: (&[Value], &[&str])) {
        let [olds, news] = [before, after]
            .map(|(items, names)| BTreeMap::from_iter(names.iter().copied().zip(items)));
        let removed = before.1.iter().filter(|name| !news.contains_key(*name));
        for name in removed.chain(after.1) {
            let (old, new) = (olds.get(name).copied(), news.get(name).copied());
            self.at(Step::Named((*name).into()), |walk| walk.compare(old, new));
        }
        let order = |names: &[&str]| {
            let kept =
                names.iter().filter(|name| olds.contains_key(*name) && news.contains_key(*name));
            Vec::from_iter(kept.map(|name| Value::Text((*name).into())))
        };
        if order(before.1) != order(after.1) {
            self.at(Step::Any, |walk| walk.scalars(&order(before.1), &order(after.1)));
        }
    }

    /// Two lists of plain values. Short ones with nothing in common fit on a line.
    fn scalars(&mut self, before: &[Value], after: &[Value]) {
        let mut field =
            self.field(Some(&Value::List(before.into())), Some(&Value::List(after.into())));
        let [olds, news] =
            [before, after].map(|items| Vec::from_iter(items.iter().map(print::inline)));
        let width: usize = olds.iter().chain(&news).map(|item| item.len() + 2).sum();
        let has_unknown = after.contains(&Value::Unknown);
        if width > WIDTH || has_unknown || olds.iter().any(|item| news.contains(item)) {
            field.lines = lines::compare(&olds, &news);
        }
        field.note = hidden_change(&olds.concat(), &news.concat());
        self.push(field);
    }

    fn texts(&mut self, before: &str, after: &str) {
        let mut note = hidden_change(before, after);
        let is_long = lines::has_several(before) || lines::has_several(after);
        if self.path.0.len() < MAX_DEPTH {
            match document::json(before).zip(document::json(after)) {
                Some((old, new)) if old == new => {
                    let sides = [before, after].map(|text| Value::Text(text.into()));
                    let note = "only white space or the order of keys changes in this JSON";
                    let field = self.field(Some(&sides[0]), Some(&sides[1]));
                    let lines = vec![Line::new(LineKind::Gap, "no value changes")];
                    return self.push(Field { note: Some(note.into()), lines, ..field });
                }
                Some((old, new)) => return self.documents(&old, &new),
                None if is_long => {
                    if let Some((old, new)) = document::yaml_pair(before, after) {
                        return self.documents(&old, &new);
                    }
                }
                None => {}
            }
        }
        if before.split_whitespace().eq(after.split_whitespace()) {
            note = Some("only white space changes".into());
        }
        let sides = [before, after].map(|text| Value::Text(text.into()));
        let mut field = Field { note, ..self.field(Some(&sides[0]), Some(&sides[1])) };
        if before.is_empty() || after.is_empty() {
            field.lines = self.lines_of_each(Some(&sides[0]), Some(&sides[1]));
        } else if is_long {
            field.lines = lines::of_texts(Some(before), Some(after));
        } else if before.len() + after.len() > LONG_TEXT {
            field.lines = lines::compare(&[print::inline(&sides[0])], &[print::inline(&sides[1])]);
        }
        self.push(field);
    }

    fn documents(&mut self, before: &Value, after: &Value) {
        let (old, new) =
            (self.concealer.conceal_again(before), self.concealer.conceal_again(after));
        let was_in_document = std::mem::replace(&mut self.in_document, true);
        let first = self.fields.len();
        self.compare(Some(&old), Some(&new));
        self.in_document = was_in_document;
        // The engine reports the whole string as forcing the replacement. Empty values that a provider fills in
        // are not the cause, so they lose that flag if any other field changes.
        let fields = &mut self.fields[first..];
        if !fields.iter().all(Field::is_empty_value) {
            for field in fields.iter_mut().filter(|field| field.is_empty_value()) {
                field.forces_replacement = false;
            }
        }
    }

    /// Two values that have no parts to compare, or one that comes or goes.
    fn whole(&mut self, before: Side, after: Side) {
        let is_marked = [before, after].map(|side| matches!(side, Some(Value::Sensitive(_))));
        let is_replaced = before.is_some() && after.is_some_and(|new| *new != Value::Unknown);
        if !is_replaced || is_marked == [false, false] {
            let mut field = self.field(before, after);
            field.lines = self.lines_of_each(before, after);
            if let Some((Value::Text(old), Value::Text(new))) = before.zip(after) {
                field.note = hidden_change(old, new);
            }
            return self.push(field);
        }
        let is_same = before.map(Value::unmarked) == after.map(Value::unmarked);
        let note = match (is_marked, is_same) {
            ([false, _], true) => Some("it becomes sensitive, and its value stays the same"),
            ([false, _], false) => Some("it changes, and becomes sensitive"),
            ([_, false], true) => Some("it stops being sensitive, and its value stays the same"),
            ([_, false], false) => Some("it changes, and stops being sensitive"),
            (_, true) => Some("other parts of it become sensitive, and its value stays the same"),
            (_, false) => None,
        };
        let hidden = Some(Shown::Sensitive);
        let note = note.map(Into::into);
        self.push(Field { before: hidden.clone(), after: hidden, note, ..Field::default() });
    }

    /// All the lines of each side, unless both fit on one.
    fn lines_of_each(&mut self, before: Side, after: Side) -> Vec<Line> {
        let [olds, news] = [before, after].map(|side| match side {
            Some(value) => self.spelled_out(value),
            None => Vec::new(),
        });
        let mut sides = before.into_iter().chain(after);
        let is_huge =
            olds.iter().chain(&news).map(String::len).sum::<usize>() > Shown::MAX_BYTES / 4;
        let has_withheld = |side: &Value| side.children().into_iter().any(is_withheld);
        if olds.len().max(news.len()) <= 1 && !is_huge && !sides.any(has_withheld) {
            return Vec::new();
        }
        // `Field::shown_lines` gives the lines of one plain text, and storing them would double its size.
        if let Some(Value::Text(text)) = before.xor(after)
            && !is_huge
            && document::json(text).is_none()
        {
            return Vec::new();
        }
        let removed = olds.iter().map(|text| Line::new(LineKind::Removed, text));
        removed.chain(news.iter().map(|text| Line::new(LineKind::Added, text))).collect()
    }

    fn spelled_out(&mut self, value: &Value) -> Vec<String> {
        match value {
            Value::Text(text) if lines::has_several(text) && document::json(text).is_none() => {
                text.lines().map(Into::into).collect()
            }
            // A document's escapes may have kept a secret from being found.
            _ => Vec::from_iter(
                print::indented(value, self.in_document)
                    .into_iter()
                    .map(|line| self.comparison.masker.mask(&line)),
            ),
        }
    }

    fn field(&self, before: Side, after: Side) -> Field {
        Field {
            before: before.map(print::shown),
            after: after.map(print::shown),
            ..Field::default()
        }
    }

    fn push(&mut self, field: Field) {
        let forces = |forcing: &Json| is_on_path(forcing.items(), &self.path.0);
        let explanation = self.comparison.sides.and_then(|sides| {
            let hidden = [&field.before, &field.after]
                .map(|side| side.as_ref().is_some_and(Shown::has_hidden));
            sides.explain(&self.path.0, hidden)
        });
        let notes = field.note.iter().cloned().chain(explanation);
        self.fields.push(Field {
            note: notes.reduce(|note, more| format!("{note}; {more}")),
            path: self.written_path(),
            forces_replacement: self.comparison.forcing.iter().any(forces),
            elements: std::mem::take(&mut self.entered),
            ..field
        });
    }

    fn written_path(&self) -> String {
        crate::formats::text::shortened(print::safe(&self.path.to_string()), 1024)
    }
}

fn is_withheld(value: &Value) -> bool {
    matches!(value, Value::Sensitive(_) | Value::Hidden(_) | Value::Unknown | Value::Unstable)
}

/// Whether it is fully told by one line, so that a list of such can be compared by lines.
fn is_scalar(value: &Value) -> bool {
    match value {
        Value::Null | Value::Literal(_) | Value::Unknown => true,
        Value::Text(text) => !lines::has_several(text) && document::json(text).is_none(),
        _ => false,
    }
}

/// Says so if the secrets in two concealed texts differ, since they look alike when they are masked.
fn hidden_change(before: &str, after: &str) -> Option<String> {
    let [old, new] = [before, after].map(|text| String::from_iter(text.matches(is_token)));
    (!old.is_empty() && !new.is_empty() && old != new).then(|| "a secret in it changes".into())
}

/// Whether one of the engine's paths leads to or through `path`. It names a set's element by its value.
fn is_on_path(forcing: &[Json], path: &[Step]) -> bool {
    forcing.iter().zip(path).all(|steps| match steps {
        (Json::String(theirs), Step::Key(ours)) => theirs == ours,
        (Json::Number(theirs), Step::Index(ours)) => *theirs == ours.to_string(),
        _ => true,
    })
}
