"""Generated text marks each statement and value, so that a failing kernel can lose them one by one."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# What can stand for each kind of part.
SIMPLEST = {"⟦": "", "⟨": "1u"}
MARKS = re.compile("[⟦⟧⟨⟩]")


def statement(text: str) -> str:
    return f"⟦{text}\n⟧"


def value(text: str) -> str:
    return f"⟨{text}⟩"


def unmarked(text: str) -> str:
    return MARKS.sub("", text)


@dataclass
class Part:
    mark: str
    start: int
    end: int = 0
    inner: list["Part"] = field(default_factory=list)


def parts(text: str) -> list[Part]:
    """In the order in which they begin."""
    found, unclosed = [], [Part("", 0)]
    for mark in MARKS.finditer(text):
        if mark[0] in SIMPLEST:
            found.append(Part(mark[0], mark.start()))
            unclosed[-1].inner.append(found[-1])
            unclosed.append(found[-1])
        else:
            unclosed.pop().end = mark.end()
    return found


def without(text: str, part: Part) -> Iterator[str]:
    """The text with `part` gone, or with one or all of its own parts in its place."""
    inner = [text[each.start : each.end] for each in part.inner if each.mark == part.mark]
    hoisted = ["".join(inner)] if inner and not SIMPLEST[part.mark] else inner
    for stand_in in [SIMPLEST[part.mark], *hoisted]:
        yield text[: part.start] + stand_in + text[part.end :]


def shrunk(text: str, fails: Callable[[str], bool]) -> str:
    """A smaller text that still fails, and would not without any one of its parts."""
    before = None
    while before != text:
        before, at = text, 0
        while at < len(found := parts(text)):
            smaller = next(filter(fails, without(text, found[at])), None)
            text, at = (text, at + 1) if smaller is None else (smaller, at)
    return text
