#include <bit>

#include "call/rows.hpp"
#include "ops/sort/sort.hpp"

namespace sa {
namespace {

// What the three functions share.
class Sorter {
 public:
  Sorter(Call& call, const Array& given)
      : ordering(call, given, call.flag("descending")),
        layout(call, given),
        call_(call),
        given_(given) {
    const int width = 8 * given.element->bytes;
    const Index begin = call.integer("begin_bit").integer;
    const Index end = call.value("end_bit") ? call.integer("end_bit").integer : width;
    if (begin < 0 || begin > end || end > width) {
      throw ValueError("begin_bit=", begin, " and end_bit=", end,
                       " must satisfy 0 <= begin_bit <= end_bit <= ", width, " for dtype ",
                       given.dtype_name());
    }
    if (ordering.element->kind == Kind::kTime && end - begin != width) {
      throw TypeError("begin_bit and end_bit cannot be used with dtype ", given.dtype_name(),
                      "; view it as int64");
    }
    request_.order = ordering.order;
    request_.begin_bit = begin;
    request_.end_bit = end;
  }

  // Runs the checks that need the device.
  void start() {
    call_.start();
    request_.rows = layout.rows(call_);
    keys_ = layout.dense(call_, given_);
    request_.keys = keys_.data;
    ordering.refuse_nan(call_, keys_, request_.rows);
  }

  void sort_into(Result& keys) {
    request_.sorted_keys = call_.make(keys, layout.axis, &keys_).data;
  }

  void run(const Payload& payload) {
    request_.payload = payload;
    prepare_sort(call_.launcher(), request_)();
  }

  const Ordering ordering;
  Layout layout;

 private:
  Call& call_;
  const Array& given_;
  Array keys_;
  SortRequest request_{};
};

const Operation kSort("sort", [](Call& call) {
  const Array given = call.array("a");
  Sorter sorter(call, given);
  Result& sorted = call.result(sorter.layout.shape, *given.element, call.out());
  sorter.start();
  sorter.sort_into(sorted);
  sorter.run({});
});

const Operation kArgsort("argsort", [](Call& call) {
  Array given = call.array("a");
  if (given.rank() == 0) given = given.broadcast({1});
  Sorter sorter(call, given);
  const Element& index = call.index_element("index_dtype");
  const Layout& layout = sorter.layout;
  Result& order = call.result(layout.shape, index, call.out());
  sorter.start();
  const bool fits = layout.longest() - 1 <= highest_index(index);
  if (!fits && call.flag("check")) {
    throw OverflowError("index_dtype=", index.name, " cannot index a row of ", layout.longest(),
                        " elements");
  }
  call.make(order, layout.axis);
  const Array work =
      fits ? order.work : call.scratch(order.work.shape, call.caller.element("int64"));
  sorter.run({.to = work.data, .bytes = work.element->bytes});
  if (!fits) saturate(call.launcher(), as_indices(order.work), as_numbers(work), work.size());
});

const Operation kSortByKey("sort_by_key", [](Call& call) {
  const Array given = call.array("keys");
  const Array values = call.array("values");
  Sorter sorter(call, given);
  const Element& element = *values.element;
  if (element.kind == Kind::kObject || element.bytes > 16 ||
      !std::has_single_bit<u64>(element.bytes)) {
    throw TypeError("values has dtype ", values.dtype_name(),
                    "; it must be plain data of 1, 2, 4, 8 or 16 bytes");
  }
  const bool has_columns = values.rank() == 2 && given.shape == Shape{values.shape[0]};
  if (values.shape != given.shape && !has_columns) {
    throw ValueError("values has shape ", values.shape, ", but keys has shape ", given.shape);
  }
  const auto outs = call.outs(2);
  const Layout& layout = sorter.layout;
  Result& sorted = call.result(layout.shape, *given.element, outs[0]);
  Result& moved = call.result(has_columns ? values.shape : layout.shape, element, outs[1]);

  sorter.start();
  const Array items = has_columns ? call.dense(values) : layout.dense(call, values);
  Payload payload{.from = items.data,
                  .to = items.data,
                  .bytes = element.bytes * (has_columns ? values.shape[1] : 1)};
  sorter.sort_into(sorted);
  payload.to =
      call.make(moved, has_columns ? 1 : layout.axis, payload.fits_a_word() ? &items : nullptr)
          .data;
  sorter.run(payload.bytes ? payload : Payload{});
});

}  // namespace
}  // namespace sa
