"""Matching typed words to titles."""

import re
import unicodedata
from collections.abc import Sequence

_ARTICLE = "(?:the|an?)"
# Phones and word processors curl quotes and lengthen dashes, and people leave apostrophes out.
_PUNCTUATION = str.maketrans(
    dict.fromkeys("'\"\u00b4\u02bc\u2018\u2019\u201c\u201d\u201e", "")
    | dict.fromkeys("\u2010\u2011\u2013\u2014", "-")
)


def plain(text: str) -> str:
    """The text in lower case, without accents and quotation marks."""
    if text.isascii():
        return text.lower().replace("'", "").replace('"', "")
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PUNCTUATION))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def matches(query: str, titles: Sequence[str]) -> list[Sequence[int]]:
    """The places of the `plain` titles that match, in four groups, each within the next.

    A title is the query; has its words; has words that start so; or has them anywhere. The first
    group overlooks an article and a note in brackets, so "the matrix" is "Matrix, The (1999)".
    """
    words = plain(query).split()
    anywhere: Sequence[int] = range(len(titles))
    if not words:
        return [[], [], [], anywhere]
    for word in set(words):
        anywhere = [place for place in anywhere if word in titles[place]]

    def having(places: Sequence[int], patterns: list[str]) -> Sequence[int]:
        for pattern in set(patterns):
            search = re.compile(pattern).search
            places = [place for place in places if search(titles[place])]
        return places

    starts = having(anywhere, [rf"(?<!\w){re.escape(word)}" for word in words])
    whole = having(starts, [rf"(?<!\w){re.escape(word)}(?!\w)" for word in words])
    name = re.escape(re.sub(f"^{_ARTICLE} ", "", " ".join(words)))
    exact = having(whole, [rf"^(?:{_ARTICLE} )?{name}(?:, {_ARTICLE})?(?: \(.*\))?$"])
    return [exact, whole, starts, anywhere]
