#include "call/rows.hpp"
#include "group/key_order.hpp"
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

// Very many are checked where they are, by their least and their greatest.
RealPerRow staged_shares_of(Call& call, const Array& given) {
  const DType dtype = given.dtype();
  const RealPerRow shares{0, call.dense(given).data, dtype};
  ImageRange* found = call.launcher().scratch<ImageRange>(1);
  find_range(call.launcher(), found, shares.data, dtype, given.size(), Among::kAll);
  const ImageRange range = call.launcher().download(found, 1)[0];
  for (const u64 image : {range.low, range.high}) {
    const u64 bits = with_width(dtype.bytes, [&]<class Bits>(Bits) -> u64 {
      return Bits(KeyOrder<u64>({dtype}).usual_keys<Bits>(image));
    });
    require_within("q", RealPerRow{bits, nullptr, dtype}.at<double>(0), {0, 1});
  }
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
  const bool are_many = many_shares(launcher, q.size());
  const RealPerRow shares =
      are_many && !q.on_host ? staged_shares_of(call, q) : shares_of(call, q, downloaded);
  const void* on_device = !are_many ? nullptr : q.on_host ? call.dense(q).data : shares.data;
  const Rows rows = layout.rows(call);
  const void* keys = layout.dense(call, given).data;
  quantile(launcher, {keys, dtype, rows, shares, q.size(), method, skipna, call.make(result).data,
                      dtype.is_float() ? dtype : result.element->dtype(), on_device});
});

}  // namespace
}  // namespace sa
