//! The shared dashboard over many Stacks, while many people have a list open.
//!
//! There is no controller. The Stacks are in chains of five, and each person may see a tenth of the namespaces,
//! but for every tenth person, who may see all.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use furrow_api::Stack;
use kube::Api;
use reqwest::{Client, Url, header};
use serde_json::json;
use xtask::output;

use crate::api::for_each;
use crate::figures::{Samples, note, within};
use crate::lab::{Background, Lab, until};

const NAMESPACES: usize = 100;
const PEOPLE: usize = 50;
const SECONDS: u32 = 60;
const PAGES: [&str; 4] = ["/", "/?q=s1", "/inbox", "/graph"];
const SECRET: &str = "the-secret-of-the-benchmark";

fn free_port() -> Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

async fn populate(lab: &Lab, count: usize) -> Result<()> {
    let file = lab.share.join("team.yaml");
    let binding = |n: usize| {
        let (role, group) = (
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}),
            format!("oidc:team-{}", n % 10),
        );
        [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("n{n}")}}),
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "team", "namespace": format!("n{n}")}, "roleRef": role, "subjects": [{"kind": "Group", "name": group}]}),
        ]
    };
    let objects = String::from_iter(
        (0..NAMESPACES).flat_map(binding).map(|object| format!("---\n{object}\n")),
    );
    fs::write(&file, format!("{}\n{objects}", output(lab.command("furrow").arg("crds"))?))?;
    output(lab.command("kubectl").args(["create", "-f"]).arg(file))?;
    lab.kubectl("wait --for=condition=Established crd --all")?;
    lab.kubectl("create clusterrolebinding all --clusterrole=cluster-admin --group=oidc:team-0")?;
    for_each(0..count, async |n| {
        let (namespace, place) = (format!("n{}", n % NAMESPACES), n / NAMESPACES);
        let after =
            Vec::from_iter((place % 5 > 0).then(|| json!({"name": format!("s{}", place - 1)})));
        let stack = Stack::new(
            &format!("s{place}"),
            serde_json::from_value(
                json!({"source": {"inline": {"main.tf": ""}}, "dependsOn": after}),
            )?,
        );
        Ok(Api::namespaced(lab.client.clone(), &namespace)
            .create(&Default::default(), &stack)
            .await
            .map(drop)?)
    })
    .await
}

/// Follows the redirects as a browser does, and returns the session's cookie.
async fn sign_in(client: &Client, start: &str) -> Result<String> {
    let (mut url, mut cookies) = (Url::parse(start)?, BTreeMap::<String, String>::new());
    while !cookies.contains_key("furrow-session") {
        let answer = client
            .get(url.clone())
            .header(header::COOKIE, Vec::from_iter(cookies.values().cloned()).join("; "))
            .send()
            .await?;
        let given = answer
            .headers()
            .get_all(header::SET_COOKIE)
            .into_iter()
            .filter_map(|value| value.to_str().ok()?.split(';').next());
        cookies
            .extend(given.filter_map(|pair| Some((pair.split_once('=')?.0.into(), pair.into()))));
        url = url.join(
            answer
                .headers()
                .get(header::LOCATION)
                .with_context(|| format!("{url} leads nowhere"))?
                .to_str()?,
        )?;
    }
    Ok(cookies["furrow-session"].clone())
}

/// How many access reviews the API server has answered, and how many requests for ConfigMaps and Furrow's kinds.
fn requests(lab: &Lab) -> Result<[usize; 2]> {
    let metrics = lab.kubectl("get --raw /metrics")?;
    let sum = |parts: &[&str]| {
        let lines = metrics.lines().filter(|line| {
            line.starts_with("apiserver_request_total")
                && parts.iter().any(|part| line.contains(part))
        });
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<usize>().ok()).sum()
    };
    Ok([sum(&["selfsubjectaccessreviews"]), sum(&["furrow.dev", "configmaps"])])
}

/// The time of each fetch of an open page.
async fn keep_open(
    client: &Client,
    url: String,
    cookie: &str,
    delay: Duration,
) -> Result<Vec<Duration>> {
    tokio::time::sleep(delay).await;
    let (mut seconds, mut times) = (tokio::time::interval(Duration::from_secs(1)), Vec::new());
    for _ in 0..SECONDS {
        seconds.tick().await;
        let begun = Instant::now();
        let answer = client.get(&url).header(header::COOKIE, cookie).send().await?;
        ensure!(answer.status() == 200, "{url} has answered {}", answer.status());
        answer.bytes().await?;
        times.push(begun.elapsed());
    }
    Ok(times)
}

pub async fn run(lab: &Lab, count: usize) -> Result<()> {
    lab.tools.add_servers()?;
    populate(lab, count).await?;
    let (provider_port, address, people) =
        (free_port()?, format!("127.0.0.1:{}", free_port()?), lab.share.join("people.json"));
    let (url, issuer) = (format!("http://{address}"), format!("http://127.0.0.1:{provider_port}"));
    let mut node = lab.command("node");
    node.arg(xtask::root().join("e2e/tests/e2e/harness/openid.mjs")).arg(lab.tools.node_modules());
    node.args([&provider_port.to_string(), &format!("{url}/callback"), SECRET, "3600"])
        .arg(&people);
    let mut furrow = lab.command("furrow");
    furrow.args([
        "dashboard",
        "--client-id=furrow",
        "--session-namespace=bench",
        "--url",
        &url,
        "--address",
        &address,
        "--issuer",
        &issuer,
    ]);
    furrow.env("FURROW_OIDC_CLIENT_SECRET", SECRET);
    let _running = [node, furrow]
        .map(|mut one| one.stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Background));
    let client =
        furrow_http::client().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
    for ready in [format!("{url}/readyz"), format!("{issuer}/jwks")] {
        until(200, async || {
            Ok(client.get(&ready).send().await.ok().filter(|answer| answer.status() == 200))
        })
        .await?;
    }
    let (mut cookies, mut first) = (Vec::new(), Samples::default());
    for person in 0..PEOPLE {
        let name = format!("person-{person}");
        fs::write(
            &people,
            json!({"next": name, "people": {&name: [format!("team-{}", person % 10)]}}).to_string(),
        )?;
        let (cookie, begun) = (sign_in(&client, &url).await?, Instant::now());
        let page = client.get(&url).header(header::COOKIE, &cookie).send().await?.text().await?;
        first.add(begun.elapsed());
        let seen = (0..count).filter(|n| person % 10 == 0 || n % 10 == person % 10).count();
        ensure!(
            page.contains(&format!("<strong>{seen}</strong>")),
            "{name} does not see {seen} Stacks"
        );
        cookies.push(cookie);
    }
    note("The first page after a sign-in, with its access reviews", first);
    let (before, page) =
        (requests(lab)?, |person: usize| PAGES[(person + person / 10) % PAGES.len()]);
    let open = cookies.iter().enumerate().map(|(person, cookie)| {
        keep_open(
            &client,
            format!("{url}{}", page(person)),
            cookie,
            Duration::from_millis((person * 1000 / PEOPLE) as u64),
        )
    });
    let mut samples = BTreeMap::<_, Samples>::new();
    for (person, times) in futures::future::try_join_all(open).await?.into_iter().enumerate() {
        times.into_iter().for_each(|time| samples.entry(page(person)).or_default().add(time));
    }
    samples.iter().for_each(|(page, times)| {
        within(&format!("{count} Stacks, {PEOPLE} sessions: `{page}`"), times, 100.0)
    });
    let after = requests(lab)?;
    note(
        &format!("Requests to the API server in those {SECONDS} s"),
        format!("{} access reviews, {} others", after[0] - before[0], after[1] - before[1]),
    );
    Ok(())
}
