"""Feed the parts of an xlsx file to an XML parser."""

from collections.abc import Iterable
from functools import lru_cache
from xml.parsers.expat import ParserCreate, XMLParserType

_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
_BYTE_ORDER_MARK = "\ufeff".encode()


def parse(parser: XMLParserType, blocks: Iterable[bytes]) -> None:
    """Run a parser over a part.

    XML forbids space before the declaration, and control characters. Some programs write them and
    calamine reads them, so they are dropped.
    """
    for number, block in enumerate(blocks):
        if number == 0:
            block = block.removeprefix(_BYTE_ORDER_MARK).lstrip()
        parser.Parse(block.translate(None, _CONTROLS))
    parser.Parse(b"", True)


@lru_cache(maxsize=256)
def local_name(name: str) -> str:
    """Return the name of an element or an attribute without its prefix: ``row`` for ``x:row``."""
    return name.rpartition(":")[2]


def find_elements(xml: bytes, wanted: str) -> list[dict[str, str]]:
    """Return the attributes of each element with this name, all without prefixes."""
    found = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if local_name(name) == wanted:
            found.append({local_name(key): value for key, value in attributes.items()})

    parser = ParserCreate()
    parser.StartElementHandler = start
    parse(parser, [xml])
    return found
