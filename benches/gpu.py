"""Runs everything that needs a GPU from prebuilt binaries, and prints the tables of docs/performance.md.

Build first with `cargo build --release` and `cargo test --no-run`, and pass the test programs that it lists.
"""

import argparse
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import gpu_peers
import numpy as np
from harness import BANDS, Array, add_fractions, flood_codes, generate_terrain, measure_median, run_hypso

THREAD_COUNTS = (1, 2, 4, 8, 16)
SWEEP_ROW_COUNT = 6

Report = dict[str, Any]


def print_table(title: str, columns: list[str], rows: Iterable[list[object]]) -> None:
    print(f"\n### {title}\n\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def format_ms(seconds: float | None) -> str:
    return "-" if seconds is None else f"{1e3 * seconds:.2f}"


def run_tests(programs: list[Path]) -> None:
    for program in programs:
        # NVIDIA's driver can crash when devices are opened and dropped concurrently.
        command = [str(program.resolve()), "gpu::", "views::", "--test-threads", "1", "--quiet"]
        result = subprocess.run(command, env=os.environ | {"HYPSO_REQUIRE_GPU": "1"}, stdout=subprocess.PIPE, text=True)
        print(result.stdout.strip().splitlines()[-1] if result.returncode == 0 else result.stdout)
        result.check_returncode()


def print_kernels(cases: list[Report]) -> None:
    def format_row(case: Report) -> list[object]:
        gpu = case["gpu"]
        kernels = [(gpu["count_kernel"], gpu["copy"] / 2), (gpu["remap_kernel"], gpu["copy"])]
        return [
            f"{case['kind']} {case['sample']}, {case['target']}",
            *(format_ms(gpu[step]) for step in ("count", "fit", "remap", "total", "copy")),
            *(f"{format_ms(seconds)} ({limit / seconds:.0%})" for seconds, limit in kernels),
            f"{gpu['reads_per_texel']:.2f}",
            f"{gpu['atomics_per_texel']:.4f}",
        ]

    columns = ["map", "count", "fit", "remap", "total", "copy", "count kernel", "remap kernel", "reads", "atomics"]
    print_table("Steps, ms", columns, map(format_row, cases))


def print_peers(cases: list[Report], smooth: Array, device: str) -> None:
    maps = {
        "smooth": smooth,
        "mostly-sea": flood_codes(smooth, 0.7),
        "terraced": smooth & 0xFF00,
        "random": np.random.default_rng(1).integers(1 << 16, size=smooth.shape, dtype=np.uint16),
        "flat": np.full_like(smooth, 9),
    }

    def format_row(case: Report) -> list[object]:
        torch_seconds = cupy_seconds = None
        if case["sample"] == "u16":
            torch_seconds = measure_median(gpu_peers.prepare_torch_codes(maps[case["kind"]], device), 5)
        if device == "cuda" and case["sample"] == "u16":
            cupy_seconds = measure_median(gpu_peers.prepare_cupy_codes(maps[case["kind"]]), 5)
        elif device == "cuda":
            cupy_seconds = measure_median(gpu_peers.prepare_cupy_floats(add_fractions(smooth)), 5)
        times = [case["gpu"]["total"], case["cpu"]["total"], torch_seconds, cupy_seconds]
        fastest_peer = min(filter(None, times[2:]), default=None)
        ratios = [f"{seconds / case['gpu']['total']:.1f}x" if seconds else "-" for seconds in (fastest_peer, times[1])]
        return [f"{case['kind']} {case['sample']}", *map(format_ms, times), *ratios]

    columns = ["map", "hypso GPU", "hypso CPU", "PyTorch", "CuPy", "over the faster peer", "over the CPU"]
    print_table(
        "Bands beside the peers, ms", columns, (format_row(case) for case in cases if case["target"] == "bands")
    )


def print_sweep(side: int) -> None:
    cases = run_hypso("bench", "--sweep", "--size", side)["sweep"]
    kinds = list(dict.fromkeys(case["kind"] for case in cases))
    for kernel, constants in [("count", ("workgroup_size", "window_bins")), ("remap", ("workgroup_size",))]:
        times: dict[str, dict[str, float]] = defaultdict(dict)
        default_label = ""
        for case in cases:
            label = ", ".join(str(case[name]) for name in (*constants, f"{kernel}_tile"))
            times[label][case["kind"]] = case[f"{kernel}_kernel"]
            default_label = label if case["is_default"] else default_label
        # Terrain decides the order; random values are shown for reference.
        labels = sorted(times, key=lambda label: sum(times[label][kind] for kind in kinds if kind != "random"))
        rows: list[list[object]] = [
            [label + " (default)" * (label == default_label), *(f"{1e3 * times[label][kind]:.3f}" for kind in kinds)]
            for label in dict.fromkeys([*labels[:SWEEP_ROW_COUNT], default_label, labels[-1]])
        ]
        print_table(f"The {kernel} kernel's constants, ms", [", ".join((*constants, "tile")), *kinds], rows)


def print_file_jobs(side: int, directory: Path) -> None:
    def time_job(extension: str, backend: str, thread_count: int) -> str:
        source, output = directory / f"in.{extension}", directory / f"out.{extension}"
        options = ("--backend", backend, "--threads", thread_count)
        job = partial(run_hypso, "reshape", source, "-o", output, *BANDS, *options)
        return f"{measure_median(job, 3, partial(output.unlink, missing_ok=True)):.2f}"

    for extension in ("png", "r16"):
        run_hypso("generate", "-o", directory / f"in.{extension}", "--size", side)
    jobs = [(extension, backend) for extension in ("png", "r16") for backend in ("cpu", "gpu")]
    thread_counts = [count for count in THREAD_COUNTS if count <= (os.cpu_count() or 1)]
    rows: Iterable[list[object]] = ([count, *(time_job(*job, count) for job in jobs)] for count in thread_counts)
    print_table(f"File jobs at {side}², s", ["threads", *(", ".join(job) for job in jobs)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", type=Path, help="the test programs")
    parser.add_argument("--size", type=int, default=16384)
    parser.add_argument("--device", default="cuda", help="PyTorch's device; CuPy runs only on cuda")
    parser.add_argument("--plot", default="bench.png")
    options = parser.parse_args()
    run_tests(options.tests)

    sizes = ",".join(str(options.size // divisor) for divisor in (16, 4, 1))
    bench = run_hypso("bench", "--size", sizes, "--plot", options.plot)
    adapter = bench["adapter"]
    print(f"\n{adapter['name']} ({adapter['type']}, {adapter['driver']}), {bench['threads']} CPU threads")
    print(f"Start-up: {bench['start_up']:.2f} s")
    for jobs in bench["file_jobs"]:
        print(f"Crossover of {jobs['format']} jobs: {jobs['crossover_texels']} texels, from {jobs['cases']}")
    cases = [case for case in bench["cases"] if case["width"] == options.size]
    print_kernels(cases)
    with tempfile.TemporaryDirectory() as directory:
        print_peers(cases, generate_terrain(options.size, 1, Path(directory)), options.device)
        print_sweep(options.size)
        print_file_jobs(options.size // 2, Path(directory))


if __name__ == "__main__":
    main()
