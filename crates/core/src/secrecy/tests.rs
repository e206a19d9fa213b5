use serde_json::json;

use super::*;
use crate::diff::Comparison;
use crate::terraform::plan::SavedPlan;
use crate::{Json, diff};

/// The secrecy of an order with the secret variable `s`, the secret file `key.pem`, and this code.
fn analyzed(files: &[(&str, &str)], plan: &SavedPlan, recorded: SecretPaths) -> Secrecy {
    let inputs = SecretInputs {
        variables: [("s".into(), Taint::Secret(Origin::new("s")))].into(),
        files: [("key.pem".into(), Origin::new("key.pem"))].into(),
        has_marks: false,
    };
    let mut secrecy = Secrecy::new(SecretContext { inputs, recorded, ..SecretContext::default() });
    let in_folder = |folder: &str| {
        let own = files.iter().filter_map(|(path, text)| match path.split_once('/') {
            Some((parent, name)) => (parent == folder).then(|| (name.into(), text.to_string())),
            None => (folder == ".").then(|| (path.to_string(), text.to_string())),
        });
        own.collect()
    };
    let calls =
        [("", "."), ("m", "m"), ("n", "m")].map(|(calls, folder)| (calls.into(), folder.into()));
    let (code, variables) =
        (Code::read(calls.into(), in_folder), Json::from(&json!({"p": "plain"})));
    secrecy.analyze(&code, &variables, &plan.values(), &|_| None);
    secrecy
}

fn complete() -> SecretPaths {
    let mut paths = SecretPaths::default();
    paths.is_complete = true;
    paths
}

const VARIABLES: (&str, &str) = ("variables.tf", "variable \"s\" {}\nvariable \"p\" {}\n");

fn is_secret(files: &[(&str, &str)]) -> bool {
    let secrecy = analyzed(&[files, &[VARIABLES]].concat(), &SavedPlan::default(), complete());
    secrecy.findings.at("output.o").has_secret()
}

fn is_secret_value(expression: &str) -> bool {
    is_secret(&[("main.tf", &format!("output \"o\" {{\n value = {expression}\n}}"))])
}

#[test]
fn secrecy_passes_through_every_kind_of_expression() {
    for expression in [
        "var.s[0].a",
        "-length(var.s)",
        "var.s == \"a\" ? 1 : 2",
        "[1, 2][var.s]",
        "\"%{ if var.s == \"a\" }b%{ endif }\"",
        "\"%{ for one in [var.s] }${one}%{ endfor }\"",
        "[for key, _ in { (var.s) = 1 } : key]",
        "[for one in [1] : one if var.s != \"\"]",
        "{ for one in [var.s] : \"k\" => one... }.k",
        "merge({ a = 1 }, yamldecode(var.s)).a",
        "merge([{ a = var.s }]...).a",
        "lookup({ a = 1 }, \"b\", var.s)",
        "(var.p == \"plain\" ? null : { a = var.s }).a",
        "[{ a = var.s }].*.a[0]",
        "merge({ a = 1 }, merge(yamldecode(var.s), { b = 1 })).a",
        "merge({ a = 1 }, { (var.s) = var.s }).a",
        "[for key, _ in toset([{ a = var.s }]) : key.a]",
        "(true ? [1, var.s] : toset([]))[0]",
        "provider::x::f(var.s)",
        "can(regex(\"^a\", var.s))",
        "can(tostring(regex(\"^a\", var.s)))",
        "some_later_function([[var.s]])",
        "filebase64(\"${path.module}/key.pem\")",
        "templatefile(\"t\", { a = var.s })",
    ] {
        assert!(is_secret_value(expression), "{expression}");
    }
}

#[test]
fn what_is_only_beside_a_secret_is_public() {
    for expression in [
        "{ a = var.s, b = var.p }.b",
        "[var.s, 1][1]",
        "merge(yamldecode(var.s), { a = 1 }).a",
        "[for one in [{ a = var.s, b = 1 }] : one.b]",
        "keys({ a = var.s })",
        "length([var.s])",
        "var.s == null",
        "keys({ a = { b = upper(var.s) } } != null ? { a = var.s } : {})",
        "can(tostring(var.s))",
        "jsondecode(\"[${jsonencode({ a = var.s, b = 1 })}]\")[0].b",
        "var.p == \"other\" ? var.s : 1",
        "jsondecode(jsonencode({ a = var.s, b = 1 })).b",
        "upper(nonsensitive(var.s))",
        "try(nonsensitive(var.s), var.s)",
        "[for one in [{ a = upper(var.s), b = 1 }] : one.b if one != null]",
        "[for index, _ in concat([1], [var.s]) : index]",
        "file(\"${path.cwd}/${var.p}.json\")",
        "file(\"${path.module}/other.pem\")",
    ] {
        assert!(!is_secret_value(expression), "{expression}");
    }
}

#[test]
fn two_modules_may_each_use_an_output_of_the_other() {
    let module = "variable \"a\" {}\nvariable \"b\" {}\noutput \"a\" { value = var.a }\noutput \"b\" { value = var.b }";
    let calls = "module \"m\" {\n a = var.s\n b = module.n.a\n}\nmodule \"n\" {\n a = 1\n b = module.m.a\n}\n";
    for (output, expected) in [("module.m.b", false), ("module.n.b", true), ("module.m", true)] {
        let root = format!("{calls}output \"o\" {{ value = {output} }}");
        assert_eq!(is_secret(&[("main.tf", &root), ("m/main.tf", module)]), expected, "{output}");
    }
}

#[test]
fn calls_that_depend_on_each_other_are_left_to_the_engine_to_refuse() {
    let root = "module \"m\" { count = length(module.n) }\nmodule \"n\" { count = length(module.m) }\noutput \"o\" { value = 1 }";
    assert!(!is_secret(&[("main.tf", root)]));
}

#[test]
fn an_override_file_and_json_are_read_and_code_that_cannot_be_is_secret() {
    let plain = ("main.tf", "locals { a = 1 }\noutput \"o\" { value = local.a }");
    assert!(!is_secret(&[plain]));
    assert!(is_secret(&[plain, ("a_override.tf.json", r#"{"locals": {"a": "${var.s}"}}"#)]));
    assert!(is_secret(&[("main.tf", "output \"o\" ??? {}")]));
}

/// The diff of one resource whose block has this body.
fn shown(body: &str, change: serde_json::Value, recorded: SecretPaths) -> (String, Secrecy) {
    let json = json!({"resource_changes": [{"address": "t.a", "type": "t", "change": change}]});
    let plan = SavedPlan::parse(json.to_string().as_bytes()).unwrap();
    let code = format!("resource \"t\" \"a\" {{\n{body}\n}}");
    let secrecy = analyzed(&[("main.tf", &code), VARIABLES], &plan, recorded);
    let text = diff::render_entry(&plan.diff(&secrecy).changes[0]);
    let plain = anstream::adapter::strip_str(&text).to_string();
    (Vec::from_iter(plain.lines().skip(2).map(str::trim)).join("\n"), secrecy)
}

#[test]
fn a_provider_passes_a_secret_only_into_what_repeats_it() {
    let after = json!({
        "password": "HUNTER2", "address": "db.internal", "port": 5432, "dsn": "pg://HUNTER2@db",
        "password_md5": "0f1e", "env": [{"name": "A", "value": "HUN"}, {"name": "B", "value": "shown"}],
    });
    let body = "password = upper(var.s)\nenv {\n name = \"B\"\n value = lower(var.p)\n}\n\
                dynamic \"env\" {\n for_each = { A = substr(var.s, 0, 3) }\n content {\n name = env.key\n value = env.value\n}\n}";
    let (text, _) = shown(body, json!({"actions": ["create"], "after": after}), complete());
    insta::assert_snapshot!(text);
}

#[test]
fn a_value_that_the_code_no_longer_controls_stays_secret() {
    let state = json!({"password": "ab", "name": "x"});
    let unchanged = json!({"actions": ["update"], "before": state, "after": state});
    let (_, first) =
        shown("password = substr(var.s, 0, 2)\nname = var.s", unchanged.clone(), complete());
    let ignoring = "password = \"p\"\nname = \"x\"\nlifecycle { ignore_changes = [password] }";
    let (_, second) = shown(ignoring, unchanged, first.paths(true));
    let (text, _) = shown("", json!({"actions": ["delete"], "before": state}), second.paths(true));
    assert_eq!(text, "- name = \"x\"\n- password = \"(sensitive)\" # was from s");
}

#[test]
fn with_no_record_only_the_old_values_that_change_are_hidden() {
    let document = |key: &str| json!({"key": key, "kept": "same"}).to_string();
    let side =
        |word: &str, count: u8| json!({"word": word, "count": count, "json": document(word)});
    let secrecy = analyzed(&[VARIABLES], &SavedPlan::default(), SecretPaths::default());
    let [before, after] = [side("old", 1), side("new", 2)].map(|json| (&Json::from(&json)).into());
    let sides = secrecy.sides(["t.a"; 2], &before, &after);
    let fields = Comparison::new(secrecy.masker()).of_sides(&sides);
    let olds = fields
        .iter()
        .map(|field| format!("{} {}", field.path, field.before.as_ref().unwrap().to_line()));
    assert_eq!(
        Vec::from_iter(olds),
        ["count 1", "json.key \"(sensitive)\"", "word \"(sensitive)\""]
    );
}
