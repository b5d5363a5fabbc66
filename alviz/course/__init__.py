"""The lessons' exercises."""

from alviz.course._catalogue import exercise

__all__ = ["exercise"]
