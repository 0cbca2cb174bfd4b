"""An index on a CUDA device, emulated or real, behaves as one on the CPU does."""

import pytest
from harness import normal
from test_storage import fill, observe


def test_a_cuda_index_gives_the_same_answers_and_can_move_to_the_cpu(serve):
    rows, queries = normal(1, 300, 8), normal(2, 3, 8)
    server = serve()
    answers = []
    for device in ("cpu", "cuda"):
        index = server.client().create(device, dim=8, kind="ivf", lists=4, device=device)
        index.add(rows, metadata=[{"n": i % 3} for i in range(300)])
        index.remove([1, 2])
        answers.append(index.search(queries, nprobe=2, where={"n": 1}))
    assert answers[0] == answers[1]
    for args, device in (((), "cuda:0"), (("--device", "cpu"), "cpu")):
        server.args = args
        index = server.crash_and_restart().index("cuda")
        assert index.get().ok()["device"] == device
        assert index.search(queries[:1], nprobe=2, where={"n": 1}) == answers[0][:1]


@pytest.mark.parametrize("device", ["cuda:0", "cuda:1"])
@pytest.mark.parametrize("snapshot_bytes", ["1", "1G"])
def test_a_collection_on_disk_runs_on_a_card_and_opens_on_the_cpu(serve, device, snapshot_bytes):
    server = serve("--snapshot-bytes", snapshot_bytes)
    options = {"kind": "ivf", "lists": 4}
    _, *expected = observe(fill(server.client(), "memory", device="cpu", **options))
    fill(server.client(), on_disk=True, device=device, **options)

    def check(index, where):
        described, *answers = observe(index)
        assert (described["on_disk"], described["device"], answers) == (True, where, expected)

    check(server.client().index("x"), device)
    index = server.crash_and_restart().index("x")
    check(index, device)
    index.post("/rebuild", {"kind": "flat"}).ok()
    check(index, device)
    server.args = ("--device", "cpu")
    check(server.crash_and_restart().index("x"), "cpu")
