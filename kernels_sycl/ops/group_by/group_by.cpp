#include "ops/group_by/group_by.hpp"

#include "array/array.hpp"
#include "runtime/launcher.hpp"

namespace sa {
namespace {

Indices new_positions(Launcher& launcher, Index count, Index rows) {
  Indices positions{nullptr, rows > kMax<std::int32_t>};
  positions.data = launcher.scratch<std::byte>(count * positions.bytes());
  return positions;
}

void* gathered(Launcher& launcher, const void* from, Indices rows, Index count, Index item_bytes) {
  void* to = launcher.scratch<std::byte>(count * item_bytes);
  gather(launcher, to, from, rows, count, item_bytes);
  return to;
}

bool reads(const Reduction& each) { return each.values && each.columns; }

// Narrow values can be moved into the groups' order. Others are read through it.
bool can_move(const Reduction& each) {
  return !finds_index(each.op) && !each.partner.data &&
         word_bytes(nullptr, each.values, each.columns * each.dtype.bytes);
}

// Runs neighbouring reductions that share their values.
void reduce_column(Launcher& launcher, Reductions reductions, Indices order,
                   const Partition& groups) {
  const Launcher::Phase phase(launcher);
  const Reduction& first = reductions[0];
  if (order.data && reads(first) && std::ranges::all_of(reductions, can_move)) {
    const void* moved = gathered(launcher, first.values, std::exchange(order, {}), groups.elements,
                                 first.columns * first.dtype.bytes);
    for (Reduction& each : reductions) each.values = moved;
  }
  std::vector<Reduction> others;
  for (Reduction each : reductions) {
    if (order.data && reads(each)) each.gather = {.indices = order, .is_trusted = true};
    if (!each.gather.indices.data) each.rows = groups.elements;
    needs_groups(each.op) ? reduce_whole_groups(launcher, each, order, groups)
                          : others.push_back(each);
  }
  if (!others.empty()) segment_reduce(launcher, others, groups);
}

}  // namespace

void group_by(Launcher& launcher, const GroupByRequest& request) {
  if (group_directly(launcher, request)) return;
  const Reductions reductions = request.reductions;
  KeyTable keys = request.keys;
  const auto read = std::ranges::find_if(reductions, reads);
  const bool has_one_column = std::ranges::all_of(reductions, [&](const Reduction& each) {
    return !reads(each) || (each.values == read->values && each.dtype == read->dtype &&
                            each.columns == read->columns);
  });
  const bool is_simple = has_one_column && !request.where.data;
  if (is_simple && keys.columns.size() == 1 &&
      std::ranges::none_of(reductions, needs_groups, &Reduction::op)) {
    const DType dtype = keys.columns[0].order.dtype;
    void* sorted = launcher.scratch<std::byte>(keys.rows * dtype.bytes);
    sort_with_values(launcher, keys.columns[0].data, sorted, dtype, 8 * dtype.bytes, keys.rows,
                     reductions);
    return reduce_runs(launcher, {sorted, dtype, keys.rows, reductions},
                       [&](Index runs) { return Runs{request.make_room(runs)[0]}; });
  }

  Indices kept;
  if (request.where.data) {
    const Marks marks = mark(launcher, request.where, keys.rows);
    keys.rows = launcher.download(marks.total(), 1)[0];
    list_marked(launcher, marks, kept = new_positions(launcher, keys.rows, request.keys.rows),
                keys.rows);
    for (auto& [data, order] : keys.columns)
      data = gathered(launcher, data, kept, keys.rows, order.dtype.bytes);
  }
  Grouped wanted{};
  const auto travels = [](const Reduction& each) { return !reads(each) || can_move(each); };
  if (!is_simple || !std::ranges::all_of(reductions, travels)) {
    wanted.order = new_positions(launcher, keys.rows, request.keys.rows);
  } else if (read != reductions.end()) {
    const Index bytes = read->columns * read->dtype.bytes;
    wanted.values = {read->values, launcher.scratch<std::byte>(keys.rows * bytes), bytes};
  }
  // Scratch that is taken while the groups are found would not outlast that.
  Index* offsets = launcher.scratch<Index>(keys.rows + 1);
  Partition groups{keys.rows, 0, {offsets}};
  {
    const Launcher::Phase phase(launcher);
    group(launcher, keys, wanted,
          [&](Index found) { return Groups{request.make_room(groups.count = found), offsets}; });
  }
  if (groups.count == 0) return;
  Indices order = wanted.order;
  if (kept.data) order.data = gathered(launcher, kept.data, order, keys.rows, order.bytes());
  for (Reduction& each : reductions) {
    if (reads(each) && wanted.values.to) each.values = wanted.values.to;
  }
  for (auto first = reductions.begin(); first != reductions.end();) {
    const auto end = std::find_if(first, reductions.end(), [&](const Reduction& each) {
      return each.values != first->values || each.columns != first->columns ||
             each.dtype != first->dtype;
    });
    reduce_column(launcher, {std::exchange(first, end), end}, order, groups);
  }
}

}  // namespace sa
