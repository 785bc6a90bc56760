// The arguments that sampling's entry points share. Host code only.
#pragma once

#include <cmath>

#include "call/rows.hpp"
#include "ops/sample/sample.hpp"

namespace sa {

inline Index tokens_in(const Array& array) {
  if (array.rank() == 0) throw ValueError(array.name, " has shape (); it needs an axis of tokens");
  const Index tokens = array.shape[array.rank() - 1];
  if (tokens <= kMostTokens) return tokens;
  throw ValueError(array.name, " has rows of ", tokens, "; they may have at most ", kMostTokens);
}

// The array has a last axis of its own, and its others broadcast to `outer`.
inline const Array& for_each_row(const Array& array, const Shape& outer) {
  require_broadcasts(array, outer.with(outer.size(), tokens_in(array)));
  return array;
}

inline SpacedRows spaced_rows(Call& call, const Array& array, const Shape& outer) {
  SpacedRows rows{nullptr, array.dtype(), array.shape[array.rank() - 1]};
  if (array.size() == rows.length) {  // one serves all
    rows.data = call.dense(array).data;
  } else {
    rows.data = call.spaced(array.broadcast(outer.with(outer.size(), rows.length)), rows.step).data;
  }
  return rows;
}

// The logits, their mask, and the settings that filter them.
class LogitsArguments {
 public:
  LogitsArguments(Call& call, bool has_positions)
      : logits(call.array("logits")),
        dtype(dtype_of_floats(call, logits)),
        tokens(tokens_in(logits)),
        rows(logits.shape.without(logits.rank() - 1)),
        positions(has_positions ? positions_in(logits) : 1),
        sequences(has_positions ? rows.without(rows.size() - 1) : rows),
        temperature_(call, call.value("temperature"), sequences, 1, {0, INFINITY}),
        top_k_(call, "top_k", sequences, 0),
        top_p_(call, call.value("top_p"), sequences, 1, {0, 1}),
        min_p_(call, call.value("min_p"), sequences, 0, {0, 1}) {
    if (!call.value("allowed")) return;
    const Array& allowed = allowed_.emplace(call.array("allowed"));
    if (!allowed.dtype().is_integer() || allowed.element->bytes != 4) {
      throw TypeError("allowed has dtype ", allowed.dtype_name(),
                      "; it must be int32, with a bit for each token");
    }
    if (const Index words = ceil_div<Index>(tokens, 32); tokens_in(allowed) != words) {
      throw ValueError("allowed has shape ", allowed.shape, ", but ", tokens,
                       " tokens need rows of ", words, " words");
    }
    // With fewer axes, a mask for each sequence would pass for one for each position.
    if (has_positions && allowed.rank() != logits.rank() && allowed.rank() > 1) {
      throw ValueError("allowed has shape ", allowed.shape, "; it needs the axes of logits, ",
                       logits.shape);
    }
    for_each_row(allowed, rows);
  }

  SampleRequest on_device(Call& call, bool needs_dense = false) const {
    SampleRequest request{.logits = needs_dense
                                        ? SpacedRows{call.dense(logits).data, {}, tokens, tokens}
                                        : spaced_rows(call, logits, rows),
                          .rows = rows.product(),
                          .positions = static_cast<u32>(positions),
                          .temperature = temperature_.on_device(call),
                          .top_k = top_k_.on_device(call),
                          .top_p = top_p_.on_device(call),
                          .min_p = min_p_.on_device(call)};
    request.logits.dtype = dtype;
    if (allowed_) {
      const SpacedRows words = spaced_rows(call, *allowed_, rows);
      request.allowed = static_cast<const u32*>(words.data), request.allowed_step = words.step;
    }
    return request;
  }

  const Array logits;
  const DType dtype;
  const Index tokens;
  const Shape rows;
  const Index positions;
  const Shape sequences;

 private:
  static Index positions_in(const Array& logits) {
    const Index positions = logits.rank() < 2 ? 0 : logits.shape[logits.rank() - 2];
    if (positions > 0 && positions <= kLongestDraft + 1) return positions;
    throw ValueError("logits has shape ", logits.shape,
                     "; it must be (..., k + 1, tokens), for drafts of k up to ", kLongestDraft);
  }

  const RealArgument temperature_;
  const PerRowArgument top_k_;
  const RealArgument top_p_;
  const RealArgument min_p_;
  std::optional<Array> allowed_;
};

class PenaltyArguments {
 public:
  PenaltyArguments(Call& call, const Shape& rows)
      : rows_(rows),
        repetition_(call, call.value("repetition_penalty"), rows, 1, {0, INFINITY, false, false}),
        presence_(call, call.value("presence_penalty"), rows, 0, kFinite),
        frequency_(call, call.value("frequency_penalty"), rows, 0, kFinite) {
    if (const Value given = call.value("prompt")) prompt_ = list(call, given);
    if (const Value given = call.value("generated")) generated_ = list(call, given);
    const Value bias = call.value("bias");
    if (!bias) return;
    if (!bias.is_sequence() || bias.integer != 2)
      throw TypeError("bias must be a pair (tokens, values), not ", call.caller.type_name(bias));
    biased_ = list(call, call.caller.item(bias, 0, "bias[0]"));
    biases_ =
        for_each_row(call.caller.describe(call.caller.item(bias, 1, "bias[1]"), Use::kRead), rows);
    if (!biases_->dtype().is_float() && !biases_->dtype().is_integer())
      throw TypeError("bias[1] has dtype ", biases_->dtype_name(), "; it must hold real numbers");
    if (tokens_in(*biases_) != tokens_in(*biased_)) {
      throw ValueError("bias has tokens of shape ", biased_->shape, ", but values of shape ",
                       biases_->shape);
    }
  }

  Penalties on_device(Call& call) const {
    const auto staged = [&](const std::optional<Array>& array) {
      return array && array->size() ? spaced_rows(call, *array, rows_) : SpacedRows{};
    };
    return {staged(biased_),
            staged(biases_),
            staged(prompt_),
            staged(generated_),
            repetition_.on_device(call),
            presence_.on_device(call),
            frequency_.on_device(call)};
  }

 private:
  static constexpr Interval kFinite{-INFINITY, INFINITY, false, false};

  Array list(Call& call, const Value& given) const {
    return for_each_row(call.any_integers(given), rows_);
  }

  const Shape& rows_;
  const RealArgument repetition_;
  const RealArgument presence_;
  const RealArgument frequency_;
  std::optional<Array> biased_, biases_, prompt_, generated_;
};

// Where a row's random number comes from.
class ChanceArguments {
 public:
  ChanceArguments(Call& call, const LogitsArguments& given)
      : rows_(given.rows),
        rng_(call.value("rng")),
        seed_(call, "seed", given.sequences, -1),
        step_(call, "step", given.sequences, 0) {
    seed_.require_from(kMin<Index>), step_.require_from(0);
    const Value uniform = call.value("uniform");
    if (uniform && rng_) throw TypeError("give either uniform or rng, not both");
    if (uniform) uniform_.emplace(call, uniform, rows_, 0, kUniform);
  }

  // It comes last, so that a refused call leaves the generator as it was.
  void add_to(SampleRequest& request, Call& call) const {
    request.seed = seed_.on_device(call), request.step = step_.on_device(call);
    if (!seed_.may_be_negative()) return;
    request.uniform =
        uniform_
            ? uniform_->on_device(call)
            : RealArgument(call, call.caller.draw(rng_, rows_), rows_, 0, kUniform).on_device(call);
  }

 private:
  static constexpr Interval kUniform{0, 1, false};

  const Shape& rows_;
  const Value rng_;
  const PerRowArgument seed_;
  const PerRowArgument step_;
  std::optional<RealArgument> uniform_;
};

}  // namespace sa
