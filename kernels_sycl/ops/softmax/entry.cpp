#include "call/lookup.hpp"
#include "call/values.hpp"
#include "ops/softmax/softmax.hpp"

namespace sa {
namespace {

// It waits.
Index size_for(Launcher& launcher, Indices index, Index count) {
  if (count == 0) return 0;
  const DType dtype{Kind::kSigned, static_cast<u8>(index.bytes())};
  ImageRange* found = launcher.scratch<ImageRange>(1);
  find_range(launcher, found, index.data, dtype, count, Among::kAll);
  const u64 image = launcher.download(found, 1)[0].high, zero = u64{1} << (8 * dtype.bytes - 1);
  return image < zero ? 0 : std::min<u64>(image - zero + 1, kMax<Index>);
}

const Operation kSoftmax("softmax", [](Call& call) {
  const Array values = call.array("values");
  const DType dtype = dtype_of_floats(call, values);
  if (values.rank() == 0) throw ValueError("values is 0-d; it must have an axis of rows");
  const Index rows = values.shape[0], columns = values.shape.without(0).product();
  const bool check = call.flag("check");
  const std::optional<Size> size = size_of(call);
  std::optional<Offsets> offsets;
  std::optional<Array> index;
  if (call.value("offsets")) offsets.emplace(call, "segments", rows, check);
  if (call.value("index")) index = call.integers("index");
  if (offsets && index) throw TypeError("give either offsets or index, not both");
  if (size && !index) throw TypeError("size needs index");
  if (index && index->size() != rows)
    throw ValueError("values has shape ", values.shape, ", but there are ", index->size(),
                     " indices");
  if (index && !size) call.will_wait("for the greatest index. Pass size and check=False.");
  if (index && check) call.will_wait(kToCheckIndices);
  const bool is_log = call.flag("log");
  const Call::Out out = call.out();
  Result& result = call.result(values.shape, *values.element->native, out);

  Launcher& launcher = call.start();
  Partition groups = offsets ? offsets->stage(call) : Partition{rows, 1};
  const Indices slots = index ? call.indices(*index) : Indices{};
  if (index) groups.count = size ? size->value : size_for(launcher, slots, rows);
  if (index && check && give_bad_index(call, slots, rows, groups.count)) return;
  if (groups.count > kMax<Index> / 16 / std::max<Index>(columns, 1))
    throw MemoryError("cannot allocate ", groups.count, " groups of ", columns, " columns");
  const void* dense = call.dense(values).data;
  softmax(launcher, {dense, dtype, columns, groups, slots, is_log, call.make(result).data, !out});
});

}  // namespace
}  // namespace sa
