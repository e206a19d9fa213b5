use serde_json::{Value, json};

use crate::harness::{ECHO, Space, assert_has, inline, message, until_eq};

fn spec(module: &str, secret: &str) -> Value {
    inline(
        module,
        json!({"approval": "Auto", "onDelete": "Destroy", "outputs": {"secret": {"name": secret}}}),
    )
}

#[test]
fn strings_are_raw_other_types_are_json_and_no_digit_is_lost() {
    let space = Space::new("output-types");
    let module = r#"
output "text" { value = "  a \"b\"\né\n" }
output "big" { value = 12345678901234567891 }
output "map" { value = { a = [1, true, null] } }
"#;
    space.stack("s", spec(module, "out"));
    let shown = json!({"text": "  a \"b\"\né\n", "big": "12345678901234567891", "map": {"a": [1, true, null]}});
    assert_eq!(space.ready("s")["status"]["outputs"], shown);
    assert_eq!(space.furrow(&["outputs", "s", "-o", "json"]).json(), shown);
    let data = json!({"text": "  a \"b\"\né\n", "big": "12345678901234567891", "map": r#"{"a":[1,true,null]}"#});
    assert_eq!(json!(space.secret("out")), data);
}

#[test]
fn a_secret_that_furrow_made_is_repaired_and_follows_a_new_name() {
    let space = Space::new("output-repair");
    space.stack("s", spec(ECHO, "out"));
    space.ready("s");
    let repaired = |name| until_eq(|| json!(space.secret(name)), json!({"o": "first"}));

    space.patch(
        "secret",
        "out",
        json!({"metadata": {"annotations": null}, "stringData": {"o": "edited", "extra": "1"}}),
    );
    repaired("out");
    space.kubectl(&["delete", "secret", "out"]).ok();
    repaired("out");

    space.edit("s", json!({"outputs": {"secret": {"name": "renamed"}}}));
    repaired("renamed");
    until_eq(|| space.get("secret", "out"), json!(null));
    assert_eq!(space.runs("s").len(), 1);
}

#[test]
fn a_secret_that_furrow_did_not_make_for_this_stack_is_neither_overwritten_nor_deleted() {
    let space = Space::new("output-foreign");
    space.put_secret("theirs", json!({"o": "theirs"}));
    space.stack("owner", spec(&ECHO.replace("first", "owner's"), "owned"));
    space.ready("owner");
    for secret in ["theirs", "owned"] {
        let before = space.get("secret", secret);
        space.stack("s", spec(ECHO, secret));
        assert_has(message(&space.wait_for("s", "OutputsFailed")), "Furrow did not make it");
        space.kubectl(&["delete", "stack", "s"]).ok();
        assert_eq!(space.get("secret", secret), before);
    }
    space.stack("s", spec(ECHO, "theirs"));
    space.wait_for("s", "OutputsFailed");
    space.kubectl(&["delete", "secret", "theirs"]).ok();
    assert_eq!(space.ready("s")["status"]["outputs"]["o"], space.secret("theirs")["o"]);
}
