//! The files and environment through which git uses grants. No secret is ever an argument.

use super::{Grant, HostKeys, Prefix};
use crate::quoted;

/// What to write into a private folder, and to set in git's environment.
pub struct Setup {
    /// Each file's name and text. They must be executable, and readable by this user alone.
    pub files: Vec<(String, String)>,
    /// Each variable, and its value or `None` to remove it.
    pub env: Vec<(String, Option<String>)>,
    folder: String,
    config: Vec<(String, String)>,
}

/// The environment variable in which the engines look for a host's token.
pub fn token_variable(host: &str) -> String {
    format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"))
}

impl Setup {
    /// The file to which ssh adds the keys of new hosts.
    pub const PINNED: &str = "pinned";

    /// The setup for files in `folder`. With `ambient`, an address that has no grant may use this
    /// user's own SSH keys and settings. `inherited` reads the environment that git would have.
    pub fn new(
        folder: &str,
        grants: &[Grant],
        pinned: &HostKeys,
        ambient: bool,
        inherited: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let mut setup =
            Self { files: Vec::new(), env: Vec::new(), folder: folder.into(), config: Vec::new() };
        let mut grants: Vec<_> = grants
            .iter()
            .filter_map(|grant| Some((Prefix::parse(&grant.prefix)?, grant)))
            .collect();
        // A later one wins, so the longest goes last.
        grants.sort_by_key(|(Prefix::Http(prefix) | Prefix::Ssh(prefix), _)| prefix.len());
        // This variable would override the CA certificate of every grant, so it becomes only a default.
        if let Some(authorities) = inherited("GIT_SSL_CAINFO") {
            setup.env.push(("GIT_SSL_CAINFO".into(), None));
            setup.config.push(("http.sslCAInfo".into(), authorities));
        }
        let mut ssh = Vec::new();
        for (prefix, grant) in &grants {
            match prefix {
                Prefix::Http(prefix) => setup.add_http(prefix, grant),
                Prefix::Ssh(prefix) => ssh.push((prefix.as_str(), *grant)),
            }
        }
        setup.files.push((Self::PINNED.into(), pinned.to_text()));
        if !(ambient && ssh.is_empty() && inherited("GIT_SSH_COMMAND").is_some()) {
            setup.add_ssh(&ssh, ambient);
        }
        let first: usize = inherited("GIT_CONFIG_COUNT")
            .and_then(|count| count.parse::<u16>().ok())
            .unwrap_or(0)
            .into();
        setup.env.push(("GIT_CONFIG_COUNT".into(), Some((first + setup.config.len()).to_string())));
        for (number, (key, value)) in (first..).zip(std::mem::take(&mut setup.config)) {
            setup.env.extend([
                (format!("GIT_CONFIG_KEY_{number}"), Some(key)),
                (format!("GIT_CONFIG_VALUE_{number}"), Some(value)),
            ]);
        }
        setup
    }

    /// Gives the engine itself the token and the CA certificates of each grant for a whole HTTPS host.
    /// It sends a token only to that host's registry, and knows nothing of paths.
    pub fn add_registries(&mut self, grants: &[Grant], inherited: impl Fn(&str) -> Option<String>) {
        let mut authorities = String::new();
        for grant in grants {
            let Some(Prefix::Http(prefix)) = Prefix::parse(&grant.prefix) else { continue };
            let Some(host) = prefix.strip_prefix("https://").filter(|host| !host.contains('/'))
            else {
                continue;
            };
            let name = token_variable(host);
            self.env.extend(grant.keys.get("bearerToken").map(|token| (name, Some(token.clone()))));
            authorities.extend(grant.keys.get("ca.crt").cloned());
        }
        if !authorities.is_empty() {
            // Go reads these folders beside the system's bundle.
            let ours = format!("{}/authorities", self.folder);
            let folders =
                inherited("SSL_CERT_DIR").map_or(ours.clone(), |own| format!("{own}:{ours}"));
            self.files.push(("authorities/ca.crt".into(), authorities));
            self.env.push(("SSL_CERT_DIR".into(), Some(folders)));
        }
    }

    /// Adds a file, and returns its path.
    fn file(&mut self, text: String) -> String {
        let name = format!("http-{}", self.files.len());
        let path = format!("{}/{name}", self.folder);
        self.files.push((name, text));
        path
    }

    fn add_http(&mut self, prefix: &str, grant: &Grant) {
        let key = |name| grant.keys.get(name).cloned();
        // An empty value drops what a shorter prefix has set.
        let mut settings = vec![("http", "extraHeader", String::new())];
        if let Some(password) = key("password") {
            // Unlike a header, a helper is asked anew for the address that a redirect leads to.
            let user = key("username").unwrap_or("git".into());
            let answer = quoted(&self.file(format!("username={user}\npassword={password}\n")));
            let helper =
                format!("!answer() {{ if [ \"$1\" = get ]; then cat {answer}; fi; }}; answer");
            settings.extend([
                ("credential", "helper", String::new()),
                ("credential", "helper", helper),
            ]);
        } else if let Some(token) = key("bearerToken") {
            settings.extend([
                ("credential", "helper", String::new()),
                ("http", "extraHeader", format!("Authorization: Bearer {token}")),
            ]);
        }
        for (name, setting) in
            [("ca.crt", "sslCAInfo"), ("tls.crt", "sslCert"), ("tls.key", "sslKey")]
        {
            settings.extend(key(name).map(|pem| ("http", setting, self.file(pem))));
        }
        // Git would go on sending these to wherever it is redirected.
        if key("bearerToken").or(key("tls.key")).is_some() {
            settings.push(("http", "followRedirects", "false".into()));
        }
        settings.extend(key("proxy").map(|address| ("http", "proxy", address)));
        // Git matches whole parts of a path, so a repository's two names are two prefixes.
        let with_suffix = (prefix.matches('/').count() > 2).then(|| format!("{prefix}.git"));
        for prefix in std::iter::once(prefix).chain(with_suffix.as_deref()) {
            let entry = |(section, name, value): &(&str, &str, String)| {
                (format!("{section}.{prefix}.{name}"), value.clone())
            };
            self.config.extend(settings.iter().map(entry));
        }
    }

    fn add_ssh(&mut self, grants: &[(&str, &Grant)], ambient: bool) {
        for (line, (_, grant)) in grants.iter().enumerate() {
            self.files.extend(
                grant.keys.iter().map(|(key, text)| (format!("{line}.{key}"), text.clone())),
            );
        }
        self.files.extend([
            ("prefixes".into(), grants.iter().map(|(prefix, _)| format!("{prefix}\n")).collect()),
            ("ssh".into(), include_str!("ssh.sh").into()),
            ("askpass".into(), "#!/bin/sh\nexec cat \"$FURROW_GRANT.password\"\n".into()),
        ]);
        self.files.extend(ambient.then(|| ("ambient".into(), String::new())));
        let command = format!("sh {}", quoted(&format!("{}/ssh", self.folder)));
        self.env.extend([
            ("GIT_SSH_COMMAND".into(), Some(command)),
            ("GIT_SSH_VARIANT".into(), Some("ssh".into())),
        ]);
    }
}
