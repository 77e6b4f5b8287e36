//! The HTTP interface. The page is at `/?token=TOKEN`, and everything else below `/TOKEN/`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Body;
use axum::extract::{self, DefaultBodyLimit, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::access::Access;
use super::failure::{BlameField, Failure};
use super::frame::{Frame, LayerGrid};
use super::settings::{Settings, suggest_output};
use super::workspace::Workspace;
use crate::exec::lock;
use crate::formats::InputList;
use crate::{ReadOptions, Recipe, Report};

const MAX_SETTINGS_BYTES: usize = 1 << 20;
const MAX_UPLOAD_BYTES: u64 = 16 << 30;
const PAGE: &str = include_str!("assets/index.html");
const SECURITY_HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

macro_rules! embed_assets {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const ASSETS: [(&str, &str); 16] = embed_assets![
    "style.css",
    "app.js",
    "bands-control.js",
    "charts.js",
    "controls.js",
    "dom.js",
    "fitting.js",
    "map-view.js",
    "output-control.js",
    "plot.js",
    "profile.js",
    "result.js",
    "server.js",
    "shading.js",
    "store.js",
    "target-control.js",
];

type Shared = State<Arc<Workspace>>;

pub(super) fn create_router(access: Arc<Access>, workspace: Arc<Workspace>) -> Router {
    let below_token = Router::new()
        .route("/launch", get(get_launch))
        .route("/estimate", post(estimate))
        .route("/measure", post(measure))
        .route("/layer", post(sample_layer))
        .route(
            "/export",
            post(export).get(get_export_progress).delete(cancel_export),
        )
        .route("/recipe", post(save_recipe))
        .route("/uploads/{batch}", get(list_upload))
        .route("/uploads/{batch}/{name}", put(upload))
        .route("/{name}", get(get_asset));
    let page = PAGE.replace("{{base}}", &format!("/{}/", access.token));
    Router::new()
        .route("/", get(Html(page)))
        .nest(&format!("/{}", access.token), below_token)
        .with_state(workspace)
        .layer(DefaultBodyLimit::max(MAX_SETTINGS_BYTES))
        .layer(middleware::from_fn_with_state(access, check_access))
}

async fn check_access(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let uri = request.uri();
    let token = match uri.path() {
        "/" => uri.query().and_then(|query| query.strip_prefix("token=")),
        path => path.split('/').nth(1),
    };
    let mut response = match token.filter(|_| access.is_own_origin(request.headers())) {
        Some(token) if access.is_token(token) => next.run(request).await,
        Some(token) if access.redeem_launch_token(token) => {
            Redirect::to(&access.format_url()).into_response()
        }
        _ => (
            StatusCode::FORBIDDEN,
            "Use the URL that hypso edit printed.",
        )
            .into_response(),
    };
    for (name, value) in SECURITY_HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn get_asset(extract::Path(name): extract::Path<String>) -> Response {
    let Some((_, text)) = ASSETS.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = if name.ends_with(".css") {
        "text/css"
    } else {
        "text/javascript"
    };
    ([(header::CONTENT_TYPE, media_type)], *text).into_response()
}

/// Runs engine work off the server's thread. Messages name a dropped map without its directory.
async fn run_blocking<T: Send + 'static>(
    workspace: Arc<Workspace>,
    task: impl FnOnce(&Workspace) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let prefix = workspace.directory.path().join("").display().to_string();
    let result = tokio::task::spawn_blocking(move || task(&workspace)).await;
    let result = result.unwrap_or_else(|panic| {
        Err(Failure::new(
            format!("this is a bug in hypso: {panic}"),
            "input",
        ))
    });
    result.map_err(|mut failure| {
        while let Some((before, after)) = failure.message.split_once(&prefix) {
            let is_batch = |c: char| c.is_ascii_digit();
            let after = after
                .trim_start_matches(is_batch)
                .trim_start_matches(std::path::is_separator);
            failure.message = format!("{before}{after}");
        }
        failure
    })
}

async fn get_launch(State(workspace): Shared) -> Json<Settings> {
    Json(workspace.launch.settings.clone())
}

async fn estimate(
    State(workspace): Shared,
    Json(settings): Json<Settings>,
) -> Result<Frame, Failure> {
    run_blocking(workspace, move |workspace| workspace.estimate(&settings)).await
}

async fn measure(
    State(workspace): Shared,
    Json(settings): Json<Settings>,
) -> Result<Frame, Failure> {
    run_blocking(workspace, move |workspace| workspace.measure(&settings)).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LayerRequest {
    map_id: u64,
    output_id: Option<u64>,
    grid: LayerGrid,
}

async fn sample_layer(
    State(workspace): Shared,
    Json(request): Json<LayerRequest>,
) -> Result<Vec<u8>, Failure> {
    run_blocking(workspace, move |workspace| {
        let values = workspace.sample_layer(request.map_id, request.output_id, request.grid);
        Ok(bytemuck::cast_slice(&values.blame("input")?).to_vec())
    })
    .await
}

#[derive(Deserialize)]
struct WriteQuery {
    #[serde(default)]
    replace: bool,
    #[serde(default)]
    path: PathBuf,
}

async fn export(
    State(workspace): Shared,
    Query(query): Query<WriteQuery>,
    Json(settings): Json<Settings>,
) -> Result<Json<Report>, Failure> {
    run_blocking(workspace, move |workspace| {
        workspace.export(&settings, query.replace).map(Json)
    })
    .await
}

async fn get_export_progress(State(workspace): Shared) -> Json<Value> {
    let progress = *lock(&workspace.export.progress);
    Json(progress.map_or(Value::Null, |progress| {
        json!({
            "stage": progress.stage.to_string(),
            "done": progress.done,
            "total": progress.total,
        })
    }))
}

async fn cancel_export(State(workspace): Shared) {
    workspace.export.is_cancelled.store(true, Relaxed);
}

async fn save_recipe(
    State(workspace): Shared,
    Query(query): Query<WriteQuery>,
    Json(settings): Json<Settings>,
) -> Result<(), Failure> {
    run_blocking(workspace, move |workspace| {
        workspace.save_recipe(&settings, &query.path, query.replace)
    })
    .await
}

/// Stores one dropped file. Files that are dropped together are one batch, in one directory.
async fn upload(
    State(workspace): Shared,
    extract::Path((batch, name)): extract::Path<(u64, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Failure> {
    // The server reads no more than the declared length.
    let length = headers
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    match length {
        None => return Ok(StatusCode::LENGTH_REQUIRED),
        Some(length) if length > MAX_UPLOAD_BYTES => return Ok(StatusCode::PAYLOAD_TOO_LARGE),
        Some(_) => {}
    }
    if Path::new(&name)
        .file_name()
        .is_none_or(|file_name| *file_name != *name)
    {
        return Err(Failure::new(
            format!("'{name}' is not a file name"),
            "input",
        ));
    }
    let directory = workspace.directory.path().join(batch.to_string());
    let store = async {
        tokio::fs::create_dir_all(&directory).await?;
        let mut file = tokio::fs::File::create_new(directory.join(&name)).await?;
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            file.write_all(&chunk.map_err(std::io::Error::other)?)
                .await?;
        }
        file.flush().await
    };
    store.await.map_err(|error| {
        Failure::new(format!("{name}: cannot store the file: {error}"), "input")
    })?;
    Ok(StatusCode::CREATED)
}

/// The maps of a batch, without their sidecars, and an output for them.
async fn list_upload(
    State(workspace): Shared,
    extract::Path(batch): extract::Path<u64>,
) -> Result<Json<Value>, Failure> {
    run_blocking(workspace, move |workspace| {
        let directory = workspace.directory.path().join(batch.to_string());
        let input = InputList::new(&[directory], &ReadOptions::default())
            .blame("input")?
            .files;
        let recipe = Recipe {
            input,
            ..Recipe::default()
        };
        Ok(Json(
            json!({ "input": recipe.input, "output": suggest_output(&recipe, &recipe.input) }),
        ))
    })
    .await
}
