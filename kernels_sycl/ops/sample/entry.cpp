#include <cmath>

#include "call/rows.hpp"
#include "ops/sample/beams.hpp"
#include "ops/sample/sample.hpp"

namespace sa {
namespace {

constexpr Interval kShare{0, 1};
constexpr Interval kUniform{0, 1, false};

DType dtype_of_logits(const Call& call, const Array& logits) {
  const DType dtype = viewed_element(call, logits).dtype();
  if (!dtype.is_float()) {
    throw TypeError("logits has dtype ", logits.dtype_name(),
                    "; it must be float16, bfloat16, float32 or float64");
  }
  return dtype;
}

Index tokens_in(const Array& logits) {
  const Index tokens = logits.shape[logits.rank() - 1];
  if (tokens > kMostTokens)
    throw ValueError("logits has rows of ", tokens, "; they may have at most ", kMostTokens);
  return tokens;
}

Launcher& start_on(Call& call, DType logits) {
  Launcher& launcher = call.start();
  if (logits.bytes == 8 && !launcher.device().has_fp64)
    throw DeviceError("logits has dtype float64, which ", launcher.device().name, " lacks");
  return launcher;
}

const Operation kSample("sample", [](Call& call) {
  const Array logits = call.array("logits");
  const DType dtype = dtype_of_logits(call, logits);
  if (logits.rank() == 0) throw ValueError("logits has shape (); it needs an axis of tokens");
  const Index tokens = tokens_in(logits);
  const Shape outer = logits.shape.without(logits.rank() - 1);
  const RealArgument temperature(call, call.value("temperature"), outer, 1, {0, INFINITY});
  const PerRowArgument top_k(call, "top_k", outer, 0);
  const RealArgument top_p(call, call.value("top_p"), outer, 1, kShare);
  const RealArgument min_p(call, call.value("min_p"), outer, 0, kShare);
  const Value rng = call.value("rng");
  std::optional<RealArgument> uniform;
  if (const Value given = call.value("uniform")) {
    if (rng) throw TypeError("give either uniform or rng, not both");
    uniform.emplace(call, given, outer, 0, kUniform);
  }
  Result& result = call.result(outer, call.index_element("index_dtype"), call.out());

  Launcher& launcher = start_on(call, dtype);
  SampleRequest request{.logits = call.dense(logits).data,
                        .dtype = dtype,
                        .rows = outer.product(),
                        .tokens = tokens,
                        .temperature = temperature.on_device(call),
                        .top_k = top_k.on_device(call),
                        .top_p = top_p.on_device(call),
                        .min_p = min_p.on_device(call)};
  request.results = as_indices(call.make(result));
  // Last, so that a refused call leaves the generator as it was.
  if (!uniform) uniform.emplace(call, call.caller.draw(rng, outer), outer, 0, kUniform);
  request.uniform = uniform->on_device(call);
  sample(launcher, request);
});

const Operation kBeamStep("beam_step", [](Call& call) {
  const Array logits = call.array("logits");
  const DType dtype = dtype_of_logits(call, logits);
  const int rank = logits.rank();
  if (rank < 2)
    throw ValueError("logits has shape ", logits.shape, "; it needs axes of beams and of tokens");
  const Index beams = logits.shape[rank - 2], tokens = tokens_in(logits);
  const Shape rows = logits.shape.without(rank - 1), requests = rows.without(rank - 2);
  if (!call.value("scores")) throw TypeError("scores is None; it must be a number or an array");
  const RealArgument scores(call, call.value("scores"), rows, 0, {-INFINITY, INFINITY});
  const Value k = call.integer("k");
  if (k.integer < 0 || k.integer > beams * tokens) {
    throw ValueError("k=", call.caller.repr(k), " must lie between 0 and the ", beams * tokens,
                     " continuations of ", beams, " beams with ", tokens, " tokens");
  }
  const Element& index = call.index_element("index_dtype");
  if (beams * tokens - 1 > highest_index(index)) {
    throw OverflowError(beams, " beams with ", tokens,
                        " tokens do not fit in index_dtype=", index.name);
  }
  const Shape shape = requests.with(rank - 2, k.size());
  Result& values =
      call.result(shape, call.caller.element(dtype.bytes == 8 ? "float64" : "float32"));
  Result& choices = call.result(shape, index);

  Launcher& launcher = start_on(call, dtype);
  BeamRequest request{.logits = call.dense(logits).data,
                      .dtype = dtype,
                      .requests = requests.product(),
                      .beams = beams,
                      .tokens = tokens,
                      .scores = scores.on_device(call),
                      .k = k.integer};
  request.values = call.make(values).data;
  request.choices = as_indices(call.make(choices));
  beam_step(launcher, request);
});

}  // namespace
}  // namespace sa
