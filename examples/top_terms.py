"""The most frequent terms in some text files: by default, the standard library's sources."""

import argparse
import io
import re
import sys
import sysconfig
import time
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dpctl
import dpnp
import numpy as np

import sycl_algos as sa


def standard_library() -> list[Path]:
    root = Path(sysconfig.get_path("stdlib"))
    skipped = {"site-packages", "dist-packages", "test", "tests"}
    return sorted(p for p in root.rglob("*.py") if skipped.isdisjoint(p.relative_to(root).parts))


def read_text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding)
    except OSError as error:
        sys.exit(f"top_terms: {path}: {error.strerror}")
    except (UnicodeDecodeError, LookupError) as error:
        sys.exit(f"top_terms: {path}: {error}; name its encoding with --encoding")
    if "\0" in text:
        sys.exit(f"top_terms: {path} holds NUL characters; if it is text, pass --encoding")
    return unicodedata.normalize("NFC", text)


def timed(step: str, queue: Any, run: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = run()
    queue.wait()
    print(f"  {step:<20} {(time.perf_counter() - start) * 1e3:8.2f} ms")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--device", help="a filter string such as cpu, gpu or cuda:gpu")
    parser.add_argument("--top", type=int, default=10, help="how many terms to show")
    parser.add_argument("--encoding", default="utf-8", help="of the files, such as utf-16")
    options = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if options.top < 0:
        parser.error("--top must not be negative")
    try:
        queue = dpnp.get_normalized_queue_device(device=options.device)
    except (dpctl.SyclDeviceCreationError, dpctl.SyclQueueCreationError):
        sys.exit(
            f"top_terms: no device {options.device or 'at all'}; try `python -m sycl_algos doctor`"
        )

    # On the host: each term gets an id, and each file is one bag of ids.
    files = options.files or standard_library()
    bags = [re.findall(r"[^\W\d]\w*", read_text(path, options.encoding).lower()) for path in files]
    vocabulary: dict[str, int] = {}
    host_ids = [vocabulary.setdefault(term, len(vocabulary)) for bag in bags for term in bag]
    print(f"{len(host_ids):,} terms, {len(vocabulary):,} distinct, in {len(files):,} files")

    def upload(array: Any) -> Any:
        return dpnp.asarray(array, sycl_queue=queue)

    ids = upload(np.array(host_ids, np.int32))
    ones = upload(np.ones(len(host_ids), np.int32))
    offsets = upload(np.cumsum([0, *map(len, bags)]))
    k = min(options.top, len(vocabulary))

    print(f"On {queue.sycl_device.name.strip()} ({queue.sycl_device.filter_string}):")
    rows = [len(vocabulary)]
    timed(
        "bounds_check_indices", queue, lambda: sa.bounds_check_indices(rows, ids, offsets, "fatal")
    )
    in_order = timed("sort", queue, lambda: sa.sort(ids))
    distinct, counts = timed(
        "reduce_by_segment", queue, lambda: sa.reduce_by_segment(in_order, ones)
    )
    top_counts, places = timed("top_k", queue, lambda: sa.top_k(counts, k))

    names = list(vocabulary)
    terms = [names[i] for i in dpnp.asnumpy(distinct)]
    top = list(
        zip(
            (terms[i] for i in dpnp.asnumpy(places)), dpnp.asnumpy(top_counts).tolist(), strict=True
        )
    )
    print("Top terms:")
    for term, count in top:
        print(f"  {count:>9,}  {term}")

    # Both break a tie in favour of the term that came first.
    expected = Counter(term for bag in bags for term in bag)
    if dict(
        zip(terms, dpnp.asnumpy(counts), strict=True)
    ) != expected or top != expected.most_common(k):
        sys.exit("top_terms: the counts differ from those of collections.Counter")
    print("All counts agree with collections.Counter.")


if __name__ == "__main__":
    main()
