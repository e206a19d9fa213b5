//! Security groups and policies, through the real `aws` provider and moto.

use super::{Local, part};
use crate::harness::{Moto, Run, assert_has};

fn module(rules: &[(u16, &str)], actions: &str, statements: &str) -> String {
    let rule = |(port, range): &(u16, &str)| {
        format!(
            "ingress {{\nfrom_port = {port}\nto_port = {port}\nprotocol = \"tcp\"\ncidr_blocks = [{range:?}]\n}}\n"
        )
    };
    format!(
        r#"{}
resource "aws_security_group" "web" {{
  name = "web"
  {}
}}
resource "aws_iam_policy" "reader" {{
  name = "reader"
  policy = jsonencode({{
    Version = "2012-10-17"
    Statement = [{statements}{{ Sid = "Read", Effect = "Allow", Resource = "arn:aws:s3:::reports/*", Action = [{actions}] }}]
  }})
}}
"#,
        Moto::PROVIDER,
        String::from_iter(rules.iter().map(rule)),
    )
}

#[test]
#[ignore = "long"]
fn an_opened_port_and_a_wider_policy_are_shown_with_what_tells_them_apart() {
    let (moto, stack, inside) =
        (Moto::start("review"), Local::new("aws", "Terraform"), "10.0.0.0/8");
    let reads = r#""s3:GetObject", "s3:ListBucket""#;
    let before = module(&[(22, inside), (443, inside), (5432, inside), (8080, inside)], reads, "");
    stack.furrow(&before, &["apply", "--yes"]).envs(moto.env()).run().ok();

    let all = r#"{ Sid = "All", Effect = "Allow", Resource = "*", Action = "*" }, "#;
    let rules = [(22, "0.0.0.0/0"), (443, inside), (3306, inside), (5432, inside)];
    let after = module(&rules, &format!("{reads}, \"s3:DeleteObject\""), all);
    let diff = stack.furrow(&after, &["plan"]).envs(moto.env()).run().ok();

    let group = part(&diff, "aws_security_group.web");
    assert_has(group, "name = \"web\"");
    assert_has(
        group,
        "ingress[0]: from_port = 22, to_port = 22, protocol = \"tcp\"\n    \
         ~ ingress[0].cidr_blocks = [\"10.0.0.0/8\"] -> [\"0.0.0.0/0\"]",
    );
    assert_has(group, "+   from_port = 3306");
    assert_has(group, "-   from_port = 8080");
    assert!(!group.contains("5432") && !group.contains("443"), "{group}");

    let policy = part(&diff, "aws_iam_policy.reader");
    assert_has(policy, "+ policy.Statement[0]:\n        + {\n        +   Action = \"*\"");
    assert_has(policy, "policy.Statement[1]: Sid = \"Read\"");
    assert_has(policy, "  \"s3:ListBucket\"\n        + \"s3:DeleteObject\"");
}
