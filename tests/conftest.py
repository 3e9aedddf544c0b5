import os

import torch

# Workers that each take every core are many times slower than one.
if "PYTEST_XDIST_WORKER" in os.environ:
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
