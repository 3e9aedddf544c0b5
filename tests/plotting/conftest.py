import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def no_screen():
    plt.switch_backend("agg")
    plt.close("all")  # The doctests leave theirs open.
    yield
    plt.close("all")
