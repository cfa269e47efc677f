"""Times all_reduce on two gloo ranks as a user's own script would.

Arguments: the samples, then the sizes in bytes. Prints a median in microseconds for each size.
"""

import os
import statistics
import sys
import tempfile
import time

import torch
import torch.distributed as dist

WARMUP = 10


def measure(rank: int, store: str, samples: int, sizes: list[int]) -> None:
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    for size in sizes:
        tensor, times = torch.ones(size // 4), []
        for _ in range(WARMUP + samples):
            dist.barrier()
            start = time.perf_counter()
            dist.all_reduce(tensor)
            times.append((time.perf_counter() - start) * 1e6)
        slowest = torch.tensor(times[WARMUP:])
        dist.all_reduce(slowest, op=dist.ReduceOp.MAX)
        if rank == 0:
            print(statistics.median(slowest.tolist()), flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    count, *all_sizes = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(measure, (f"{folder}/store", count, all_sizes), nprocs=2)
