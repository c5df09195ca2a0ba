"""Spreading work over the cores."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def test_a_band_may_itself_ask_for_bands():
    script = """
from depthclick.parallel import in_bands
seen = []
in_bands(999, lambda a, b: in_bands(64, lambda c, d: seen.append((b - a) * (d - c))), least=1)
print(sum(seen))
"""
    # In a process of its own, because a pool that hangs cannot be stopped.
    said = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1], timeout=20)
    assert int(said) == 999 * 64


def test_a_pool_of_networks_leaves_other_threads_their_cores():
    import torch

    from depthclick.nets.tensors import network_pool

    threads = torch.get_num_threads()
    with network_pool(threads, "test") as pool:
        assert pool.submit(torch.get_num_threads).result() == 1
    with ThreadPoolExecutor(1) as other:
        assert other.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
