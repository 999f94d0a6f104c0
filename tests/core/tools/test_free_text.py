import pytest

from tests.builders import call, conversation, tools_of


@pytest.mark.parametrize(
    ("name", "value", "is_free"),
    [
        ("problem", "chaudière en panne", True),
        ("motivo", "aquecedor quebrado", True),
        ("fault", "热水器从昨天开始就不出热水了", True),
        ("fault", "お湯が出なくなりました", True),
        ("city", "上海", False),
        ("adresse", "12 rue des Tilleuls, Lyon", False),
        ("endereco", "Rua das Acácias 13, Campinas", False),
        ("地址", "上海市徐汇区桂林路23号", False),
    ],
)
def test_free_text_is_told_in_any_covered_language(name, value, is_free):
    tools = tools_of(conversation(call("book_repair", "ok", **{name: value})))
    assert tools["book_repair"].free_text == [name] * is_free
