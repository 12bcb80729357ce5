import pickle

import numpy as np
import pytest

from evoann.search import cache
from evoann.search.cache import Cache


@pytest.fixture
def fetch(monkeypatch):
    """Fetches keys from one cache, which usually holds three entries of 100 bytes. Returns those it had to make."""
    for name, value in (("USUAL_BYTES", 300), ("MAX_BYTES", 1000), ("MIN_ENTRIES", 2), ("ENTRY_OVERHEAD_BYTES", 0)):
        monkeypatch.setattr(cache, name, value)
    store = Cache()

    def fetch(keys, size=100):
        made = []
        for key in keys:
            value = store.get(key, lambda key=key: made.append(key) or np.full(size, ord(key), np.uint8))
            assert value[0] == ord(key)
        return "".join(made)

    return fetch


def test_a_value_is_made_once(fetch):
    assert fetch("abab") == "ab"


def test_the_least_recently_used_goes_first(fetch):
    assert fetch("abcad") == "abcd"
    assert fetch("acdb") == "b"


def test_a_few_large_entries_may_pass_the_usual_size_but_not_the_greatest(fetch):
    assert fetch("abab", size=500) == "ab"
    assert fetch("cdc", size=600) == "cdc"


def test_one_entry_is_kept_however_large(fetch):
    assert fetch("aa", size=5000) == "a"


def test_a_cache_travels_empty():
    store = Cache()
    store.get("key", lambda: np.zeros(100_000))
    assert len(pickle.dumps(store)) < 1000
    assert pickle.loads(pickle.dumps(store)).get("key", lambda: np.ones(1)).tolist() == [1]
