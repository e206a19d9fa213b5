//! Git's own HTTP server, `git http-backend`, behind a check of one `Authorization`.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use super::{Repository, Request, Response, Tls, WebServer, command};

pub fn credentials(request: &Request) -> String {
    format!("{}{}", request.header("authorization"), request.header("proxy-authorization"))
}

impl Repository {
    /// Serves the repository as `/NAME`, for any name, and redirects `/to/PORT/NAME` to that port.
    /// It answers as a proxy too. An empty `authorization` lets anyone in.
    pub fn serve(&self, tls: Tls, authorization: &str) -> WebServer {
        let (folder, authorization) = (self.folder.clone(), authorization.to_owned());
        WebServer::start(tls, move |request| answer_git(&folder, &authorization, request))
    }
}

pub fn answer_git(repository: &Path, authorization: &str, request: &Request) -> Response {
    if let Some((port, path)) =
        request.target.strip_prefix("/to/").and_then(|rest| rest.split_once('/'))
    {
        return Response::new(302, "").with("Location", &format!("http://127.0.0.1:{port}/{path}"));
    }
    if !authorization.is_empty() && credentials(request) != authorization {
        let (status, challenge) =
            if request.target.starts_with('/') { (401, "WWW") } else { (407, "Proxy") };
        return Response::new(status, "")
            .with(&format!("{challenge}-Authenticate"), "Basic realm=\"git\"");
    }
    let (path, query) = match request.method.as_str() {
        "GET" => ("/info/refs", "service=git-upload-pack"),
        _ => ("/git-upload-pack", ""),
    };
    let mut backend = command("git");
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", repository.join(".git")).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", &request.method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", request.header("content-type")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ("GIT_PROTOCOL", request.header("git-protocol")),
    ]);
    let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    backend.stdin.take().unwrap().write_all(&request.body).unwrap();
    let mut headers = backend.wait_with_output().unwrap().stdout;
    let end = headers.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let body = headers.split_off(end + 2).split_off(2);
    Response { status: 200, headers: String::from_utf8(headers).unwrap(), body }
}
