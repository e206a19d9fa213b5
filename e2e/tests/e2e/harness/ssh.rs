//! A real sshd on loopback, where each key opens one repository.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use rustix::process::Signal;

use super::{Process, Repository, Run, command, free_port, scratch, until};

/// Makes a key in a folder of this name, and returns its private and its public half.
pub fn key_pair(name: &str, passphrase: &str) -> (String, String) {
    let file = scratch(&format!("key-{name}")).join("key");
    command("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-C", "", "-N", passphrase, "-f"])
        .arg(&file)
        .run()
        .ok();
    (
        fs::read_to_string(&file).unwrap(),
        fs::read_to_string(file.with_extension("pub")).unwrap().trim().into(),
    )
}

pub struct SshServer {
    name: String,
    folder: PathBuf,
    port: u16,
    host_key: String,
    process: Option<Process>,
}

impl SshServer {
    pub fn start(name: &str, access: &[(&str, &Repository)]) -> Self {
        let folder = scratch(&format!("sshd-{name}"));
        let line = |(key, repository): &(&str, &Repository)| {
            let path = repository.folder.display();
            format!(
                "command=\"echo $SSH_ORIGINAL_COMMAND | grep -q {path} && git-upload-pack {path}\" {key}\n"
            )
        };
        fs::write(folder.join("authorized"), access.iter().map(line).collect::<String>()).unwrap();
        let mut server = Self {
            name: name.into(),
            folder,
            port: free_port(),
            host_key: String::new(),
            process: None,
        };
        server.serve_with_key("first");
        server
    }

    /// Starts the server, or starts it again, with a new host key.
    pub fn serve_with_key(&mut self, key: &str) {
        self.process.take().map(|mut process| process.end(Signal::TERM));
        let name = format!("{}-host-{key}", self.name);
        self.host_key = key_pair(&name, "").1;
        let mut sshd = command(xtask::system::sshd().unwrap().to_str().unwrap());
        sshd.args(["-D", "-e", "-f", "/dev/null", "-h"])
            .arg(self.folder.with_file_name(format!("key-{name}/key")));
        for option in [
            format!("ListenAddress=127.0.0.1:{}", self.port),
            format!("AuthorizedKeysFile={}", self.folder.join("authorized").display()),
            "StrictModes=no".into(),
            "PidFile=none".into(),
        ] {
            sshd.args(["-o", &option]);
        }
        // Newer servers shut out an address for a while after it is refused.
        if command(xtask::system::sshd().unwrap().to_str().unwrap())
            .args(sshd.get_args())
            .args(["-t", "-o", "PerSourcePenalties=no"])
            .run()
            .code
            == Some(0)
        {
            sshd.args(["-o", "PerSourcePenalties=no"]);
        }
        let log = self.folder.join("log");
        self.process = Some(Process::start(&mut sshd, &log));
        until(|| {
            TcpStream::connect(("127.0.0.1", self.port))
                .map_err(|_| fs::read_to_string(&log).unwrap())
        });
    }

    pub fn url(&self, repository: &Repository) -> String {
        format!("ssh://127.0.0.1:{}{}", self.port, repository.folder.display())
    }

    /// The same as `user@host:path`, where brackets make room for the port.
    pub fn scp_url(&self, repository: &Repository) -> String {
        let user = command("id").arg("-un").run().ok();
        format!("{}@[127.0.0.1:{}]:{}", user.trim(), self.port, repository.folder.display())
    }

    pub fn known_hosts(&self) -> String {
        format!("[127.0.0.1]:{} {}", self.port, self.host_key)
    }

    pub fn fingerprint(&self) -> String {
        command("ssh-keygen")
            .args(["-l", "-f", "-"])
            .feed(&self.host_key)
            .ok()
            .split(' ')
            .nth(1)
            .unwrap()
            .into()
    }
}
