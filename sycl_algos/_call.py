"""One call of a primitive: where it runs, and how its arrays get to the kernels and back."""

from dataclasses import dataclass
from types import TracebackType
from typing import Any

import dpctl
import dpctl.memory
import numpy as np
from numpy.typing import NDArray

from . import _dpctl, _native
from ._dtypes import DType
from ._lanes import DeviceError, Lane, choose_queue, lane_for
from ._views import (
    Shape,
    View,
    is_writable,
    to_last,
    view_of_host,
    view_of_interface,
    view_of_usm,
)

# In the order of dpctl's rule: a result has the first of these that an input has.
_DEVICE, _SHARED, _HOST, _UNDECIDED = range(4)
_USM_TYPES = {
    dpctl.memory.MemoryUSMDevice: _DEVICE,
    dpctl.memory.MemoryUSMShared: _SHARED,
    dpctl.memory.MemoryUSMHost: _HOST,
}
_NAMED_ERRORS = (
    TypeError,
    ValueError,
    OverflowError,
    MemoryError,
    DeviceError,
    _dpctl.ExecutionPlacementError,
)


@dataclass(slots=True)
class Output:
    work: View  # what the kernels write: dense, with the rows along its last axis
    target: View | None  # where that must then go, if anywhere
    result: Any


class Call:
    """Take the arrays, check them, `start`, submit, `deliver`; all within a `with` block.

    Errors leave that block with the function's name in front.
    """

    __slots__ = (
        "_dpnp",
        "_held",
        "_in_use",
        "_queue",
        "_usm",
        "lane",
        "name",
        "native",
        "result_usm",
    )

    lane: Lane
    native: _native.Lane
    result_usm: int

    def __init__(self, name: str) -> None:
        self.name = name
        self._queue: Any = None  # of the device arrays; None if there is none
        self._dpnp = False
        self._usm = _UNDECIDED
        self._held: list[Any] = []
        self._in_use: list[View] = []  # the caller's memory that kernels use directly

    def __enter__(self) -> "Call":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is not None and kind in _NAMED_ERRORS:
            error.args = (f"{self.name}: {error}",)
        if hasattr(self, "lane"):
            self.lane.end(self._held)

    def take(self, name: str, array: Any, *, is_input: bool = True) -> View:
        usm = array if isinstance(array, _dpctl.usm_ndarray) else _dpctl.usm_ndarray_of(array)
        if usm is not None:
            view, queue, memory = view_of_usm(usm), usm.sycl_queue, usm.usm_data
        elif hasattr(array, "__sycl_usm_array_interface__"):
            view, memory = view_of_interface(array), dpctl.memory.as_usm_memory(array)
            queue = array.__sycl_usm_array_interface__["syclobj"]
            if not isinstance(queue, dpctl.SyclQueue):
                queue = dpctl.get_device_cached_queue((memory.sycl_context, memory.sycl_device))
        else:
            try:
                return view_of_host(np.asarray(array))
            except ValueError as error:
                raise ValueError(f"{name} is not an array: {error}") from None

        if self._queue is None:
            self._queue, self._dpnp = queue, usm is not None and usm is not array
        elif queue is not self._queue and queue != self._queue:
            raise _dpctl.ExecutionPlacementError(
                f"{name} is on another queue (device {queue.sycl_device.name}) than the arrays "
                f"before it (device {self._queue.sycl_device.name}); move it with to_device"
            )
        if is_input:
            usm_type = _USM_TYPES.get(type(memory), _DEVICE)
            if usm_type < self._usm:
                self._usm = usm_type
        self._held.append(array)
        return view

    def require_writable(self, name: str, array: Any, view: View) -> None:
        if view.host is not None and not isinstance(array, np.ndarray):
            raise TypeError(
                f"{name} is written to, so it must be an array, not {type(array).__name__}"
            )
        if not is_writable(view):
            raise ValueError(f"{name} is written to, but it is read-only")
        if view.repeats_elements():
            raise ValueError(
                f"{name} is written to, but a stride of zero makes elements share memory"
            )

    def take_out(self, name: str, out: Any) -> tuple[Any, View] | None:
        if out is None:
            return None
        view = self.take(name, out, is_input=False)
        self.require_writable(name, out, view)
        return out, view

    def start(self, device: Any, sycl_queue: Any) -> None:
        queue = self._queue
        if queue is None or device is not None or sycl_queue is not None:
            queue = choose_queue(queue, device, sycl_queue)
        lane = lane_for(queue)
        lane.begin()
        self.lane, self.native = lane, lane.native
        self.result_usm = _DEVICE if self._usm == _UNDECIDED else self._usm

    def scratch(self, shape: Shape, dtype: DType, usm: int = _DEVICE) -> View:
        """Pooled memory. Later work on the lane may reuse it as soon as the view is dropped."""
        view = View(None, 0, shape, dtype)
        if view.nbytes >> 63:
            raise MemoryError(f"cannot allocate an array of shape {shape} and dtype {dtype}")
        view.owner = block = self.native.allocate(view.nbytes, usm)
        view.address = block.address
        return view

    def dense(self, view: View) -> View:
        """`view` as the kernels need it, copied only if it must be."""
        if view.is_dense():
            self._in_use.append(view)
            return view
        copy = self.scratch(view.shape, view.dtype)
        # Kernels are given its address, so it must outlast the rest of the call.
        self._in_use.append(copy)
        if view.host is None:
            self.copy(copy, view)
            return copy
        # A call with device results returns before the upload, and the caller may then write.
        staged = view.host.astype(view.dtype, order="C", copy=self._queue is not None)
        self._held.append(staged)
        self.native.transfer(copy.address, staged.ctypes.data, staged.nbytes)
        return copy

    def copy(self, to: View, source: View, *, only_changes: bool = False) -> None:
        axes = list(zip(to.shape, to.strides, source.strides, strict=True))
        self.native.copy(to.address, source.address, axes, to.dtype.itemsize, only_changes)

    def download(self, source: View, into: NDArray[Any] | None = None) -> NDArray[Any]:
        """Waits."""
        direct = into is not None and into.flags.c_contiguous and into.dtype == source.dtype
        staged = into if direct and into is not None else np.empty(source.shape, source.dtype)
        self._held.append(staged)
        self.native.transfer(staged.ctypes.data, source.address, staged.nbytes)
        self.native.wait()
        self._held.pop()
        if into is not None and not direct:
            into[...] = staged
        return staged

    def output(
        self,
        name: str,
        out: tuple[Any, View] | None,
        shape: Shape,
        dtype: DType,
        axis: int,
        may_replace: View | None = None,
    ) -> Output:
        """Plans a result, once all inputs are dense. The kernels can write over `may_replace`."""
        native = dtype if dtype.isnative else dtype.newbyteorder("=")
        along_last = axis == len(shape) - 1
        if out is not None:
            result, target = out
            if target.declared_dtype != dtype and not (
                target.host is None and target.dtype == native
            ):
                raise TypeError(
                    f"{name} has dtype {target.declared_dtype}, but the result has {dtype}"
                )
            if target.shape != shape:
                raise ValueError(f"{name} has shape {target.shape}, but the result has {shape}")
            target = target.with_last(axis)
            if target.is_dense() and self._is_free(target, may_replace):
                return Output(target, None, result)
        elif self._queue is None:
            work = self.scratch(to_last(shape, axis), native)
            result = np.empty(shape, dtype)
            return Output(work, view_of_host(result).with_last(axis), result)
        else:
            target = self.scratch(shape, native, self.result_usm)
            result = self.publish(target)
            if along_last:
                return Output(target, None, result)
            target = target.with_last(axis)
        return Output(self.scratch(to_last(shape, axis), native), target, result)

    def _is_free(self, target: View, may_replace: View | None) -> bool:
        overlapped = [view for view in self._in_use if view.shares_memory(target)]
        return not overlapped or (
            overlapped == [may_replace] and overlapped[0].address == target.address
        )

    def deliver(self, output: Output) -> Any:
        target = output.target
        if target is not None and target.host is not None:
            self.download(output.work, target.host)
        elif target is not None:
            self.copy(target, output.work)
        return output.result

    def publish(self, view: View, host_dtype: DType | None = None) -> Any:
        """The array of the caller's kind for a view of a whole pooled block."""
        if self._queue is None:
            return self.download(view).astype(host_dtype or view.dtype, copy=False)
        if view.address == 0:
            view = self.scratch(view.shape, view.dtype, self.result_usm)
        model = self.lane.model(view.dtype, self.result_usm)
        # Exactly the result's bytes, since dpnp copies an array's whole allocation to the host.
        array = _native.array_like(
            model, view.shape, view.owner, view.nbytes or view.dtype.itemsize
        )
        return _dpctl.as_dpnp(array) if self._dpnp else array


def require_apart(first: Output, second: Output) -> None:
    if (first.target or first.work).shares_memory(second.target or second.work):
        raise ValueError("the two arrays of out overlap")
