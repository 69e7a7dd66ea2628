"""Hides odd names and texts from formulaic and Python, behind identifiers that spell them out.

formulaic confuses names that differ only in punctuation or are numbers, and counts the brackets
inside a text. Python reads full-width letters as plain ones.
"""

from __future__ import annotations

import keyword
import re
import unicodedata

_TOKEN = re.compile(
    r"""\bQ\(\s*(['"])(?P<named>.*?)\1\s*\)|`(?P<quoted>[^`]*)`"""
    r"""|(?P<prefix>\b[A-Za-z]{1,2})?(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"""|(?P<word>(?<![\w.])[^\W\d][\w.]*)"""
)
_STAND_IN = re.compile(r"_gramfit_(name|text)_([0-9a-f]*)_")
_OPERATOR_WORDS = {"and", "else", "for", "if", "in", "is", "not", "or", "True", "False", "None"}
_LAMBDA = re.compile(r"lambda\s+[\w\s,=*]+:")


def identifier(name: str) -> str:
    """What a column of that name is called in code."""
    plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    safe = plain and not keyword.iskeyword(name) and not name.startswith("_gramfit_")
    return name if safe else _stand_in("name", name)


def name_of(identifier: str) -> str:
    match = _STAND_IN.fullmatch(identifier)
    return _spelling(match) if match else identifier


def text_of(identifier: str) -> str | None:
    """The source of the text that an identifier stands for, if it does."""
    match = _STAND_IN.fullmatch(identifier)
    return _spelling(match) if match and match[1] == "text" else None


def hide(formula: str) -> str:
    def substitute(match: re.Match[str]) -> str:
        if text := match["text"]:
            odd = any(mark in text for mark in "()[]{}`\\")
            return _stand_in("text", match[0]) if odd and match["prefix"] != "f" else match[0]
        if word := match["word"]:
            if word in _OPERATOR_WORDS or _LAMBDA.match(formula, match.start()):
                return word
            first, dot, rest = word.partition(".")
            return identifier(first) + dot + rest
        return identifier(match["named"] if match["quoted"] is None else match["quoted"])

    return _TOKEN.sub(substitute, formula)


def restore(code: str, quoted: bool = False) -> str:
    """Puts the names back. Odd ones get backticks within a call, or everywhere if `quoted`."""

    def substitute(match: re.Match[str]) -> str:
        name, before = _spelling(match), code[: match.start()]
        within = quoted or before.count("(") > before.count(")")
        return f"`{name}`" if within and match[1] == "name" and not name.isidentifier() else name

    return _STAND_IN.sub(substitute, code)


def _stand_in(kind: str, spelling: str) -> str:
    return f"_gramfit_{kind}_{spelling.encode(errors='surrogatepass').hex()}_"


def _spelling(match: re.Match[str]) -> str:
    return bytes.fromhex(match[2]).decode(errors="surrogatepass")
