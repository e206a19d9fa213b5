//! The diff beside both engines' own, for seeded pairs of values.

use std::collections::BTreeSet;
use std::fs;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Local, part};
use crate::harness::{ENGINES, Run, assert_alike, assert_has, command, patched};

const PAIRS: usize = 120;

/// A value of HCL. Each word in it is used once, so it shows where it has gone.
#[derive(Clone)]
enum Shape {
    Word(String),
    Lines(Vec<String>),
    Sensitive(String),
    Unknown,
    List(Vec<Shape>),
    /// Of objects that have a name, a port and a list.
    Set(Vec<[String; 3]>),
    Map(Vec<(String, Shape)>),
    Json(Box<Shape>),
}

struct Generator {
    random: StdRng,
    words: usize,
}

impl Generator {
    /// `w` starts a plain word, and `s` a secret one.
    fn word(&mut self, start: char) -> String {
        self.words += 1;
        format!("{start}{:05}x", self.words)
    }

    fn some<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.random_range(1..5)).map(|_| make(self)).collect()
    }

    fn rule(&mut self) -> [String; 3] {
        [self.word('w'), self.word('w'), self.word('w')]
    }

    /// Only a plain value can be in a document, and only a new one can be unknown.
    fn shape(&mut self, depth: usize, is_plain: bool, is_new: bool) -> Shape {
        let inner = |own: &mut Self| own.shape(depth - 1, is_plain, is_new);
        match self.random.random_range(if depth == 0 { 0..5 } else { 1..12 }) {
            2 => Shape::Lines(self.some(|own| own.word('w'))),
            3 if !is_plain => Shape::Sensitive(self.word('s')),
            4 if !is_plain && is_new => Shape::Unknown,
            5 | 6 => Shape::List(self.some(inner)),
            7 => Shape::Set(self.some(Self::rule)),
            8..=10 => Shape::Map(self.some(|own| (own.word('k'), inner(own)))),
            11 => {
                Shape::Json(Shape::List(self.some(|own| own.shape(depth - 1, true, is_new))).into())
            }
            _ => Shape::Word(self.word('w')),
        }
    }

    /// Removes, adds or swaps items, or leaves them.
    fn rearrange<T>(&mut self, items: &mut Vec<T>, make: impl Fn(&mut Self) -> T) {
        let [one, other] = [(); 2].map(|()| self.random.random_range(0..items.len()));
        match self.random.random_range(0..5) {
            0 => drop(items.remove(one)),
            1 => items.insert(one, make(self)),
            2 => items.swap(one, other),
            3 => items[one] = make(self),
            _ => {}
        }
    }

    fn change(&mut self, shape: &mut Shape, is_plain: bool) {
        let new = |own: &mut Self| own.shape(1, is_plain, true);
        match shape {
            _ if self.random.random_ratio(1, 12) => *shape = new(self),
            Shape::Word(word) if self.random.random_ratio(1, 3) => *word = self.word('w'),
            Shape::Sensitive(word) if self.random.random_ratio(1, 2) => *word = self.word('s'),
            Shape::Lines(lines) => self.rearrange(lines, |own| own.word('w')),
            Shape::List(items) => {
                items.iter_mut().for_each(|item| self.change(item, is_plain));
                self.rearrange(items, new);
            }
            Shape::Set(rules) => {
                rules[0][self.random.random_range(0..3)] = self.word('w');
                self.rearrange(rules, Self::rule);
            }
            Shape::Map(fields) => {
                fields.iter_mut().for_each(|(_, field)| self.change(field, is_plain));
                self.rearrange(fields, |own| (own.word('k'), new(own)));
            }
            Shape::Json(inner) => self.change(inner, true),
            _ => {}
        }
    }
}

impl Shape {
    fn to_hcl(&self) -> String {
        let all = |parts: Vec<String>| parts.join(", ");
        match self {
            Self::Word(word) => format!("{word:?}"),
            Self::Lines(lines) => format!("{:?}", lines.join("\n") + "\n"),
            Self::Sensitive(word) => format!("sensitive({word:?})"),
            Self::Unknown => "terraform_data.fresh.id".into(),
            Self::List(items) => format!("[{}]", all(items.iter().map(Self::to_hcl).collect())),
            Self::Set(rules) => {
                let rule = |[label, port, from]: &[String; 3]| {
                    format!("{{label = {label:?}, port = {port:?}, from = [{from:?}]}}")
                };
                format!("toset([{}])", all(rules.iter().map(rule).collect()))
            }
            Self::Map(fields) => {
                format!(
                    "{{{}}}",
                    all(fields
                        .iter()
                        .map(|(key, field)| format!("{key} = {}", field.to_hcl()))
                        .collect())
                )
            }
            Self::Json(inner) => format!("jsonencode({})", inner.to_hcl()),
        }
    }
}

/// The generated words in a text that start so.
fn words(text: &str, start: char) -> BTreeSet<&str> {
    let is_word =
        |word: &&str| word.ends_with('x') && word[1..6].bytes().all(|byte| byte.is_ascii_digit());
    text.match_indices(start).filter_map(|(at, _)| text.get(at..at + 7)).filter(is_word).collect()
}

/// The engine's new value, with words in the place of what is unknown.
fn with_unknowns(value: &Value, unknown: &Value) -> Value {
    match unknown {
        Value::Bool(true) => "(known after apply)".into(),
        Value::Array(marks) => marks
            .iter()
            .enumerate()
            .map(|(index, mark)| with_unknowns(&value[index], mark))
            .collect(),
        Value::Object(marks) => {
            let mut value = value.clone();
            marks.iter().for_each(|(key, mark)| value[key] = with_unknowns(&value[key], mark));
            value
        }
        _ => value.clone(),
    }
}

#[test]
fn every_change_and_warning_of_the_engines_is_in_the_diff_and_the_diff_gives_the_new_value() {
    for (seed, (engine, program)) in (1..).zip(ENGINES) {
        let mut generator = Generator { random: StdRng::seed_from_u64(seed), words: 0 };
        let (mut before, mut after) =
            (String::new(), String::from("resource \"terraform_data\" \"fresh\" {}\n"));
        for number in 0..PAIRS {
            let resource = |shape: &Shape| {
                format!(
                    "resource \"terraform_data\" \"p{number}\" {{ triggers_replace = {} }}\n",
                    shape.to_hcl()
                )
            };
            let mut shape = generator.shape(3, false, false);
            before += &resource(&shape);
            generator.change(&mut shape, false);
            after += &resource(&shape);
        }
        for number in 0..4 {
            let assertion = format!(
                "condition = length(path.module) < 0\nerror_message = {:?}",
                generator.word('m')
            );
            after += &format!("check \"c{number}\" {{\nassert {{\n{assertion}\n}}\n}}\n");
        }
        let stack = Local::new(&format!("generated-{program}"), engine);
        stack.apply(&before);
        let output = stack.furrow(&after, &["plan", "-o", "json"]).run();
        let (text, stdout) =
            (output.stderr.split_once("\nPlan ").unwrap().1.to_owned(), output.stdout.clone());
        let diff = output.json()["results"][0]["diff"].take();
        assert_eq!(words(&(text.clone() + &stdout), 's'), [].into());

        let plain = stack.folder.join("plain");
        fs::create_dir(&plain).unwrap();
        fs::write(plain.join("main.tf"), &after).unwrap();
        fs::copy(
            stack.folder.join(".furrow/default/s/default.tfstate"),
            plain.join("terraform.tfstate"),
        )
        .unwrap();
        let engine = |args: &[&str]| command(program).current_dir(&plain).args(args).run();
        let theirs = engine(&["plan", "-no-color", "-out=plan"]).ok();
        let plan = engine(&["show", "-json", "plan"]).json();

        assert!(
            !words(&theirs, 'm').is_empty() && words(&theirs, 'm').is_subset(&words(&text, 'm')),
            "{text}"
        );
        let changes = plan["resource_changes"].as_array().unwrap().iter();
        let changes = Vec::from_iter(
            changes.filter(|one| one["change"]["actions"] == json!(["delete", "create"])),
        );
        assert!(changes.len() > PAIRS / 2, "{}", changes.len());
        for resource in changes {
            let (address, change) = (resource["address"].as_str().unwrap(), &resource["change"]);
            let (old, new) =
                (&change["before"], with_unknowns(&change["after"], &change["after_unknown"]));
            let entry = diff["changes"]
                .as_array()
                .unwrap()
                .iter()
                .find(|entry| entry["address"] == address)
                .unwrap();
            let (own, sides) = (part(&text, address), [old.to_string(), new.to_string()]);
            assert_alike(&patched(old, &entry["fields"]), &new, own);

            let block = theirs
                .split("\n  # ")
                .find(|block| block.starts_with(&format!("{address} ")))
                .unwrap();
            let changed = &words(&sides[0], 'w') ^ &words(&sides[1], 'w');
            words(block, 'w').intersection(&changed).for_each(|word| assert_has(own, word));
        }
    }
}
