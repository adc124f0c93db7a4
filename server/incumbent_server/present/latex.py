"""An answer as a booktabs table."""

import re

from incumbent_proto.text import printable
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.tables import description, shown

_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\, these would be taken as its arguments.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "∞": r"$\infty$",
}


def as_latex(answer: WordedAnswer) -> str:
    """It needs the package booktabs."""
    columns = shown(answer)
    cells = [map(_number if column.numeric else _text, column.cells) for column in columns]
    alignment = "".join("r" if column.numeric else "l" for column in columns)
    rows = [" & ".join(row) + r" \\" for row in zip(*cells, strict=True)]
    if answer.method.get("wide"):
        rows.insert(-1, r"\midrule")
    return "\n".join(
        [
            *(f"% {printable(line)}" for line in (answer.headline, *description(answer), *answer.notes)),
            r"\begin{tabular}{" + alignment + "}",
            r"\toprule",
            " & ".join(_text(column.name) for column in columns) + r" \\",
            r"\midrule",
            *rows,
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def _text(text: str) -> str:
    """pdfLaTeX stops at most characters beyond Latin-1, so it gets their code points and other engines get them."""

    def escaped(character: str) -> str:
        if character in _ESCAPES:
            return _ESCAPES[character]
        is_latin = 0xC0 <= ord(character) <= 0xFF and character not in "ÐÞðþ"
        if character.isascii() or is_latin:
            return character
        return rf"\ifdefined\Umathchar {character}\else{{}}U+{ord(character):04X}\fi{{}}"

    return "".join(map(escaped, text)).replace("--", "-{}-")


def _number(text: str) -> str:
    if match := re.fullmatch(r"(-?[\d.]+)(?:e([-+]\d+))?", text):
        mantissa, exponent = match.groups()
        return rf"${mantissa} \times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"
    return {"inf": r"$\infty$", "-inf": r"$-\infty$"}.get(text) or _text(text)
