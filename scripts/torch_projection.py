"""Times collplan's bf16 projection in PyTorch, as one CUDA graph, for use as an outside command."""

import argparse
import statistics

import torch

SAMPLES = 11


def project(formulation: str, rows: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """`rows` is [tokens, 1, in_features], and `weights` [1, out_features, in_features]."""
    if formulation == "batched":
        return torch.einsum("tgi,goi->tgo", rows, weights)
    return torch.nn.functional.linear(rows[:, 0], weights[0])


def replay_us(graph: torch.cuda.CUDAGraph, replays: int) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(replays):
        graph.replay()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) * 1e3 / replays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formulation", choices=["batched", "linear"])
    for name in ("tokens", "layers", "in_features", "out_features", "stride_factor", "replays"):
        parser.add_argument(name, type=int)
    given = parser.parse_args()

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=torch.bfloat16, device="cuda")

    rows = random(given.tokens, given.stride_factor, given.in_features)[:, :1]
    layers = [random(1, given.out_features, given.in_features) for _ in range(given.layers)]

    # cuBLAS cannot start inside a capture.
    project(given.formulation, rows, layers[0])
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = [project(given.formulation, rows, weights) for weights in layers]

    us = statistics.median(replay_us(graph, given.replays) for _ in range(SAMPLES))
    print(f"{us / len(outputs):.4f} us/layer")


if __name__ == "__main__":
    main()
