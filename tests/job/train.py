"""A small training job on gloo. Each rank writes its torch.profiler trace into a folder."""

import sys

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.profiler import profile, schedule, tensorboard_trace_handler

STEPS = 3


def exchange(rank: int, world: int) -> None:
    """One call of each kind, each with a size of its own."""
    dist.all_gather_into_tensor(torch.empty(500 * world).half(), torch.ones(500).half())
    dist.all_gather([torch.empty(70) for _ in range(world)], torch.ones(70))
    dist.reduce_scatter_tensor(torch.empty(300), torch.ones(300 * world))
    dist.reduce_scatter(torch.empty(40), [torch.ones(40) for _ in range(world)])
    sent = [10 * (peer + 1) for peer in range(world)]
    received = [sent[rank]] * world
    dist.all_to_all_single(torch.empty(sum(received)), torch.ones(sum(sent)), received, sent)
    dist.broadcast(torch.ones(90, dtype=torch.int64), 0)
    parts = [torch.ones(60) for _ in range(world)] if rank == 0 else None
    dist.gather(torch.ones(60), parts, 0)
    dist.scatter(torch.empty(60), parts, 0)
    dist.all_reduce(torch.tensor(1.0, dtype=torch.float64))
    if rank % 2 == 0:
        dist.send(torch.ones(130, dtype=torch.uint8), rank + 1)
    else:
        dist.recv(torch.empty(130, dtype=torch.uint8), rank - 1)
    dist.barrier()


def main() -> None:
    folder, store, rank, world = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=world)
    model = DistributedDataParallel(torch.nn.Linear(64, 32))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with profile(
        schedule=schedule(wait=1, warmup=1, active=STEPS, repeat=1),
        record_shapes=True,
        on_trace_ready=tensorboard_trace_handler(folder, use_gzip=True),
    ) as profiler:
        for _ in range(2 + STEPS):
            model(torch.ones(8, 64)).sum().backward()
            optimizer.step()
            exchange(rank, world)
            profiler.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
