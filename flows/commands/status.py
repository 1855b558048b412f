"""``divsub status``: what an output holds, from its footers."""

from json import dumps
from typing import Any

from ..output.footer import Footer
from ..output.holdings import existing_output, input_is_present, read_files, read_holdings
from ..output.paths import RESULTS, SUPERSEDED
from ..reports.text import columns, counted, short
from ..storage import overlapped


def status(output: str, json: bool) -> int:
    """Print the totals and each file. The exit status is 1 if a result is damaged."""
    held = read_status(existing_output(output))
    print(dumps(held, indent=2) if json else "\n".join(_lines(held)))
    return bool(held["damaged"])


def read_status(output: str) -> dict[str, Any]:
    """Return what ``--json`` prints."""
    holdings = read_holdings(output)
    standing = [(holding, holding.footer) for holding in holdings if holding.footer]
    present = overlapped(lambda pair: input_is_present(pair[1], output), standing, output)
    files, first_with = [], dict[str, Footer]()
    for (holding, footer), is_present in zip(standing, present, strict=True):
        first = first_with.setdefault(footer.fingerprint, footer) if footer.rows_solved else footer
        files.append(
            _entry(holding.files[0].path, footer)
            | {
                "rejects": holding.rejects and holding.rejects.path,
                "input": "present" if is_present else "gone",
                "duplicate_of": None if first is footer else first.source,
                "supersedes": [f"{output}/{path}" for path in footer.supersedes],
            }
        )
    earlier = read_files(output, f"{SUPERSEDED}/{RESULTS}")
    return {
        "output": output,
        "rows_solved": sum(file["rows_solved"] for file in files),
        "rows_rejected": sum(file["rows_rejected"] for file in files),
        "files": files,
        "superseded": [_entry(path, footer) for path, footer in earlier if footer],
        "damaged": [file.path for holding in holdings for file in holding.files if not file.footer],
    }


def _entry(path: str, footer: Footer) -> dict[str, Any]:
    names = ("source", "rows_solved", "rows_rejected", "reasons", "loaded_at", "run_id")
    return {name: getattr(footer, name) for name in names} | {"result": path}


def _lines(held: dict[str, Any]) -> list[str]:
    rows = [["Loaded (UTC)", "Solved", "Rejected", "Input", "Source"]]
    for file in held["files"]:
        remarks = [f"duplicate of {short(file['duplicate_of'])}"] if file["duplicate_of"] else []
        if file["supersedes"]:
            remarks.append(f"superseded {counted(len(file['supersedes']), 'result')}")
        source = short(file["source"]) + (f" ({'; '.join(remarks)})" if remarks else "")
        loaded = file["loaded_at"][:19].replace("T", " ")
        rows.append([loaded, file["rows_solved"], file["rows_rejected"], file["input"], source])
    superseded = sum(file["rows_solved"] for file in held["superseded"])
    return [
        *(columns(rows) if held["files"] else []),
        f"{counted(len(held['files']), 'result')}: {counted(held['rows_solved'], 'row')} solved, "
        f"{held['rows_rejected']:,} rejected",
        f"In {SUPERSEDED}/: {counted(len(held['superseded']), 'result')}, "
        f"{counted(superseded, 'row')}",
        *(
            f"Damaged: {short(path)}; run on its input again, or delete it"
            for path in held["damaged"]
        ),
    ]
