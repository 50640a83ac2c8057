"""The labels and queries of a file's rows, alone or with their features."""

from flatwood.data.labels.ranking import RankingData, read_ranking, read_ranking_file
from flatwood.data.labels.reader import Labels, read_labels

__all__ = ["Labels", "RankingData", "read_labels", "read_ranking", "read_ranking_file"]
