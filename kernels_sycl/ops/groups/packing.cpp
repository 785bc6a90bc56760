#include "ops/groups/packing.hpp"

#include "array/array.hpp"
#include "group/batch.hpp"
#include "group/select.hpp"
#include "ops/groups/tuning.hpp"
#include "runtime/launch.hpp"

namespace sa {

using Extent = Bracket<u64>;

Packing::Packing(Launcher& launcher, const KeyTable& keys, bool waits) : rows(keys.rows) {
  for (const auto& [data, order] : keys.columns) {
    known.push_back({data, order.dtype, KeyOrder<u64>(order)});
    bits += 8 * order.dtype.bytes;
  }
  const auto tuning = launcher.tuning<GroupsTuning>();
  const Index columns = known.size(), count = rows, most_words = words();
  const Index part =
      std::clamp<Index>(ceil_div<Index>(rows, tuning.parts_per_unit * launcher.compute_units()),
                        tuning.shortest_part, Index{1} << 30);
  const Index parts = ceil_div(rows, part);
  Field* all = fields = launcher.scratch<Field>(columns);
  Index* used = lengths = launcher.scratch<Index>(most_words);
  Extent* extents = launcher.scratch<Extent>(columns * parts);
  upload_by_value(launcher, fields, known.data(), columns * sizeof(Field));

  launch_either(launcher, "groups.extents", columns * parts, tuning.group_size, [=](auto& group) {
    const Field field = all[group.id() / parts];
    const Range mine = block_of(group.id() % parts, part, count);
    Extent extent;
    with_width(field.dtype.bytes, [&]<class Bits>(Bits) {
      for_each_element(
          group, static_cast<const Bits*>(field.data) + mine.begin, static_cast<u32>(mine.size()),
          [&](Bits key, u32) { extent = extent + Extent{field.order(key), field.order(key)}; });
    });
    extent = group.reduce(extent, {}, Plus{});
    if (group.rank() == 0) extents[group.id()] = extent;
  });
  launch_either(launcher, "groups.lay_out", 1, tuning.group_size, [=](auto& group) {
    Index shift = 0;
    for (Index column = columns; column-- > 0;) {
      Extent extent;
      for (Index i = group.rank(); i < parts; i += group.size())
        extent = extent + extents[column * parts + i];
      extent = group.reduce(extent, {}, Plus{});
      const int needed = extent.bits();
      if (group.rank() == 0) {
        all[column].low = extent.low;
        all[column].shift = shift;
        all[column].bits = needed;
      }
      shift += needed;
    }
    for (Index word = group.rank(); word < most_words; word += group.size())
      used[word] = word == 0 || shift > 64 * word ? count : 0;
  });
  if (!waits) return;
  launcher.transfer_and_wait(known.data(), fields, columns * sizeof(Field));
  bits = known[0].shift + known[0].bits;
}

void Packing::pack(Launcher& launcher, Range words, Indices order, Indices packed) const {
  const Field* all = fields;
  // A lone word that no field reaches is not sorted either.
  const Index* length = words.size() == 1 ? lengths + words.begin : lengths;
  const Index columns = known.size(), count = rows,
              block = kBatch * worker_block(launcher, words.size() * ceil_div<Index>(rows, kBatch));
  const Index blocks = ceil_div(rows, block);
  launch_workers(
      launcher, "groups.pack", words.size() * blocks, [=]<class Group>(const Group& workers) {
        const Index nth = workers.id() / blocks, lowest = 64 * (words.begin + nth);
        // The fields' shifts descend.
        const Index begin =
            first_where<Index>(0, columns, [&](Index i) { return all[i].shift < lowest + 64; });
        const Index end = first_where<Index>(
            begin, columns, [&](Index i) { return all[i].shift + all[i].bits <= lowest; });
        // A row in flight holds two words: its number and its bits.
        constexpr int kRows = std::is_same_v<Group, Solo> ? kBatch : kBytesInFlight / 16;
        const Range mine = block_of(workers.id() - nth * blocks, block, *length);
        for (Index first = mine.begin + workers.rank(); first < mine.end;
             first += kRows * workers.size()) {
          const auto position = [&](int i) {
            return std::min(first + i * workers.size(), mine.end - 1);
          };
          Lanes<Index, kRows> from = make_lanes<kRows>(position);
          if (order.data)
            order.typed([&](const auto* rows) {
              from = map_lanes(from, [&](Index i) -> Index { return rows[i]; });
            });
          Lanes<u64, kRows> joined = 0;
          for (const Field& field : std::span(all + begin, all + end)) {
            const Index shift = field.shift - lowest;
            if (field.bits == 0) continue;
            const auto images = field.order(with_width(field.dtype.bytes, [&]<class Bits>(Bits) {
              return map_lanes(from, [&](Index row) -> u64 {
                return static_cast<const Bits*>(field.data)[row];
              });
            })) - field.low;
            joined |= shift < 0 ? images >> -shift : images << shift;
          }
#pragma unroll
          for (int i = 0; i < kRows; ++i) {
            if (first + i * workers.size() < mine.end)
              packed.set(nth * count + position(i), joined[i]);
          }
        }
      });
}

}  // namespace sa
