#include "array/array.hpp"
#include "call/columns.hpp"
#include "ops/select/select.hpp"

namespace sa {
namespace {

// The results are the columns or else the row numbers, and with `size` the count.
const Operation kSelect("select", [](Call& call) {
  const Array mask = mask_of(call, "mask");
  MovedColumns columns(call);
  const bool has_columns = !columns.arrays.empty();
  if (has_columns && columns.rows != mask.size())
    throw ValueError("mask has ", mask.size(), " rows, but columns has ", columns.rows);
  const Element& index = call.index_element_for(has_columns ? 0 : mask.size());
  const std::optional<Size> size = size_of(call);
  columns.state_results(call, size ? std::optional(Shape{*size}) : std::nullopt);
  if (!has_columns)
    columns.results = {size ? &call.result({*size}, index) : &call.result_of_found_length(index)};
  Result* count = size ? &call.result({}, call.caller.element("int64")) : nullptr;

  Launcher& launcher = call.start();
  const Marks marks = mark(launcher, as_mask(call.dense(mask)), mask.size());
  columns.stage(call);
  const Index length = size ? size->value : launcher.download(marks.total(), 1)[0];
  for (Result* each : columns.results) size ? call.make(*each) : call.make_found(*each, length);
  Index* total = count ? as_positions(call.make(*count)) : nullptr;
  const auto list = [&](Indices to) {
    list_marked(launcher, marks, to, length);
    if (size)
      pad_selection(launcher, marks, to.data, to.bytes(), length, -1,
                    std::exchange(total, nullptr));
    return to;
  };
  if (!has_columns) list(as_indices(columns.results[0]->work));
  Indices numbers;
  for (std::size_t nth = 0; const Array& from : columns.arrays) {
    std::byte* to = columns.results[nth++]->work.data;
    const Index bytes = columns.row_bytes(from);
    if (word_bytes(to, from.data, bytes)) {
      keep_marked(launcher, marks, to, from.data, bytes, length);
      if (size) pad_selection(launcher, marks, to, bytes, length, 0, std::exchange(total, nullptr));
    } else if (bytes && length) {
      if (!numbers.data) numbers = list({launcher.scratch<Index>(length)});
      gather(launcher, to, from.data, numbers, length, bytes, columns.rows);
    }
  }
  if (total) pad_selection(launcher, marks, nullptr, 1, 0, 0, total);
});

}  // namespace
}  // namespace sa
