import os

import pytest

# Workers that each take every core are many times slower than one. The variable reaches the
# libraries that load later, and subprocesses.
if "PYTEST_XDIST_WORKER" in os.environ:
    from threadpoolctl import threadpool_limits

    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch  # only after the threads are set

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        for mark in item.iter_markers("slow_for"):
            given = item.callspec.params.values()
            if {one if isinstance(one, type) else type(one) for one in given} & set(mark.args[0]):
                item.add_marker("slow")
