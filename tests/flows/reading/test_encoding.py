import re

import pytest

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


NEAR_WESTERN = ["cp1250", "cp1254", "cp1257"]


def city_list(code_page, english_rows):
    cities = ["Stratford upon Avon"] * english_rows + CITIES[code_page].split()
    content = "n,city\n" + "".join(f"{n},{city}\n" for n, city in enumerate(cities))
    return cities, content.encode(code_page)


@pytest.mark.parametrize(
    ("code_page", "english_rows"),
    [(page, rows) for page in CITIES for rows in (0, 500) if not rows or page not in NEAR_WESTERN],
)
def test_a_windows_code_page_is_read_intact(site, code_page, english_rows):
    cities, content = city_list(code_page, english_rows)
    report = site.solve("a.csv", content)
    assert site.column("city") == cities
    assert any("--encoding" in note for note in report.notes)


@pytest.mark.parametrize("code_page", NEAR_WESTERN)
def test_an_unclear_encoding_fails_and_the_message_has_the_way_out(site, code_page):
    cities, content = city_list(code_page, english_rows=500)
    error = site.solve("a.csv", content).error
    word = re.search(f"--encoding {code_page} if it holds '(.*?)'", error)[1]
    assert word in cities
    misread = word.encode(code_page).decode("cp1252", "replace")
    assert f"--encoding cp1252 if it holds {misread!r}" in error
    assert site.rows() == []
    site.solve("a.csv", content, encoding=code_page)
    assert site.column("city") == cities


@pytest.mark.parametrize("word", ["Ibáñez", "Bolaños", "Lagrève", "Trøndelag", "Zoë, José €", "¥5"])
@pytest.mark.parametrize("english_rows", [1, 50, 150_000])
def test_western_text_is_never_read_as_another_code_page(site, word, english_rows):
    names = ["Smith"] * english_rows + [word, "Jones"]
    content = "name;n\n" + "".join(f"{name};6\n" for name in names)
    error = site.solve("a.csv", content.encode("cp1252")).error
    assert "--encoding cp1252" in error if error else site.column("name") == names


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("piece_bytes", [16, 18, 20, 22, 1 << 20])
@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a.csv", ['"id","n"\r\n"a\ufeff",6\r\n', "", '"b",7\r', "c,8"]),
        ("a.jsonl", ['{"id":"a\ufeff","n":6}\n', "", '{"id":"b","n":7}\n', '{"id":"c","n":8}']),
    ],
)
def test_files_joined_with_their_byte_order_marks(
    site, monkeypatch, name, parts, encoding, piece_bytes
):
    monkeypatch.setattr(text, "_PIECE_BYTES", piece_bytes)
    site.solve(name, b"".join(part.encode(encoding) for part in parts))
    assert site.column("id") == ["a\ufeff", "b", "c"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("word", ["café", "MUÑOZ", "SÁ", "5 ½", "20°C", "“so”"])
def test_one_western_word_or_sign_is_read_intact(site, word, encoding):
    site.solve("a.csv", f"n;text\n6;{word}\n".encode(encoding))
    assert site.column("text") == [word]


def test_many_numbers_do_not_mislead_the_detector(site):
    names = ["Díaz", "Zürich", "Ávila"]
    rows = "".join(f"{name},6,864.6,669.0,134.3,604.8,965.5,144.3\n" for name in names)
    site.solve("a.csv", f"name,n,a,b,c,d,e,f\n{rows}".encode("cp1252"))
    assert site.column("name") == names


@pytest.mark.parametrize(
    "names", ["Łukasz Żak;Paweł Wróbel;Michał Dąbrowski", "Jiří Novák;Tomáš Dvořák;Petr Černý"]
)
def test_a_short_central_european_file_is_read_intact(site, names):
    site.solve(
        "a.csv", "".join(["n,name\n", *(f"6,{x}\n" for x in names.split(";"))]).encode("cp1250")
    )
    assert site.column("name") == names.split(";")
