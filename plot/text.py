"""Users' names in figures and pages, which may be long, private, or in any script."""

import collections
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar, cast

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")  # one set of axes, or several

NAME_WIDTH, TITLE_WIDTH = 28, 70  # in letters; a Chinese character takes two
_FOLDER = r"(?:(?!\.\w+ )[^/\\\n'\"]){1,80}"
_FOLDERS = re.compile(rf"(?<![^\s'\"(=])(?:[A-Za-z]:)?[/\\]+(?! )(?:{_FOLDER}[/\\]+)+")


def without_folders(text: str) -> str:
    """Absolute paths as their last part, since reports are shared."""
    return _FOLDERS.sub("", text)


def literal(text: object, width: int = TITLE_WIDTH) -> str:
    """Users' text, safe from being read as mathematics, with long lines cut in the middle."""
    lines = without_folders(str(text)).split("\n")
    return "\n".join(_shortened(line, width) for line in lines).replace("$", r"\$")


def labels(names: Iterable[object]) -> list[str]:
    """Short names. Any that the cut makes alike are numbered, in the order of their full names."""
    whole = [str(name) for name in names]
    short = {name: literal(name, NAME_WIDTH) for name in sorted(whole)}
    counts = collections.Counter(short.values())
    turns = collections.Counter[str]()
    for name, cut in short.items():
        if counts[cut] > 1:
            turns[cut] += 1
            short[name] = f"{cut} ({turns[cut]})"
    return [short[name] for name in whole]


def width_of(line: str) -> int:
    """How many letters' room a line takes."""
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def _shortened(line: str, width: int) -> str:
    taken = width_of(line)
    if taken <= width:
        return line
    half = max(len(line) * width // taken // 2, 1)
    return f"{line[:half]}…{line[1 - half :] if half > 1 else ''}"


def add_fonts(figure: Any) -> bool:
    """Give text that its font cannot draw an installed one that can. Says whether all have one."""
    complete = True
    for text in figure.findobj(Text):
        own = _letters(font_manager.findfont(text.get_fontproperties()))
        if missing := frozenset(map(ord, text.get_text())) - own - {ord("\n")}:
            if (family := _family_with(missing)) is None:
                complete = False
            elif family not in text.get_fontfamily():
                text.set_fontfamily([*text.get_fontfamily(), family])
    return complete


def in_any_script(draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Make a function that draws on axes `add_fonts` afterwards."""

    @functools.wraps(draw)
    def drawn(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Drawn:
        axes: Any = draw(*arguments, **keywords)
        add_fonts((axes if isinstance(axes, Axes) else axes[0]).figure)
        return cast(Drawn, axes)

    return drawn


@functools.cache
def _letters(file: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(file).get_charmap())


@functools.cache
def _family_with(letters: frozenset[int]) -> str | None:
    fonts = font_manager.fontManager.ttflist
    # Matplotlib's Last Resort has a box for every letter.
    usable = (f for f in fonts if f.style == "normal" and not f.name.startswith("Last Resort"))
    return next((font.name for font in usable if letters <= _letters(font.fname)), None)
