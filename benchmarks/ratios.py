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
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def format_ratio(ratio):
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}×"


def markdown_table(results):
    lines = [
        "| Job | lineal | Fastest peer | Ratio | Target | Error: lineal, peer |",
        "| --- | --: | --- | --: | --: | --- |",
    ]
    for result in results:
        ours, peer = result.ours, result.peer
        cells = (
            ours["job"],
            duration(ours["seconds"]),
            f"{peer['contender']}, {duration(peer['seconds'])}",
            format_ratio(result.ratio),
            f"{ours['target']:g}×{'' if result.met else ' **missed**'}",
            f"{ours['error']:.0e}, {peer['error']:.0e}",
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
