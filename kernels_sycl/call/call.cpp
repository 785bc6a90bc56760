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

Stream& Call::start() {
  const Settings settings = Settings::from_environment();
  place_ = caller.settle();
  return stream_.emplace(*place_.lane, settings, caller);
}

void Call::will_wait(const char* what) {
  if (caller.is_capturing())
    throw DeviceError("a graph is being captured, so the call cannot wait ", what);
}

bool Call::is_addressed(const Array& array) const {
  return !array.on_host || (place_.addresses_host && !array.element->is_swapped());
}

Array Call::scratch(const Shape& shape, const Element& element) {
  require_possible(shape, element);
  return Array::dense(stream_->scratch<std::byte>(shape.product() * element.bytes), shape,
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

Indices Call::indices(const Array& array) {
  const Array own = dense(array);
  if (own.element->kind == Kind::kSigned && own.element->bytes >= 4) return as_indices(own);
  const Indices wide{stream_->scratch<Index>(own.size())};
  saturate(*stream_, wide, as_numbers(own), own.size());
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
    return sa::copy(*stream_, to.data, from.data, std::move(axes), to.element->bytes, only_changes);
  }
  const bool directly = to.is_dense() && !only_changes;
  const Array landing = directly ? to : host_scratch(to.shape, *to.element);
  stream_->transfer_and_wait(landing.data, from.data, to.bytes());
  if (!directly) caller.copy_on_host(to, landing, only_changes);
}

void Call::upload(const Array& to, const Array& from) {
  const Index bytes = to.bytes();
  const std::byte* source = readable(from).data;
  const bool borrowed = is_borrowed(*place_.lane);
  if (borrowed ? bytes <= kMostBorrowedByValue || caller.is_capturing()
               : bytes <= kUploadBytes && stream_->gpu_kernels()) {
    return upload_by_value(*stream_, to.data, source, bytes);
  }
  if (borrowed) return stream_->transfer_and_wait(to.data, source, bytes);
  // A call with device results returns before the upload, and the caller may then write.
  if (!place_.on_host && source == from.data) {
    source = static_cast<std::byte*>(
        std::memcpy(host_scratch(to.shape, *to.element).data, source, bytes));
  }
  stream_->transfer(to.data, source, bytes);
}

Array Call::made(const Shape& shape, const Element& element) {
  const Array array = caller.make(shape, place_.on_host ? element : *element.native);
  if (!array.on_host) {
    stream_->poison(array.data, array.bytes());
  } else {
    ask_for_huge_pages(array.data, array.bytes());
    if (stream_->settings().poisons)
      std::fill_n(array.data, array.bytes(), std::byte{Stream::kPoison});
  }
  return array;
}

Output Call::output(const Out& out, const Shape& shape, const Element& element, int axis,
                    const Array* may_replace) {
  require_possible(shape, element);
  if (out && out->element != &element && (out->on_host || out->element != element.native)) {
    throw TypeError(out->name, " has dtype ", out->element->name, ", but the result has ",
                    element.name);
  }
  if (out && out->shape != shape) {
    throw ValueError(out->name, " has shape ", out->shape, ", but the result has ", shape);
  }
  if (out && out->on_host)
    will_wait("to write to a host array. Pass an `out` that is on the device.");
  Array target = out ? *out : made(shape, element);
  if (axis != target.rank() - 1) target = target.with_last(axis);

  void* result = target.object;
  const bool replaces = may_replace && may_replace->data == target.data;
  if (is_addressed(target) && target.is_dense() && target.bytes() > 0 &&
      overlaps(read_, target) == replaces && !overlaps(written_, target)) {
    written_.push_back(target.extent());
    return {std::move(target), {}, result};
  }
  // A result whose length depends on the data is made in the middle of an algorithm's Phase.
  std::byte* work = stream_->lasting(target.size() * element.bytes);
  return {Array::dense(work, target.shape, *element.native, false), target, result};
}

Output Call::output(const Shape& shape, const Element& element) {
  return output({}, shape, element, static_cast<int>(shape.size()) - 1);
}

void Call::deliver(const Output& output) {
  if (output.target) copy(*output.target, output.work);
  caller.give(output.result);
}

Output Call::update(const Array& array) {
  if (is_addressed(array) && array.is_dense() && array.bytes() > 0 && !overlaps(read_, array) &&
      !overlaps(written_, array)) {
    written_.push_back(array.extent());
    return {array, {}, array.object};
  }
  return {staged(array), array, array.object};
}

void Call::write_back(const Output& updated) {
  if (updated.target) copy(*updated.target, updated.work, true);
}

}  // namespace sa
