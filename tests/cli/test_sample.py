import gzip
import subprocess
import sys
import tracemalloc
from collections import Counter

import pytest
from scipy.stats import chisquare

from flatwood.data import streams
from flatwood.data.sampling.reservoir import sample_groups, sample_lines
from flatwood.ranking import read_ranking

pytestmark = pytest.mark.slow


def sample(*arguments, stdin=b""):
    command = [sys.executable, "-m", "flatwood", "sample", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)


def test_every_pair_of_lines_is_equally_likely(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 8)
    (tmp_path / "lines").write_bytes(b"a\nb\nc\nd\ne\nf\ng\nh\ni\nj")
    counts = Counter(tuple(sample_lines(streams.Stream(tmp_path / "lines"), 2, seed)) for seed in range(2000))
    assert len(counts) == 45
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_every_pair_of_queries_is_equally_likely_and_whole():
    rows = [(b"%d" % query, b"%d" % query) for size in range(8) for query in range(size, 8)]
    counts = Counter(tuple(sorted(sample_groups(rows, 2, seed))) for seed in range(2000))
    assert len(counts) == 28
    assert chisquare(list(counts.values())).pvalue > 0.01
    assert all(n_rows == int(query) + 1 for kept in counts for query, n_rows in Counter(kept).items())


def test_memory_does_not_grow_with_the_stream(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 12)
    peaks = []
    for n_lines in 4000, 4000, 400_000:  # the first run also imports
        (tmp_path / "lines").write_bytes(b"0123456789\n" * n_lines)
        tracemalloc.start()
        assert len(sample_lines(streams.Stream(tmp_path / "lines"), 10)) == 10
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000


def test_a_short_stream_comes_back_as_it_is():
    text = b"a\r\n\xff\tb\n\nc\rd"
    assert sample("-n", 9, stdin=gzip.compress(text)).stdout == text + b"\n"


def test_queries_from_a_side_file_are_written_into_the_lines(tmp_path):
    (tmp_path / "rows").write_text("0 1:0\n1 1:0\n\n0 1:1\n1 1:2\n2 1:2\n")
    (tmp_path / "rows.query").write_text("2\n1\n2\n")
    (tmp_path / "out").write_bytes(sample("-n", 2, "--by-query", tmp_path / "rows").stdout)
    X, _, qid = read_ranking(tmp_path / "out")
    assert X[:, 0].tolist() == qid.tolist()
    assert qid.tolist() in ([0, 0, 1], [0, 0, 2, 2], [1, 2, 2])


def test_a_table_keeps_its_header_and_its_quoted_line_ends(tmp_path):
    (tmp_path / "rows.csv").write_bytes(b'label;query\n1;"a\nb"\n0;c\n2;"a\nb"\n')
    found = sample("-n", 1, "--by-query", tmp_path / "rows.csv").stdout
    assert found in (b'label;query\n1;"a\nb"\n2;"a\nb"\n', b"label;query\n0;c\n")


def test_a_row_without_a_query_is_refused():
    result = sample("-n", 1, "--by-query", stdin=b"1 qid:1 1:1\n1 1:1 # qid:2\n")
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"line 2: the row has no qid" in result.stderr


def test_a_table_in_a_pipe_keeps_its_header_and_loses_its_title():
    text = b"Clicks, March\r\nshop;clicks\r\n" + b"a;1\r\n" * 50
    assert sample("-n", 2, stdin=gzip.compress(text)).stdout == b"shop;clicks\r\na;1\r\na;1\r\n"


def test_a_header_may_start_with_the_blank_name_of_an_index(tmp_path):
    (tmp_path / "rows.csv").write_bytes(text := b",title,stars\n0,Nice,4\n")
    assert sample("-n", 1, tmp_path / "rows.csv").stdout == text
