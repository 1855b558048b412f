"""``divsub rewrite``: write stored results and rejects again, without their inputs."""

import json
from functools import partial

from ..deliveries.paths import REJECTS, RESULTS
from ..deliveries.provenance import FOOTER_KEY
from ..deliveries.stored import existing_output, hash_of_data, our_paths, read_file
from ..errors import RunError, describe
from ..execution.progress import TerminalDisplay
from ..parquet.metadata import read_footer
from ..parquet.writer import Chunks, FileWriter, plan_file
from ..reading.content import Content
from ..reading.evidence import DetectedFormat
from ..reading.opening import choose_format, open_rows
from ..reading.rows import Batch, Request
from ..reports.text import counted, short
from ..settings.options import ReadingOptions
from ..storage import storage_for


def rewrite(output: str) -> int:
    """Give every file the encoding of this release. Rows and load times stay as they are."""
    output = existing_output(output)
    display = TerminalDisplay()
    failed = 0
    with storage_for(output).claim(output, partial(display.say, "waiting for a run to finish")):
        paths = our_paths(f"{output}/{RESULTS}") + our_paths(f"{output}/{REJECTS}")
        for path in paths:
            try:
                _rewrite_file(path, output)
            # Each library raises its own type of error for a damaged file.
            except Exception as error:
                display.say(f"{short(path)} is left as it was: {describe(error)}")
                failed += 1
    print(f"Rewrote {counted(len(paths) - failed, 'file')}")
    return 1 if failed else 0


def _rewrite_file(path: str, output: str) -> None:
    storage = storage_for(path)
    provenance = read_file(path).provenance
    if not provenance or hash_of_data(path, provenance) != provenance.data_hash:
        raise RunError("it is damaged; use `divsub run` on its input to make it again")
    with storage.open(path) as file:
        entries = {entry.key: entry.value for entry in read_footer(file).key_values}
    record = json.loads(entries[FOOTER_KEY])

    request = Request(ReadingOptions(column=("n", "line")), DetectedFormat())
    with (
        Content(path, path, provenance.data_bytes) as content,
        open_rows(content, choose_format(content, "parquet"), request) as rows,
        storage.draft(path, output, 4 * provenance.data_bytes) as draft,
    ):
        plan = plan_file(rows.schema, dict(enumerate(rows.stored or [])))

        def encode(batch: Batch) -> Chunks:
            return plan.row_group(batch.columns(range(len(rows.schema))))

        writer = FileWriter(draft.write, plan)
        for encoded in rows.map(encode):
            writer.add(encoded)
        record["loaded_at"] = provenance.loaded_at
        record["data_bytes"] = writer.data_bytes
        record["data_hash"] = writer.data_hash.hexdigest()
        writer.finish({FOOTER_KEY: json.dumps(record).encode()})
        draft.publish()
