import random

from models.data.transliterate import transliterate


def test_loops_and_calls_are_translated_to_cpp():
    code = "def f(xs):\n    ys = []\n    for i in range(1, len(xs)):\n        ys.append(xs[i] // 2)\n    return ys"
    translation = transliterate(code, random.Random(1))
    assert "for (int i = 1; i < xs.size(); i++)" in translation
    assert "ys.push_back((xs[i] / 2));" in translation


def test_unsupported_construct_returns_none():
    assert transliterate("def f():\n    yield 1", random.Random(0)) is None
