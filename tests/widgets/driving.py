"""Finding a view's controls and words, as a reader would."""

import html
import re

import ipywidgets

from alviz.widgets._view import parts_of


def control(view, description):
    (found,) = [w for w in parts_of(view) if getattr(w, "description", None) == description]
    return found


def press(view, description, times=1):
    for _ in range(times):
        assert not control(view, description).disabled
        control(view, description).click()


def markup(view):
    return " ".join(w.value for w in parts_of(view) if isinstance(w, ipywidgets.HTML))


def text(view):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", "", markup(view), flags=re.S))
