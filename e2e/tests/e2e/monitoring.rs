//! Metrics, alerts, the Grafana dashboard and JSON logs.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    Cluster, ECHO, Metrics, Run, Space, command, free_port, helm, inline, need, scratch, yaml,
};

/// The alerts, and the dashboard's queries, as the chart installs them.
fn installed() -> (Value, Vec<String>) {
    let values = "metrics.podMonitor=true,metrics.alerts=true,metrics.dashboard=true";
    let objects = yaml(&helm("template", &["--set", values]).run().ok());
    let alerts = objects.iter().find(|one| one["kind"] == "PrometheusRule").unwrap();
    let board = objects.iter().find_map(|one| one["data"]["furrow.json"].as_str()).unwrap();
    let board: Value = serde_json::from_str(board).unwrap();
    let targets = board["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    (alerts["spec"].clone(), targets.map(|one| one["expr"].as_str().unwrap().into()).collect())
}

#[test]
fn promtool_takes_every_alert_and_query_and_sees_alerts_fire_only_when_they_should() {
    need("promtool");
    let ((mut rules, queries), folder) = (installed(), scratch("promtool"));
    let recorded = queries
        .iter()
        .enumerate()
        .map(|(n, query)| json!({"record": format!("panel:{n}"), "expr": query}));
    rules["groups"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "panels", "rules": Vec::from_iter(recorded)}));
    fs::write(folder.join("rules.json"), rules.to_string()).unwrap();
    let case = |series: &[(&str, &str)], firing: &[&str]| {
        let series =
            series.iter().map(|(series, values)| json!({"series": series, "values": values}));
        let samples = firing
            .iter()
            .map(|name| json!({"labels": format!("{{alertname={name:?}}}"), "value": 1}));
        let query = "count by (alertname) (ALERTS{alertstate='firing'})";
        let check =
            json!({"expr": query, "eval_time": "40m", "exp_samples": Vec::from_iter(samples)});
        json!({"interval": "1m", "input_series": Vec::from_iter(series), "promql_expr_test": [check]})
    };
    let (leader, failing) =
        (("furrow_leader{pod='a'}", "1+0x40"), "furrow_stacks{state='failing'}");
    let tests = [
        case(&[leader, ("furrow_leader{pod='b'}", "0+0x40"), (failing, "0+0x30 1+0x10")], &[]),
        case(&[], &["FurrowDown"]),
        case(&[leader, ("furrow_leader{component='east'}", "0+0x40")], &["FurrowDown"]),
        case(
            &[leader, (failing, "1+0x40"), ("furrow_stacks{state='held'}", "1+0x40")],
            &["FurrowStacksFailing", "FurrowStacksHeld"],
        ),
        case(
            &[
                leader,
                ("furrow_checks_late", "3+0x40"),
                ("furrow_passes_total{result='failed'}", "0+1x40"),
            ],
            &["FurrowChecksBehind", "FurrowPassesFailing"],
        ),
        case(
            &[leader, ("furrow_notifications_total{result='dropped'}", "0+0x30 1+0x10")],
            &["FurrowNotificationsDropped"],
        ),
    ];
    fs::write(
        folder.join("tests.json"),
        json!({"rule_files": ["rules.json"], "tests": tests}).to_string(),
    )
    .unwrap();
    for args in [["check", "rules", "rules.json"], ["test", "rules", "tests.json"]] {
        command("promtool").current_dir(&folder).args(args).run().ok();
    }
}

#[test]
fn every_metric_that_they_use_is_served_with_no_users_name_and_the_log_can_be_json() {
    let port = free_port();
    let cluster = Cluster::own(
        "monitored",
        &["--log-format", "json", "--metrics-address", &format!("127.0.0.1:{port}")],
    );
    let space = Space::within(&cluster, "monitored");
    space.stack("watched", inline(ECHO, json!({"approval": "Auto"})));
    space.ready_after("watched", 1);
    let ((alerts, queries), Metrics(served)) = (installed(), Metrics::at(port));
    let used = format!("{alerts} {queries:?}");
    let words = used.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let names = Vec::from_iter(words.filter(|word| word.starts_with("furrow_")));
    assert!(names.len() > 20);
    for name in names {
        assert!(
            served.lines().any(|line| line.split(['{', ' ']).next() == Some(name)),
            "{name} is not in:\n{served}"
        );
    }
    assert!(!served.contains("watched") && !served.contains("monitored"), "{served}");

    let log = cluster.log();
    let mut lines = log.lines().filter(|line| line.contains("Applied plan"));
    let line: Value = serde_json::from_str(lines.next().expect(&log)).unwrap();
    assert_eq!(
        [&line["level"], &line["stack"], &line["reason"]],
        ["INFO", "monitored/watched", "Applied"]
    );
}
