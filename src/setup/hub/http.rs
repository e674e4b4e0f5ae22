//! Sends one request to the hub, handling redirects and authorization, and classifies its failure.

use std::io;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use ureq::http::{HeaderMap, Method, Request, Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::Url;

use super::environment;
use super::retry::TransientError;

const MAX_REDIRECTS: usize = 10;

/// The hub sends these headers with its redirect, and the storage host does not repeat them.
const HUB_HEADERS: [&str; 3] = ["x-repo-commit", "x-linked-etag", "x-linked-size"];

pub struct FileMetadata {
    /// `None` if the server is a mirror that does not report commits.
    pub commit: Option<String>,
    pub etag: Option<String>,
    pub sha256: Option<String>,
    pub size: Option<u64>,
}

impl FileMetadata {
    pub fn from_headers(headers: &HeaderMap) -> Self {
        let get_etag = |name| get_header(headers, name).map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        let size = get_header(headers, "x-linked-size").or_else(|| get_header(headers, "content-length"));
        Self {
            commit: get_header(headers, "x-repo-commit").filter(|commit| is_hex(commit, 40)).map(str::to_owned),
            etag: get_etag("x-linked-etag").or_else(|| get_etag("etag")).map(str::to_owned),
            sha256: get_etag("x-linked-etag").filter(|etag| is_hex(etag, 64)).map(str::to_ascii_lowercase),
            size: size.and_then(|size| size.parse().ok()),
        }
    }
}

pub fn is_hex(text: &str, digit_count: usize) -> bool {
    text.len() == digit_count && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Requests `url` from byte `offset`. Returns `None` for status 404. A GET has no timeout: its caller detects stalls.
pub fn send_request(method: &Method, url: &Url, offset: u64) -> Result<Option<Response<Body>>> {
    let token = environment::read_token();
    let mut response = follow_redirects(method, url, offset, token.as_deref())?;
    // An expired token must not block a public model.
    if response.status() == StatusCode::UNAUTHORIZED && token.is_some() {
        response = follow_redirects(method, url, offset, None)?;
    }
    let message = format!("HTTP status {}", response.status());
    match response.status().as_u16() {
        200 | 206 => Ok(Some(response)),
        404 => Ok(None),
        408 | 429 | 500..=599 => bail!(TransientError { message, retry_after: parse_retry_after(response.headers()) }),
        _ => bail!(message),
    }
}

/// Sends `token` only to the scheme, host and port of `hub_url`, and chooses the proxy for each host.
fn follow_redirects(method: &Method, hub_url: &Url, offset: u64, token: Option<&str>) -> Result<Response<Body>> {
    let (mut url, mut hub_headers) = (hub_url.clone(), HeaderMap::new());
    for _ in 0..=MAX_REDIRECTS {
        let mut request = Request::builder().method(method).uri(url.as_str());
        if let Some(token) = token.filter(|_| url.origin() == hub_url.origin()) {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if offset > 0 {
            request = request.header("range", format!("bytes={offset}-"));
        }
        let mut response = create_agent(method, &url)?.run(request.body(())?).map_err(classify_error)?;
        if !response.status().is_redirection() {
            response.headers_mut().extend(hub_headers);
            return Ok(response);
        }
        for name in HUB_HEADERS {
            if let Some(value) = response.headers().get(name) {
                hub_headers.entry(name).or_insert_with(|| value.clone());
            }
        }
        url = url.join(get_header(response.headers(), "location").context("a redirect has no Location header")?)?;
    }
    bail!("more than {MAX_REDIRECTS} redirects")
}

fn create_agent(method: &Method, url: &Url) -> Result<Agent> {
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .proxy(environment::get_proxy(url)?)
        .timeout_global((method == Method::HEAD).then(environment::get_timeout))
        .max_redirects(0)
        .http_status_as_error(false);
    Ok(config.build().new_agent())
}

fn classify_error(error: ureq::Error) -> anyhow::Error {
    use ureq::Error::{ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Protocol, Timeout};
    match &error {
        // rustls reports a rejected certificate this way.
        Io(cause) if cause.kind() == io::ErrorKind::InvalidData => error.into(),
        Io(_) | Timeout(_) | ConnectionFailed | ConnectProxyFailed(_) | HostNotFound | Protocol(_) => {
            TransientError::new(error).into()
        }
        _ => error.into(),
    }
}

fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = get_header(headers, "retry-after")?;
    let parse_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(parse_date)
}
