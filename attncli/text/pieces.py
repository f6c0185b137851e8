"""A caption as its words and the gaps between them, which together give it back exactly."""

import unicodedata

import regex

FULL_STOPS = ".。．।۔։።។။"
# Scripts written without spaces are read one character at a time.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
CHARACTER = rf"[{UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*"

_PUNCTUATION = r"""\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Terminal_Punctuation}"'`…—¿¡་・"""
_INK = rf"[[^\s{_PUNCTUATION}]--{UNSPACED}]"  # signs too, so HER2+, <5 and mg/dL are words
_LONE_DASH = rf"[\p{{Pd}}/]++(?!{_INK})"
_INITIALS = rf"(?:[\p{{L}}--{UNSPACED}]\.){{2,}}(?!{_INK})"  # U.S.
_DECIMAL_POINT = r"(?<!\S)\.(?=\d)"  # .5
_INSIDE = r"['’.]|(?<=\d)[,:](?=\d)"  # isn't, 3.5, 10:30
_WORD = regex.compile(
    rf"({_INITIALS}|(?!{_LONE_DASH})(?:{_DECIMAL_POINT})?{_INK}+(?:(?:{_INSIDE}){_INK}+)*|{CHARACTER})",
    regex.V1,
)
_IS_UNSPACED = regex.compile(UNSPACED)
_PLAIN_WORD = regex.compile(r"\p{Ll}[[\p{Ll}\p{M}'’./\-]--\p{Greek}]*|[\p{Greek}&&\p{Ll}]{2,}", regex.V1)

_NEEDLESS_SPACE = regex.compile(
    rf' (?=[{FULL_STOPS},](?:[ "]|$))'
    r"| (?=(?:n['’]t|['’](?:s|re|ve|ll|m|d))\b)"
    r"| (?=[)\]])|(?<=[(\[]) "
)
_SPACED_QUOTATION = regex.compile(r'(?<!\S)" ([^"]+) "(?![^\s.,])')
_SPACED_MARK = regex.compile(r" (?=[;:!?] )")


def tidy(caption: str) -> str:
    """One kind of space, and none where only a slip or a corpus's tokenizer puts one."""
    text = " ".join(unicodedata.normalize("NFC", caption).replace("\ufeff", "").split())
    if text.endswith(" ."):  # as in Flickr8k; elsewhere, as in French, these spaces are meant
        text = _SPACED_MARK.sub("", text)
    if '"' in text:
        text = _SPACED_QUOTATION.sub(r'"\1"', text)
    return _NEEDLESS_SPACE.sub("", text)


def cut(text: str) -> list[str]:
    """[gap, word, gap, ..., word, gap]. A gap holds spaces and punctuation, or nothing."""
    return _WORD.split(text)


def has_word(text: str) -> bool:
    return bool(_WORD.search(text))


def is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def usual_gap(before: str, after: str) -> str:
    """What stands between two words that have no punctuation between them."""
    if before.isascii() and after.isascii():
        return " "
    return "" if _IS_UNSPACED.match(before) or _IS_UNSPACED.match(after) else " "


def capitalise(word: str) -> str:
    """As at the start of a sentence, where pH, p53 and β-catenin stay as they are."""
    return word[0].title() + word[1:] if _PLAIN_WORD.fullmatch(word) else word


def uncapitalise(word: str) -> str:
    """The inverse of `capitalise`, so CT and T2 stay as they are."""
    small = word[0].lower() + word[1:]
    return small if capitalise(small) == word else word


def without_stop(pieces: list[str], stops: str = FULL_STOPS) -> list[str]:
    """The pieces less a final full stop. An ellipsis stays, as does the dot in "U.S."."""
    last = pieces[-1]
    if last and last[-1] in stops and not last.endswith(".."):
        return [*pieces[:-1], last[:-1]]
    return pieces


def without_accidents(caption: str) -> str:
    """The same for two captions that differ only in spacing, the first capital and the final stop."""
    pieces = without_stop(cut(tidy(caption)))
    if len(pieces) > 1:
        pieces[1] = uncapitalise(pieces[1])
    return "".join(pieces)
