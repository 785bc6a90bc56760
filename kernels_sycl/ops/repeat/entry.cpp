#include "call/columns.hpp"
#include "call/rows.hpp"
#include "ops/repeat/repeat.hpp"

namespace sa {
namespace {

const Operation kRepeat("repeat", [](Call& call) {
  MovedColumns columns(call);
  const bool has_columns = !columns.arrays.empty();
  Offsets offsets(call, "rows", kMax<Index>, call.flag("check"));
  if (has_columns && offsets.count.value != columns.rows) {
    throw ValueError("offsets has ", offsets.array.size(), " entries, but ", columns.rows,
                     " rows need ", columns.rows + 1);
  }
  const std::optional<Size> size = size_of(call);
  const Element& index = call.caller.element("int64");
  columns.state_results(call, size ? std::optional(Shape{*size}) : std::nullopt);
  if (!has_columns)
    columns.results = {size ? &call.result({*size}, index) : &call.result_of_found_length(index)};

  Launcher& launcher = call.start();
  Partition segments = repaired(launcher, offsets.stage(call));
  columns.stage(call);
  segments.elements = size ? size->value : segments.offsets.typed([&](auto* data) -> Index {
    return launcher.download(data + segments.count, 1)[0];
  });
  const Index length = segments.elements;
  for (Result* each : columns.results) size ? call.make(*each) : call.make_found(*each, length);
  if (!has_columns) repeat(launcher, segments, columns.results[0]->work.data, nullptr, index.bytes);
  Index* owners = nullptr;
  for (std::size_t nth = 0; const Array& from : columns.arrays) {
    std::byte* to = columns.results[nth++]->work.data;
    const Index bytes = columns.row_bytes(from);
    if (word_bytes(to, from.data, bytes)) {
      repeat(launcher, segments, to, from.data, bytes);
    } else if (bytes && length) {
      if (!owners)
        repeat(launcher, segments, owners = launcher.scratch<Index>(length), nullptr, index.bytes);
      gather(launcher, to, from.data, {owners}, length, bytes, columns.rows);
    }
  }
});

}  // namespace
}  // namespace sa
