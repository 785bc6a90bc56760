#include "call/rows.hpp"
#include "ops/quantile/quantile.hpp"

namespace sa {
namespace {

// For the host to read. `downloaded` may hold them.
RealPerRow shares_of(Call& call, const Array& given, std::vector<std::byte>& downloaded) {
  if (!given.on_host) downloaded = call.launcher().download(call.dense(given).data, given.bytes());
  const RealPerRow shares{0, given.on_host ? call.readable(given).data : downloaded.data(),
                          given.dtype()};
  for (Index i = 0, count = given.size(); i < count; ++i)
    require_within("q", shares.at<double>(i), {0, 1});
  return shares;
}

const Operation kQuantile("quantile", [](Call& call) {
  const Array given = call.array("a");
  const DType dtype = viewed_element(call, given).dtype();
  if (dtype.kind != Kind::kBfloat) require_real(given);
  const Array q = call.array("q");
  if (!q.dtype().is_float() && !q.dtype().is_integer())
    throw TypeError("q has dtype ", q.dtype_name(),
                    "; it must be a real number or a sequence of them");
  if (q.rank() > 1) throw ValueError("q has shape ", q.shape, "; it must be a number or 1-D");
  const auto method = call.choice<Method>("method", {{"linear", Method::kLinear},
                                                     {"lower", Method::kLower},
                                                     {"higher", Method::kHigher},
                                                     {"midpoint", Method::kMidpoint},
                                                     {"nearest", Method::kNearest}});
  const bool skipna = call.flag("skipna");
  if (!q.on_host) call.will_wait("to read q. Pass it from the host.");
  Layout layout(call, given);
  Result& result = call.result(q.rank() ? layout.outer.with(0, q.shape.at(0)) : layout.outer,
                               dtype.is_float() ? *given.element->native : Call::kWidestReal);

  Launcher& launcher = call.start();
  std::vector<std::byte> downloaded;
  const RealPerRow shares = shares_of(call, q, downloaded);
  const void* on_device = many_shares(launcher, q.size()) ? call.dense(q).data : nullptr;
  const Rows rows = layout.rows(call);
  const void* keys = layout.dense(call, given).data;
  quantile(launcher, {keys, dtype, rows, shares, q.size(), method, skipna, call.make(result).data,
                      dtype.is_float() ? dtype : result.element->dtype(), on_device});
});

}  // namespace
}  // namespace sa
