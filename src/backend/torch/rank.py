"""One rank of collplan's torch back end.

Standard input is a socket to the parent, which sends one JSON request a line and gets one JSON
reply a line. The parent fills and checks the buffers; this script only moves and times them.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import importlib
import importlib.util
import json
import mmap
import os
import platform
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Call = Callable[[], object]

# The device type that each back end of torch.distributed runs on.
DEVICE_TYPES = {"nccl": "cuda", "hccl": "npu", "xccl": "xpu", "gloo": "cpu"}
# The parent has the deadlines, so torch's own must never come first.
NO_TIMEOUT = datetime.timedelta(days=1)
CALL_LABEL = "collplan_call"
KERNEL = re.compile(r"(void )?[nr]ccl\w*Kernel")
LOST_PEER = re.compile(r"(?i)connection (closed|reset)|broken pipe|remote process exited")

# Imported by the first request, so that a failure becomes a reply.
torch: Any = None
dist: Any = None


def import_torch() -> None:
    global torch, dist
    torch = importlib.import_module("torch")
    dist = importlib.import_module("torch.distributed")
    if importlib.util.find_spec("torch_npu"):
        importlib.import_module("torch_npu")
    if not dist.is_available():
        raise RuntimeError(f"torch {torch.__version__} was built without torch.distributed")


def choose_backend(named: str | None) -> str:
    """The named back end, or that of the first kind of accelerator that torch sees."""

    def has_devices(backend: str) -> bool:
        kind = DEVICE_TYPES[backend]
        return kind == "cpu" or (hasattr(torch, kind) and getattr(torch, kind).is_available())

    backend = named or next(filter(has_devices, DEVICE_TYPES))
    if not has_devices(backend):
        raise RuntimeError(f"torch sees no {DEVICE_TYPES[backend]} device for {backend}")
    if not getattr(dist, f"is_{backend}_available", lambda: False)():
        raise RuntimeError(f"torch {torch.__version__} was built without {backend}")
    return backend


def library_versions(backend: str) -> dict[str, str]:
    versions = {"torch": str(torch.__version__), "python": platform.python_version()}
    if backend == "nccl":
        library = "rccl" if torch.version.hip else "nccl"
        versions[library] = ".".join(map(str, torch.cuda.nccl.version()))
        versions["rocm" if torch.version.hip else "cuda"] = torch.version.hip or torch.version.cuda
    elif backend == "hccl":
        versions["torch_npu"] = importlib.import_module("torch_npu").__version__
    elif backend == "xccl":
        versions["xpu"] = str(torch.version.xpu)
    else:
        versions["gloo"] = f"of torch {torch.__version__}"
    return versions


def describe_device(module: Any, index: int) -> Json:
    found = module.get_device_properties(index)
    address = [getattr(found, f"pci_{part}_id", -1) for part in ("domain", "bus", "device")]
    return {
        "index": index,
        "model": found.name,
        "memory_bytes": found.total_memory,
        "pci_bus_id": None if -1 in address else "{:04x}:{:02x}:{:02x}.0".format(*address),
    }


def first_of(*names: str) -> Any:
    """Releases of torch have different names for one function."""
    return next(getattr(dist, name) for name in names if hasattr(dist, name))


class Rank:
    """Each public method is a request."""

    def __init__(self) -> None:
        self.module: Any = None
        self.store: Any = None
        self.arena: Any = None
        self.profile: Any = None
        self.slots: list[list[Call]] = []
        # For each slot, the copies that put its inputs where an in-place call needs them.
        self.copies: list[list[Call]] = []
        self.copied: set[int] = set()

    def probe(self, backend: str | None) -> Json:
        import_torch()
        backend = choose_backend(backend)
        module = None if backend == "gloo" else getattr(torch, DEVICE_TYPES[backend])
        count = module.device_count() if module else 0
        return {
            "backend": backend,
            "versions": library_versions(backend),
            "libraries": {"torch": os.path.dirname(torch.__file__), "python": sys.executable},
            "devices": [describe_device(module, index) for index in range(count)],
        }

    def open(self, backend: str | None, device: int, staging: str) -> str:
        import_torch()
        self.backend = choose_backend(backend)
        self.device = torch.device("cpu")
        if self.backend != "gloo":
            self.device = torch.device(DEVICE_TYPES[self.backend], device)
            self.module = getattr(torch, self.device.type)
            self.module.set_device(device)
            self.events = [self.module.Event(enable_timing=True) for _ in range(2)]
        with open(staging, "r+b") as file:
            self.staging = torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=torch.uint8)
        self.token = torch.zeros(1, device=self.device)
        return self.backend

    def listen(self, ranks: int) -> int:
        """Starts the store of a group on several nodes, and returns its port."""
        self.store = dist.TCPStore("localhost", 0, ranks, True, NO_TIMEOUT, wait_for_workers=False)
        return int(self.store.port)

    def find_store(self, rank: int, ranks: int, address: str, port: int | None) -> None:
        """Across nodes it waits for every rank, since some may try many addresses first."""
        if port is None:
            self.store = dist.FileStore(address, ranks)
        elif rank > 0:
            self.store = dist.TCPStore(address, port, ranks, False, NO_TIMEOUT)
        self.rank, self.ranks = rank, ranks
        if port is not None:
            if self.store.add("collplan_arrived", 1) == ranks:
                self.store.set("collplan_complete", "1")
            self.store.wait(["collplan_complete"])

    def join(self) -> None:
        dist.init_process_group(
            self.backend,
            store=self.store,
            rank=self.rank,
            world_size=self.ranks,
            timeout=NO_TIMEOUT,
        )
        # On accelerators torch makes the communicator in the first collective.
        self._align()

    def free_bytes(self) -> int | None:
        return int(self.module.mem_get_info(self.device.index)[0]) if self.module else None

    def alloc(self, size: int) -> None:
        self.arena = torch.zeros(size, dtype=torch.uint8, device=self.device)

    def write(self, offset: int, size: int) -> None:
        self.arena.narrow(0, offset, size).copy_(self.staging[:size])
        self.copied.clear()
        self._synchronize()

    def read(self, offset: int, size: int) -> None:
        self.staging[:size].copy_(self.arena.narrow(0, offset, size))
        self._synchronize()

    def prepare(self, works: list[Json]) -> None:
        self.copies.append([])
        self.slots.append([self._call(**work) for work in works])

    def forget(self) -> None:
        self.slots, self.copies, self.copied = [], [], set()

    def _call(
        self,
        op: str,
        dtype: str,
        redop: str | None,
        root: int,
        source: list[int],
        target: list[int],
        splits: list[list[int]] | None,
    ) -> Call:
        """The call as a job makes it. `source` and `target` are an offset and a size in bytes."""
        send, receive = (
            self.arena.narrow(0, *region).view(getattr(torch, dtype)) for region in (source, target)
        )
        reduction = {"op": getattr(dist.ReduceOp, redop)} if redop else {}
        if op in ("all_reduce", "reduce", "broadcast"):
            if source != target and source[1] == target[1]:
                self.copies[-1].append(functools.partial(receive.copy_, send))
            rooted = () if op == "all_reduce" else (root,)
            return functools.partial(getattr(dist, op), receive, *rooted, **reduction)
        if op in ("all_gather", "reduce_scatter"):
            function = first_of(f"{op}_single", f"{op}_into_tensor", f"{op}_tensor")
            return functools.partial(function, receive, send, **reduction)
        if op == "all_to_all":
            sent, received = splits or (None, None)
            return functools.partial(dist.all_to_all_single, receive, send, received, sent)
        if op in ("gather", "scatter"):
            own, whole = (send, receive) if op == "gather" else (receive, send)
            parts = list(whole.chunk(self.ranks)) if self.rank == root else None
            return functools.partial(getattr(dist, op), own, parts, root)
        if op == "send_recv":
            ring = [
                dist.P2POp(dist.isend, send, (self.rank + 1) % self.ranks),
                dist.P2POp(dist.irecv, receive, (self.rank - 1) % self.ranks),
            ]
            return lambda: [request.wait() for request in dist.batch_isend_irecv(ring)]
        if op == "barrier":
            return functools.partial(dist.barrier)
        raise ValueError(f"unknown op {op}")

    def _synchronize(self) -> None:
        if self.module:
            self.module.synchronize()

    def _align(self) -> None:
        """Ends with all ranks here and the device idle, so no call hides behind an earlier one."""
        if self.module:
            dist.all_reduce(self.token)
        else:
            dist.barrier()
        self._synchronize()

    def run(self, passes: list[list[int]], align: bool) -> list[float]:
        """Makes so many passes of each slot. Returns the total and the host's microseconds."""
        for slot in {slot for slot, _ in passes} - self.copied:
            for copy in self.copies[slot]:
                copy()
            self.copied.add(slot)
        calls = [call for slot, count in passes for call in self.slots[slot] * count]
        if self.profile:
            calls = [functools.partial(labelled, call) for call in calls]
        if align:
            self._align()
        if self.module:
            self.events[0].record()
        start = time.perf_counter_ns()
        for call in calls:
            call()
        host_us = (time.perf_counter_ns() - start) / 1e3
        if not self.module:
            return [host_us, host_us]
        self.events[1].record()
        self._synchronize()
        return [self.events[0].elapsed_time(self.events[1]) * 1e3, host_us]

    def start_profile(self) -> None:
        kinds = torch.profiler.ProfilerActivity
        self.profile = torch.profiler.profile(activities=[kinds.CUDA if self.module else kinds.CPU])
        self.profile.start()

    def stop_profile(self) -> list[float]:
        """The microseconds of each call, in order."""
        profile, self.profile = self.profile, None
        profile.stop()

        def spans(is_wanted: Callable[[str], object]) -> list[tuple[float, float]]:
            events = (event for event in profile.events() if is_wanted(event.name))
            return sorted((event.time_range.start, event.time_range.end) for event in events)

        if self.module:
            return [end - start for start, end in spans(KERNEL.match)]
        # gloo has no kernels. A call lasts from its first operation's start to its last one's end.
        operations = spans(lambda name: name.startswith("gloo:"))[::-1]
        records = []
        for _, call_end in spans(CALL_LABEL.__eq__):
            own = []
            while operations and operations[-1][0] <= call_end:
                own.append(operations.pop())
            if own:
                records.append(max(end for _, end in own) - own[0][0])
        return records

    def close(self) -> None:
        self._align()
        dist.destroy_process_group()


def labelled(call: Call) -> None:
    with torch.profiler.record_function(CALL_LABEL):
        call()


class Replies:
    """Sends replies. If a request outlasts its deadline, says that this rank is waiting."""

    def __init__(self) -> None:
        self.deadline: float | None = None
        self.lock = threading.Lock()
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, reply: object) -> None:
        data = json.dumps(reply).encode() + b"\n"
        with self.lock:
            self.deadline = None
            while data:
                data = data[os.write(0, data) :]

    def _watch(self) -> None:
        while True:
            time.sleep(0.25)
            deadline = self.deadline
            if deadline is not None and time.monotonic() > deadline:
                self.send("stalled")


def main() -> None:
    rank, replies = Rank(), Replies()
    for line in sys.stdin:
        name, arguments, timeout = json.loads(line)
        replies.deadline = timeout and time.monotonic() + timeout
        try:
            replies.send({"value": getattr(rank, name)(**arguments)})
        except Exception as error:  # noqa: BLE001 - the parent reports every failure
            traceback.print_exc()
            text = traceback.format_exception_only(type(error), error)[-1].strip()
            if LOST_PEER.search(text):
                # The rank that caused this is to be reported first.
                time.sleep(0.5)
            is_memory = re.search(r"(?i)out of memory|can't allocate memory", text)
            replies.send({"out_of_memory" if is_memory else "error": text})
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    # A process group that is still open would abort or wait in the usual exit.
    os._exit(0)


main()
