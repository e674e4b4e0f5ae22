//! Splits the input stream into message bodies, and finds the next message after a malformed one.

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::mem;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use regex::bytes::Regex;

const MAX_BODY_BYTES: usize = 256 << 20;
const MAX_LINE_BYTES: usize = 64 << 10;
/// Enough to hold a `Content-Length` header.
const LOOKBEHIND_BYTES: usize = 64;

/// Matches at the end of a line. Valid JSON never matches, because a string cannot contain a raw line break.
static LENGTH_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)content-length:[ \t]*([0-9]+)[ \t]*\r?\n$").expect("a valid pattern"));
static ANY_HEADER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)^[\w-]+:").expect("a valid pattern"));

pub struct FrameReader<R> {
    input: R,
    /// Bytes that were consumed but may belong to the next message. They are read before `input`.
    pushback: VecDeque<u8>,
    /// Whether input is being skipped up to the next header, after an error has been returned.
    is_recovering: bool,
}

impl<R: BufRead> FrameReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, pushback: VecDeque::new(), is_recovering: false }
    }

    /// Returns the next body as decoded by `decode`, or `None` at the end of the input.
    pub fn read_frame<T>(&mut self, decode: impl FnOnce(&[u8]) -> Result<T>) -> Option<Result<T>> {
        let frame = match self.read_content_length()? {
            Ok(length) => self.read_body(length, decode)?,
            Err(error) => Err(error),
        };
        self.is_recovering = frame.is_err();
        Some(frame)
    }

    fn read_content_length(&mut self) -> Option<Result<usize>> {
        let (mut length, mut has_header) = (None, false);
        loop {
            let line = self.read_header_line()?;
            let is_unexpected = if let Some(header) = LENGTH_HEADER.captures(&line) {
                let start = header.get_match().start();
                if start > 0 {
                    self.push_back(&line[start..]);
                } else {
                    (length, has_header) = (String::from_utf8_lossy(&header[1]).parse().ok(), true);
                }
                start > 0
            } else if ANY_HEADER.is_match(&line) {
                has_header = true;
                false
            } else if has_header && line.trim_ascii().is_empty() {
                let length = length.filter(|&length| length <= MAX_BODY_BYTES);
                return Some(length.ok_or_else(|| anyhow!("expected a Content-Length from 0 to {MAX_BODY_BYTES}")));
            } else {
                !line.trim_ascii().is_empty()
            };
            if is_unexpected && !mem::replace(&mut self.is_recovering, true) {
                return Some(Err(anyhow!("expected a header")));
            }
        }
    }

    /// Of a line longer than `MAX_LINE_BYTES`, only the end is returned.
    fn read_header_line(&mut self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            line.drain(..line.len().saturating_sub(LOOKBEHIND_BYTES));
            self.append_line(&mut line, MAX_LINE_BYTES)?;
        }
        Some(line)
    }

    /// Reads by lines, so that a `length` that is too large does not consume the following messages.
    fn read_body<T>(&mut self, length: usize, decode: impl FnOnce(&[u8]) -> Result<T>) -> Option<Result<T>> {
        let mut body = Vec::new();
        let mut has_next_header = false;
        while body.len() < length && !has_next_header {
            let start = body.len();
            self.append_line(&mut body, length - start)?;
            has_next_header = LENGTH_HEADER.is_match(&body[start..]);
        }
        let result = if has_next_header {
            Err(anyhow!("the body is shorter than its Content-Length of {length}"))
        } else {
            decode(&body)
        };
        if result.is_err() {
            let tail = &body[body.len().saturating_sub(LOOKBEHIND_BYTES)..];
            // Earlier lines are dropped, so that they are not mistaken for headers.
            self.push_back(tail.split_inclusive(|&byte| byte == b'\n').next_back().unwrap_or_default());
        }
        Some(result)
    }

    fn append_line(&mut self, buffer: &mut Vec<u8>, max_bytes: usize) -> Option<()> {
        let mut input = (&mut self.pushback).chain(&mut self.input).take(max_bytes as u64);
        (input.read_until(b'\n', buffer).ok()? > 0).then_some(())
    }

    fn push_back(&mut self, bytes: &[u8]) {
        bytes.iter().rev().for_each(|&byte| self.pushback.push_front(byte));
    }
}
