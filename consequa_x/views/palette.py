"""One palette. Blue stands against orange, never green against red, and each tone also has a mark and a word."""

from typing import NamedTuple

INK, MUTED, LINE, WASH, PAPER = "#17202b", "#5a6572", "#dde2e8", "#f5f7f9", "#ffffff"
FONT = '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, Arial, sans-serif'


class Tone(NamedTuple):
    """How one severity looks."""

    fill: str
    ink: str
    """Dark enough for text on `tint`."""
    tint: str
    mark: str
    word: str


TONES = {
    "high": Tone("#b5330f", "#a12c0b", "#fdeee8", "✕", "High"),
    "medium": Tone("#f0a92e", "#7d5200", "#fef5e0", "!", "Medium"),
    "unknown": Tone("#c3c8d0", "#4d5663", "#eef0f3", "?", "Unknown"),
    "none": Tone("#3f8ccb", "#125a96", "#e9f3fb", "✓", "No fault"),
}
"""By severity, worst first."""

DARK = {"ink": "#e6eaef", "muted": "#9ba7b4", "line": "#343d48", "wash": "#1e252d", "paper": "#14181d"}
DARK_TONES = {
    "high": ("#d4502a", "#ffa285", "#3a1e16"),
    "medium": ("#e0a030", "#f3c66e", "#352a12"),
    "unknown": ("#6b7480", "#bcc4cf", "#272d35"),
    "none": ("#3f8ccb", "#8cc3f2", "#152a3c"),
}
"""The fill, ink and tint of each, on a dark page."""

STATE_TONES = {"satisfied": "none", "violated": "high", "unknown": "unknown", "unverified": "unknown"}

SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#5a6572")
"""For categories that mean neither good nor bad: Okabe and Ito's colours."""
