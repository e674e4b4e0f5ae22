//! Reads the standard Hugging Face and proxy environment variables.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use ureq::Proxy;
use url::Url;

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
/// A larger value could overflow a deadline.
const MAX_TIMEOUT_SECONDS: u64 = 86_400;

pub fn get_endpoint() -> Result<Url> {
    let endpoint = get_variable(&["HF_ENDPOINT"]).unwrap_or_else(|| "https://huggingface.co".to_owned());
    let url = Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("HF_ENDPOINT is not an HTTP or HTTPS URL")
}

pub fn is_offline() -> bool {
    is_enabled(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
}

pub fn get_timeout() -> Duration {
    let seconds = get_variable(&["HF_HUB_DOWNLOAD_TIMEOUT"]).and_then(|seconds| seconds.parse::<u64>().ok());
    Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS))
}

pub fn read_token() -> Option<String> {
    if is_enabled(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"]) {
        return None;
    }
    let token = get_variable(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]).or_else(|| {
        let path = get_path(&["HF_TOKEN_PATH"]).or_else(|| Some(get_hub_home()?.join("token")))?;
        fs::read_to_string(path).ok()
    })?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

pub fn get_shared_cache_directory() -> Option<PathBuf> {
    get_path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]).or_else(|| Some(get_hub_home()?.join("hub")))
}

/// Selects the proxy for `url` by curl's rules. `Proxy::try_from_env` is not used because it prefers `ALL_PROXY` to the
/// scheme's variable, does not apply a `NO_PROXY` entry to subdomains, and ignores an invalid value.
pub fn get_proxy(url: &Url) -> Result<Option<Proxy>> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let matches_host = |entry: &str| {
        let domain = entry.trim_start_matches(['*', '.']).trim_matches(['[', ']']);
        let host_and_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        entry == "*" || domain == host || domain == host_and_port || host.ends_with(&format!(".{domain}"))
    };
    let exceptions = get_variable(&["no_proxy", "NO_PROXY"]).unwrap_or_default().to_ascii_lowercase();
    if exceptions.split(',').map(str::trim).any(matches_host) {
        return Ok(None);
    }
    let variables: &[&str] = match url.scheme() {
        "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "http_proxy", "HTTP_PROXY"],
        _ => &["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
    };
    // The proxy resolves host names, as it does for Hugging Face's Python client: local DNS may be blocked.
    let proxy = get_variable(variables).map(|address| Proxy::new(&address.replacen("socks5://", "socks5h://", 1)));
    proxy.transpose().context("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a proxy URL")
}

fn get_hub_home() -> Option<PathBuf> {
    let get_cache_home = || get_path(&["XDG_CACHE_HOME"]).or_else(|| Some(dirs::home_dir()?.join(".cache")));
    get_path(&["HF_HOME"]).or_else(|| Some(get_cache_home()?.join("huggingface")))
}

fn get_path(names: &[&str]) -> Option<PathBuf> {
    let path = PathBuf::from(names.iter().filter_map(env::var_os).find(|value| !value.is_empty())?);
    match path.strip_prefix("~") {
        Ok(relative) => Some(dirs::home_dir()?.join(relative)),
        Err(_) => Some(path),
    }
}

fn is_enabled(names: &[&str]) -> bool {
    get_variable(names).is_some_and(|value| matches!(&*value.to_ascii_lowercase(), "1" | "on" | "true" | "yes"))
}

/// Returns the first value that is set and not empty.
fn get_variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| env::var(name).ok()).find(|value| !value.is_empty())
}
