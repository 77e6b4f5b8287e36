//! Who may talk to the server: only a page that has its token, at its own origin.

use std::io;
use std::sync::Mutex;

use axum::http::{HeaderMap, header};
use subtle::ConstantTimeEq;

use crate::exec::lock;

pub(super) struct Access {
    port: u16,
    pub token: String,
    /// A browser is started with this, since other users can read its arguments. It works once.
    launch_token: Mutex<Option<String>>,
}

fn generate_token() -> io::Result<String> {
    let mut bytes = [0; size_of::<u128>()];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

fn are_equal(token: &str, candidate: &str) -> bool {
    token.as_bytes().ct_eq(candidate.as_bytes()).into()
}

impl Access {
    pub fn new(port: u16) -> io::Result<Self> {
        Ok(Self {
            port,
            token: generate_token()?,
            launch_token: Mutex::new(Some(generate_token()?)),
        })
    }

    pub fn format_url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    pub fn format_launch_url(&self) -> String {
        let token = lock(&self.launch_token).clone().unwrap_or_default();
        format!("http://127.0.0.1:{}/?token={token}", self.port)
    }

    pub fn is_token(&self, candidate: &str) -> bool {
        are_equal(&self.token, candidate)
    }

    pub fn redeem_launch_token(&self, candidate: &str) -> bool {
        lock(&self.launch_token)
            .take_if(|token| are_equal(token, candidate))
            .is_some()
    }

    /// Another `Host` is a rebound domain name, and another `Origin` is another site's page.
    pub fn is_own_origin(&self, headers: &HeaderMap) -> bool {
        const DEFAULT_PORT: u16 = 80;
        let host = match self.port {
            DEFAULT_PORT => "127.0.0.1".into(),
            port => format!("127.0.0.1:{port}"),
        };
        let mut origins = headers.get_all(header::ORIGIN).iter();
        headers.get_all(header::HOST).iter().eq([&host])
            && origins.all(|origin| *origin == format!("http://{host}"))
    }
}
