#include <cmath>

#include "ops/sample/arguments.hpp"
#include "ops/sample/beams.hpp"
#include "ops/sample/sample.hpp"

namespace sa {
namespace {

Launcher& start_on(Call& call, DType logits) {
  Launcher& launcher = call.start();
  if (logits.bytes == 8 && !launcher.device().has_fp64)
    throw DeviceError("logits has dtype float64, which ", launcher.device().name, " lacks");
  return launcher;
}

const Operation kSample("sample", [](Call& call) {
  const LogitsArguments given(call, false);
  const PenaltyArguments penalties(call, given.rows);
  const ChanceArguments chance(call, given);
  const Element& index = call.index_element("index_dtype");
  std::optional<Size> count;
  if (const Value asked = call.value("logprobs")) {
    if (asked.type == Value::Type::kBool)
      throw TypeError("logprobs must be an integer: how many of the greatest to report");
    const Value wanted = call.integer("logprobs");
    if (wanted.integer < 0 || wanted.integer > given.tokens) {
      throw ValueError("logprobs=", call.caller.repr(wanted), " must lie between 0 and the ",
                       given.tokens, " tokens of a row");
    }
    count = wanted.size();
  }
  const auto outs = count ? call.outs(4) : std::vector{call.out()};
  Result* results[4] = {&call.result(given.rows, index, outs[0])};
  if (count) {
    const Shape top = given.rows.with(given.rows.size(), *count);
    const Element& real = call.caller.element("float32");
    results[1] = &call.result(given.rows, real, outs[1]);
    results[2] = &call.result(top, call.caller.element("int64"), outs[2]);
    results[3] = &call.result(top, real, outs[3]);
  }

  Launcher& launcher = start_on(call, given.dtype);
  SampleRequest request = given.on_device(call, count && count->value > kMostRanked);
  const Penalties listed = penalties.on_device(call);
  request.results = as_indices(call.make(*results[0]));
  LogProbabilities reported;
  if (count) {
    reported = {reinterpret_cast<float*>(call.make(*results[1]).data), count->value,
                as_positions(call.make(*results[2])),
                reinterpret_cast<float*>(call.make(*results[3]).data)};
  }
  chance.add_to(request, call);
  sample(launcher, request, listed, reported);
});

const Operation kProbabilities("probabilities", [](Call& call) {
  const LogitsArguments given(call, false);
  const PenaltyArguments penalties(call, given.rows);
  Result& result = call.result(given.logits.shape, call.caller.element("float32"), call.out());

  Launcher& launcher = start_on(call, given.dtype);
  const SampleRequest request = given.on_device(call);
  const Penalties listed = penalties.on_device(call);
  probabilities(launcher, request, listed, reinterpret_cast<float*>(call.make(result).data));
});

void require_shape(const Array& array, const Shape& shape, const Array& logits) {
  if (array.shape == shape) return;
  throw ValueError(array.name, " has shape ", array.shape, ", but logits of shape ", logits.shape,
                   " need ", shape);
}

const Operation kVerifyDraft("verify_draft", [](Call& call) {
  const LogitsArguments given(call, true);
  const int rank = given.sequences.size();
  const Shape drafted = given.sequences.with(rank, given.rows[rank] - 1);
  const Array draft = call.any_integers("draft");
  require_shape(draft, drafted, given.logits);
  std::optional<Array> chances;
  DType of_chances;
  if (call.value("draft_probabilities")) {
    chances = call.array("draft_probabilities");
    of_chances = dtype_of_floats(call, *chances, chances->element->bytes == 2);
    require_shape(*chances, drafted.with(rank + 1, given.tokens), given.logits);
  }
  const ChanceArguments chance(call, given);
  Result& tokens = call.result(given.rows, call.caller.element("int64"));
  Result& accepted = call.result(given.sequences, call.caller.element("int64"));

  Launcher& launcher = start_on(call, given.dtype);
  SampleRequest request = given.on_device(call);
  Drafts drafts{spaced_rows(call, draft, given.sequences),
                chances ? spaced_rows(call, *chances, drafted) : SpacedRows{},
                as_positions(call.make(tokens)), as_positions(call.make(accepted))};
  drafts.probabilities.dtype = of_chances;
  chance.add_to(request, call);
  verify_draft(launcher, request, drafts);
});

const Operation kBeamStep("beam_step", [](Call& call) {
  const Array logits = call.array("logits");
  const DType dtype = dtype_of_floats(call, logits);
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
