"""Few long rows with a large k, whose thresholds a GPU brackets by a sample."""

import numpy as np
import pytest
import selections
from oracles import KEY_DTYPES, PATTERNS, assert_same, hostile, patterned, stable_order

import sycl_algos as sa

pytestmark = pytest.mark.parametrize("family", ["gpu"], indirect=True)


def require_brackets(launches):
    selecting = {each["kernel"] for each in launches() if each["kernel"].startswith("top_k.")}
    assert selecting == {"top_k.census", "top_k.write_bracketed"}


@pytest.fixture
def check(tune, launches):
    """With many pieces on any device."""
    numbers = {
        "units_per_bracketed_row": 1,
        "bracket_groups_per_unit": 8,
        "bracket_keys_per_group": 4096,
        "bracket_tile": 1024,
        "most_set_aside": 2**20,
    }
    tune({f"top_k.{name}": number for name, number in numbers.items()})

    def check(*arguments, **options):
        selections.check(*arguments, **options)
        require_brackets(launches)

    return check


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_every_dtype(check, up, rng, dtype):
    keys = hostile(rng, (3, 70_001), dtype)
    check(up, keys, 2048)
    for k in (1024, 35_000, 70_000):
        check(up, keys, k, "smallest", "largest", arrangements=["index"])


@pytest.mark.sanitized
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(check, up, rng, pattern):
    for k in (4096, 9000, 150_000, 299_000):
        check(up, patterned(rng, pattern, (2, 300_003)), k, arrangements=["index"])


def test_each_rank_among_a_few_values(check, up, rng):
    """The threshold is the bracket's first key, its last, or one between."""
    keys = rng.choice(np.float32([-7, -0.0, 0.0, 1e-30, 2, 2.0000002]), (1, 40_000))
    keys[0, ::50] = rng.standard_normal(800)
    for value in (2.0000002, 2, 1e-30, 0):
        for k in np.sum(keys >= np.float32(value)) + np.array([-300, -1, 0, 1, 300]):
            check(up, keys, int(k), arrangements=["index"])


def drawn_positions(length):
    mixed = np.arange(1, 4097, dtype="u4") * np.uint32(0x9E3779B9)
    for _ in range(2):
        mixed = (mixed ^ mixed >> 15) * np.uint32(0x9E3779B9)
    return mixed.astype("u8") * np.uint64(length) >> np.uint64(32)


@pytest.mark.sanitized
@pytest.mark.parametrize("drawn", [(1e9, 2e9), (-2e9, -1e9)], ids=["too good", "too bad"])
@pytest.mark.parametrize("others", ["random", "equal", "ascending"])
def test_rows_built_to_fool_the_sample(check, up, rng, drawn, others):
    keys = patterned(rng, others, (2, 100_000))
    keys[:, drawn_positions(100_000)] = rng.uniform(*drawn, 4096)
    for k in (5000, 50_000, 99_000):
        check(up, keys, k, arrangements=["index"])


@pytest.mark.sanitized
def test_pieces_with_more_keys_in_the_bracket_than_they_have_room_for(check, up, rng):
    keys = rng.integers(0, 2**40, (1, 2_000_000))
    keys[0, 500_000:1_100_000] += 2**41
    # The sample has only the best keys and the worst, so nearly all lie between its two.
    keys[0, drawn_positions(2_000_000)] = np.where(np.arange(4096) % 100, -1, 2**62)
    check(up, keys, 20_000, arrangements=["index"])


def test_rows_that_start_within_a_pack_with_offsets_for_their_indices(family, up, rng, launches):
    keys = hostile(rng, 2 * 40_001 + 1, "f2")
    rows = keys[1:].reshape(2, -1)
    on_device = up(keys)
    view = type(on_device)(rows.shape, rows.dtype, buffer=on_device.usm_data, offset=1)
    offsets = np.array([-3, 2**40])
    found = sa.top_k(view, 3000, index_offset=up(offsets), return_values=False)
    assert_same(found.indices, stable_order(rows, True)[:, :3000] + offsets[:, None])
    require_brackets(launches)
