"""The words that spreadsheets and people put on a row of totals."""

# ruff: noqa: RUF001

import re

_TOTALS = (
    r"totals?|sub-?totals?|grand total",
    r"gesamt(summe|ergebnis)?|insgesamt|ergebnis|teilergebnis|zwischensumme",  # German
    r"sous-total|totale|subtotale",  # French and Italian
    r"totaal|subtotaal|eindtotaal",  # Dutch
    r"totalt|totalsumma?|hovedtotal|yhteensä",  # Nordic
    r"razem|suma końcowa|celkem|celkom|celkový s(ou|ú)čet|spolu",  # Polish, Czech and Slovak
    r"összesen|végösszeg|toplam|σ[ύυ]νολο",  # Hungarian, Turkish and Greek
    r"итого?|всего|всього|загалом|підсумок",  # Russian and Ukrainian
    r"[合总小]计|汇总|[合總総小集]計|합계|총합계|부분합",  # Chinese, Japanese and Korean
)
"""These are labels beside other words too, as in "Total East", "East Total" and "Общий итог"."""

_SUMS = r"sum|summe|gesamt\w+|somme|somma|soma|som|suma|sumă|summa|s(ou|ú)čet|összeg|сумм?а"
"""These are labels only on their own, as "dim sum" and "Gesamtschule Nord" are data."""

_TOTAL = "|".join(_TOTALS)

ANY_WORD = f"{_TOTAL}|{_SUMS}"
"""A pattern that is found in every label, for Python and for RE2."""

_LABEL = re.compile(rf"{ANY_WORD}|({_TOTAL})\W.+|.+ ({_TOTAL})")


def plain(cell: str) -> str:
    """Return a cell without letter case, and without the decoration of ``** TOTAL:``."""
    return cell.strip(" \t\xa0*:\uff1a=-_").casefold()


def is_label(cell: str) -> bool:
    """Return whether a `plain` cell is a word for a total, or starts or ends with one."""
    return bool(_LABEL.fullmatch(cell))
