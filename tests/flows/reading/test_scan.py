import io
import threading
import time

from divsub.reading import text
from divsub.storage.local import LocalStorage


def test_a_file_is_not_asked_for_its_place_while_another_thread_reads_it(site, monkeypatch):
    """Python's buffered files then return bytes from the wrong place."""
    reading, clashes = threading.Lock(), []

    class SlowFile(io.FileIO):
        def read(self, size=-1):
            with reading:
                time.sleep(0.005)
                return super().read(size)

        def tell(self):
            time.sleep(0.001)
            clashes.append(reading.locked())
            return super().tell()

    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    monkeypatch.setattr(LocalStorage, "open", lambda _, path: SlowFile(path))
    assert site.solve("a.csv", "n\n" + "123\n" * 300).rows_solved == 300
    assert set(clashes) == {False}
