"""Trades a stated, measured amount of a model's quality for a much cheaper model."""

from flatwood.shrinking.examples import Examples
from flatwood.shrinking.outcome import Outcome, Trial
from flatwood.shrinking.quality import Quality
from flatwood.shrinking.search import shrink
from flatwood.shrinking.teacher import Teacher

__all__ = ["Examples", "Outcome", "Quality", "Teacher", "Trial", "shrink"]
