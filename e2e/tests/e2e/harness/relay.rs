//! What stands between a client and a real server on loopback, to cut in at a chosen moment.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::spawn;

/// Copies until either end closes, or `pass` says no to what was read.
fn copy(mut from: TcpStream, mut to: TcpStream, mut pass: impl FnMut(&[u8]) -> bool) {
    let mut bytes = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut bytes) {
        if !pass(&bytes[..count]) || to.write_all(&bytes[..count]).is_err() {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

fn join(
    client: TcpStream,
    port: u16,
    asks: impl FnMut(&[u8]) -> bool + Send + 'static,
    answers: impl FnMut(&[u8]) -> bool + Send + 'static,
) {
    let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let (from, to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
    spawn(move || copy(from, to, asks));
    spawn(move || copy(server, client, answers));
}

/// A port that leads to `port`, and that holds all requests back while the flag is set.
pub fn stallable(port: u16) -> (u16, Arc<AtomicBool>) {
    let (listener, flag) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicBool::new(false)));
    let (own, is_stalled) = (listener.local_addr().unwrap().port(), flag.clone());
    spawn(move || {
        for client in listener.incoming().flatten() {
            let is_stalled = is_stalled.clone();
            let asks = move |_: &[u8]| {
                while is_stalled.load(Ordering::SeqCst) {
                    std::thread::sleep(std::time::Duration::from_millis(50));
                }
                true
            };
            join(client, port, asks, |_| true);
        }
    });
    (own, flag)
}

/// Answers each `CONNECT` with the server at `port`, whatever host it names.
pub fn tunnel(listener: TcpListener, port: u16) {
    spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            join(client, port, |_| true, |_| true);
        }
    });
}

/// Relays plain HTTP to `port`, and returns its own. `answered` gets each request's first line
/// once the server has acted on it, and says whether the client may hear the answer. `asked` says
/// whether the server may hear the request.
pub fn relay(
    port: u16,
    asked: impl Fn(&str) -> bool + Send + Sync + 'static,
    answered: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own, judges) = (listener.local_addr().unwrap().port(), Arc::new((asked, answered)));
    spawn(move || {
        for client in listener.incoming().flatten() {
            let ((requests, waiting), [first, second]) =
                (std::sync::mpsc::channel(), [judges.clone(), judges.clone()]);
            let asks = move |bytes: &[u8]| {
                let line =
                    String::from_utf8_lossy(bytes.split(|byte| *byte == b'\r').next().unwrap())
                        .into_owned();
                !line.ends_with(" HTTP/1.1") || ((first.0)(&line) && requests.send(line).is_ok())
            };
            join(client, port, asks, move |_| waiting.try_iter().all(|line| (second.1)(&line)));
        }
    });
    own
}

/// A way to the HTTP server at `url` that can be cut.
pub struct Line {
    pub url: String,
    cut: Arc<AtomicBool>,
}

impl Line {
    pub fn to(url: &str) -> Self {
        let cut = Arc::new(AtomicBool::new(false));
        let is_cut = cut.clone();
        let port = relay(
            url.rsplit(':').next().unwrap().parse().unwrap(),
            move |_| !is_cut.load(Ordering::SeqCst),
            |_| true,
        );
        Self { url: format!("http://127.0.0.1:{port}"), cut }
    }

    pub fn set_cut(&self, cut: bool) {
        self.cut.store(cut, Ordering::SeqCst);
    }
}
