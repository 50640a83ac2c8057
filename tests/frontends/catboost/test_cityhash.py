import ctypes
import json
import subprocess
from importlib.resources import files

import catboost
import numpy as np


def test_the_c_hash_is_catboosts_at_every_length(tmp_path):
    source = tmp_path / "hash.c"
    source.write_text(
        '#include "cityhash.h"\nuint32_t hash(const char *text, size_t n) { return city_hash64(text, n); }\n'
    )
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1", "-shared", "-fPIC"]
    include = files("flatwood_templates") / "c" / "text"
    subprocess.run(["cc", *flags, "-I", str(include), source, "-o", tmp_path / "hash.so"], check=True)
    ours = ctypes.CDLL(str(tmp_path / "hash.so")).hash
    ours.argtypes, ours.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint32

    random = np.random.default_rng(0)
    texts = ["".join(map(chr, random.integers(33, 127, length))) for length in range(260)]
    texts += ["é" * length + "日" * (length % 2) for length in range(1, 70)]
    pool = catboost.Pool([[text] for text in texts * 2], np.arange(2 * len(texts)), cat_features=[0])
    model = catboost.CatBoostRegressor(1, thread_count=1, verbose=False, allow_writing_files=False).fit(pool)
    model.save_model(str(tmp_path / "model.json"), "json", pool=pool)
    listed = json.loads((tmp_path / "model.json").read_bytes())["features_info"]["cat_features_hash"]

    theirs = {entry["value"]: entry["hash"] for entry in listed}
    assert {text: ours(text.encode(), len(text.encode())) for text in texts} == theirs
