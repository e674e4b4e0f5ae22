//! Levels of evidence for a credential.

/// How strongly a name or a syntactic position indicates a credential.
/// Weaker evidence requires a more credential-like value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// The value must look random, as for `key`.
    Weak,
    /// The value must look like a password, as for `token`.
    Moderate,
    /// Any value counts except a placeholder, a field name or a message, as for `password`.
    Strong,
}
