//! Gives fuzzed bytes to hypso as files.

use std::path::PathBuf;
use std::sync::LazyLock;

use tempfile::TempDir;

const MEMORY_BYTES: u64 = 32 << 20;
/// A valid sparse file may declare any size, so a job is cancelled after this many strips.
const MAX_STRIPS: usize = 4;

static DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| {
    // libFuzzer's hook aborts at once, but hypso catches the panics of other crates' decoders.
    std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
    TempDir::new().expect("a temporary directory can be created")
});

/// Writes a file into the process's temporary directory.
pub fn write_file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = DIRECTORY.path().join(name);
    std::fs::write(&path, bytes).expect("the temporary directory is writable");
    path
}

/// Inspects a map, which may fail but must not panic.
pub fn inspect_file(name: &str, bytes: &[u8]) {
    let mut inspect = hypso::Inspect::new([write_file(name, bytes)]);
    inspect.resources.backend = hypso::Backend::Cpu;
    inspect.resources.memory = MEMORY_BYTES;
    inspect.resources.threads = 1;
    drop(inspect.run_with(&|progress| {
        if progress.done < MAX_STRIPS {
            std::ops::ControlFlow::Continue(())
        } else {
            std::ops::ControlFlow::Break(())
        }
    }));
}
