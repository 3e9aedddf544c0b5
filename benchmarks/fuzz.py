"""Fuzz the file readers: `python benchmarks/fuzz.py [--seconds N] [--seed N] [SAMPLE ...]`.

A damaged file must be read, or refused with a ValueError that names it, quickly and in little
memory. An input that does anything else is kept in benchmarks/output/fuzz. It needs Linux, the
`dev` extra and `pip install atheris`. Its samples come from the tests.
"""

from __future__ import annotations

import argparse
import gzip
import os
import random
import re
import resource
import shutil
import sys
import time
import warnings
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris
from reporting import OUTPUT, row, status_gib

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
with atheris.instrument_imports(include=["fairproj.io", "nibabel.gifti"]):
    import nibabel.gifti  # noqa: F401

    from tests.damage import JUNK, SAMPLES, whole

FOUND = OUTPUT / "fuzz"
SLOW_SECONDS, SPARE_GIB = 2, 0.5
STRETCHED_BYTES, STRETCHING_SHARE = 100_000, 0.25


def fault(path: Path) -> str | None:
    """Read a file, and say what is wrong with how that went."""
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="error"):
            SAMPLES[path.name].read(path)
    except ValueError as error:
        if path.name not in str(error):
            return "unnamed"
    except Exception as error:
        return type(error).__name__
    return "slow" if time.process_time() - start > SLOW_SECONDS else None


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Half of the time, replace a word: random bytes seldom spell a huge count."""
    rng, words = random.Random(seed), list(re.finditer(rb"\w+", data))
    if not words or rng.random() < 0.5:
        return atheris.Mutate(data, max_size)
    start, end = rng.choice(words).span()
    other = rng.choice([rng.choice(JUNK), rng.choice(words)[0]])
    return (data[:start] + other + data[end:])[:max_size]


def stretch(data: bytes, rng: random.Random) -> bytes:
    """Repeat a piece many times, which shows work that grows faster than the file."""
    start = rng.randrange(len(data))
    piece = rng.choice([data[start : start + rng.choice([1, 2, 8, 40])], rng.choice(JUNK)])
    return data[:start] + piece * (STRETCHED_BYTES // len(piece)) + data[start:]


def fuzz(path: Path, seconds: int, seed: int, counts: list[int]) -> None:
    sample, seen = whole(path), set()
    # Damage to the compressed bytes would stop at the checksum, so it goes beneath them.
    is_packed = sample.startswith(b"\x1f\x8b")
    sample = gzip.decompress(sample) if is_packed else sample

    def attempt(data: bytes) -> None:
        path.unlink()  # Some file systems wait for the disk when a file is overwritten.
        path.write_bytes(gzip.compress(data, 1) if is_packed else data)
        counts[0] += 1
        if kind := fault(path):
            counts[1] += 1
            if kind not in seen:
                seen.add(kind)
                (FOUND / f"{kind}-{path.name}").write_bytes(path.read_bytes())

    attempt(sample)
    # A count that is believed then fails at once, even if its memory would never be touched.
    resource.setrlimit(resource.RLIMIT_AS, (int((status_gib("VmSize") + SPARE_GIB) * 2**30),) * 2)
    os.dup2(os.open(FOUND / f"{path.name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)

    rng, end = random.Random(seed), time.monotonic() + STRETCHING_SHARE * seconds
    while time.monotonic() < end:
        attempt(stretch(sample, rng))

    (corpus := path.with_name("corpus")).mkdir()
    (corpus / "whole").write_bytes(sample)
    options = {
        "max_total_time": max(1, round((1 - STRETCHING_SHARE) * seconds)),
        "seed": seed,
        "timeout": 5 * SLOW_SECONDS,
        "artifact_prefix": FOUND / f"{path.name}-",
    }
    arguments = [__file__, str(corpus), *(f"-{key}={value}" for key, value in options.items())]
    atheris.Setup(arguments, attempt, custom_mutator=mutate)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="*", help=f"some of {', '.join(SAMPLES)}")
    parser.add_argument("--seconds", type=int, default=10, help="for each sample")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    FOUND.mkdir(parents=True, exist_ok=True)

    row("Sample", "Inputs", "Faults", "Crashed or hung")
    context, failed = get_context("fork"), False
    for name in given.samples or SAMPLES:
        # A process each, since libFuzzer ends the one that it runs in, as a crash would.
        with TemporaryDirectory() as folder:
            counts = context.RawArray("l", 2)
            arguments = Path(folder, name), given.seconds, given.seed, counts
            (child := context.Process(target=fuzz, args=arguments)).start()
            # libFuzzer's own alarm does not end a loop outside Python.
            child.join(given.seconds + 10 * SLOW_SECONDS)
            child.kill()
            child.join()
            if child.exitcode:
                shutil.copy(Path(folder, name), FOUND / f"last-{name}")
        row(name, *counts, "yes" if child.exitcode else "no")
        failed |= bool(child.exitcode or counts[1])
    if failed:
        sys.exit(f"The inputs and the logs are in {FOUND}.")


if __name__ == "__main__":
    main()
