//! The `hypso` command.

mod cli;

fn main() -> std::process::ExitCode {
    // Without XDG_RUNTIME_DIR, as in containers and CI, Mesa's device-select layer prints an error
    // of its own on stderr. hypso ranks the adapters itself, so the layer is turned off unless it
    // has been asked for.
    if cfg!(target_os = "linux")
        && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"]
            .iter()
            .all(|name| std::env::var_os(name).is_none())
    {
        // SAFETY: this is the first thing that the process does, so no other thread can be reading
        // the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    cli::main()
}
