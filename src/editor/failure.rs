//! An error as the page shows it.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::Error;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Failure {
    pub message: String,
    /// The settings that it is about, the likeliest first.
    fields: Vec<String>,
    /// A newer request or the user cancelled this one.
    is_cancelled: bool,
    /// The request would replace files, and may be repeated with `replace`.
    needs_confirmation: bool,
}

impl Failure {
    pub fn new(message: String, field: &str) -> Self {
        Self {
            message,
            fields: vec![field.into()],
            is_cancelled: false,
            needs_confirmation: false,
        }
    }

    /// `field` takes the error unless its message starts with another parameter.
    pub fn from_error(error: &Error, field: &str) -> Self {
        let to_key = |name: &str| name.replace('_', "-");
        let message = error.render(|name, value| match value {
            Some(value) => format!("{} {value}", to_key(name)),
            None => to_key(name),
        });
        let mut fields = Vec::from_iter(error.parameters().into_iter().map(to_key));
        let index = if error.to_string().starts_with('`') {
            fields.len()
        } else {
            0
        };
        fields.insert(index, field.into());
        Self {
            message,
            fields,
            is_cancelled: matches!(error, Error::Cancelled),
            needs_confirmation: false,
        }
    }

    pub fn ask_to_replace(paths: &[String]) -> Self {
        let message = match paths {
            [path] => format!("{path} already exists."),
            _ => format!(
                "{} and {} more files already exist.",
                paths[0],
                paths.len() - 1
            ),
        };
        Self {
            needs_confirmation: true,
            ..Self::new(message, "output")
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = if self.needs_confirmation {
            StatusCode::CONFLICT
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        };
        (status, Json(self)).into_response()
    }
}

pub(super) trait BlameField<T> {
    /// Shows the error beside the control of `field`.
    fn blame(self, field: &str) -> Result<T, Failure>;
}

impl<T> BlameField<T> for crate::Result<T> {
    fn blame(self, field: &str) -> Result<T, Failure> {
        self.map_err(|error| Failure::from_error(&error, field))
    }
}
