"""PyTorch's and CuPy's streams and graphs, behind one interface."""

import contextlib


class Torch:
    def __init__(self):
        import torch

        self.xp, self.cuda = torch, torch.cuda
        self.stream = self.cuda.Stream()

    @contextlib.contextmanager
    def side_stream(self):
        self.cuda.synchronize()
        with self.cuda.stream(self.stream):
            yield
        self.cuda.synchronize()

    def capture(self, function):
        graph = self.cuda.CUDAGraph()
        with self.cuda.graph(graph, stream=self.stream):
            return function(), graph.replay

    def bytes(self, count):
        return self.xp.empty(count, dtype=self.xp.uint8, device="cuda")

    def release(self):
        self.cuda.empty_cache()


class Cupy:
    def __init__(self):
        import cupy

        self.xp, self.cuda = cupy, cupy.cuda
        self.stream = self.cuda.Stream(non_blocking=True)

    @contextlib.contextmanager
    def side_stream(self):
        self.cuda.Device().synchronize()
        with self.stream:
            yield
        self.stream.synchronize()

    def capture(self, function):
        with self.side_stream():
            self.stream.begin_capture()
            try:
                results = function()
            finally:
                graph = self.stream.end_capture()
        return results, graph.launch

    def bytes(self, count):
        return self.xp.empty(count, "u1")

    def release(self):
        self.xp.get_default_memory_pool().free_all_blocks()
