#include "ops/join/join.hpp"

#include "array/array.hpp"
#include "array/walks.hpp"
#include "ops/join/table.hpp"

#include <unistd.h>

namespace sa {
namespace {

constexpr DType kMatch{Kind::kUnsigned, 4};
// A direct table may have so many entries, and so many more for each right row.
constexpr u64 kDirectEntries = 1 << 18, kDirectPerRow = 6;

RowTable table_of(Launcher& launcher, const KeyTable& left, const KeyTable& right) {
  const Index rows = right.rows;
  std::vector<PairedColumn> columns;
  Side* sides = nullptr;
  for (std::size_t nth = 0; nth < left.columns.size(); ++nth) {
    const auto [keys, order] = left.columns[nth];
    const void* theirs = right.columns[nth].data;
    if (const DType own = right.columns[nth].order.dtype; own != order.dtype) {
      void* nearest = launcher.scratch<std::byte>(rows * order.dtype.bytes);
      if (!sides) sides = launcher.zeros<Side>(rows);
      truncate(launcher, nearest, order.dtype, sides, std::exchange(theirs, nearest), own, rows);
    }
    columns.push_back({{keys, theirs}, order.dtype.bytes, KeyOrder<u64>(order)});
  }
  const int other_count = columns.size() - 1;
  PairedColumn* others = launcher.scratch<PairedColumn>(other_count);
  upload_by_value(launcher, others, columns.data() + 1, other_count * sizeof(PairedColumn));

  ImageRange range{0, rows ? kMax<u64> : 0};
  if (other_count == 0 && rows) {
    ImageRange* found = launcher.scratch<ImageRange>(1);
    find_range(launcher, found, columns[0].keys[kRightHand], left.columns[0].order.dtype, rows,
               Among::kAll);
    range = launcher.download(found, 1)[0];
  }
  const bool is_direct = range.high - range.low < kDirectEntries + kDirectPerRow * rows;
  // A table that the cache holds is kept emptier.
  const u64 size = is_direct
                       ? range.high - range.low + 1
                       : std::bit_ceil<u64>(std::max(2 * rows, std::min<Index>(4 * rows, 1 << 22)));
  u64 seed = 0;
  if (!is_direct && getentropy(&seed, sizeof(seed)))
    throw std::system_error(errno, std::generic_category(), "no random seed for a hash");
  const RowTable table{columns[0],
                       others,
                       other_count,
                       sides,
                       launcher.zeros<u32>(size + 1),
                       size,
                       is_direct,
                       is_direct ? range.low : seed,
                       is_direct ? 0 : std::countl_zero(size) + 1,
                       static_cast<u32>(std::bit_ceil<u64>(rows + 1) - 1)};
  table.insert(launcher, rows);
  return table;
}

Index total_of(Launcher& launcher, const Marks& marks) {
  return launcher.download(marks.total(), 1)[0];
}

// No left row has more than one match.
void pair_singly(Launcher& launcher, const u32* matches, Index rows, How how,
                 const std::function<Pairs(Index)>& make_room) {
  if (how == How::kLeft) {
    return for_each(launcher, "join.all", rows, [=, pairs = make_room(rows)](Index row) {
      pairs.left.set(row, row), pairs.right.set(row, Index{matches[row]} - 1);
    });
  }
  const Marks marks = mark(launcher, {matches, kMatch}, rows);
  const Index count = total_of(launcher, marks);
  for_each_marked(
      launcher, "join.matched", marks, count, [](Index row) { return row; },
      [=, pairs = make_room(count)](Index place, Index row) {
        pairs.left.set(place, row), pairs.right.set(place, matches[row] - 1);
      });
}

// The right rows are grouped by their match, and each left row is repeated for those of its own.
void pair_many(Launcher& launcher, const RowTable& table, const u32* matches, Index rows,
               Index right_rows, How how, const std::function<Pairs(Index)>& make_room) {
  Index* groups = launcher.scratch<Index>(right_rows + 2);
  const Indices order{launcher.scratch<int>(right_rows), false};
  Index* ends = launcher.scratch<Index>(rows);
  {
    const Launcher::Phase phase(launcher);
    const Indices slots{launcher.scratch<int>(right_rows), false};
    table.find(launcher, kRightHand, right_rows, slots.data, kMatch.bytes);
    group_slots(launcher, slots, right_rows, right_rows + 1, 1, groups, order);
    u32* counts = launcher.scratch<u32>(rows);
    for_each(launcher, "join.counts", rows, [=](Index row) {
      const u32 match = matches[row];
      counts[row] = match ? groups[match + 1] - groups[match] : how == How::kLeft;
    });
    scan(launcher, {counts, kMatch, rows, 1, Operator::kSum, {Kind::kSigned, 8}, ends}, {rows, 1},
         false);
  }
  const Index count = launcher.download(ends + rows - 1, 1)[0];
  for_each_position(launcher, "join.pairs", {ends}, rows, count,
                    [=, pairs = make_room(count)](Index j, Index row) {
                      const u32 match = matches[row];
                      pairs.left.set(j, row);
                      pairs.right.set(j, match ? order[groups[match + 1] - (ends[row] - j)] : -1);
                    });
}

}  // namespace

void join(Launcher& launcher, const KeyTable& left, const KeyTable& right, How how,
          const std::function<Pairs(Index)>& make_room) {
  const Index rows = left.rows;
  if (rows == 0) return static_cast<void>(make_room(0));
  const RowTable table = table_of(launcher, left, right);
  if (how == How::kSemi || how == How::kAnti) {
    u8* matches = launcher.scratch<u8>(rows);
    table.find(launcher, kLeftHand, rows, matches, 1);
    const Marks marks = mark(launcher, {matches, {Kind::kBool, 1}}, rows, how == How::kAnti);
    const Index count = total_of(launcher, marks);
    return list_marked(launcher, marks, make_room(count).left, count);
  }
  const Index distinct = total_of(launcher, mark(launcher, {table.entries, kMatch}, table.size));
  u32* matches = launcher.scratch<u32>(rows);
  table.find(launcher, kLeftHand, rows, matches, kMatch.bytes);
  distinct == right.rows ? pair_singly(launcher, matches, rows, how, make_room)
                         : pair_many(launcher, table, matches, rows, right.rows, how, make_room);
}

}  // namespace sa
