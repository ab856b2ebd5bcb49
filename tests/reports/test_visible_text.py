import sys
import unicodedata
from xml.etree import ElementTree

import pytest

from lanediff.reports.text import visible


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J", r"\x1b[2J"),
        ("a\rb\x00", r"a\rb\x00"),
        ("\x7f\x9b", r"\x7f\x9b"),
        ("a\u202eb\u2066", r"a\u202eb\u2066"),
        ("\udc80\uffff", r"\udc80\uffff"),
    ],
)
def test_control_characters_become_escapes(text, shown):
    assert visible(text) == shown


def test_ordinary_text_is_unchanged():
    text = "if a < b:\n\tπ = '漢字 \\n 🙂'"
    assert visible(text) == text


def test_no_character_survives_that_xml_or_a_terminal_would_act_on():
    shown = visible("".join(map(chr, range(sys.maxunicode + 1))))
    element = ElementTree.Element("text")
    element.text = shown
    assert ElementTree.fromstring(ElementTree.tostring(element, encoding="utf-8")).text == shown
    assert {character for character in shown if unicodedata.category(character) in ("Cc", "Cs")} == {"\n", "\t"}
