import os
import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
SCRIPT = """
import subprocess, sys
from reference import tasks
from reporting import run

def first():
    print("first")

def second():
    print(tasks.NAME, flush=True)
    subprocess.run([sys.executable, "-c", "from reference import gaps; print(gaps.NAME)"], cwd="..")

run(first, second)
"""


def benchmark(folder, *arguments):
    command, variables = [sys.executable, "-c", SCRIPT, *arguments], {"PYTHONPATH": str(BENCHMARKS)}
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def test_the_folder_reaches_a_benchmark_and_its_subprocesses(tmp_path):
    for name in ("data", "yardstick"):
        (tmp_path / "mine" / name).mkdir(parents=True)
    for name in ("gaps", "peers", "tasks", "textbook"):
        (tmp_path / f"mine/yardstick/{name}.py").write_text(f"NAME = 'my {name}'")
    assert benchmark(tmp_path, "--data", "mine", "second").stdout == "my tasks\nmy gaps\n"


def test_a_wrong_folder_is_named(tmp_path):
    result = benchmark(tmp_path, "--data=elsewhere")
    assert result.returncode == 1
    assert "elsewhere has no data or yardstick" in result.stderr
