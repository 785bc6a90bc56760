// Integer keys that lie close together name their slots. A sample guesses their range, which saves
// a read; if a key then falls outside it, the true range is found and the rows are read again.
#include "array/array.hpp"
#include "group/convert.hpp"
#include "ops/group_by/group_by.hpp"
#include "ops/scatter/scatter.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

constexpr u64 kMarginShare = 64;  // of a sample's range, at each end

// None if the slots would be too many.
std::vector<Digit> digits_of(Launcher& launcher, const GroupByRequest& request, Among among) {
  const auto& [columns, rows] = request.keys;
  const auto as_integer = [](DType dtype) {
    const bool is_signed = dtype.kind == Kind::kSigned || dtype.kind == Kind::kTime;
    return DType{is_signed ? Kind::kSigned : Kind::kUnsigned, dtype.bytes};
  };
  ImageRange* found = launcher.scratch<ImageRange>(columns.size());
  for (std::size_t nth = 0; const auto& [data, order] : columns)
    find_range(launcher, found + nth++, data, as_integer(order.dtype), rows, among);
  std::vector<Digit> digits;
  Index size = 1;
  for (auto [low, high] : launcher.download(found, columns.size())) {
    const auto& [data, order] = columns[digits.size()];
    const u64 sign = u64{1} << (8 * order.dtype.bytes - 1);
    const u64 margin = among == Among::kSample ? (high - low) / kMarginShare : 0;
    low -= std::min(margin, low), high += std::min(margin, (sign | (sign - 1)) - high);
    // Any byte is True, and NaT comes last.
    if ((order.dtype.kind == Kind::kBool && high > 1) ||
        (order.dtype.kind == Kind::kTime && low == 0))
      return {};
    if (high - low >= 1 << 30 || !Bins::suit(launcher, request.reductions, rows,
                                             columns[0].order.dtype.bytes, size *= high - low + 1))
      return {};
    const u64 flip = as_integer(order.dtype).kind == Kind::kSigned ? sign : 0;
    digits.push_back({data, order.dtype.bytes, low ^ flip, static_cast<u32>(high - low + 1)});
  }
  return digits;
}

}  // namespace

bool group_directly(Launcher& launcher, const GroupByRequest& request, Index* inverse) {
  const auto is_float = [](const KeyColumn& each) { return each.order.dtype.is_float(); };
  if (std::ranges::any_of(request.keys.columns, is_float) ||
      !Bins::suit(launcher, request.reductions, request.keys.rows, 1, 1))
    return false;
  for (const Among among : {Among::kSample, Among::kAll}) {
    const Launcher::Phase phase(launcher);
    const std::vector<Digit> digits = digits_of(launcher, request, among);
    if (digits.empty()) break;
    const Bins bins(launcher, digits, request.where, request.keys.rows, request.reductions);
    const Marks places = mark(launcher, {bins.counts, {}}, bins.size);
    // One wait brings both numbers.
    Index* stray = bins.counts + bins.size;
    for_each(launcher, "group_by.verdict", 1,
             [=](Index) { *stray = *stray ? -1 : *places.total(); });
    const Index groups = launcher.download(stray, 1)[0];
    if (groups < 0) continue;
    const std::vector<void*> keys = request.make_room(groups);
    u32 stride = bins.size;
    for (std::size_t nth = 0; const Digit& digit : digits) {
      for_each(launcher, "group_by.keys", bins.size,
               [=, to = keys[nth++], step = stride /= digit.span](Index slot) {
                 if (const Index place = places.place_of(slot); place >= 0)
                   store_bits(to, digit.bytes, place,
                              digit.low + static_cast<u32>(slot) / step % digit.span);
               });
    }
    bins.write(request.reductions, &places);
    if (inverse) bins.write_places(inverse, places);
    return true;
  }
  return false;
}

}  // namespace sa
