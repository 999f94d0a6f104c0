"""Every person, address and number here is synthetic."""

import re

import pytest

from mulligan.core.checks import Called, Condition, Says
from mulligan.core.jsontext import dumps
from mulligan.core.task import Criterion, Task
from mulligan.core.tools import Tool
from mulligan.evals.soundness.check import check_task
from mulligan.privacy.anonymiser import anonymise
from mulligan.privacy.personal.numbers import compact, is_iban
from mulligan.tasks.make.material import Material, make_task
from tests.builders import agent, call, conversation, tools_of, user
from tests.privacy.test_anonymising import KEY, said, task_with


def swapped(result, *turns):
    new = anonymise(task_with(*turns, result=result), KEY)
    return new.recording[0].result, *new.person.turns


@pytest.mark.parametrize("written", ["佐藤 花子", "佐藤　花子", "佐藤花子"])
def test_a_japanese_name_and_its_parts_keep_their_script(written):
    record, text = swapped({"patient": written}, "佐藤 花子です。佐藤花子の件、佐藤様、花子さん")
    name = "".join(record["patient"].split())
    assert re.fullmatch("[一-鿿]{4}", name) and set(name).isdisjoint("佐藤花子")
    family, given = name[:2], name[2:]
    assert text == f"{family} {given}です。{name}の件、{family}様、{given}さん"


def test_a_name_of_one_character_spares_the_words_that_have_it():
    ordinary = "运费太高，最高总额是多少？请提高效率。方便的话，明天送到。"
    record, named, same = swapped(
        {"客户": "高明", "联系人": "方芳"}, "高明下单，高先生和方女士，我姓高，小方", ordinary
    )
    (gao, ming), (fang, _) = record["客户"], record["联系人"]
    assert named == f"{gao}{ming}下单，{gao}先生和{fang}女士，我姓{gao}，小{fang}"
    assert not re.search("[高明方]", named) and same == ordinary
    result = {"姓": "森", "名": "あい", "フリガナ": "モリ アイ"}
    ordinary = "森林です。青森のアイスをあいにく切らしています。メモリも。"
    assert said(ordinary, result) == ordinary
    assert not re.search("森|あい|モリ", said("森です。森あい、あいさん、モリ様", result))


def test_a_name_is_one_with_or_without_its_accents():
    record, text = swapped({"kunde": "Jürgen Möller"}, "Juergen Moller, Möllers Paket, Möller様")
    first, last = record["kunde"].split()
    assert text == f"{first} {last}, {last}s Paket, {last}様"


@pytest.mark.parametrize(
    ("field", "address", "stays"),
    [
        ("address", "東京都世田谷区桜新町2-14-5", "都区町"),
        (
            "お届け先",
            "〒060-0042 北海道札幌市中央区大通西二丁目３番 さくらハイツ201",
            "道市区丁目番",
        ),
        ("收件地址", "上海市浦东新区世纪大道100号环球中心8楼", "市区大道号楼"),
        ("address", "Lindenstraße 14, 50674 Köln", "straße"),
        ("Rechnungsadresse", "Q7 24, 68161 Mannheim, Deutschland", "Q Deutschland"),
        ("address", "Calle Alcalá 112, 3º B, 28009 Madrid", "Calle º B"),
        ("direccionDeEnvio", "urb. los pinos parcela 17 marbella", "los"),
        ("adresse_de_livraison", "Résidence Mimosas\n3 rue Émile-Zola\n06400 Cannes", "rue"),
        ("endereco", "Estrada do Coco km 8, Camaçari/BA 42840-000", "Estrada do BA"),
        ("homeAddress", "Rose Cottage, Much Hadham, SG10 6BU", ""),
        ("address", "350 5th Avenue, Albany, New York 12207, USA", "th Avenue New York USA"),
        ("address", ["Хрещатик 22", "Київ"], ""),
        ("address", {"hamlet": "Ravensworth", "number": 17, "country": "UK"}, "UK"),
    ],
)
def test_nothing_is_left_of_an_address_field(field, address, stays):
    def text_of(value):
        if isinstance(value, str):
            return value
        return ", ".join(map(str, value.values() if isinstance(value, dict) else value))

    def pieces(text):
        return set(re.findall(r"\d+|[぀-鿿]|[^\W\d぀-鿿]+", text))

    record, spoken = swapped({field: address}, f"→ {text_of(address)}")
    assert pieces(text_of(record[field])) & pieces(text_of(address)) <= pieces(stays)
    if isinstance(address, str):
        assert spoken == f"→ {record[field]}"


@pytest.mark.parametrize(
    "result",
    [
        {"address": "192.168.10.24"},
        {"email_address": "none", "ip_address": "fe80::1", "メールアドレス": "なし"},
        {"address": "0x52908400098527886E0F7030069857D2E4169EE7"},
        {"address": {"id": "ad_17", "label": "Home", "country": "Japan", "created_at": "today"}},
        {
            "produit": {"nom": "Lampe Bleue"},
            "商品名": "林檎",
            "顧客": "法人",
            "policy_id": "P-10442",
        },
    ],
)
def test_fields_that_are_not_personal_stay(result):
    assert swapped(result) == (result,)


def test_parts_of_an_address_go_and_the_same_words_elsewhere_stay():
    result = {"anschrift": "Gartenweg 14, 50674 Köln", "住所": "東京都港区芝浦3-4-1"}
    assert not re.search(
        "Garten|Köln|港|芝浦", said("Zum Gartenweg, nach Köln. 港区の芝浦", result)
    )
    assert said("Köln, 14. Januar", result).endswith(", 14. Januar")
    ordinary = "Im Garten, am 14. Januar. 空港まで3-4日。"
    assert said(ordinary, result) == ordinary


def test_an_address_in_several_fields_agrees_with_its_words():
    result = {"logradouro": "Rua Harmonia", "numero": 425, "cep": "05435-000"}
    record, text = swapped(result, "Rua Harmonia, 425, 05435000. O número é 425. São 425 reais.")
    street, number, code = record.values()
    assert not set(record.values()) & set(result.values())
    assert (
        text == f"{street}, {number}, {code.replace('-', '')}. O número é {number}. São 425 reais."
    )


def test_a_town_stays_where_a_tool_may_take_it_as_a_destination():
    task = task_with("Ein Flug ab Köln.", result={"anschrift": "Ring 1, 50674 Köln"})
    search = Tool(
        name="search", kind="read", parameters={"type": "object", "properties": {"origin": {}}}
    )
    new = anonymise(task.model_copy(update={"tools": [*task.tools, search]}), KEY)
    assert new.person.turns == task.person.turns
    assert "Köln" not in dumps(new.recording)


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("Hallo, hier ist Jürgen Weißmüller, Tel. folgt.", "Jürgen|Weißmüller"),
        ("Ich heiße Anke von der Heide und warte auf Herrn Dr. Öztürk.", "Anke|Heide|Öztürk"),
        ("Wo bleibt es?\nLiebe Grüße\nSvenja", "Svenja"),
        ("Bitte an Gartenweg 3, 53111 Bonn liefern.", r"Garten|\b3\b|53111|Bonn"),
        ("Neu: Am Mühlbach 7, 79104 Freiburg im Breisgau", "Mühlbach|79104|Freiburg|Breisgau"),
        ("Frankfurter Str. 12a in Kassel, PLZ 34121", "Frankfurter|12|Kassel|34121"),
        ("Hola, soy María José Ibáñez, gracias.", "María|José|Ibáñez"),
        ("Es para la Sra. de la Fuente y mi hijo Iker.", "Fuente|Iker"),
        ("Envíen a Calle Mayor 8, 3º B, 45001 Toledo.", "Mayor|8,|45001|Toledo"),
        ("vivo en calle san roque 15, gracias", "roque|15"),
        ("Je suis Élodie Marchal, c'est pour Mme Nguyen.", "Élodie|Marchal|Nguyen"),
        ("Livrez au 27 avenue du Général-Leclerc, 92100 Boulogne.", "27|Leclerc|92100|Boulogne"),
        ("Me chamo João da Silveira. Atenciosamente, Jão", "João|Silveira|Jão"),
        ("Moro na Rua Sete de Abril, 425, Campinas - SP, 13010-111", "Sete|425|Campinas|13010"),
        ("山田太郎です。大河内と申します。鈴木 一郎様宛です。", "山田|太郎|大河内|鈴木|一郎"),
        ("スミスさんとBrown様に。よろしくお願いします。\n田中", "スミス|Brown|田中"),
        ("届け先を神奈川県横浜市港北区日吉4-1-9に変更", "神奈川|横浜|港北|日吉|4-1-9"),
        ("〒330-0854 さいたま市大宮区桜木町１丁目７番です", "330|0854|大宮|桜木|７"),
        ("我叫李秀英，请转告王建国先生和刘经理。", "李|秀英|王|建国|刘"),
        ("请寄到北京市朝阳区建国路88号2栋501室。", "北京|朝阳|建国|88|501"),
        ("Ich bin am 3. Mai 1961 geboren.", r"\b3\. Mai 1961"),
        ("Customer: Ines Vidal\nAddress: Casa Azul 7, Tavira", "Ines|Vidal|Azul|Tavira"),
    ],
)
def test_what_only_speech_gives_away(text, gone):
    assert not re.search(gone, said(text, result={}))


@pytest.mark.parametrize(
    "text",
    [
        "Ich bin Kundin und habe Sitzplatz 14. Vielen Dank! Hier ist die Rechnung 12, 35000 Euro.",
        "Soy cliente y estoy en la calle desde hace 3 días. Gracias, Adiós",
        "Je suis à 1 place de parking, merci. Le cours 2 est complet.",
        "お客様、皆様、お疲れ様です。仕様は同様です。担当者様、東京都内で3-4日です。原因です。",
        "我是会员，我叫了外卖。谢谢先生，请向先生说明，高级经理在线路3号。",
        "My passport expires in 2031, and the account number is wrong. Tax is 12345.",
    ],
)
def test_ordinary_text_stays(text):
    assert said(text, result={}) == text


@pytest.mark.parametrize(
    ("label", "number"),
    [
        ("insurance_no", "A555010011"),
        ("passportNumber", "C01X00T47"),
        ("tax_id", "12-3456789"),
        ("Krankenversichertennummer", "T220001293"),
        ("Kontonummer", "5407324931"),
        ("NIE", "X-1234567-L"),
        ("número de cuenta", "2100 0418 45"),
        ("numéro de passeport", "05RP34083"),
        ("CPF", "111.444.777-35"),
        ("保険証番号", "06139471"),
        ("护照号", "E12345678"),
    ],
)
def test_an_id_number_keeps_its_shape(label, number):
    def shape(text):
        return re.sub(r"\d", "0", re.sub("[A-Z]", "A", text))

    record, text = swapped({label: number}, f"番号{number}です")
    assert record[label] != number and shape(record[label]) == shape(number)
    assert text == f"番号{record[label]}です"
    spoken = re.sub("_|(?<=t)(?=N)", " ", label)
    assert said(f"{spoken}: {number}, ok", result={}) == f"{spoken}: {record[label]}, ok"


def test_an_iban_passes_its_check_however_it_is_grouped():
    record, text = swapped({"to": "NL91ABNA0417164300"}, "NL91 ABNA 0417 1643 00, endet auf 4300")
    new = record["to"]
    assert new.startswith("NL") and "0417" not in new and is_iban(compact(new))
    assert text == f"{' '.join(re.findall('.{1,4}', new))}, endet auf {new[-4:]}"


def test_a_number_is_the_same_in_a_field_of_any_name():
    home = {"street": "Ring 1", "lat": 50.93751}
    (record,) = swapped(
        {"account_number": 48812077, "to": 48812077, "address": home, "y": 50.93751}
    )
    assert record["to"] == record["account_number"] != 48812077
    assert record["y"] == record["address"]["lat"] != 50.93751


def test_a_birthday_keeps_its_language():
    forms = ["3. Oktober 1961", "3 de octubre de 1961", "3 octobre 1961", "1961年10月3日"]
    record, *texts = swapped({"geburtsdatum": "03.10.1961"}, *forms)
    day, month, year = map(int, record["geburtsdatum"].split("."))
    assert (day, month) != (3, 10)
    assert texts[3] == f"{year}年{month}月{day}日"
    assert [re.sub(r"(?<= )\D{3,}?(?= (de )?\d)", "M", text) for text in texts[:3]] == [
        f"{day}. M {year}",
        f"{day} M de {year}",
        f"{day} M {year}",
    ]


def test_a_pattern_follows_a_name_and_an_address_without_spaces():
    result = {"氏名": "佐藤 花子", "住所": "東京都港区芝浦3-4-1"}
    checks = [
        Says(says=r"佐藤\s*花子"),
        Called(called="look_up", where={"q": Condition(matches=re.escape("港区芝浦3-4-1"))}),
    ]
    criteria = [Criterion(id=f"c{n}", claim="", check=check) for n, check in enumerate(checks)]
    new = anonymise(task_with(result=result, criteria=criteria), KEY)
    for pattern in (new.criteria[0].check.says, new.criteria[1].check.where["q"].matches):
        assert re.search(pattern, dumps(new.recording)) and not re.search(pattern, dumps(result))


@pytest.mark.parametrize(
    ("words", "name", "arguments"),
    [
        ("{}です。{}へ。保険証番号は{}。", "高橋 健一", ["大阪府吹田市江坂町1-23-4", "06139471"]),
        ("我是{}，寄到{}，账号{}。", "王伟", ["成都市武侯区人民南路四段12号", "6222020200112233"]),
        (
            "{} hier. Bitte an {}, Nr. {}.",
            "Eva Klein",
            ["Im Winkel 2, 24937 Flensburg", "B12345678"],
        ),
    ],
)
def test_a_task_is_as_sound_and_the_person_says_what_is_asked_for(words, name, arguments):
    sent = dict(zip(["address", "insurance_no"], arguments, strict=True))
    run = conversation(
        user(words.format(name, *arguments)),
        call("get_patient", {"patient": name}, insurance_no=arguments[1]),
        call("update_address", {"ok": True}, patient=name, **sent),
        agent("OK."),
    )
    task = make_task(Material(conversation=run, tools=tools_of(run)))
    new = Task.model_validate_json(dumps(anonymise(task, KEY)))
    was, now = check_task(task), check_task(new)
    assert was.sound and now.sound and was.strength == now.strength
    assert not [real for real in (name, *arguments) if real in dumps(new)]
    update = next(each for each in new.recording if each.tool == "update_address")
    assert new.person.turns[0] == words.format(*map(update.arguments.get, ["patient", *sent]))
    assert anonymise(new, KEY) == new
