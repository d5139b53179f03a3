"""From the harness's records to a table of ratios."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """lineal's record on a job, and that of the fastest peer that counts."""

    ours: dict
    peer: dict

    @property
    def ratio(self):
        return self.peer["seconds"] / self.ours["seconds"]

    @property
    def met(self):
        return self.ratio >= self.ours["target"]


def outcomes(records):
    for ours in (record for record in records if record["contender"] == "lineal"):
        peers = [record for record in records if record["job"] == ours["job"] and record["counts"]]
        if peers:
            yield Outcome(ours, min(peers, key=lambda record: record["seconds"]))


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def markdown_table(results):
    lines = [
        "| Job | lineal | Fastest peer | Ratio | Target | Error: lineal, peer |",
        "| --- | --: | --- | --: | --: | --- |",
    ]
    for result in results:
        ours, peer = result.ours, result.peer
        ratio = f"{result.ratio:.0f}" if result.ratio >= 100 else f"{result.ratio:#.3g}"
        cells = (
            ours["job"],
            duration(ours["seconds"]),
            f"{peer['contender']}, {duration(peer['seconds'])}",
            f"{ratio}×",
            f"{ours['target']:g}×{'' if result.met else ' **missed**'}",
            f"{ours['error']:.0e}, {peer['error']:.0e}",
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
