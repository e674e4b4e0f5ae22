//! The llama.cpp baseline, which runs in `benches/peer/complete.py`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::json;

pub struct Peer {
    pub process: Child,
    responses: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    /// Enables BM25 retrieval if `retrieval_directory` is given, and returns when the model is loaded.
    pub fn start(retrieval_directory: Option<&Path>) -> Self {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut process = Command::new(repository.join("target/peer/bin/python"))
            .arg(repository.join("benches/peer/complete.py"))
            .arg(repository.join("target/peer/model.gguf"))
            .args(retrieval_directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot start llama.cpp: install it with benches/peer/install");
        let responses = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut peer = Self { process, responses };
        peer.complete_line("", "");
        peer
    }

    pub fn complete_line(&mut self, path: &str, text_before_cursor: &str) -> String {
        let request = format!("{}\n", json!({"path": path, "before": text_before_cursor}));
        self.process.stdin.as_ref().unwrap().write_all(request.as_bytes()).unwrap();
        serde_json::from_str(&self.responses.next().expect("llama.cpp exited without a response").unwrap()).unwrap()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
