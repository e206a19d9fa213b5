//! A random secret goes through seeded chains of functions into resources, outputs and errors. What
//! is shown must be the same for any secret, and must have every plain value.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::modules::{from_secret, with_secret};
use crate::harness::{ENGINES, Local, Space, assert_has, chart, message};

const CHAINS: usize = 24;

/// Each takes a string at `@`, and gives one.
const HCL_STEPS: [&str; 22] = [
    "upper(@)",
    "strrev(@)",
    "substr(@, 1, 3)",
    "base64encode(@)",
    "sha256(@)",
    "urlencode(@)",
    "replace(@, \"/[a-m]/\", \"_\")",
    "tostring(length(@))",
    "\"a-${@}-z\"",
    "format(\"%q\", @)",
    "join(\"+\", split(\"\", @))",
    "jsonencode({ k = [@] })",
    "yamldecode(yamlencode({ k = @ })).k",
    "base64decode(base64encode(@))",
    "[for one in [@] : title(one)][0]",
    "keys({ (@) = 1 })[0]",
    "lookup(merge({ k = @ }, { j = \"j\" }), \"k\", \"\")",
    "(length(@) > 14 ? \"long\" : \"short\")",
    "try(regex(\"[0-9]+\", @), \"none\")",
    "element(concat([\"e\"], tolist([@])), 1)",
    "([{ k = @ }][*].k)[0]",
    "one(values(zipmap([\"k\"], [@])))",
];
/// Each fails, and may quote its argument.
const HCL_ERRORS: [&str; 5] = [
    "tonumber(\"n${@}\")",
    "cidrhost(@, 1)",
    "jsondecode(\"[${@}\")",
    "file(\"/no/${@}\")",
    "{ for one in [1, 2] : (@) => one }",
];
const TEMPLATE_STEPS: [&str; 12] = [
    "upper",
    "swapcase",
    "trunc 7",
    "trunc -4",
    "b64enc",
    "b64enc | b64dec",
    "sha256sum",
    "len | toString",
    "replace \"a\" \"_\"",
    "printf \"x%sx\"",
    "splitList \"\" | reverse | join \"\"",
    "repeat 2",
];

fn secret(random: &mut StdRng) -> String {
    let characters =
        Vec::from_iter(('a'..='z').chain('A'..='Z').chain('0'..='9').chain("-_!:/ ".chars()));
    let length = random.random_range(8..24);
    let middle = String::from_iter((0..length).map(|_| characters.choose(random).unwrap()));
    format!("{}{middle}{}", random.random_range('a'..='z'), random.random_range('A'..='Z'))
}

fn steps(random: &mut StdRng, all: &[&'static str]) -> Vec<&'static str> {
    (0..random.random_range(1..5)).map(|_| *all.choose(random).unwrap()).collect()
}

/// The lines of a text in order, with `#` for each id, digest and time.
fn without_ids(text: &str) -> Vec<String> {
    let word = |word: &str| {
        let core = word.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_hex = core.len() >= 4 && core.chars().all(|c| c.is_ascii_hexdigit());
        let is_duration = core.strip_suffix('s').is_some_and(|count| count.parse::<u8>().is_ok());
        if is_hex || is_duration { word.replacen(core, "#", 1) } else { word.into() }
    };
    let line =
        |line: &str| line.split_inclusive(|c: char| !c.is_alphanumeric()).map(word).collect();
    let mut lines: Vec<String> = text.replace("\\n", "\n").lines().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
fn assert_same(one: &str, other: &str) {
    let [ones, others] = [one, other].map(without_ids);
    let only = |own: &[String], other: &[String]| {
        Vec::from_iter(own.iter().filter(|line| !other.contains(line)).cloned())
    };
    assert!(ones == others, "{:#?}\n{:#?}", only(&ones, &others), only(&others, &ones));
}

#[test]
#[ignore = "long"]
fn a_stack_shows_the_same_for_any_secret() {
    for (seed, (engine, program)) in (1..).zip(ENGINES) {
        let random = &mut StdRng::seed_from_u64(seed);
        let (mut code, mut errors) = (String::from("variable \"x\" {}\n"), String::new());
        for index in 0..CHAINS {
            let start = match index % 6 {
                5 => format!("terraform_data.r{}.output.secret", index - 1),
                _ => "var.x".into(),
            };
            let chain = steps(random, &HCL_STEPS)
                .iter()
                .fold(start, |inner, step| step.replace('@', &inner));
            let error =
                HCL_ERRORS[index % HCL_ERRORS.len()].replace('@', &format!("local.s{index}"));
            code += &format!(
                "locals {{ s{index} = {chain} }}
resource \"terraform_data\" \"r{index}\" {{ input = {{ secret = local.s{index}, plain = upper(\"plain{index}x\") }} }}
resource \"local_file\" \"f{index}\" {{
  filename = \"file{index}x\"
  content  = local.s{index}
}}
output \"s{index}\" {{ value = terraform_data.r{index}.output.secret }}
output \"p{index}\" {{ value = terraform_data.r{index}.output.plain }}
"
            );
            errors += &format!("output \"e{index}\" {{\n value = {error}\n}}\n");
        }
        let [one, other] = [0, 1].map(|round| {
            let mut stack = Local::new(&format!("any-secret-{program}-{round}"), engine);
            stack.spec["vars"] = json!([from_secret("x")]);
            let first = secret(random);
            [
                with_secret(&stack, &code, &["apply", "--yes"], &first),
                with_secret(&stack, &(code.clone() + &errors), &["plan"], &first),
                // All goes, so the actions don't depend on which values a new secret would change.
                with_secret(&stack, "variable \"x\" {}", &["plan", "-o", "json"], &secret(random)),
            ]
        });
        for (one, other) in one.iter().zip(&other) {
            assert_same(one, other);
        }
        for index in 0..CHAINS {
            assert_has(&one[0], &format!("input.plain = \"PLAIN{index}X\""));
            assert_has(&one[0], &format!("filename = \"file{index}x\""));
            assert_has(&one[0], &format!("p{index} = \"PLAIN{index}X\""));
            assert_has(&one[1], &format!("local.s{index} is (sensitive)"));
            assert_has(&one[2], &format!("PLAIN{index}X"));
        }
    }
}

#[test]
fn a_release_shows_the_same_for_any_secret() {
    let random = &mut StdRng::seed_from_u64(1);
    let mut templates =
        String::from("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n");
    for index in 0..CHAINS {
        let chain = format!(".Values.x | {}", steps(random, &TEMPLATE_STEPS).join(" | "));
        templates += &format!(
            "  s{index}: {{{{ {chain} | quote }}}}
  f{index}: |
    plain={{{{ upper \"plain{index}x\" }}}}
    secret={{{{ {chain} }}}}
{{{{- if eq (int .Values.fail) {} }}}}{{{{ fail (print \"refused: \" ({chain})) }}}}{{{{ end }}}}
",
            index + 1
        );
    }
    let set = json!([{"path": "x", "valueFrom": {"secretKeyRef": {"name": "in", "key": "x"}}}]);
    let [one, other] = [0, 1].map(|round| {
        let space = Space::new(&format!("any-secret-{round}"));
        space.put_secret("in", json!({"x": secret(random)}));
        space.release(chart(&templates, json!({"set": set, "values": {"fail": 0}})));
        let mut shown = space.planned().join("\n");
        for fail in [1, 2, 3] {
            space.edit("release/app", json!({"values": {"fail": fail}}));
            shown += &format!("\n{}", message(&space.wait_for("release/app", "PlanFailed")));
        }
        shown.replace(&space.name, "NAMESPACE")
    });
    assert_same(&one, &other);
    assert_has(&one, "refused: (sensitive)");
    (0..CHAINS).for_each(|index| assert_has(&one, &format!("+ plain=PLAIN{index}X")));
}
