"""Starting or joining Ray, and deciding what each shard asks of it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import ray

from .. import _checks
from .._checks import Path
from .._errors import ArgumentError, DeviceError, UnsupportedError
from .._index import Placement, disk_of

_PLACING_OPTIONS = {"num_cpus", "resources", "label_selector", "scheduling_strategy"}
_PRIVATE_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps Ray on loopback on any system. Without it, Ray listens on every
    # interface, and finds its own address by routing toward a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def start_local(**options: Any) -> None:
    """Starts a Ray on this machine that stays on loopback and contacts no other host.

    It has no dashboard and no usage reporting. The options go to ``ray.init``, and
    ``ray.shutdown()`` or the end of the program stops it.
    """
    from ray._private import node, ray_constants

    def skip_dashboard(head: Any, *_: Any, **__: Any) -> None:
        head._webui_url = ""

    # Even with both turned off, Ray starts the dashboard's process for its usage module, which
    # queries the metadata addresses of three clouds. No public option prevents that.
    if not (
        hasattr(node.Node, "start_api_server") and hasattr(ray_constants, "ENABLE_RAY_CLUSTER")
    ):
        raise UnsupportedError(
            f"Ray {ray.__version__} cannot be kept off the network from here: call ray.init() first"
        )
    # Finding a TPU would send Ray to a metadata address too.
    resources = {"TPU": 0, **options.pop("resources", {})}
    with (
        mock.patch.dict(os.environ, _PRIVATE_ENVIRONMENT),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(node.Node, "start_api_server", skip_dashboard),
    ):
        ray.init("local", include_dashboard=False, resources=resources, **options)


def connect(address: str | None) -> None:
    """Uses the Ray that is running, or joins a cluster, or else starts one here."""
    if ray.is_initialized():
        if address is not None:
            raise ArgumentError(f"address: got {address!r}, but this process already uses a Ray")
        return
    address = address or os.environ.get("RAY_ADDRESS")
    if address and address != "local":
        ray.init(address)
    else:
        start_local()


@dataclass(frozen=True)
class Plan:
    """How each shard is run."""

    device: str
    threads: int | None
    scratch_bytes: int | None
    actor_options: dict[str, Any]
    task_options: dict[str, Any]
    start_timeout_s: float
    on_disk: bool
    folder: Path | None


def plan(
    shards: int,
    device: str,
    threads: int | None,
    scratch_bytes: int | None,
    address: str | None,
    actor_options: dict[str, Any] | None,
    start_timeout_s: float,
    on_disk: bool,
    folder: Path | None,
) -> Plan:
    """Checks the arguments, connects, and then fills in what depends on the cluster."""
    if Placement.of(device, threads, scratch_bytes).device not in ("auto", "cpu", "cuda"):
        raise ArgumentError(
            f"device: got {device!r}, expected auto, cpu or cuda; Ray gives each shard its card"
        )
    if disk_of(on_disk, folder) is not None and device != "cuda":
        device = "cpu"
    timeout_s = _checks.real(start_timeout_s, "start_timeout_s")
    given = dict(actor_options or {})
    for name in given.keys() & {"max_restarts", "max_task_retries", "max_concurrency", "name"}:
        raise ArgumentError(f"actor_options: {name} cannot be set, as recovery depends on it")
    connect(address)

    on_gpus = device == "cuda"
    if "num_gpus" in given:
        on_gpus = on_gpus or (device == "auto" and given["num_gpus"] > 0)
    elif device != "cpu":
        free = ray.available_resources().get("GPU", 0)
        if on_gpus and free < shards:
            raise DeviceError(
                f"{shards} shards need {shards} GPUs, and Ray has {free:g} free; to share cards or "
                "wait for more, set num_gpus in actor_options"
            )
        on_gpus = free >= shards
    list_nodes: Callable[[], list[Any]] = ray.nodes
    cores = {n["NodeID"]: int(n["Resources"].get("CPU", 0)) for n in list_nodes() if n["Alive"]}
    # Reserving no CPUs lets any number of shards start, and leaves room for Ray Data's tasks. But
    # Ray then also uses a node that was given no CPUs to keep work off it, as a head often is.
    tasks: dict[str, Any] = {"num_cpus": 0}
    reserved = [node for node, count in cores.items() if not count]
    placed_by_caller = on_gpus or given.keys() & _PLACING_OPTIONS
    if reserved and (any(cores.values()) or not placed_by_caller):
        tasks["label_selector"] = {"ray.io/node-id": f"!in({','.join(reserved)})"}
    options = {"num_cpus": 0} if placed_by_caller else dict(tasks)
    # With no worker yet, it takes a request for a CPU to make Ray's autoscaler start one.
    if not (placed_by_caller or any(cores.values())):
        options["num_cpus"] = 1
    options |= {"num_gpus": int(on_gpus), "scheduling_strategy": "SPREAD", **given}
    if threads is None:
        share = min(sum(cores.values()) // shards, max(cores.values()))
        threads = max(1, int(options["num_cpus"]) or share)
    # Ray counts a card whether or not this build can use it, so "auto" stays free to fall back.
    device = device if on_gpus else "cpu"
    return Plan(device, threads, scratch_bytes, options, tasks, timeout_s, bool(on_disk), folder)
