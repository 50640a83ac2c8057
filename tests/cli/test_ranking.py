import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flatwood
from flatwood.frontends import load_object
from flatwood.ranking import Judgements, Metric, ndcg
from flatwood.ranking.analysis import importances
from tests.support.commands import run
from tests.support.judged import judged_rows, write_letor

pytestmark = pytest.mark.slow

TRAIN, TEST = judged_rows(0), judged_rows(1)
MARKUP = "<b>$x^$&amp;"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_letor("train.txt", *TRAIN)
    write_letor("test.txt", *TEST)


def report_of(*arguments):
    code, out, err = run(*arguments, "--json")
    assert code == 0, err
    return json.loads(out)


def write_table(path, X, y, qid, names):
    pd.DataFrame(X, columns=names).assign(doc="d", clicks=y, qid=qid).iloc[:, ::-1].to_csv(path, index=False)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_from_a_letor_file_to_a_compiled_ranker():
    trained = report_of("train", "train.txt", "--valid", "test.txt", "--trees", 20, "-o", "model.pkl")
    expected = load_object("model.pkl").score(*TEST)
    assert (trained["trees"], trained["queries"], trained["valid"]["ndcg@5"]) == (20, 40, expected)
    flatwood.compile("model.pkl", "ranker.so")
    found = report_of("evaluate", "ranker.so", "model.pkl", "--data", "test.txt")
    compiled, source = (model["metrics"]["ndcg@5"] for model in found["models"])
    assert compiled["low"] < compiled["mean"] == source["mean"] == expected < compiled["high"]
    assert (source["difference"]["mean"], source["ties"]) == (0, 40)

    write_table("test.csv", *TEST, list("fedcba"))
    options = "--data", "test.csv", "--label", "clicks"
    assert "--ignore" in run("evaluate", "ranker.so", *options).err
    pd.read_csv("test.csv").iloc[:, ::-1].to_csv("test.csv", index=False)
    out = run(
        "evaluate", "ranker.so", *options, "--ignore", "doc", "--metric", "NDCG@5", "--metric", "map"
    ).out
    assert f"ranker.so  {expected:.4f} [" in out
    assert all(words in out for words in ("linear gain", "ties are averaged", "counts 0", "MAP"))


def test_the_training_files_numbering_holds_for_files_that_do_not_show_theirs():
    X, y, qid = TEST
    X = X * [0, 1, 1, 1, 1, 0]
    write_letor("train.txt", *TRAIN, zero_based=True)
    write_letor("test.txt", X, y, qid, zero_based=True)
    trained = report_of("train", "train.txt", "--valid", "test.txt", "--model", "ranksvm", "-o", "model.pkl")
    flatwood.compile("model.pkl", "ranker.so")
    found = report_of("evaluate", "ranker.so", "--data", "test.txt")["models"][0]["metrics"]["ndcg@5"]
    assert trained["valid"]["ndcg@5"] == found["mean"] == ndcg(y, load_object("model.pkl").predict(X), qid)


def test_the_report_is_self_contained_and_keeps_text_as_text():
    names = [MARKUP, *"bcdef"]
    for path, (X, y, qid) in ("train.csv", TRAIN), ("test.csv", TEST):
        write_table(path, X, y, np.char.add(MARKUP, qid.astype(str)), names)
    table = "--label", "clicks", "--ignore", "doc"
    report_of("train", "train.csv", *table, "--model", "linear", "-o", f"{MARKUP}.pkl")
    report_of("train", "train.csv", *table, "--trees", 2, "--set", "max_leaf_nodes=4", "-o", "trees.pkl")
    report_of("evaluate", f"{MARKUP}.pkl", "trees.pkl", "--data", "test.csv", *table, "--report", "page.html")
    page = Page(Path("page.html").read_text("utf-8"))
    assert page.tags.count("svg") == 6
    assert not {"b", "script", "link", "img"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert {MARKUP, f"{MARKUP}.pkl", "NDCG by k", "Scoring cost by number of trees"} <= set(page.texts)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_importance_finds_the_feature_in_use(container):
    X, y, qid = TEST
    falls = importances(lambda rows: np.asarray(rows)[:, 1], container(X), Judgements(y, qid), Metric())
    assert falls[1] > 0.1
    assert not np.delete(falls, 1).any()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("train train.txt -o train.txt", 2, "is one of the inputs"),
        ("train train.txt -o absent/m.pkl", 2, "does not exist"),
        ("train absent.txt -o m.pkl", 1, "absent.txt: No such file"),
        ("train train.txt -o m.pkl --model linear --trees 5", 2, "has no trees"),
        ("train train.txt -o m.pkl --model ranksvm --scheduler unused", 2, "trains on one machine"),
        ("train train.txt -o m.pkl --set depth=3", 2, "has no setting depth"),
        ("train train.txt -o m.pkl --set seed=3", 2, "has no setting seed"),
        ("train train.txt -o m.pkl --set kind=random-forest", 2, "has no setting kind"),
        ("train train.txt -o m.pkl --set max_features=many", 2, "max_features must be a share"),
        ("evaluate m.pkl --data test.txt --metric auc", 2, "ndcg, map, mrr, err"),
        ("evaluate m.pkl --data test.txt --report test.txt", 2, "is one of the inputs"),
        ("evaluate m.pkl --data test.txt", 1, "cannot read m.pkl"),
        ("evaluate train.txt --data test.txt", 1, "not a model file"),
    ],
)
def test_a_mistake_gets_a_message(arguments, code, message):
    outcome = run(*arguments.split())
    assert (outcome.code, outcome.out) == (code, "")
    assert message in outcome.err
    assert not Path("m.pkl").exists()


def test_the_example_compares_three_rankers():
    example = Path(__file__).parents[2] / "examples/compare_rankers.py"
    out = subprocess.run([sys.executable, example, "."], capture_output=True, text=True, check=True).stdout
    figures = {line.split()[0]: float(line.split()[1]) for line in out.splitlines()[1:]}
    assert list(figures) == ["linear", "extra-trees", "lambdamart"]
    assert min(figures.values()) > 0.8
