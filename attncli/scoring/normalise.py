"""A caption's words as the COCO scorer sees them: the Penn Treebank's tokens, less most punctuation."""

import unicodedata

import regex

from attncli.text.pieces import CHARACTER, UNSPACED

_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--{UNSPACED}]"
_CLITIC = rf"(?:n't|'(?:s|re|ve|ll|m|d))(?!{_LETTER})"
_RUN = rf"(?:(?!{_CLITIC}){_LETTER})+"
_INSIDE = rf"[-/_]|(?<=\p{{L}})(?:\.|(?!{_CLITIC})')(?=\p{{L}})|(?<=\d)[.,:](?=\d)"
_TITLES = "mr|mrs|ms|dr|st|jr|sr|mt|etc|vs|inc|co|corp|ltd|ave|blvd|rd|ft"
_TOKEN = regex.compile(
    "|".join(
        [
            rf"(?:[a-z]\.){{2,}}(?!{_LETTER})|(?:{_TITLES})\.|[a-z]\.(?= \w)",  # abbreviations keep their dot
            r"(?:can(?=not\b)|gon(?=na\b)|wan(?=na\b)|got(?=ta\b))",
            rf"{_CLITIC}|'n'|[a-z]+&[a-z]+",
            rf"(?:(?<!\S)[-+.](?=\d)|[#@](?=\p{{L}}))?{_RUN}(?:(?:{_INSIDE}){_RUN})*",
            CHARACTER,  # the COCO scorer is for English, and would take a Chinese sentence for one word
            r"[!?]{2,}|[()\[\]{}%&#*/@\p{S}]",
        ]
    ),
    regex.V1,
)


def coco_words(caption: str) -> list[str]:
    text = unicodedata.normalize("NFC", caption.lower()).replace("’", "'")
    return _TOKEN.findall(text.replace("`", " "))
