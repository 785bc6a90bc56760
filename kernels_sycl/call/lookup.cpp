#include "call/lookup.hpp"

#include <array>
#include <bit>

namespace sa {
namespace {

struct Checked {
  BoundsFindings findings;
  Index longest_bag;
};

// What the request lacks is made up: one table of `rows`, and one bag of all indices.
Checked checked(Launcher& launcher, BoundsRequest request, Index rows) {
  const Index numbers[] = {rows, 0, request.count};
  Index* made_up = launcher.scratch<Index>(std::size(numbers));
  if (!request.rows_per_table.data) {
    upload_by_value(launcher, made_up, numbers, sizeof(numbers));
    request.rows_per_table = {made_up};
    request.tables = 1;
  }
  if (!request.offsets.data) {
    request.offsets = {made_up + 1};
    request.bags = 1;
  }
  Checked* found = launcher.scratch<Checked>(1);
  request.findings = &found->findings, request.longest_bag = &found->longest_bag;
  bounds_check(launcher, request);
  return launcher.download(found, 1)[0];
}

[[noreturn]] void refuse_table(Index table) {
  throw ValueError("rows_per_table or batch_offsets is bad at entry ", table,
                   ": row counts must not be negative, and batch_offsets must run from 0 to the "
                   "number of bags without decreasing");
}

void require_total(PerRow counts, Index tables, Index rows) {
  Index total = 0;
  for (Index t = 0; t < tables; ++t) total += counts.clamped(t, 0, kMax<Index> - total);
  if (rows != kMax<Index> && total != rows)
    throw ValueError("rows_per_table adds up to ", total, ", but table has ", rows, " rows");
}

}  // namespace

void give_findings(Call& call, const BoundsFindings& findings) {
  call.give_numbers(std::bit_cast<std::array<Index, kFindings>>(findings));
}

bool give_bad_index(Call& call, Indices indices, Index count, Index rows) {
  const BoundsFindings found =
      checked(call.launcher(), {.indices = indices, .count = count}, rows).findings;
  if (found.bad_indices) give_findings(call, found);
  return found.bad_indices;
}

void require_shares(Index tables, const std::optional<Array>& batches, Index bags) {
  if (!batches && (tables ? bags % tables : bags)) {
    throw ValueError("offsets has ", bags, " bags, which ", tables, " tables cannot share equally");
  }
  if (batches && batches->size() != tables + 1) {
    throw ValueError("batch_offsets has ", batches->size(), " entries, but ", tables,
                     " tables need ", tables + 1);
  }
}

Index first_bad_table(Call& call, const Array& rows, const std::optional<Array>& batches,
                      Index bags) {
  const Index tables = rows.size();
  if (rows.on_host) {
    const PerRow counts = as_numbers(call.readable(rows));
    for (Index t = 0; t < tables; ++t) {
      if (counts.clamped(t, -1, 0) < 0) return t;
    }
  }
  if (!batches || !batches->on_host) return -1;
  const PerRow starts = as_numbers(call.readable(*batches));
  const auto start = [&](Index t) { return starts.clamped(t, kMin<Index>, kMax<Index>); };
  for (Index t = 0; t <= tables; ++t) {
    if ((t == 0 && start(t) != 0) || (t == tables ? start(t) != bags : start(t) > start(t + 1)))
      return t;
  }
  return -1;
}

Lookup::Lookup(Call& call, bool are_bags)
    : indices(call.integers("indices")),
      offsets(call, are_bags ? "bags" : "segments", indices.size(), false),
      check_(call.flag("check")),
      allow_trailing_(!are_bags || call.flag("allow_trailing")) {
  if (check_) call.will_wait(kToCheckIndices);
  if (!are_bags) return;
  if (call.value("rows_per_table")) rows_ = call.integers("rows_per_table");
  if (call.value("batch_offsets")) batches_ = call.integers("batch_offsets");
  if (batches_ && !rows_) throw ValueError("batch_offsets needs rows_per_table");
  if (rows_) require_shares(rows_->size(), batches_, offsets.count.value);
}

void Lookup::refuse_last_offset(Index last) const {
  throw ValueError("offsets ends at ", last, ", but there are ", indices.size(),
                   " indices. It needs a final offset after the last bag, which PyTorch leaves out "
                   "unless include_last_offset=True. Append len(indices); or, to ignore the "
                   "indices past the last offset, pass allow_trailing=True.");
}

bool Lookup::stage(Call& call, Index rows) {
  const Index count = indices.size(), bags = offsets.count.value;
  if (rows_) {
    if (const Index bad = first_bad_table(call, *rows_, batches_, bags); bad >= 0)
      refuse_table(bad);
    if (rows_->on_host) require_total(as_numbers(call.readable(*rows_)), rows_->size(), rows);
  }
  if (offsets.array.on_host && !allow_trailing_) {
    if (const Index last = as_numbers(offsets.array).exact(bags).low; last != count)
      refuse_last_offset(last);
  }
  partition = offsets.stage(call);
  partition.is_trusted |= check_;
  gather.indices = call.indices(indices);
  Tables& tables = gather.tables;
  if (rows_)
    tables = {rows_->size(), call.indices(*rows_), batches_ ? call.indices(*batches_) : Indices{}};
  if (!check_) return true;

  // One wait finds every kind of fault.
  Launcher& launcher = call.launcher();
  const auto [found, longest] = checked(launcher,
                                        {.rows_per_table = tables.rows,
                                         .tables = tables.count,
                                         .indices = gather.indices,
                                         .count = count,
                                         .offsets = partition.offsets,
                                         .bags = bags,
                                         .batch_offsets = tables.batch_offsets,
                                         .allow_trailing = allow_trailing_},
                                        rows);
  if (found.bad_table >= 0) refuse_table(found.bad_table);
  if (found.bad_offsets) {
    offsets.require_valid(call);  // which words every other fault of theirs
    refuse_last_offset(found.offset_value);
  }
  if (rows_ && !rows_->on_host && rows != kMax<Index>) {
    tables.rows.typed([&]<class T>(T* data) {
      const std::vector<T> counts = launcher.download(data, tables.count);
      require_total({0, counts.data(), {Kind::kSigned, sizeof(T)}}, tables.count, rows);
    });
  }
  partition.longest = longest;
  if (found.bad_indices) give_findings(call, found);
  return !found.bad_indices;
}

}  // namespace sa
