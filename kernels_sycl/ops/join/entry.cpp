#include "call/columns.hpp"
#include "ops/join/join.hpp"

namespace sa {
namespace {

// NumPy reads an empty list as floats, so an empty side takes the other's dtype.
void require_paired(Array& left, Array& right) {
  if (left.size() == 0) left.element = right.element->native;
  if (right.size() == 0) right.element = left.element->native;
  require_comparable(left, right);
  if (left.dtype().is_float() == right.dtype().is_float()) return;
  throw TypeError(left.name, " has dtype ", left.dtype_name(), ", but ", right.name, " has ",
                  right.dtype_name(), "; cast one, since an integer is not paired with a float");
}

const Operation kJoin("join", [](Call& call) {
  KeyColumns left(call, "left"), right(call, "right");
  if (left.arrays.size() != right.arrays.size())
    throw ValueError("left has ", left.arrays.size(), " columns, but right has ",
                     right.arrays.size());
  for (std::size_t nth = 0; nth < left.arrays.size(); ++nth)
    require_paired(left.arrays[nth], right.arrays[nth]);
  const How how = call.choice<How>(
      "how",
      {{"inner", How::kInner}, {"left", How::kLeft}, {"semi", How::kSemi}, {"anti", How::kAnti}});
  if (right.rows > kMostRightRows)
    throw ValueError("right has ", right.rows, " rows; it may have at most ", kMostRightRows);
  const bool has_right = how == How::kInner || how == How::kLeft;
  const Element& index = call.index_element_for(left.rows);
  Result& lefts = call.result_of_found_length(index);
  Result& rights = has_right ? call.result_of_found_length(index) : call.result({{}, nullptr, {}});

  Launcher& launcher = call.start();
  join(launcher, key_table(call, left), key_table(call, right), how, [&](Index count) -> Pairs {
    const u64 most = launcher.device().global_bytes / index.bytes / (1 + has_right);
    if (static_cast<u64>(count) > most)
      throw MemoryError("the result has ", count, " rows, which the device cannot hold");
    return {as_indices(call.make_found(lefts, count)),
            has_right ? as_indices(call.make_found(rights, count)) : Indices{}};
  });
});

}  // namespace
}  // namespace sa
