import pytest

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


@pytest.mark.parametrize("english_rows", [0, 500])
@pytest.mark.parametrize("code_page", CITIES)
def test_a_windows_code_page_is_read_intact(site, code_page, english_rows):
    cities = ["Stratford upon Avon"] * english_rows + CITIES[code_page].split()
    content = "n,city\n" + "".join(f"{n},{city}\n" for n, city in enumerate(cities))
    report = site.solve("a.csv", content.encode(code_page))
    assert site.column("city") == cities
    assert any("--encoding" in note for note in report.notes)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize(
    "word", ["café", "MUÑOZ", "SÁ", "5 ½", "¥5", "20°C", "“so”", "Zoë, José €"]
)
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
