"""Run benchmark suites and print a Markdown table for each.

A ratio is that contender's time over the time of its job's first contender.
"""

import argparse
import json
import os
import pkgutil
import platform
import sys
import traceback
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from bench import RELEASE, Job, options, suites
from bench.measure import load_suite, measure_job
from bench.report import cells, markdown_table

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]
PACKAGES = ["numpy", "scikit-learn", "lightgbm", "xgboost", "onnxruntime", "pandas", "polars"]
# NumPy 2.4's names and those of earlier versions. Each version ignores the names it lacks.
NUMPY_AVX512 = "X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="suite", help=f"any of {', '.join(SUITES)}; default all")
    add("--only", metavar="TEXT", default="", help="run the jobs whose names contain TEXT")
    add("--scale", type=float, default=1.0, help="multiply numbers of rows; targets assume 1")
    add("--threads", type=int, help="for dtree and its peers; default every core")
    add("--no-peers", action="store_true", help="run dtree alone")
    add("--skip", metavar="NAME", action="append", default=[], help="leave out this contender")
    add("--release", metavar="FOLDER", help=f"holds a built copy of {RELEASE}, to compare with")
    add("--optimal-sets", metavar="FOLDER", help="holds the tables with published optimal trees")
    add("--avx512", action="store_true", help=f"let NumPy and {RELEASE} use AVX-512")
    add("--json", metavar="FILE", type=Path, help="also write the results here")
    add("--list", action="store_true", help="name the jobs and run nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(sorted(unknown))}")
    return arguments


def apply_options(arguments: argparse.Namespace) -> None:
    # The libraries read these when first imported, so dtree is imported only afterwards.
    if not arguments.avx512:
        os.environ["NPY_DISABLE_CPU_FEATURES"] = NUMPY_AVX512
    if arguments.threads:
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
            os.environ[name] = str(arguments.threads)
    from dtree.threads import count_threads

    options.scale, options.threads = arguments.scale, count_threads(None)
    options.avx512, options.release = arguments.avx512, arguments.release
    options.optimal_sets = arguments.optimal_sets


def describe_run() -> dict[str, Any]:
    run = {"scale": options.scale, "threads": options.threads, "AVX-512 allowed": options.avx512}
    run |= {"processor": platform.machine(), "Python": platform.python_version()}
    with suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        name = next(line for line in lines if line.startswith("model name"))
        run["processor"] = name.partition(":")[2].strip()
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            run[package] = metadata.version(package)
    return run


def chosen_contenders(job: Job, arguments: argparse.Namespace) -> list[str]:
    skipped = arguments.skip if arguments.release else [*arguments.skip, RELEASE]
    names = [name for name in job.contenders if name not in skipped]
    return [name for name in names if name.startswith("dtree") or not arguments.no_peers]


def main() -> None:
    arguments = parse_arguments()
    apply_options(arguments)
    run, rows, failed = describe_run(), [], []
    print(", ".join(f"{name} {value}" for name, value in run.items()))
    for suite in arguments.suites or SUITES:
        module = load_suite(suite)
        for job in module.jobs():
            if arguments.only.lower() not in job.name.lower():
                continue
            if arguments.list:
                print(f"{suite}: {job.name}")
                continue
            try:
                for row in measure_job(suite, job, chosen_contenders(job, arguments)):
                    rows.append(row)
                    if sys.stderr.isatty():
                        print(*cells(row).values(), sep="  ", file=sys.stderr)
            except Exception:  # a long run keeps its other results
                traceback.print_exc()
                failed.append(f"{suite}: {job.name}")
            if arguments.json:
                text = json.dumps({"run": run, "rows": rows}, indent=1, default=float)
                arguments.json.write_text(text)
        if own := [row for row in rows if row["suite"] == suite]:
            title = module.__doc__.splitlines()[0].rstrip(".")
            print(f"\n## {title}\n\n{markdown_table(own)}", flush=True)
    if failed:
        sys.exit("\n".join(["These jobs failed:", *failed]))


if __name__ == "__main__":
    main()
