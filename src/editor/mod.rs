//! A live editor in the browser. The engine does all fitting, and the page only draws.

mod access;
mod command;
mod export;
mod failure;
mod frame;
mod routes;
mod settings;
mod workspace;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use access::Access;
use workspace::Workspace;

use crate::{Diagnostic, Error, Recipe, Result};

const STOP_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The server of `hypso edit`, on 127.0.0.1.
///
/// ```no_run
/// let mut recipe = hypso::Recipe::default();
/// recipe.input = vec!["coast.tif".into()];
/// let editor = hypso::Editor::bind(recipe, 0)?;
/// println!("{}", editor.url());
/// editor.serve(|| false)?;
/// # Ok::<(), hypso::Error>(())
/// ```
pub struct Editor {
    listener: TcpListener,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
}

fn to_server_error(cause: std::io::Error) -> Error {
    Error::Unfit(Diagnostic::with_source(
        format!("the editor's server failed: {cause}"),
        cause,
    ))
}

impl Editor {
    /// Listens on `port`, or on a free one if that is 0. `recipe` is the starting state; without an
    /// input, the editor starts on generated terrain.
    ///
    /// # Errors
    /// If the port is taken, an input is missing, or the recipe is invalid or a batch.
    pub fn bind(recipe: Recipe, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            Error::Unfit(Diagnostic::with_source(
                format!("cannot listen on `port={port}`: {cause}"),
                cause,
            ))
        })?;
        let port = listener.local_addr().map_err(to_server_error)?.port();
        Ok(Self {
            listener,
            access: Arc::new(Access::new(port).map_err(to_server_error)?),
            workspace: Arc::new(Workspace::new(recipe)?),
        })
    }

    /// The page's address. It holds the token that every request needs.
    pub fn url(&self) -> String {
        self.access.format_url()
    }

    /// Opens the page in the default browser, and returns at once.
    pub fn open_browser(&self) {
        let url = self.access.format_launch_url();
        // The URL is printed too, so a machine without a browser needs no error.
        std::thread::spawn(move || webbrowser::open(&url));
    }

    /// Serves the page until `should_stop` returns true. An export in progress is then cancelled.
    ///
    /// # Errors
    /// If the system refuses the server's threads or sockets.
    pub fn serve(self, should_stop: impl Fn() -> bool) -> Result<()> {
        let Self {
            listener,
            access,
            workspace,
        } = self;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(to_server_error)?;
        let serve = async {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let listener =
                axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
            let router = routes::create_router(access, Arc::clone(&workspace));
            tokio::spawn(axum::serve(listener, router).into_future());
            // The map decodes while the browser starts.
            let preloading = Arc::clone(&workspace);
            tokio::task::spawn_blocking(move || preloading.preload());
            while !should_stop() {
                tokio::time::sleep(STOP_POLL_INTERVAL).await;
            }
            Ok(())
        };
        let result = runtime.block_on(serve);
        workspace.cancel_all();
        result.map_err(to_server_error)
    }
}
