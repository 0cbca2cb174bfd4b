"""Turns the records of scripts/gpu-check into targets and a Markdown report."""

from typing import Any

Record = dict[str, Any]
BASELINE = "torch fp32"


def roofline_ms(case: Record, card: Record) -> float:
    """The least time that the card's measured speeds allow this design, without re-scoring."""
    bandwidth, rate = float(card["bytes_per_s"]), float(card["flop_per_s"])
    if "bytes" in case:
        return float(1000 * case["bytes"] / bandwidth)
    if case["work"] == "top_k":
        return float(1000 * 4 * case["queries"] * case["rows"] / bandwidth)
    pairs, dim = float(case["screened"]), float(case["dim"])
    read_codes = 2 * dim * min(pairs, float(case["rows"])) / bandwidth
    if case["queries"] == 1:
        return 1000 * read_codes
    move_scores = 4 * pairs / bandwidth
    return 1000 * (max(2 * pairs * dim / rate, move_scores, read_codes) + move_scores)


def peers_of(case: Record, peers: list[Record]) -> list[Record]:
    if case["work"] != "flat" or case["transfers"]:
        return []
    return [p for p in peers if all(p.get(key) == case[key] for key in ("dim", "queries", "k"))]


def judge_targets(cases: list[Record], peers: list[Record], card: Record) -> list[Record]:
    """Each target with its measured ratio, or None where a case or a peer did not run."""
    batch = max((c["queries"] for c in cases if c["work"] == "flat"), default=0)
    targets: list[Record] = []

    def matching(**wanted: Any) -> list[Record]:
        chosen = [c for c in cases if all(c.get(key) == value for key, value in wanted.items())]
        return [c for c in chosen if not c.get("transfers")]

    def add(name: str, goal: float, ratios: list[float]) -> None:
        targets.append({"target": name, "goal": goal, "measured": max(ratios, default=None)})

    for dim in (128, 768):
        flat = matching(work="flat", dim=dim, queries=batch, k=10)
        ratios = [
            p["ms"] / c["ms"] for c in flat for p in peers_of(c, peers) if p["peer"] == BASELINE
        ]
        add(f"Flat, dim {dim}: speed over PyTorch fp32", 3, ratios)
        shares = [roofline_ms(c, card) / c["ms"] for c in matching(work="flat", dim=dim, queries=1)]
        add(f"One query, dim {dim}: share of bandwidth", 1 / 1.5, shares)
    for k, goal in ((100, 0.7), (1000, 0.35)):
        shares = [roofline_ms(c, card) / c["ms"] for c in matching(work="top_k", k=k)]
        add(f"Top-k, k {k}: share of bandwidth", goal, shares)
    for work in ("exp(x)", "sum(square(x))"):
        shares = [roofline_ms(c, card) / c["ms"] for c in matching(work=work)]
        add(f"{work}: share of bandwidth", 0.8, shares)
    flat = matching(work="flat", dim=128, queries=batch, k=10)
    ivf = [c for c in matching(work="ivf", queries=batch) if c["recall"] >= 0.95]
    add("IVF at recall 0.95: speed over Flat", 5, [f["ms"] / c["ms"] for f in flat for c in ivf])
    return targets


def table(heading: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def case_row(case: Record, peers: list[Record], card: Record) -> list[str]:
    sizes = [
        f"{key} {case[key]}" for key in ("rows", "dim", "queries", "k", "nprobe") if case.get(key)
    ]
    name = ", ".join([case["work"], *sizes, *(["host data"] if case.get("transfers") else [])])
    others = [f"{p['peer']} {p['ms']:.4g} ({p['recall']:.4f})" for p in peers_of(case, peers)]
    exactness = {True: "exact", False: "WRONG", None: ""}[case.get("exact")]
    return [
        name,
        f"{case['ms']:.4g}",
        f"{roofline_ms(case, card):.4g}",
        "; ".join(others),
        f"{case['recall']:.4f}" if "recall" in case else exactness,
        f"{case['scored'] / case['queries']:.0f}" if "scored" in case else "",
        str(case.get("fallbacks", "")),
    ]


def target_row(target: Record) -> list[str]:
    goal, measured = target["goal"], target["measured"]
    if measured is None:
        return [target["target"], f"{goal:.2f}", "", "not measured"]
    return [
        target["target"],
        f"{goal:.2f}",
        f"{measured:.2f}",
        "met" if measured >= goal else "missed",
    ]


def markdown(report: Record) -> str:
    card, peers = report["card"], report["peers"]
    stages = [[s["name"], s["result"], f"{s['seconds']:.0f}", s["note"]] for s in report["stages"]]
    parts = [
        "# gsearch GPU check",
        table(["Item", "Value"], [[key, str(value)] for key, value in card.items()]),
        table(["Stage", "Result", "Seconds", "Note"], stages),
    ]
    if report["emulator"]:
        parts.insert(1, "**This ran on the CPU emulator. No time here says anything of a GPU.**")
    timed = [case for case in report["cases"] if "ms" in case]
    if timed:
        heading = [
            "Work",
            "ms",
            "Roofline ms",
            "Peers: ms (recall)",
            "Recall",
            "Re-scored",
            "Fallbacks",
        ]
        parts += [
            "Medians of whole calls. Data is on the card, so transfers do not count, except in the"
            " rows marked host data. Re-scored rows are for each query.",
            table(heading, [case_row(case, peers, card) for case in timed]),
            table(["Target", "Goal", "Measured", ""], [target_row(t) for t in report["targets"]]),
        ]
    parts += sorted({f"Skipped {p['peer']}: {p['skipped']}" for p in peers if "skipped" in p})
    return "\n\n".join(parts) + "\n"
