// Once the offsets are in order each table owns one flat range of indices, so no kernel loops over
// bags. Every cell has one writer, and each group leaves a record that the last kernel reduces: no
// atomics, no races. The kernels are written for any group, so they serve both families.
#include "array/bounds.hpp"

#include "array/offset_summaries.hpp"
#include "array/tuning.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

struct Faults {
  Index count = 0;
  Index position = kNowhere;  // of the first
  Index value = 0;
  Index table = 0;

  struct Merge {
    SA_INLINE Faults operator()(Faults a, Faults b) const {
      const bool first = a.position <= b.position;
      return {a.count + b.count, first ? a.position : b.position, first ? a.value : b.value,
              first ? a.table : b.table};
    }
  };
};

// What is read once, before anything is repaired.
struct Header {
  Index last_offset;
  Index end;      // what the last offset should be
  Index overlap;  // 1 if both offsets of bag 0 are bad, which counts once
  Index bad_table;
  bool repairs;
};

struct Checker {
  BoundsRequest request;
  Index bags_per_table;
  OffsetChunks chunks;  // of all offsets but the last
  Index index_groups;
  Header* header;
  OffsetSummary* summaries;  // [chunk]
  Index* bad_tables;         // [chunk]
  Faults* offset_faults;     // [chunk]
  Faults* index_faults;      // [index group]
  Index* table_begins;       // [table], and the end of the last

  SA_INLINE Index first_bag(Index table) const {
    return request.batch_offsets.data ? request.batch_offsets[table] : table * bags_per_table;
  }

  SA_INLINE Index first_table_from(Index bag) const {
    return first_where<Index>(0, request.tables + 1,
                              [&](Index table) { return first_bag(table) >= bag; });
  }

  template <class Group>
  SA_INLINE void survey(const Group& group) const {
    const Indices& offsets = request.offsets;
    const Index last = offsets[request.bags];
    const Index end =
        request.allow_trailing && last >= 0 && last <= request.count ? last : request.count;
    const OffsetSummary summary = summarise_offsets(group, offsets, chunks.range(group.id()), end);

    const Index tables = request.tables;
    Index bad_table = kNowhere;
    const Range mine = block_of(group.id(), ceil_div(tables + 1, chunks.count), tables + 1);
    for (Index t = mine.begin + group.rank(); t < mine.end; t += group.size()) {
      const bool good =
          (t > 0 || first_bag(0) == 0) &&
          (t == tables ? first_bag(t) == request.bags
                       : request.rows_per_table[t] >= 0 && first_bag(t) <= first_bag(t + 1));
      if (!good) bad_table = std::min(bad_table, t);
    }
    bad_table = group.reduce(bad_table, kNowhere, Smaller{});

    if (group.rank() > 0) return;
    summaries[group.id()] = summary;
    bad_tables[group.id()] = bad_table;
    if (group.id() > 0) return;
    const Index first = std::clamp<Index>(offsets[0], 0, end);
    header->last_offset = last;
    header->end = end;
    header->overlap =
        request.bags > 1 && first != offsets[0] && std::clamp(offsets[1], first, end) != offsets[1];
  }

  // Counts and repairs the bad offsets, and notes where each table's indices begin.
  template <class Group>
  SA_INLINE void mend_offsets(const Group& group) const {
    const Indices& offsets = request.offsets;
    const Index end = header->end;
    const bool last_is_bad = header->last_offset != end;
    const OffsetSummary around = surroundings(group, summaries, chunks.count, group.id());
    Index bad_table = kNowhere;
    for (Index i = group.rank(); i < chunks.count; i += group.size())
      bad_table = std::min(bad_table, bad_tables[i]);
    bad_table = group.reduce(bad_table, kNowhere, Smaller{});
    const bool repairs =
        request.repair && bad_table == kNowhere &&
        (request.repair_despite_offsets || (around.first_fault == kNowhere && !last_is_bad));
    if (group.id() == 0 && group.rank() == 0) {
      header->bad_table = bad_table;
      header->repairs = repairs;
      if (repairs && last_is_bad) offsets.set(request.bags, end);
    }
    if (bad_table != kNowhere) return;

    const Range range = chunks.range(group.id());
    const Index first_table = first_table_from(range.begin);
    const Index stop_table = first_table_from(range.end);
    if (group.id() + 1 == chunks.count) {
      for (Index t = stop_table + group.rank(); t <= request.tables; t += group.size())
        table_begins[t] = end;
    }
    const bool clean = range.size() == 0 || (summaries[group.id()].first_fault == kNowhere &&
                                             offsets[range.begin] >= around.largest);
    group.sync();  // all have read the first offset before anyone repairs it
    Faults faults;
    if (clean) {
      for (Index t = first_table + group.rank(); t < stop_table; t += group.size())
        table_begins[t] = offsets[first_bag(t)];
    } else {
      Index table = first_table;
      Index table_bag = first_bag(table);
      walk_repaired(group, offsets, range, end, around.largest,
                    [&](Index bag, Index value, Range repaired) {
                      for (; table_bag <= bag; table_bag = first_bag(++table)) {
                        if (table_bag == bag) table_begins[table] = repaired.end;
                      }
                      if (value == repaired.end) return;
                      if (faults.count++ == 0) faults = {1, bag, value, 0};
                      if (repairs) offsets.set(bag, repaired.end);
                    });
      faults = group.reduce(faults, {}, Faults::Merge{});
    }
    if (group.rank() == 0) offset_faults[group.id()] = faults;
  }

  template <class T, class Group>
  SA_INLINE void mend_indices(const Group& group) const {
    using Unsigned = std::make_unsigned_t<T>;
    if (header->bad_table != kNowhere) return;
    const bool repairs = header->repairs;
    const Range mine = block_of(
        group.id(), ceil_div(ceil_div(request.count, index_groups), 1024) * 1024, request.count);
    Faults faults;
    Index table = first_where<Index>(0, request.tables,
                                     [&](Index t) { return table_begins[t + 1] > mine.begin; });
    const Index stop =
        first_where(table, request.tables, [&](Index t) { return table_begins[t] >= mine.end; });
    // Adding 1 brings -1 to 0 and anything lower above every row count.
    const auto is_good = [](T index, Index rows) {
      return static_cast<Unsigned>(index) + 1 <= Unsigned(std::min<u64>(rows, u64{kMax<T>} + 1));
    };
    if (std::is_same_v<Group, Team> && (stop - table) * group.size() > mine.size()) {
      // A table has less than an index for each item, so each index looks for its table.
      const Index end = std::min(mine.end, table_begins[stop]);
#pragma unroll 1
      for (Index i = std::max(mine.begin, table_begins[table]) + group.rank(); i < end;
           i += group.size()) {
        const Index own =
            first_where(table, stop, [&](Index t) { return table_begins[t + 1] > i; });
        T& index = static_cast<T*>(request.indices.data)[i];
        const Index rows = request.rows_per_table[own];
        if (is_good(index, rows)) continue;
        faults = Faults::Merge{}(faults, {1, i, index, own});
        if (repairs) index = rows ? 0 : -1;
      }
      table = stop;
    }
    for (; table < stop; ++table) {
      const Index begin = std::max(table_begins[table], mine.begin);
      const u32 count = std::min(table_begins[table + 1], mine.end) - begin;
      const Index rows = request.rows_per_table[table];
      const T substitute = rows ? 0 : -1;
      T* indices = static_cast<T*>(request.indices.data) + begin;
      u32 bad = 0, first = kMax<u32>;
      T first_value = 0;
      for_each_element(group, indices, count, [&](T index, u32 i) {
        if (is_good(index, rows)) [[likely]]
          return;
        ++bad;
        if (i < first) first = i, first_value = index;
        if (repairs) indices[i] = substitute;
      });
      if (bad) faults = Faults::Merge{}(faults, {bad, begin + first, first_value, table});
    }
    faults = group.reduce(faults, {}, Faults::Merge{});
    if (group.rank() == 0) index_faults[group.id()] = faults;
  }

  template <class Group>
  SA_INLINE void report(const Group& group) const {
    if (header->bad_table != kNowhere) {
      if (group.rank() == 0) *request.findings = {.bad_table = header->bad_table};
      return;
    }
    const auto merged = [&](const Faults* records, Index count) {
      Faults faults;
#pragma unroll 4
      for (Index i = group.rank(); i < count; i += group.size())
        faults = Faults::Merge{}(faults, records[i]);
      return group.reduce(faults, {}, Faults::Merge{});
    };
    const Faults indices = merged(index_faults, index_groups);
    Faults offsets = merged(offset_faults, chunks.count);
    if (header->last_offset != header->end)
      offsets = Faults::Merge{}(offsets, {1, request.bags, header->last_offset, 0});
    const Index bag =
        indices.count ? bag_of(group, indices.position) - first_bag(indices.table) : -1;
    if (request.longest_bag) note_longest(group);
    if (group.rank() > 0) return;
    *request.findings = {.bad_indices = indices.count,
                         .bad_offsets = offsets.count - header->overlap,
                         .index_position = indices.count ? indices.position : -1,
                         .index_value = indices.value,
                         .index_table = indices.count ? indices.table : -1,
                         .index_bag = bag,
                         .offset_position = offsets.count ? offsets.position : -1,
                         .offset_value = offsets.value,
                         .bad_table = -1};
  }

  template <class Group>
  SA_INLINE void note_longest(const Group& group) const {
    Index longest = u64(header->end) - request.offsets[std::max<Index>(request.bags - 1, 0)];
    for (Index i = group.rank(); i < chunks.count; i += group.size())
      longest = std::max(longest, summaries[i].longest);
    longest = group.reduce(longest, Index{0}, Larger{});
    if (group.rank() == 0) *request.longest_bag = longest;
  }

  // The first offset above a position ends its bag, whether or not the offsets were repaired.
  template <class Group>
  SA_INLINE Index bag_of(const Group& group, Index position) const {
    const auto first_above = [&](Range range, Index otherwise, auto value) {
      Index first = otherwise;
#pragma unroll 8
      for (Index i = range.begin + group.rank(); i < range.end; i += group.size()) {
        if (value(i) > position) first = std::min(first, i);
      }
      return group.reduce(first, otherwise, Smaller{});
    };
    const Index chunk =
        first_above({0, chunks.count}, chunks.count, [&](Index i) { return summaries[i].largest; });
    return first_above(chunks.range(chunk), request.bags,
                       [&](Index i) { return request.offsets[i]; }) -
           1;
  }
};

}  // namespace

void bounds_check(Launcher& launcher, const BoundsRequest& request) {
  const auto tuning = launcher.tuning<BoundsTuning>();
  const bool one_chunk = request.bags <= tuning.largest_single_chunk;
  const OffsetChunks chunks =
      one_chunk ? OffsetChunks(request.bags, 1) : chunk_offsets(launcher, request.bags);
  const Index groups =
      std::max(std::clamp<Index>(request.count / tuning.smallest_block, 1,
                                 tuning.groups_per_unit * launcher.compute_units()),
               request.count >> 30);
  const Checker checker{.request = request,
                        .bags_per_table = request.tables ? request.bags / request.tables : 0,
                        .chunks = chunks,
                        .index_groups = groups,
                        .header = launcher.scratch<Header>(1),
                        .summaries = launcher.scratch<OffsetSummary>(chunks.count),
                        .bad_tables = launcher.scratch<Index>(chunks.count),
                        .offset_faults = launcher.scratch<Faults>(chunks.count),
                        .index_faults = launcher.scratch<Faults>(groups),
                        .table_begins = launcher.scratch<Index>(request.tables + 1)};
  const int size = tuning.group_size;
  if (one_chunk) {
    launch_either(launcher, "bounds.few_offsets", 1, tuning.single_group_size, [=](auto& group) {
      checker.survey(group);
      group.sync();
      checker.mend_offsets(group);
    });
  } else {
    launch_either(launcher, "bounds.survey", chunks.count, size,
                  [=](auto& group) { checker.survey(group); });
    launch_either(launcher, "bounds.offsets", chunks.count, size,
                  [=](auto& group) { checker.mend_offsets(group); });
  }
  request.indices.typed([&]<class T>(T*) {
    launch_either(launcher, "bounds.indices", groups, size,
                  [=](auto& group) { checker.mend_indices<T>(group); });
  });
  launch_either(launcher, "bounds.report", 1, tuning.single_group_size,
                [=](auto& group) { checker.report(group); });
}

}  // namespace sa
