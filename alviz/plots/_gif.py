"""Frames to a GIF with one palette, so that a pixel that stays the same never flickers."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

_SAMPLED_FRAMES = 6
_COLOURS = 255  # the last index is left for "as in the frame before"
_EXACT = 16  # the commonest colours, such as the paper's and the ink's, are kept as they are


def encode(draw: Callable[[int], np.ndarray], milliseconds: list[int]) -> bytes:
    """A looping GIF whose frame k is `draw(k)`: RGB bytes, of one shape for every k."""
    places = range(len(milliseconds))
    sampled = np.linspace(0, places[-1], _SAMPLED_FRAMES).round().astype(int).tolist()
    drawn = {place: draw(place) for place in set(sampled)}
    palette = _palette(list(drawn.values()))
    nearest, frames = KDTree(palette), []
    for place in places:
        # Pillow's own search rounds each channel to six bits, which shows as bands in the map.
        codes = _packed(drawn.pop(place) if place in drawn else draw(place))
        distinct, index = np.unique(codes), np.zeros(1 << 24, dtype=np.uint8)
        index[distinct] = nearest.query(_unpacked(distinct))[1]
        frame = Image.fromarray(index[codes])
        frame.putpalette(palette.tobytes())
        frames.append(frame)
    gif = BytesIO()
    frames[0].save(
        gif, "GIF", save_all=True, append_images=frames[1:], loop=0, palette=palette.tobytes(),
        duration=milliseconds if len(frames) > 1 else milliseconds[0], optimize=True,
    )  # fmt: skip
    return gif.getvalue()


def _palette(frames: list[np.ndarray]) -> np.ndarray:
    """Median cut, with colours weighted by the root of their area so that small marks count."""
    codes, areas = np.unique([_packed(frame) for frame in frames], return_counts=True)
    weighted = _unpacked(np.repeat(codes, np.sqrt(areas).astype(int)))
    cut = Image.fromarray(weighted[None]).quantize(_COLOURS - _EXACT, kmeans=1)
    found = np.array(cut.getpalette(), dtype=np.uint8).reshape(-1, 3)[: _COLOURS - _EXACT]
    return np.unique(np.vstack([_unpacked(codes[np.argsort(-areas)[:_EXACT]]), found]), axis=0)


def _packed(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0).astype(np.int32)
    return red << 16 | green << 8 | blue


def _unpacked(codes: np.ndarray) -> np.ndarray:
    return np.stack([codes >> 16, codes >> 8 & 255, codes & 255], axis=-1).astype(np.uint8)
