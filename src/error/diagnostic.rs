//! Error messages that name parameters, which each interface spells in its own way.

use std::error::Error;
use std::fmt;
use std::ops::Deref;

/// The names that a message may put in backticks. Any other quoted text is left as it is.
const PARAMETERS: &str = "adapter backend band_masks bands channel compress crop curve dry_run \
    each encoding endian engine fill_nodata histogram in_place input like like_nodata mapping \
    mask mask_nodata memory method nodata only out_endian out_format out_sample output port \
    preview range resize sample save_mapping seed size source_range spikes strength target \
    temp_dir threads ties tile_overlap tolerance weights wrap";

/// A message and the error that caused it, if any. It dereferences to the message.
#[derive(Debug)]
pub struct Diagnostic {
    message: String,
    source: Option<Box<dyn Error + Send + Sync>>,
}

impl Diagnostic {
    pub(crate) fn with_source(message: String, source: impl Error + Send + Sync + 'static) -> Self {
        Self {
            message,
            source: Some(Box::new(source)),
        }
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self {
            message,
            source: None,
        }
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl Deref for Diagnostic {
    type Target = str;

    fn deref(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Diagnostic {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Splits `` name` `` or `` name=value` `` off the start of `text`.
fn parse_parameter(text: &str) -> Option<(&'static str, Option<&str>, &str)> {
    let (quoted, remainder) = text.split_once('`')?;
    let (name, value) = match quoted.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (quoted, None),
    };
    let name = PARAMETERS.split(' ').find(|known| *known == name)?;
    Some((name, value, remainder))
}

pub(super) fn render(
    mut message: &str,
    format_parameter: &mut dyn FnMut(&'static str, Option<&str>) -> String,
) -> String {
    let mut rendered = String::new();
    while let Some((before, after)) = message.split_once('`') {
        rendered += before;
        if let Some((name, value, remainder)) = parse_parameter(after) {
            rendered += &format_parameter(name, value);
            message = remainder;
        } else {
            rendered.push('`');
            message = after;
        }
    }
    rendered + message
}

#[cfg(test)]
mod tests {
    #[test]
    fn renders_parameters_and_keeps_other_backticks() {
        let mut as_flag = |name, value: Option<&str>| format!("--{name} {}", value.unwrap_or("?"));
        let rendered = super::render("'a`b' and `c`: set `nodata=-1` or `size`", &mut as_flag);
        assert_eq!(rendered, "'a`b' and `c`: set --nodata -1 or --size ?");
    }
}
