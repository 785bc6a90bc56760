"""Lets the process fork and exit only between calls, with none of their work pending."""

import atexit
import os

from .. import _dpctl, _native
from .._arrays import queues


class _AfterAllHandlers:
    """Python drops the exit handlers once it has run them all, and then stops the daemon threads.

    Until then a handler may still need one of those to make a call.
    """

    def __init__(self) -> None:
        self.is_exiting = False  # multiprocessing drops them in a new child, too
        self.wait_for_dpctl = _dpctl.defer_exit_wait()

    def __call__(self) -> None:
        self.is_exiting = True

    def __del__(self) -> None:
        if self.is_exiting:
            _native.close_gate(for_good=True)
            _native.drain()
            self.wait_for_dpctl()


def _before_fork() -> None:
    """The child has none of the driver's threads, so what is pending would never finish there."""
    _native.close_gate(for_good=False)
    _native.drain()
    for queue in queues.known_queues():
        if queue.sycl_device.is_cpu:
            _dpctl.finish(queue)


def watch() -> None:
    atexit.register(_AfterAllHandlers())
    os.register_at_fork(
        before=_before_fork, after_in_parent=_native.open_gate, after_in_child=_native.enter_child
    )
