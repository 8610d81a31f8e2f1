"""How a draft's roles differ from a table's true ones."""

from unicorn.data.tables.runs import read_runs
from unicorn.drafts.command import Flags
from unicorn.drafts.table import draft_table
from unicorn.query.loader import parse_query


def drafted(folder, frame, **flags):
    frame.to_csv(folder / "runs.csv", index=False)
    (folder / "query.yaml").write_text(draft_table(folder / "runs.csv", "runs.csv", Flags(**flags)))
    return folder / "query.yaml"


def mistakes(folder, known):
    path = drafted(folder, known.frame)
    query = parse_query(path.read_text(), path)
    dataset, _ = read_runs(folder / "runs.csv", query)
    aims = ",".join(name + "-+"[way == "maximize"] for name, way in query.objectives.items())
    found = {
        "options": (",".join(query.space.options), [known.options]),
        "objectives": (aims, known.objectives.split("|")),
        "context": (",".join(query.context), [known.context]),
        "used": ([name for name in known.unused.split(",") if name in dataset.readings], [[]]),
        "rows": (len(dataset), [len(known.frame)]),
    }
    return {role: guessed for role, (guessed, right) in found.items() if guessed not in right}
