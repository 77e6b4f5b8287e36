//! The command line that does what a recipe says.

use serde_json::Value;

use super::settings::to_settings;
use crate::Recipe;

fn to_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A path that cannot be taken for a flag.
fn escape_dash(path: String) -> String {
    if path.starts_with('-') {
        format!("./{path}")
    } else {
        path
    }
}

/// For a POSIX shell.
pub(super) fn format_command(recipe: &Recipe) -> String {
    let mut words = vec!["hypso".to_owned(), "reshape".to_owned()];
    words.extend(
        recipe
            .input
            .iter()
            .map(|path| escape_dash(path.display().to_string())),
    );
    if let Some(output) = &recipe.output {
        words.extend(["-o".into(), escape_dash(output.display().to_string())]);
    }
    for (key, value) in to_settings(recipe) {
        match (key.as_str(), to_text(&value)) {
            ("input" | "output", _) => {}
            _ if value.is_boolean() => words.push(format!("--{key}")),
            (_, text) if text.starts_with('-') => words.push(format!("--{key}={text}")),
            (_, text) => words.extend([format!("--{key}"), text]),
        }
    }
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter
        .join(words.iter().map(String::as_str))
        .expect("only a NUL fails to quote")
}
