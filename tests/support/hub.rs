//! A mock of the Hugging Face Hub and of PyPI, on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::{fs, thread};

use crossbeam_channel::Receiver;

use super::process::BINARY;
use super::sandbox::Sandbox;

pub struct MockHub {
    pub address: String,
    /// Each request's first line, followed by its `authorization` and `range` headers if it has them.
    pub requests: Receiver<String>,
}

impl MockHub {
    pub fn start(respond: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Self {
        Self::start_with_handshake(|_| (), respond)
    }

    /// Runs `handshake` on each connection before its request is read.
    pub fn start_with_handshake(
        handshake: fn(&mut TcpStream),
        respond: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let ((sender, requests), respond) = (crossbeam_channel::unbounded(), Arc::new(respond));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                handshake(&mut stream);
                let header_lines =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let request = header_lines
                    .filter(|line| ["GET", "HEAD", "authorization", "range"].iter().any(|name| line.starts_with(name)))
                    .collect::<Vec<_>>()
                    .join(" ");
                _ = sender.send(request.clone());
                let respond = Arc::clone(&respond);
                thread::spawn(move || respond(&request, &mut stream));
            }
        });
        Self { address, requests }
    }

    /// Returns a retrograph command that downloads from this mock only.
    pub fn create_command(&self, sandbox: &Sandbox) -> Command {
        let mut command = sandbox.create_command(BINARY);
        command.env("HF_ENDPOINT", &self.address).env("NO_PROXY", "*").env_remove("no_proxy");
        command.env("PIP_INDEX_URL", &self.address).env("PIP_CONFIG_FILE", "/dev/null");
        command.env_remove("PIP_FIND_LINKS").env_remove("PIP_EXTRA_INDEX_URL");
        command
    }
}

/// `content_length` need not match `body`. `status` may be followed by headers, each preceded by `\r\n`.
pub fn send_response(stream: &mut TcpStream, status: &str, content_length: usize, body: &[u8]) {
    _ = write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {content_length}\r\nConnection: close\r\n\r\n");
    _ = stream.write_all(body);
}

/// Serves `content` with `headers`, honouring HEAD and ranges. The connection closes after `max_bytes` of the body.
pub fn send_file(request: &str, stream: &mut TcpStream, headers: &str, content: &[u8], max_bytes: usize) {
    let start = request.split_once("bytes=").map_or(0, |(_, range)| range.split('-').next().unwrap().parse().unwrap());
    let status = match start {
        0 => "200 OK".to_owned(),
        _ => format!("206 Partial Content\r\nContent-Range: bytes {start}-{}/{}", content.len() - 1, content.len()),
    };
    let (content_length, max_bytes) = (content.len() - start, if request.starts_with("HEAD") { 0 } else { max_bytes });
    send_response(stream, &(status + headers), content_length, &content[start..][..content_length.min(max_bytes)]);
}

/// Makes `commit` the main branch of `repository` in the sandbox's shared cache, and returns its snapshot's directory.
pub fn create_snapshot(sandbox: &Sandbox, repository: &str, commit: &str) -> PathBuf {
    let directory = sandbox.get_hub_home().join("hub").join(format!("models--{}", repository.replace('/', "--")));
    let snapshot = directory.join("snapshots").join(commit);
    fs::create_dir_all(&snapshot).unwrap();
    fs::create_dir_all(directory.join("refs")).unwrap();
    fs::write(directory.join("refs/main"), commit).unwrap();
    snapshot
}
