#include "call/call.hpp"

#include <cstring>
#include <map>

#include "array/array.hpp"
#include "core/huge_pages.hpp"

namespace sa {
namespace {

// On a borrowed stream nothing holds host memory, so an upload is by value or it waits.
constexpr Index kMostBorrowedByValue = 16 * kUploadBytes;

std::map<std::string_view, const Operation*>& operations() {
  static std::map<std::string_view, const Operation*> all;
  return all;
}

void require_possible(const Shape& shape, const Element& element) {
  Index bytes = element.bytes;
  for (const Index size : shape) {
    if (!__builtin_mul_overflow(bytes, std::max<Index>(size, 1), &bytes)) continue;
    const std::string array = text("an array of shape ", shape, " and dtype ", element.name);
    if (std::ranges::count(shape, 0)) throw ValueError(array, " is too large to describe");
    throw MemoryError("cannot allocate ", array);
  }
}

int overlaps(const std::vector<Range>& ranges, const Array& array) {
  return std::ranges::count_if(
      ranges, [own = array.extent()](Range range) { return intersect(range, own); });
}

}  // namespace

Operation::Operation(std::string_view name, void (*run)(Call&)) : run(run) {
  operations()[name] = this;
}

const Operation& Operation::named(std::string_view name) { return *operations().at(name); }

const Element Call::kWidestReal{"the widest float", Kind::kFloat, 8, &kWidestReal};

Result& Call::result(const Result& stated) {
  if (stated.target && stated.target->on_host)
    will_wait("to write to a host array. Pass one that is on the device.");
  return results_.emplace_back(stated);
}

Result& Call::result_of_found_length(const Element& element, const Shape& row) {
  waits_for_ =
      "for the length of its result, which depends on the data. Make it outside the graph.";
  return result(row.with(0, 0), element);
}

Launcher& Call::start() {
  const Settings settings = Settings::from_environment();
  place_ = caller.settle();
  launcher_.emplace(*place_.chain, settings, caller);
  if (waits_for_ && caller.is_capturing())
    throw DeviceError("a graph is being captured, so the call cannot wait ", waits_for_);
  for (Result& result : results_) {
    if (result.element == &kWidestReal)
      result.element = &caller.element(launcher_->device().has_fp64 ? "float64" : "float32");
  }
  return *launcher_;
}

bool Call::is_addressed(const Array& array) const {
  return !array.on_host || (place_.addresses_host && !array.element->is_swapped());
}

Array Call::scratch(const Shape& shape, const Element& element) {
  require_possible(shape, element);
  return Array::dense(launcher_->scratch<std::byte>(shape.product() * element.bytes), shape,
                      *element.native, false);
}

Array Call::host_scratch(const Shape& shape, const Element& element) {
  const Index bytes = shape.product() * element.bytes;
  const std::shared_ptr<std::byte[]> memory(new (std::nothrow) std::byte[bytes]);
  if (!memory) throw MemoryError("cannot allocate ", bytes, " bytes on the host");
  ask_for_huge_pages(memory.get(), bytes);
  caller.hold(memory);
  return Array::dense(memory.get(), shape, *element.native, true);
}

Array Call::readable(const Array& array) {
  if (array.is_dense()) return array;
  const Array copy = host_scratch(array.shape, *array.element);
  caller.copy_on_host(copy, array, false);
  return copy;
}

Array Call::staged(const Array& array) {
  const Array work = scratch(array.shape, *array.element);
  copy(work, array);
  return work;
}

Array Call::dense(const Array& array) {
  // An empty array may have no address, and to the kernels a null one means that it is absent.
  if (!is_addressed(array) || !array.is_dense() || array.bytes() == 0 ||
      overlaps(written_, array)) {
    return staged(array);
  }
  read_.push_back(array.extent());
  return array;
}

Array Call::spaced(const Array& array, Index& step) {
  const int last = array.rank() - 1;
  step = array.shape[last];
  Array row = array;
  std::optional<Index> gap;
  bool is_even = true;
  Index rows = 1;
  for (int axis = last; axis-- > 0; rows *= std::exchange(row.shape[axis], 1)) {
    if (array.shape[axis] == 1) continue;
    gap = gap.value_or(array.strides[axis]);
    is_even &= array.strides[axis] == *gap * rows;
  }
  if (!gap || !is_even || *gap % array.element->bytes || !row.is_dense() || !is_addressed(array) ||
      array.bytes() == 0 || overlaps(written_, array))
    return dense(array);
  read_.push_back(array.extent());
  step = *gap / array.element->bytes;
  return array;
}

Indices Call::indices(const Array& array) {
  const Array own = dense(array);
  if (own.element->kind == Kind::kSigned && own.element->bytes >= 4) return as_indices(own);
  const Indices wide{launcher_->scratch<Index>(own.size())};
  saturate(*launcher_, wide, as_numbers(own), own.size());
  return wide;
}

// One of the two is dense scratch, unless the kernels can address both.
void Call::copy(const Array& to, const Array& from, bool only_changes) {
  if (to.bytes() == 0) return;
  if (!is_addressed(from)) return upload(to, from);
  if (is_addressed(to)) {
    std::vector<CopyAxis> axes;
    for (int axis = 0; axis < to.rank(); ++axis) {
      axes.push_back({to.shape[axis], to.strides[axis], from.strides[axis]});
    }
    return sa::copy(*launcher_, to.data, from.data, std::move(axes), to.element->bytes,
                    only_changes);
  }
  const bool directly = to.is_dense() && !only_changes;
  const Array landing = directly ? to : host_scratch(to.shape, *to.element);
  launcher_->transfer_and_wait(landing.data, from.data, to.bytes());
  if (!directly) caller.copy_on_host(to, landing, only_changes);
}

void Call::upload(const Array& to, const Array& from) {
  const Index bytes = to.bytes();
  const std::byte* source = readable(from).data;
  const bool borrowed = is_borrowed(*place_.chain);
  if (borrowed ? bytes <= kMostBorrowedByValue || caller.is_capturing()
               : bytes <= kUploadBytes && launcher_->gpu_kernels()) {
    return upload_by_value(*launcher_, to.data, source, bytes);
  }
  if (borrowed) return launcher_->transfer_and_wait(to.data, source, bytes);
  // A call with device results returns before the upload, and the caller may then write.
  if (!place_.on_host && source == from.data) {
    source = static_cast<std::byte*>(
        std::memcpy(host_scratch(to.shape, *to.element).data, source, bytes));
  }
  launcher_->transfer(to.data, source, bytes);
}

Array Call::made(const Shape& shape, const Element& element) {
  const Array array = caller.make(shape, place_.on_host ? element : *element.native);
  if (!array.on_host) {
    launcher_->poison(array.data, array.bytes());
  } else {
    ask_for_huge_pages(array.data, array.bytes());
    if (launcher_->settings().poisons)
      std::fill_n(array.data, array.bytes(), std::byte{Launcher::kPoison});
  }
  return array;
}

const Array& Call::make(Result& result, int axis, const Array* may_replace) {
  if (!result.element) return result.work;
  const auto& [shape, element, out, is_in_place, work] = result;
  require_possible(shape, *element);
  if (out && out->element != element && (out->on_host || out->element != element->native)) {
    throw TypeError(out->name, " has dtype ", out->element->name, ", but the result has ",
                    element->name);
  }
  if (out && out->shape != shape)
    throw ValueError(out->name, " has shape ", out->shape, ", but the result has ", shape);
  Array& target = out ? *result.target : result.target.emplace(made(shape, *element));
  if (axis >= 0 && axis != target.rank() - 1) target = target.with_last(axis);

  const bool replaces = may_replace && may_replace->data == target.data;
  if (is_addressed(target) && target.is_dense() && target.bytes() > 0 &&
      overlaps(read_, target) == replaces && !overlaps(written_, target)) {
    written_.push_back(target.extent());
    return result.work = target;
  }
  stage(result);
  if (is_in_place) copy(work, target);
  return work;
}

// A result whose length is found is made in the middle of an algorithm's Phase.
void Call::stage(Result& result) {
  if (result.work.element && !result.work.object) return;
  const Array& target = *result.target;
  result.work = Array::dense(launcher_->lasting(target.bytes()), target.shape,
                             *target.element->native, false);
}

void Call::write_back(const Result& result) {
  if (result.target && !result.work.object) copy(*result.target, result.work, result.is_in_place);
}

void Call::give_numbers(std::span<const Index> numbers) {
  results_.clear();
  caller.give(nullptr);
  for (const Index number : numbers) caller.give_number(number);
}

void Call::deliver() {
  for (const Result& result : results_) {
    write_back(result);
    caller.give(result.target ? result.target->object : nullptr);
  }
}

}  // namespace sa
