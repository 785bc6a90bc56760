"""The examples, and the code in the README and the docs."""

import doctest
import re

import pytest
from processes import ROOT, python, succeeded

from sycl_algos._system.startup import ONEAPI

pytestmark = pytest.mark.usefixtures("dpnp")

TEXT = "Straße the cat\nthe dog and THE cat\n"
TOP = "Top terms:\n          3  the\n          2  cat\n          1  straße\n"


def top_terms(*arguments):
    return python("examples/top_terms.py", "--device", "cpu", "--top", 3, *arguments)


@pytest.mark.parametrize(
    ("encodings", "options"),
    [(["utf-8"] * 2, []), (["utf-16-le", "utf-16-be"], ["--encoding", "utf-16"])],
)
def test_top_terms_reads_any_line_ends_and_byte_order_marks(tmp_path, encodings, options):
    for name, encoding, line_end in zip("ab", encodings, ["\r\n", "\r"], strict=True):
        (tmp_path / name).write_bytes(("\ufeff" + TEXT.replace("\n", line_end)).encode(encoding))
    (tmp_path / "empty").touch()
    output = succeeded(top_terms(*tmp_path.iterdir(), *options))
    assert "16 terms, 5 distinct, in 3 files" in output
    assert "6  the\n          4  cat\n          2  straße\nAll counts agree" in output
    assert "0 terms" in succeeded(top_terms(tmp_path / "empty"))


def test_top_terms_joins_accents_and_prints_in_any_locale(tmp_path):
    text = tmp_path / "text"
    text.write_text("caf\u00e9 cafe\u0301", encoding="utf-8")
    process = python("examples/top_terms.py", text, PYTHONIOENCODING="ascii")
    assert "2  caf\\xe9\n" in succeeded(process)


def test_top_terms_says_what_is_wrong(tmp_path):
    latin = tmp_path / "latin.txt"
    latin.write_bytes(TEXT.encode("latin-1"))
    assert TOP in succeeded(top_terms(latin, "--encoding", "latin-1"))
    marked, unmarked = tmp_path / "marked.txt", tmp_path / "unmarked.txt"
    marked.write_text(TEXT, "utf-16")
    unmarked.write_text("cat", "utf-16-le")
    for arguments, message in [
        ([latin], "--encoding"),
        ([marked], "--encoding"),
        ([unmarked], "NUL characters"),
        ([latin, "--encoding", "latin-99"], "unknown encoding"),
        ([tmp_path / "absent"], "No such file"),
        (["--device", "gpu:99"], "doctor"),
    ]:
        process = top_terms(*arguments)
        assert process.returncode == 1
        assert message in process.stderr and "Traceback" not in process.stderr


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nearest_neighbours", "points [4242, "),
        ("group_by", "shop 30: total 12.0, largest sale is number 5"),
        (
            "embedding_bags",
            "updated: [[-0.5, 0.5], [2.0, 3.0], [3.0, 4.0], [5.5, 6.5], [7.5, 8.5]]",
        ),
        ("jobs/sampling", "tokens: [1 3]"),
        ("jobs/beam_search", "beams and tokens: [(0, 0), (1, 1)]"),
        ("jobs/k_means", "centres: [[0.0, 0.5], [8.5, 8.0]]"),
        ("jobs/recommender", "pooled: [[4.0, 6.0], [4.0, 5.0], [0.0, 0.0], [14.0, 16.0]]"),
        ("jobs/table", "shop 7 day 1: 3 sales, mean 4.0, deviation 3.00, median 4.0"),
    ],
)
def test_short_examples(name, expected):
    assert expected in succeeded(python(f"examples/{name}.py"))


def test_a_real_model_s_greedy_tokens_are_those_of_generate():
    pytest.importorskip("torch"), pytest.importorskip("transformers")
    from examples import decoding

    tokenizer, model = decoding.load(decoding.MODEL)
    greedy = decoding.Request("The fastest way to sort", temperature=0, repetition_penalty=1.3)
    seeded = decoding.Request("Once upon a time, in a very small town,", top_p=0.9, seed=7)
    found = decoding.decode(tokenizer, model, [seeded, greedy, decoding.Request("Hello")], 20)
    prompt = tokenizer(greedy.text, return_tensors="pt")
    plain, penalised = (
        model.generate(**prompt, do_sample=False, max_new_tokens=20, repetition_penalty=penalty)
        for penalty in (1.0, 1.3)
    )
    assert found[1].tolist() == penalised[0, -20:].tolist() != plain[0, -20:].tolist()
    assert found[0].tolist() == decoding.decode(tokenizer, model, [seeded], 20)[0].tolist()


@pytest.mark.parametrize("with_torch", [False, True])
def test_the_code_in_the_manual(with_torch):
    if with_torch:
        pytest.importorskip("torch")
    runner = doctest.DocTestRunner()
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        blocks = re.findall(r"```pycon\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        if ONEAPI == "2024.2":
            blocks = [block for block in blocks if "patch_dpnp" not in block]
        chosen = "\n".join(block for block in blocks if ("import torch" in block) == with_torch)
        runner.run(doctest.DocTestParser().get_doctest(chosen, {}, page.name, str(page), 0))
    assert runner.failures == 0
    assert runner.tries > (5 if with_torch else 20)
