import re

import pytest

from mulligan.core.language.features import tokens
from mulligan.core.scripts import RUN_ON, SPACELESS_DIGITS
from mulligan.core.tools.identifiers import text_identifiers
from mulligan.evals.replay.closeness import closeness
from mulligan.ingest.mappings.columns import is_prose
from mulligan.store.search.words import UNSPACED

EVERY_CHARACTER = "".join(map(chr, range(0x40100)))
SPACELESS_WORDS = {
    "Thai": "ยกเลิกรายการ",
    "Lao": "ຍົກເລີກລາຍການ",
    "Burmese": "မှာယူထားသော",
    "Khmer": "លុបការបញ្ជាទិញ",
    "Japanese": "注文をキャンセル",
    "rare Han": "𠮷𠮷𡈽",
}
each_script = pytest.mark.parametrize("words", SPACELESS_WORDS.values(), ids=SPACELESS_WORDS)


@each_script
def test_an_identifier_is_found_right_against_words(words):
    assert text_identifiers(f"{words}W12345{words}") == {"W12345"}


def test_korean_has_spaces_but_not_before_a_particle():
    assert text_identifiers("주문 W12345를 취소") == {"W12345"}
    assert not is_prose("김민수")


@each_script
def test_a_sentence_with_no_space_is_prose(words):
    assert is_prose(words)


@pytest.mark.parametrize("number", ["๑๒๓๔๕", "໑໒໓໔໕", "၁၂၃၄၅", "១២៣៤៥"])
def test_a_number_in_a_scripts_own_digits_is_a_word(number):
    words = SPACELESS_WORDS["Thai"]
    assert text_identifiers(f"{words}{number}") == {number}
    assert closeness(f"{words}{number}", f"{words}{number}{number[-1]}") == 0


def test_only_their_digits_are_left_out():
    assert not any(map(str.isdecimal, re.findall(f"[{RUN_ON}]", EVERY_CHARACTER)))
    assert all(map(str.isdecimal, re.findall(f"[{SPACELESS_DIGITS}]", EVERY_CHARACTER)))


def test_stored_indexes_and_weights_are_read_as_they_were_made():
    indexed = (
        "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
        "\uac00-\ud7a3\U00020000-\U0003ffff]"
    )
    assert re.findall(UNSPACED, EVERY_CHARACTER) == re.findall(indexed, EVERY_CHARACTER)
    assert tokens("人々の㐀ア ไทย 한 𠮷") == ["人", "の", "㐀", "ア"]
