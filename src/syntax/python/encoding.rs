//! Source encoding declarations (PEP 263).

use std::sync::LazyLock;

use encoding_rs::Encoding;
use regex::bytes::Regex;

use crate::syntax::spec::DeclaredEncoding;

/// Python's codec names that are not WHATWG labels in any spelling.
const ALIASES: [(&str, &str); 12] = [
    ("cp932", "shift_jis"),
    ("cp936", "gbk"),
    ("cp949", "euc-kr"),
    ("cp950", "big5"),
    ("cp874", "windows-874"),
    ("euccn", "gbk"),
    ("eucjp", "euc-jp"),
    ("euckr", "euc-kr"),
    ("latin", "latin1"),
    ("latin9", "l9"),
    ("macroman", "macintosh"),
    ("maccyrillic", "x-mac-cyrillic"),
];

pub fn find_declared_encoding(source: &[u8]) -> Option<DeclaredEncoding> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)\A(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n|\r|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let declared = String::from_utf8_lossy(DECLARATION.captures(source)?.get(1)?.as_bytes());
    let name = declared.to_ascii_lowercase().replace('_', "-");
    // Python accepts Emacs's line ending suffixes.
    let name = ["-unix", "-dos", "-mac", "-sig"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
    let compact = name.replace('-', "");
    let alias = ALIASES.iter().find(|(python_name, _)| *python_name == compact).map(|&(_, label)| label);
    let encoding = alias.into_iter().chain([name, &compact]).find_map(|label| Encoding::for_label(label.as_bytes()));
    // A declaration that is readable as ASCII cannot be in UTF-16.
    Some(encoding.map(Encoding::output_encoding).ok_or_else(|| declared.into_owned()))
}

#[cfg(test)]
mod tests {
    use crate::syntax::{Document, Language};

    fn read_last_line(header: &str, bytes: &[u8]) -> std::io::Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, [header.as_bytes(), bytes].concat()).unwrap();
        Ok(Document::read(file.path(), Language::Python)?.text.rsplit('\n').next().unwrap().to_owned())
    }

    #[test]
    fn python_files_decode_as_declared() {
        for (header, bytes, expected) in [
            ("# -*- coding: latin-1 -*-\n", &b"Gr\xf6\xdfe"[..], "Größe"),
            ("#!/usr/bin/python\r\n# vim: set fileencoding=ISO8859_15 :\r\n", b"\xa4", "€"),
            ("\n# coding=cp1251\n", b"\xe4\xe0", "да"),
            ("# coding: Shift_JIS\n", b"\x93\xfa", "日"),
            ("# coding: cp936\n", b"\xd6\xd0", "中"),
            ("# coding: euc_kr\n", b"\xc7\xd1", "한"),
            ("# coding: koi8_r\n", b"\xc4\xc1", "да"),
            ("# coding: latin-1-unix\n", b"\xe9", "é"),
            ("# coding: cp437\n", b"ascii", "ascii"),
        ] {
            assert_eq!(read_last_line(header, bytes).unwrap(), expected, "{header}");
        }
    }

    #[test]
    fn a_declaration_after_code_or_a_byte_order_mark_is_ignored() {
        for header in ["x = 1\n# coding: latin-1\n", "#\n#\n# coding: latin-1\n", "\u{feff}# coding: latin-1\n"] {
            assert_eq!(read_last_line(header, "é".as_bytes()).unwrap(), "é", "{header}");
        }
    }

    #[test]
    fn an_unsupported_encoding_is_named_in_the_error() {
        assert!(read_last_line("# coding: cp437\n", b"\x82").unwrap_err().to_string().contains("`cp437`"));
    }
}
