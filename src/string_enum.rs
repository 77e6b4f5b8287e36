//! Enums that are parsed from, and displayed as, one string for each variant.

/// Declares such an enum. Parsing ignores letter case; `$description` names the enum in errors.
macro_rules! string_enum {
    ($(#[$meta:meta])* $name:ident, $description:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $string:literal $(| $alias:literal)*,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_meta])* $variant,)* }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match text.to_ascii_lowercase().as_str() {
                    $($string $(| $alias)* => Ok(Self::$variant),)*
                    _ => $crate::error::invalid!(
                        "'{text}' is not {}; expected one of {}",
                        $description,
                        [$($string),*].join(", ")
                    ),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $string,)* })
            }
        }
    };
}
pub(crate) use string_enum;
