"""Characters that say nothing, each as large as the one it replaces, in UTF-8 and in JSON."""

import re
from collections import Counter

_ASCII = "xzqjkvwbcdfghlmnprst0123456789XZQJKVWBCDFGHLMNPRST"  # no vowels, so no words


def _run(first: int, length: int) -> str:
    return "".join(map(chr, range(first, first + length)))


# Each range of code points, by where it ends, and the characters that stand in for it.
_ALPHABETS = (
    (0x20, "\x01"),
    (0x80, _ASCII),
    (0x800, "×÷" + _run(0xA1, 9)),
    (0xD800, _run(0x25A0, 90)),
    (0xDC00, "\ud83d"),
    (0xDC80, _run(0xDFE6, 6)),
    (0xDD00, "\udcff"),  # bytes that are not UTF-8
    (0xE000, _run(0xDFE6, 6)),
    (0x10000, _run(0x25A0, 90)),
    (0x110000, _run(0x1F7E6, 6)),
)
_SHORT_ESCAPES = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))
_UNIT = re.compile(r"\\u[0-9a-fA-F]{0,4}|\\?.", re.S)


def _alphabet(character: str) -> str:
    if character in '"\\\b\f\n\r\t\v':  # white space, or what JSON spells in two bytes
        return character
    return next(alphabet for end, alphabet in _ALPHABETS if ord(character) < end)


class _Filler(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return self.setdefault(code, _alphabet(chr(code))[0])


_FILLER = _Filler()


def fill(text: str) -> str:
    """Spaces go too, since the lengths of words can give a sentence away."""
    return text.translate(_FILLER)


class Aliases:
    """Equal texts get equal stand-ins, and others different ones, as far as their length allows.

    They are counted out in order of appearance. A hash could be checked against a guess.
    """

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._taken = Counter[bytes]()

    def of(self, text: str) -> str:
        filled, start = fill(text), ""
        number = self._number(text, filled)
        for character in text:
            if not number:
                break
            number, digit = divmod(number, len(alphabet := _alphabet(character)))
            start += alphabet[digit]
        return start + filled[len(start) :]

    def of_number(self, text: str) -> str:
        number, characters = self._number(f"\0{text}", "1" * len(text)), list(text)
        for at, character in enumerate(text):
            if character.isdigit():
                number, digit = divmod(number, 9)
                characters[at] = str(digit + 1)
        return "".join(characters)

    def _number(self, text: str, shape: str) -> int:
        # In UTF-16, a character and its two escaped halves are the same.
        key, kind = (each.encode("utf-16-le", "surrogatepass") for each in (text, shape))
        if key not in self._numbers:
            self._numbers[key] = self._taken[kind]
            self._taken[kind] += 1
        return self._numbers[key]


def unescaped(spelled: str) -> str:
    """The inside of a JSON string, with one character for each escape, even a broken one."""
    return "".join(map(_character, _UNIT.findall(spelled))) if "\\" in spelled else spelled


def respelled(text: str, like: str) -> str:
    """The stand-in for `unescaped(like)`, with escapes where `like` has them."""
    return "".join(map(_spelling, text, _UNIT.findall(like))) if "\\" in like else text


def _character(unit: str) -> str:
    if len(unit) == 6:
        return chr(int(unit[2:], 16))
    return unit if len(unit) == 1 else _SHORT_ESCAPES.get(unit[1], "?")


def _spelling(character: str, unit: str) -> str:
    if len(unit) == 1:
        return character
    if len(unit) == 6:
        return f"\\u{ord(character):04x}"
    if unit[1] == "u":
        return "\\u".ljust(len(unit), "0")
    return unit if unit[1] in _SHORT_ESCAPES else fill(unit)
