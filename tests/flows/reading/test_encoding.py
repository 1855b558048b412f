import codecs
import gzip
import json

import pytest

from divsub.commands.inspect import inspect
from divsub.errors import FileError
from divsub.reading import text

CITIES = {
    "cp1250": "Łódź Gdańsk Poznań Białystok Częstochowa Świnoujście Łomża Elbląg Wrocław Żywiec",
    "cp1251": "Москва Казань Київ",
    "cp1252": "Besançon Málaga Köln Tromsø Évora Forlì Ísafjörður",
    "cp1253": "Αθήνα Πάτρα Ηράκλειο",
    "cp1254": "İstanbul Eskişehir Şanlıurfa Diyarbakır Muğla Kırşehir Çankırı Ağrı Gümüşhane",  # noqa: RUF001
    "cp1255": "ירושלים חיפה אשדוד",
    "cp1256": "القاهرة الرياض بغداد",
    "cp1257": "Klaipėda Šiauliai Panevėžys Marijampolė Mažeikiai Kėdainiai Tauragė Plungė Telšių",
    "cp874": "กรุงเทพมหานคร เชียงใหม่ ขอนแก่น",
    "cp932": "東京都 さいたま市 北海道 つくば市",
    "cp936": "北京市 上海市 广州市 深圳市",
    "cp949": "서울특별시 부산광역시 대전광역시",
    "cp950": "臺北市 高雄市 新竹縣 花蓮縣",
}


def listing(names, encoding):
    return "".join(["n,name\n", *(f"6,{name}\n" for name in names)]).encode(encoding)


@pytest.mark.parametrize("code_page", CITIES)
def test_a_code_page_fails_until_it_is_named_and_inspect_shows_which(site, capsys, code_page):
    cities = CITIES[code_page].split()
    content = listing(["Leeds", *cities], code_page)
    assert site.solve("a.csv", content).error.startswith("line 3 is not UTF-8")
    assert site.rows() == []

    with pytest.raises(FileError, match="line 3 is not UTF-8"):
        inspect(str(site.landing / "a.csv"), {}, json=True)
    readings = json.loads(capsys.readouterr().out)["code_pages"]
    assert [page for page, words in readings.items() if set(words) <= set(cities)] == [code_page]

    site.solve("a.csv", content, encoding=code_page)
    assert site.column("name") == ["Leeds", *cities]


def test_inspect_lists_the_code_pages_that_can_be_meant(site, capsys):
    with pytest.raises(FileError):
        inspect(str(site.put("a.csv", listing(["Ibáñez"], "cp1252"))), {}, json=False)
    words = {line.split()[0]: line.split()[-1] for line in capsys.readouterr().out.splitlines()}
    assert words["cp1252"] == "Ibáñez"
    assert words["cp1250"] == "Ibáńez"


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "n,a\n6,x\n7,José\n"), ("a.csv", "n,a\n6,x\n7,José"), ("a.json", '6\n7\n"José"')],
)
def test_the_message_has_the_line_and_the_way_out(site, name, content):
    assert site.solve(name, content.encode("cp1252")).error == (
        "line 3 is not UTF-8. If it holds 'José', give --encoding cp1252; `divsub inspect` shows "
        "the other choices"
    )


def test_the_message_adds_a_word_that_tells_similar_code_pages_apart(site):
    error = site.solve("a.csv", listing(["José", "René", "Łódź"], "cp1250")).error
    assert "If it holds 'José' and '£ódŸ'" in error


def test_a_stray_byte_in_utf8_gets_no_advice_that_would_garble_the_rest(site):
    error = site.solve("a.csv", listing(["Jürgen"], "utf-8") + b"6,caf\xe9\n").error
    assert error.startswith("line 3 is not UTF-8. Letters above it are, so correct that line")


def test_one_setting_serves_a_folder_of_several_encodings(site):
    for encoding in ("cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        site.put(f"{encoding}.csv", listing(["José"], encoding))
    for encoding in ("utf-16-be", "utf-32-be"):
        site.put(f"{encoding}.csv", "\ufeffn,name\n6,José\n".encode(encoding))
    site.run(encoding="cp1252")
    assert site.column("name") == ["José"] * 7


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("first", ["Smith", "CAFÉ”"])  # in cp1252, both are also valid UTF-8
def test_a_late_byte_that_is_not_utf8_decides_for_the_whole_file(site, first, pack):
    names = [first, *["x" * 1000] * 3000, "José"]
    content = pack(listing(names, "cp1252").rstrip())
    assert site.solve("a.csv", content).error.startswith("line 3,003 is not UTF-8")
    assert site.solve("a.csv", content, encoding="cp1252").notes == ["read as cp1252"]
    assert site.column("name") == names


@pytest.mark.parametrize("shift", range(4))
def test_utf8_stays_utf8_wherever_a_read_ends(site, shift):
    names = ["x" * shift + "😀" * 300_000]
    site.solve("a.csv", listing(names, "utf-8"), encoding="latin-1")
    assert site.column("name") == names


def test_a_file_with_the_mark_of_utf8_is_never_read_as_a_code_page(site):
    content = codecs.BOM_UTF8 + listing(["José"], "cp1252")
    error = site.solve("a.csv", content, encoding="cp1252").error
    assert error.startswith("line 2 is not valid UTF-8, which the file's byte order mark")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "iso2022_jp"])
def test_a_given_encoding_applies_to_bytes_that_only_look_like_utf8(site, encoding):
    site.solve("a.csv", listing(["あい"], encoding), encoding=encoding)
    assert site.column("name") == ["あい"]


def test_utf16_without_a_mark_fails_with_the_way_out(site):
    assert "--encoding utf-16-le" in site.solve("a.csv", listing(["x"], "utf-16-le")).error


def test_a_byte_that_the_given_code_page_lacks_fails(site):
    error = site.solve("a.csv", b"n,a\n6,x\n7,\x81\n", encoding="cp1252").error
    assert error.startswith("line 3 is not valid cp1252")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("block_bytes", [4, 16, 18, 20, 22, 1 << 20])
@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a.csv", ['"id","n"\r\n"a\ufeff",6\r\n', "", '"b",7\r', "c,8"]),
        ("a.jsonl", ['{"id":"a\ufeff","n":6}\n', "", '{"id":"b","n":7}\n', '{"id":"c","n":8}']),
    ],
)
def test_files_joined_with_their_byte_order_marks(
    site, monkeypatch, name, parts, encoding, block_bytes
):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    site.solve(name, b"".join(part.encode(encoding) for part in parts))
    assert site.column("id") == ["a\ufeff", "b", "c"]
