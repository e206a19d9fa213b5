//! What the shared dashboard refuses. A real provider makes no bad tokens, so this one hands out any.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::HeaderMap;
use jiff::Timestamp;
use ring::rsa::{KeyPair, PublicKeyComponents};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use super::team::{dashboard, serve};
use super::*;
use crate::harness::{Cluster, Run, free_port, rsa_key};

const URL: &str = "https://furrow.example.com";

/// A provider with this key, whose ID token for a code is that code.
fn provider(tls: Tls, key: &str) -> WebServer {
    let (key, scheme) = (
        PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap(),
        if matches!(tls, Tls::Off) { "http" } else { "https" },
    );
    let PublicKeyComponents { n, e } =
        PublicKeyComponents::<Vec<u8>>::from(KeyPair::from_der(key.secret_der()).unwrap().public());
    WebServer::start(tls, move |request| {
        let issuer = format!("{scheme}://{}", request.header("host"));
        let answer = match &*request.target {
            "/keys" => {
                json!({"keys": [{"kty": "RSA", "n": URL_SAFE_NO_PAD.encode(&n), "e": URL_SAFE_NO_PAD.encode(&e)}]})
            }
            "/token" => {
                json!({"access_token": "a", "token_type": "Bearer", "id_token": field(&String::from_utf8_lossy(&request.body), "code")})
            }
            _ => json!({
                "issuer": issuer, "authorization_endpoint": format!("{issuer}/authorize"), "token_endpoint": format!("{issuer}/token"), "jwks_uri": format!("{issuer}/keys"),
                "response_types_supported": ["code"], "subject_types_supported": ["public"], "id_token_signing_alg_values_supported": ["RS256"],
            }),
        };
        Response::json(200, answer)
    })
}

fn field(query: &str, name: &str) -> String {
    let all: Vec<(String, String)> =
        serde_urlencoded::from_str(query.rsplit('?').next().unwrap()).unwrap();
    all.into_iter().find(|(key, _)| key == name).unwrap().1
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Answer {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    fn cookie(&self) -> &str {
        self.header("set-cookie").split(';').next().unwrap()
    }
}

/// It follows no redirect.
fn ask(port: u16, line: &str, headers: &[(&str, &str)]) -> Answer {
    let (client, (method, path)) = (
        furrow_http::client()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap(),
        line.split_once(' ').unwrap(),
    );
    let request = client.request(method.parse().unwrap(), format!("http://127.0.0.1:{port}{path}"));
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let answer = request.send().await.unwrap();
        Answer {
            status: answer.status().as_u16(),
            headers: answer.headers().clone(),
            text: answer.text().await.unwrap(),
        }
    })
}

#[test]
fn a_token_that_is_wrong_in_any_way_lets_nobody_in_and_no_other_site_can_act() {
    let (key, other_key, port) = (rsa_key("provider"), rsa_key("impostor"), free_port());
    let (provider, now) = (provider(Tls::Off, &key), || Timestamp::now().as_second());
    let mut bare = dashboard(&Cluster::shared().kubeconfig(), URL, &provider.url, port);
    bare.args(["--user-prefix=", "--group-prefix="]);
    let _dashboard = serve(bare, port);
    let sign_in = |path: &str, changes: Value, key: &str| {
        let sent = ask(port, &format!("GET {path}"), &[]);
        let (to, issuer) = (sent.header("location"), &provider.url);
        assert_eq!(
            (field(to, "code_challenge_method"), field(to, "redirect_uri")),
            ("S256".into(), format!("{URL}/callback"))
        );
        let mut claims = json!({"iss": issuer, "aud": "furrow", "sub": "1", "iat": now(), "exp": now() + 600, "nonce": field(to, "nonce"), "email": "a@example.com"});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let token = furrow_http::jwt::sign(key, claims).unwrap();
        ask(
            port,
            &format!("GET /callback?state={}&code={token}", field(to, "state")),
            &[("cookie", sent.cookie())],
        )
    };
    for wrong in [
        json!({"aud": "another"}),
        json!({"aud": null}),
        json!({"iss": "https://example.com"}),
        json!({"exp": now() - 1}),
        json!({"nonce": "another"}),
        json!({"email": ""}),
        json!({"email": null}),
        json!({"email_verified": false}),
        json!({"email": "system:admin"}),
        json!({"email": "a\nb"}),
        json!({"groups": ["system:masters"]}),
        json!({"groups": [" system:masters"]}),
    ] {
        let answer = sign_in("/", wrong.clone(), &key);
        assert!(answer.status >= 400 && answer.cookie().is_empty(), "{wrong}: {}", answer.text);
    }
    assert_eq!(sign_in("/", json!({}), &other_key).status, 403);

    let [first, second] = [0; 2].map(|_| {
        ask(
            port,
            "GET /account",
            &[("cookie", "__Host-furrow-session=made-up"), ("host", "elsewhere.example.com")],
        )
    });
    for name in ["state", "nonce", "code_challenge"] {
        let [one, other] = [&first, &second].map(|sent| field(sent.header("location"), name));
        assert!(one != other && one.len() >= 22, "{name}");
    }
    assert_eq!(
        (first.status, &*first.text, field(first.header("location"), "redirect_uri")),
        (303, "", format!("{URL}/callback"))
    );
    let foreign = format!(
        "GET /callback?state={}&code=c&error_description=call-this-number",
        field(first.header("location"), "state")
    );
    let refused = ask(port, &foreign, &[("cookie", second.cookie())]);
    assert!(
        refused.status == 403 && !refused.text.contains("call-this-number"),
        "{}",
        refused.text
    );

    let good = sign_in("//elsewhere.example.com/", json!({}), &key);
    assert_eq!(good.header("location"), format!("{URL}//elsewhere.example.com/"));
    assert!(good.cookie().starts_with("__Host-") && good.cookie().len() < 100);
    assert_has(good.header("set-cookie"), "HttpOnly; SameSite=Lax; Secure");
    let (cookie, json) = (("cookie", good.cookie()), ("content-type", "application/json"));
    let account = ask(port, "GET /account", &[cookie]);
    assert_has(&account.text, "You may see nothing yet");
    assert_has(account.header("content-security-policy"), "frame-ancestors 'none'");
    // The dashboard's own account may read everything.
    assert_eq!(ask(port, "GET /stacks/default/none", &[cookie]).status, 403);
    for headers in [
        &[cookie, json][..],
        &[cookie, json, ("origin", "https://elsewhere.example.com")],
        &[cookie, ("origin", URL), ("content-type", "text/plain")],
    ] {
        assert_eq!(ask(port, "POST /sign-out", headers).status, 403, "{headers:?}");
    }
    assert_eq!(ask(port, "POST /sign-out", &[cookie, json, ("origin", URL)]).status, 200);
    assert_eq!(ask(port, "GET /account", &[cookie]).status, 303);

    let brief = sign_in("/", json!({"exp": now() + 5}), &key);
    assert_eq!(brief.status, 303, "{}", brief.text);
    until_eq(
        || ask(port, "GET /alive", &[("cookie", brief.cookie()), ("x-furrow-live", "1")]).status,
        401,
    );
}

#[test]
fn the_providers_certificate_must_be_trusted_and_plain_http_is_refused() {
    let (provider, kubeconfig) =
        (provider(Tls::On, &rsa_key("private-provider")), Cluster::shared().kubeconfig());
    for (is_trusted, expected) in [(false, 502), (true, 303)] {
        let port = free_port();
        let mut furrow = dashboard(&kubeconfig, URL, &provider.url, port);
        if is_trusted {
            furrow
                .env("FURROW_AUTHORITIES", &provider.certificate)
                .env("SSL_CERT_FILE", scratch("private-provider").join("all.crt"));
        }
        let _dashboard = serve(furrow, port);
        assert_eq!(ask(port, "GET /", &[]).status, expected);
    }
    assert_has(
        &dashboard(&kubeconfig, URL, "http://login.example.com", 0).run().refused(),
        "must start with https://",
    );
}
