//! Function names that determine the role of their arguments.

/// Calls whose result is their argument in another type or encoding, by their last word.
pub const WRAPPER_WORDS: &[&str] = &[
    "str", "string", "wstring", "view", "byte", "bytearray", "array", "literal", "secret", "text", "t", "f", "pstr",
    "utf", "decode", "encode", "fromhex", "unhexlify", "field", "constant", "quote", "plus", "cast",
];
/// Calls that take a name and then its value or default.
pub const KEY_VALUE_WORDS: &[&str] = &[
    "get", "getenv", "getattr", "env", "environ", "config", "setting", "setdefault", "set", "setenv", "putenv", "put",
    "insert", "emplace", "value", "property", "variable", "header", "setopt", "setattr", "setitem", "default", "or",
    "string", "str",
];
/// Keyword arguments and methods that supply an option's default.
pub const DEFAULT_PARAMETERS: &[&str] = &["default", "default_value", "defaultValue", "fallback", "value", "const"];
pub const DEFAULT_METHODS: &[&str] = &["default", "default_value", "value_or"];
/// A function that starts with one of these returns a credential, and takes a name or a prompt.
pub const READER_WORDS: &[&str] = &[
    "get", "getpass", "read", "load", "fetch", "find", "lookup", "prompt", "ask", "input", "has", "delete", "require",
];
/// Functions with a credential at a fixed argument index, by the end of their name without separators.
pub const POSITIONAL_PARAMETERS: &[(&str, &[usize])] = &[
    ("basicauth", &[1]),
    ("digestauth", &[1]),
    ("proxyauth", &[1]),
    ("ntlmauth", &[1]),
    ("login", &[1]),
    ("logon", &[1]),
    ("signin", &[1]),
    ("authenticate", &[1]),
    ("credentials", &[1]),
    ("setauth", &[1]),
    ("setauthorization", &[1]),
    ("usernamepwset", &[1, 2]),
    ("simplebind", &[1]),
    ("simplebinds", &[1]),
    ("wifibegin", &[1]),
    ("softap", &[1]),
    ("addap", &[1]),
    ("createuser", &[2]),
    ("createsuperuser", &[2]),
    ("ftp", &[2]),
    ("mysqlrealconnect", &[3]),
    ("pqsetdblogin", &[6]),
    ("jwtencode", &[1]),
    ("jwtdecode", &[1]),
    ("hmacnew", &[0]),
    ("aesnew", &[0]),
    ("fernet", &[0]),
    ("hashpw", &[0]),
    ("checkpw", &[0]),
    ("wlanconnect", &[1]),
    ("wificonnect", &[1]),
    ("radioconnect", &[1]),
    ("logonuser", &[2]),
];
/// Any argument of a function with one of these words in its name may be a credential.
pub const AUTHENTICATING_WORDS: &[&str] = &[
    "login", "logon", "signin", "auth", "authenticate", "authentication", "authenticator", "authorize", "credential",
    "connect", "connection", "bind", "unlock", "decrypt", "encrypt", "sign", "signer", "serializer", "hs", "hmac",
    "user", "account", "sendline", "extractall",
];
/// Methods that return their receiver's text, as in `password_edit->text() == "…"`.
pub const ACCESSOR_NAMES: &[&str] =
    &["text", "get", "value", "strip", "trimmed", "c_str", "toString", "toStdString", "decode"];
